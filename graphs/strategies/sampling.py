"""Self-consistency: sample several chains of thought, and take the answer that most agree on."""

import zlib
from functools import partial

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.messages import tags_of
from reactgraph.graphs.model.reasoner import Reasoner
from reactgraph.graphs.model.step import Reply, fitting_prompt, next_step
from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import State
from reactgraph.graphs.strategies.voting import majority


async def vote(
    runtime: NodeRuntime, reasoner: Reasoner, state: State, samples: int
) -> tuple[Reply, int, int]:
    """Sample side by side. Returns the winner, its votes and the number of samples."""
    prompt = await fitting_prompt(runtime, reasoner, state)
    tokens = prompt.tokens(reasoner.overhead(prompt, "cot-sc"))
    while samples > 1 and runtime.meter.shortfall(tokens, samples) not in (None, "timeout"):
        samples -= 1

    async def sample(number: int) -> Reply | OutOfBudget:
        arguments = reasoner.info.sampling(number)
        try:
            return await next_step(
                runtime,
                reasoner,
                state,
                "sample",
                prompt=prompt,
                arguments=arguments,
                siblings=samples,
            )
        except OutOfBudget as error:  # the samples that finished in time still vote
            return error

    at_once = runtime.config.get("max_concurrency") or samples
    results = await bridge.together([partial(sample, n) for n in range(samples)], at_once=at_once)
    replies = [result for result in results if isinstance(result, Reply)]
    if not replies:
        raise next(result for result in results if isinstance(result, OutOfBudget))
    # An order that does not depend on which sample came first, so that a tie can be replayed.
    answered = sorted(
        (reply for reply in replies if reply.answer),
        key=lambda reply: zlib.crc32(ascii((reply.answer, _thought(reply))).encode()),
    )
    for reply in answered:
        runtime.record("sample", text=reply.answer, thought=_thought(reply))
    if not answered:
        return replies[0], 0, samples
    winner, votes = majority([reply.answer or "" for reply in answered])
    runtime.record("vote", text=answered[winner].answer, votes=votes, samples=samples)
    return answered[winner], votes, samples


def _thought(reply: Reply) -> str:
    return str(tags_of(reply.messages[-1]).get("thought", ""))
