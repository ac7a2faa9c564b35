"""Get a verdict on an attempt. Whatever goes wrong on the way, it is never a pass."""

import inspect
import re
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.engine.charges import charging_middleware
from reactgraph.graphs.engine.model.transcript import seen_turn, transcript
from reactgraph.graphs.engine.model.wrapping import ask
from reactgraph.graphs.messages import question_index, question_of, tags_of
from reactgraph.graphs.providers.base import loaded
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.reflexion import Attempt, Evaluator, Judge, Verdict
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Step


async def judge(runtime: Runtime, state: State, evaluator: Evaluator, attempt: Attempt) -> Verdict:
    try:
        if isinstance(evaluator, Judge):
            question, steps = await seen_turn(runtime, state)
            work = transcript(steps, runtime.prompts, attempt.answer)
            text = runtime.fill("judge", rubric=evaluator.rubric, question=question, attempt=work)
            return read_verdict(await ask(runtime, state, "judge", text))
        with charging_middleware(runtime):
            result: Any = await bridge.call(partial(evaluator, attempt), None, runtime.seconds_left)
            if inspect.isawaitable(result):
                result = await bridge.call(None, partial(_await, result), runtime.seconds_left)
        return _as_verdict(result)
    except (GraphBubbleUp, ProviderError):
        raise
    except bridge.TimeLimitError:
        raise OutOfBudget("timeout") from None
    except (Exception, SystemExit) as error:
        detail = f"{type(error).__name__}: {error}"
        return Verdict(False, runtime.fill("evaluator_crashed", error=detail))


async def _await(result: Awaitable[Any]) -> Any:
    return await result


def _as_verdict(result: Any) -> Verdict:
    verdict = result if isinstance(result, Verdict) else Verdict(result)
    # A string such as "wrong" is truthy. NumPy's booleans are welcome.
    if not isinstance(verdict.passed, (bool, *loaded("numpy.bool_"))):
        raise TypeError(f"an evaluator must give a Verdict, True or False, not {verdict.passed!r}")
    score = None if verdict.score is None else float(verdict.score)
    return Verdict(bool(verdict.passed), str(verdict.feedback or ""), score, verdict.support)


def attempt_of(
    messages: Sequence[BaseMessage], steps: Sequence[Step], number: int, answer: str
) -> Attempt:
    question = max(question_index(messages), 0)
    later = range(question, len(messages))
    critiques = [index for index in later if tags_of(messages[index]).get("kind") == "critique"]
    own = [*messages[question : question + 1], *messages[max(critiques, default=question + 1) :]]
    args = {step["id"]: step["args"] for step in steps if step["type"] == "action"}
    evidence = [
        {**step, "args": args.get(step["id"], {})}
        for step in steps
        if step["type"] == "observation" and step["status"] == "ok" and not step.get("simulated")
    ]
    own_steps = [step for step in steps if step["attempt"] == number]
    return Attempt(question_of(messages), answer, own, own_steps, number, evidence)


def best_answer(steps: Sequence[Step]) -> str | None:
    """Of the answers that failed: the one with the highest score, else the last."""
    best = None
    for step in steps:
        if step["type"] == "verdict" and "answer" in step:
            floor = best["score"] if best else None
            if floor is None or (step["score"] is not None and step["score"] >= floor):
                best = step
    return best["answer"] if best else None


def read_verdict(reply: str) -> Verdict:
    lines = reply.splitlines() or [""]
    # A verdict stands alone or after a label; "does not PASS" is none.
    found = re.findall(r"(?:^|[:.]\s|[：。])\W*(PASS|FAIL)\W*$", lines[-1], re.IGNORECASE)
    found = found or re.findall(r"^\W*(PASS|FAIL)\**\s*(?:$|[:.：。—–-])", lines[0])
    return Verdict(bool(found) and found[0].upper() == "PASS", reply)
