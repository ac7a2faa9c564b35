"""Have an evaluator judge the attempt; write a critique; start a new attempt."""

from typing import Any

from reactgraph.graphs.budget import estimate_text
from reactgraph.graphs.messages import note, question_index
from reactgraph.graphs.model.calling import OutOfBudgetError, ask_aside
from reactgraph.graphs.model.view import afresh
from reactgraph.graphs.reflexion import Verdict
from reactgraph.graphs.reflexion.judging import judge
from reactgraph.graphs.reflexion.lessons import keep
from reactgraph.graphs.runtime.effects import Flow
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import STALLED, Candidate, plain
from reactgraph.graphs.summaries import clip, transcript

_CRITIQUES_KEPT = 3
_FEEDBACK_CHARS = 2000


def reflexion(visit: Visit) -> Flow[None]:
    turn = visit.turn
    if "stop" in turn and turn["stop"] not in STALLED:
        return  # refused, or nothing left to spend
    try:
        yield from _review(visit)
    except OutOfBudgetError as error:
        turn["stop"] = error.reason


def _review(visit: Visit) -> Flow[None]:
    turn, settings = visit.turn, visit.setup.reflexion
    assert settings is not None
    answer = turn.get("answer")
    if answer is None:
        stalled = visit.fill("stalled", reason=visit.fill(f"reason_{turn['stop']}"))
        verdict = Verdict(False, stalled)
    else:
        verdict = yield from judge(visit, settings.evaluator, answer)
    feedback = clip(verdict.feedback, _FEEDBACK_CHARS)
    details = {"support": plain(verdict.support)} if verdict.support else {}
    if answer is not None and not verdict.passed:
        details["answer"] = answer
    visit.record("verdict", passed=verdict.passed, text=feedback, score=verdict.score, **details)
    if verdict.passed:
        if critiques := _critiques(visit):
            yield from keep(visit, critiques[-1]["text"])
        return
    if answer is not None:
        _set_aside(visit, verdict.score)
    if turn["attempt"] >= settings.max_attempts:
        turn["stop"] = "max_attempts"
    else:
        yield from _retry(visit, answer, feedback or visit.fill("no_feedback"))


def _set_aside(visit: Visit, score: float | None) -> None:
    """Keep the failed answer if it is the best so far: the highest score, else the last."""
    turn = visit.turn
    failed = Candidate(
        answer=turn.pop("answer"), score=score, structured=turn.pop("structured", None)
    )
    best = turn["best"]["score"] if "best" in turn else None
    if best is None or (score is not None and score >= best):
        turn["best"] = failed
    visit.runtime.stream_writer({"type": "withdraw"})


def _critiques(visit: Visit) -> list[dict[str, Any]]:
    return [step for step in visit.steps if step["type"] == "critique"]


def _retry(visit: Visit, answer: str | None, feedback: str) -> Flow[None]:
    turn = visit.turn
    work = transcript(visit.attempt_steps, visit.setup.prompts, answer)
    prompt = visit.fill("critique", question=visit.question, attempt=work, feedback=feedback)
    # A critique is wasted unless the attempt after it can be paid for too.
    if reason := visit.shortfall(estimate_text(prompt), calls=2):
        raise OutOfBudgetError(reason)
    critique = yield from ask_aside(visit, "critique", prompt)
    visit.record("critique", text=clip(critique, _FEEDBACK_CHARS) or feedback, feedback=feedback)
    failures = "\n\n".join(
        visit.fill("failed_attempt", feedback=step["feedback"], critique=step["text"])
        for step in _critiques(visit)[-_CRITIQUES_KEPT:]
    )
    view = afresh(
        turn["view"], visit.messages[: question_index(visit.messages) + 1] or visit.messages
    )
    visit.log(note("critique", visit.fill("retry", critiques=failures)))
    turn.pop("stop", None)
    turn["attempt"] += 1
    visit.start_over(visit.setup.first_mode, view)
