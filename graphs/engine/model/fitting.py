"""Change a prompt so that the window holds it, the budget covers it and the server takes it."""

from dataclasses import replace
from functools import partial

from reactgraph.graphs.budget import ROOMY, OutOfBudget
from reactgraph.graphs.engine.model.compaction import compact, size_of, without_refused_questions
from reactgraph.graphs.engine.model.memory import is_worth_summing_up, sum_up
from reactgraph.graphs.engine.model.prompt import Prompt, read_log
from reactgraph.graphs.engine.model.wrapping import ask
from reactgraph.graphs.messages import estimate_tokens, question_index
from reactgraph.graphs.providers.bound import BoundModel
from reactgraph.graphs.providers.faults import RequestError
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, View


async def make_room(
    runtime: Runtime, state: State, prompt: Prompt, overhead: int, share: float
) -> Prompt:
    """A prompt of about `share` of the size, or `prompt` itself if nothing can go."""
    parts, meter, mode = runtime.parts, runtime.meter, state["turn"]["mode"]
    # What middleware added stays, and the tool that reads on takes room too.
    own = prompt.without_additions()
    question = own.messages[question_index(own.messages) :][:1]
    if meter.cannot_fit(tokens := estimate_tokens(question)):
        detail = f"the question has about {tokens:,} tokens, and the window {meter.window:,}"
        raise RequestError("overflow", detail).public() from None
    view: View = {**prompt.view, "paging": True} if prompt.pager else prompt.view
    pager = parts.bound(view, mode).overhead(view)
    pager -= parts.bound(prompt.view, mode).overhead(prompt.view)
    whole = overhead + size_of(prompt)
    tokens = max(int(whole * share) - (whole - size_of(own)) - pager, 1)
    if (smaller := without_refused_questions(own, tokens)) is not own:
        runtime.record("notice", text="An earlier question was too long, and left the prompt.")
    if (smaller is own or size_of(smaller) > tokens) and is_worth_summing_up(smaller, tokens):
        smaller = await sum_up(runtime, smaller, tokens, partial(ask, runtime, state, "summary"))
    if (smaller := _shorten(runtime, smaller, tokens)) is own:
        return prompt
    return replace(smaller, conversation=prompt.conversation).with_pager()


def affordable_prompt(runtime: Runtime, state: State) -> Prompt:
    """The prompt, shortened until the budget covers it."""
    prompt, mode = read_log(runtime, state, may_page=False), state["turn"]["mode"]
    while reason := runtime.meter.shortfall(
        prompt.tokens(runtime.parts.bound(prompt.view, mode).overhead(prompt.view))
    ):
        last, prompt = prompt, _shorten(runtime, replace(prompt, pager=None), size_of(prompt) // 2)
        if prompt.view == last.view:
            raise OutOfBudget(reason)
    return prompt


def _shorten(runtime: Runtime, prompt: Prompt, tokens: int) -> Prompt:
    smaller = compact(prompt, tokens)
    if smaller is not prompt:
        is_dropped = smaller.view.get("dropped_before") != prompt.view.get("dropped_before")
        what = "Older messages were left out" if is_dropped else "Results were shortened"
        runtime.record("notice", text=f"{what} to make the prompt fit.")
    return smaller


async def work_around(
    runtime: Runtime, state: State, prompt: Prompt, bound: BoundModel | None, error: RequestError
) -> Prompt:
    """The prompt to try after `error`. Raises if there is none."""
    if error.fault == "overflow" and bound:
        overhead = bound.overhead(prompt.view)
        share = runtime.meter.share_that_fits(prompt.tokens(overhead)) or ROOMY
        smaller = await make_room(runtime, state, prompt, overhead, min(share, ROOMY))
        if smaller is not prompt:
            return smaller
        if any(step["type"] == "observation" for step in state["steps"]):
            raise OutOfBudget("context_window")  # what was found is worth more than an error
    if error.fault == "stale_thinking" and prompt.changed().view != prompt.view:
        return prompt.changed()
    if error.fault == "unsupported" and bound and (fallback := bound.fallback(prompt.view)):
        rejected = bound.protocol(prompt.view).name
        text = f"The server rejects the {rejected} protocol; using {fallback.name}."
        runtime.record("notice", text=text)
        return prompt.changed(protocol=fallback.name)
    raise error.public()
