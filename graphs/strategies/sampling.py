"""Self-consistency: sample several chains of thought, and take the answer that most agree on."""

import zlib
from dataclasses import replace
from functools import partial

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.engine.model.fitting import make_room
from reactgraph.graphs.engine.model.prompt import read_log
from reactgraph.graphs.engine.model.reply import answer_in
from reactgraph.graphs.engine.model.step import Exchange, next_step
from reactgraph.graphs.engine.model.wrapping import as_seen
from reactgraph.graphs.messages import tags_of
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, Update
from reactgraph.graphs.strategies.voting import majority


async def vote(runtime: Runtime, state: State, samples: int) -> tuple[Update, int, int]:
    """Sample side by side. Returns the winner, its votes and the number of samples."""
    prompt, meter = read_log(runtime, state), runtime.meter
    overhead = runtime.parts.bound(prompt.view, "cot-sc").overhead(prompt.view)
    if meter.share_that_fits(prompt.tokens(overhead)):  # or each sample would make its own room
        given = prompt.conversation
        seen = prompt.showing(await as_seen(runtime, state, given), given)
        if share := meter.share_that_fits(seen.tokens(overhead)):
            prompt = await make_room(runtime, state, seen, overhead, share)
            prompt = replace(prompt, conversation=given)
    while samples > 1 and meter.shortfall(prompt.tokens(overhead), samples) not in (
        None,
        "timeout",
    ):
        samples -= 1

    async def sample(number: int) -> Update | OutOfBudget:
        arguments = runtime.parts.model.sampling(number)
        try:
            return await next_step(runtime, state, Exchange(prompt, "sample", arguments, samples))
        except OutOfBudget as error:  # the samples that finished in time still vote
            return error

    at_once = runtime.config.get("max_concurrency") or samples
    results = await bridge.together([partial(sample, n) for n in range(samples)], at_once=at_once)
    replies = [result for result in results if not isinstance(result, OutOfBudget)]
    if not replies:
        raise next(result for result in results if isinstance(result, OutOfBudget))
    answered = [
        (answer, str(tags_of(reply["messages"][-1]).get("thought", "")), reply)
        for reply in replies
        if (answer := answer_in(reply["messages"]))
    ]
    # An order that does not depend on which sample came first, so that a tie can be replayed.
    answered.sort(key=lambda each: zlib.crc32(ascii(each[:2]).encode()))
    for answer, thought, _ in answered:
        runtime.record("sample", text=answer, thought=thought)
    if not answered:
        return replies[0], 0, samples
    winner, votes = majority([answer for answer, *_ in answered])
    runtime.record("vote", text=answered[winner][0], votes=votes, samples=samples)
    return answered[winner][2], votes, samples
