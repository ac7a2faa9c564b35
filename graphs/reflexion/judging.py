"""Get a verdict on an attempt. Whatever goes wrong on the way, it is never a pass."""

import inspect
import re
from collections.abc import Awaitable
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.messages import question_index, tags_of
from reactgraph.graphs.model.calling import OutOfBudgetError, ask_aside
from reactgraph.graphs.model.faults import ProviderError
from reactgraph.graphs.reflexion import Attempt, Evaluator, Judge, Verdict
from reactgraph.graphs.runtime.effects import Flow, TimeLimitError, wait
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.summaries import transcript


def judge(visit: Visit, evaluator: Evaluator, answer: str) -> Flow[Verdict]:
    attempt = _attempt(visit, answer)
    try:
        if isinstance(evaluator, Judge):
            return (yield from _ask_judge(visit, evaluator, attempt))
        result: Any = yield from wait(partial(evaluator, attempt), None, visit.seconds_left())
        if inspect.isawaitable(result):
            result = yield from wait(None, partial(_await, result), visit.seconds_left())
        return _as_verdict(result)
    except (GraphBubbleUp, OutOfBudgetError, ProviderError):
        raise
    except TimeLimitError:
        raise OutOfBudgetError("timeout") from None
    except (Exception, SystemExit) as error:
        detail = visit.setup.speaker.redact(f"{type(error).__name__}: {error}")
        return Verdict(False, visit.fill("evaluator_crashed", error=detail))


async def _await(result: Awaitable[Any]) -> Any:
    return await result


def _as_verdict(result: Any) -> Verdict:
    verdict = result if isinstance(result, Verdict) else Verdict(result)
    # A string such as "wrong" is truthy. NumPy's booleans are welcome.
    if type(verdict.passed).__name__ not in ("bool", "bool_"):
        raise TypeError(f"an evaluator must give a Verdict, True or False, not {verdict.passed!r}")
    score = None if verdict.score is None else float(verdict.score)
    return Verdict(bool(verdict.passed), str(verdict.feedback or ""), score, verdict.support)


def _attempt(visit: Visit, answer: str) -> Attempt:
    messages = visit.messages
    question = max(question_index(messages), 0)
    start = max(
        (
            i
            for i in range(question, len(messages))
            if tags_of(messages[i]).get("kind") == "critique"
        ),
        default=question + 1,
    )
    args = {step["id"]: step["args"] for step in visit.steps if step["type"] == "action"}
    evidence = [
        {**step, "args": args.get(step["id"], {})}
        for step in visit.steps
        if step["type"] == "observation" and step["status"] == "ok" and not step.get("simulated")
    ]
    own = [messages[question], *messages[start:]]
    return Attempt(
        visit.question, answer, own, visit.attempt_steps, visit.turn["attempt"], evidence
    )


def _ask_judge(visit: Visit, evaluator: Judge, attempt: Attempt) -> Flow[Verdict]:
    work = transcript(attempt.steps, visit.setup.prompts, attempt.answer)
    prompt = visit.fill("judge", rubric=evaluator.rubric, question=attempt.question, attempt=work)
    reply = yield from ask_aside(visit, "judge", prompt, visit.setup.judge)
    lines = reply.splitlines() or [""]
    # A verdict stands alone or after a label; "does not PASS" is none.
    said = re.findall(r"(?:^|[:.]\s|[：。])\W*(PASS|FAIL)\W*$", lines[-1], re.IGNORECASE)
    said = said or re.findall(r"^\W*(PASS|FAIL)\**\s*(?:$|[:.：。—–-])", lines[0])
    return Verdict(bool(said) and said[0].upper() == "PASS", reply)
