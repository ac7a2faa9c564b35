"""Have an evaluator judge the attempt; write a critique; start a new attempt."""

from collections.abc import Sequence
from typing import Any

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.engine.model.transcript import calls_made, seen_turn, transcript
from reactgraph.graphs.engine.model.wrapping import UnfinishedError, ask
from reactgraph.graphs.messages import answer_of, estimate_text, note, question_index
from reactgraph.graphs.node import merged, node
from reactgraph.graphs.reflexion import Attempt, Verdict
from reactgraph.graphs.reflexion.judging import attempt_of, judge
from reactgraph.graphs.reflexion.lessons import keep
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import STALLED, State, TurnUpdate, Update, afresh, plain, starting_over
from reactgraph.graphs.steps import Step, clip

_CRITIQUES_KEPT = 3
_FEEDBACK_CHARS = 2000


@node
async def reflexion(state: State, runtime: Runtime) -> Update:
    """Let a good attempt through to `finish`, and send a failed one back with a critique."""
    turn, settings = state["turn"], runtime.settings.reflexion
    if settings is None or turn["status"] not in ("answered", *STALLED):
        return {}  # refused, halted, or nothing left to spend
    answer = answer_of(state["messages"]) if turn["status"] == "answered" else ""
    attempt = attempt_of(state["messages"], runtime.trace(state), turn["attempt"], answer)
    update: Update = {}
    try:
        verdict = await _verdict(state, runtime, attempt)
        if verdict.passed:
            if critiques := _critiques(state["steps"]):
                await keep(runtime, turn["user"], attempt.question, critiques[-1]["text"])
            return {}
        if answer:
            runtime.graph.stream_writer({"type": "withdraw"})
            update = {"turn": {"drafted": 0}}
            if runtime.parts.format:
                update["structured_response"] = None
        if turn["attempt"] >= settings.max_attempts:
            return merged(update, {"turn": {"status": "max_attempts"}})
        return merged(update, await _retry(state, runtime, attempt, verdict.feedback))
    except OutOfBudget as error:
        return merged(update, {"turn": {"status": error.reason}})


async def _verdict(state: State, runtime: Runtime, attempt: Attempt) -> Verdict:
    settings = runtime.settings
    assert settings.reflexion is not None
    if state["turn"]["status"] == "answered":
        verdict = await judge(runtime, state, settings.reflexion.evaluator, attempt)
    else:
        reason = runtime.fill(f"reason_{state['turn']['status']}")
        verdict = Verdict(False, runtime.fill("stalled", reason=reason))
    feedback = clip(runtime.run.redact(verdict.feedback), _FEEDBACK_CHARS)
    details: Any = {"support": plain(verdict.support)} if verdict.support else {}
    if attempt.answer and not verdict.passed:
        details["answer"] = attempt.answer
    runtime.record("verdict", passed=verdict.passed, text=feedback, score=verdict.score, **details)
    return Verdict(verdict.passed, feedback or runtime.fill("no_feedback"))


def _critiques(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step["type"] == "critique"]


async def _retry(state: State, runtime: Runtime, attempt: Attempt, feedback: str) -> Update:
    messages, (question, seen) = state["messages"], await seen_turn(runtime, state)
    work = transcript(seen, runtime.prompts, attempt.answer)
    prompt = runtime.fill("critique", question=question, attempt=work, feedback=feedback)
    # A critique is wasted unless the attempt after it can be paid for too.
    runtime.meter.require(estimate_text(prompt), calls=2)
    try:
        critique = clip(await ask(runtime, state, "critique", prompt), _FEEDBACK_CHARS)
    except UnfinishedError as error:
        runtime.record("notice", text=f"The feedback stands in for the critique, as {error}.")
        critique = feedback
    runtime.record("critique", text=critique, feedback=feedback)
    steps = [*state["steps"], *runtime.steps]
    failures = "\n\n".join(
        runtime.fill("failed_attempt", feedback=step["feedback"], critique=step["text"])
        for step in _critiques(steps)[-_CRITIQUES_KEPT:]
    )
    text = runtime.fill("retry", critiques=failures)
    if made := calls_made(seen):
        text = f"{text}\n\n{runtime.fill('calls_made', calls=made)}"
    view = afresh(state["turn"]["prompt"]["view"], messages[: question_index(messages) + 1])
    turn: TurnUpdate = {
        **starting_over(runtime.parts.first_mode, view),
        "attempt": attempt.number + 1,
    }
    return {"messages": [note("critique", text)], "turn": turn}
