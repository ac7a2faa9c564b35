"""Give a result its scores, when it is new and when it is read back."""

import inspect
from collections.abc import Awaitable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, SupportsFloat

from reactgraph.evals.calls import call_problems
from reactgraph.evals.dataset import Example, digest
from reactgraph.evals.fingerprints import scorer_fingerprint
from reactgraph.evals.judging import Judgement, ModelJudge, attempt_from, question_in_context
from reactgraph.evals.log import Contents, Result, total_usage
from reactgraph.evals.scorers import BUILT_IN, TEXT_SCORERS, Scorer, python_tests, takes
from reactgraph.graphs.reflexion import Verdict
from reactgraph.redaction import Redactor
from reactgraph.workers import in_loop

CALLS = "calls"


def scored(
    result: Result,
    example: Example,
    scorers: Mapping[str, Scorer],
    keep: Collection[str] = (),
    failures: list[Exception] | None = None,
) -> Result:
    """`result` with fresh scores, except for those in `keep`. Errors are added to `failures`."""
    turns, failures = list(result.each_turn), [] if failures is None else failures
    checked = set(map(id, example.checked_turns))
    for at, asked in enumerate(example.turns):
        own = scorers if id(asked) in checked else {}
        question = question_in_context(turns[: at + 1], result.history)
        turns[at] = _scored_turn(turns[at], asked, question, own, keep, failures)
    return joined(result, turns)


def joined(result: Result, turns: Sequence[Result]) -> Result:
    """A conversation has each scorer's lowest score, and the verdict that goes with it."""
    if not result.turns:
        return turns[0]
    names = dict.fromkeys(name for turn in turns for name in turn.scores)
    worst = {name: _worst(turns, name) for name in names}
    return replace(
        result,
        turns=list(turns),
        expected=turns[-1].expected,
        fingerprint=turns[-1].fingerprint,
        scores={name: turn.scores[name] for name, turn in worst.items()},
        verdicts={name: t.verdicts[name] for name, t in worst.items() if name in t.verdicts},
        criteria={name: digest([t.criteria.get(name) for t in turns]) for name in names},
        call_problems=[problem for turn in turns for problem in turn.call_problems],
        error=next((turn.error for turn in turns if turn.error), None),
    )


def _worst(turns: Sequence[Result], scorer: str) -> Result:
    own = (turn for turn in turns if scorer in turn.scores)
    return min(own, key=lambda turn: (turn.passes(scorer), turn.scores[scorer]))


def _scored_turn(
    turn: Result,
    example: Example,
    question: str,
    scorers: Mapping[str, Scorer],
    keep: Collection[str],
    failures: list[Exception],
) -> Result:
    # With an answer, any error was a scorer's, and that scorer gets another try.
    errors = [turn.error] if turn.error and turn.answer is None else []
    scores, criteria = {}, {}
    verdicts: dict[str, dict[str, Any]] = {}
    for name, scorer in scorers.items():
        needs_answer = scorer in BUILT_IN.values() or getattr(scorer, "needs_answer", False)
        if example.judges_only_calls and needs_answer:
            continue
        scores[name] = 0.0
        if scorer is python_tests:
            criteria[name] = digest(example.tests)
        if name in keep and name in turn.scores and not turn.error:
            scores[name] = turn.scores[name]
            verdicts |= {name: turn.verdicts[name]} if name in turn.verdicts else {}
        elif turn.answer is not None:
            try:
                value = _apply(scorer, turn, example, question)
                scores[name] = _score(value)
                verdicts |= {name: _saved(value)} if isinstance(value, Verdict) else {}
            except Exception as error:
                failures.append(error)
                errors.append(f"The scorer {name} failed. {type(error).__name__}: {error}")
    problems = []
    if example.must_call or example.must_not_call:
        problems = call_problems(turn.steps, example.must_call, example.must_not_call)
        if not turn.steps:
            problems = ["No steps came back, so the calls are unknown."]
        scores[CALLS] = float(not problems and turn.stop_reason != "error")
        calls = (example.must_call, example.must_not_call)
        criteria[CALLS] = digest(*(sorted(map(str, each)) for each in calls))
    return replace(
        turn,
        expected=list(example.answers),
        fingerprint=example.fingerprint,
        scores=scores,
        verdicts=verdicts,
        criteria=criteria,
        call_problems=problems,
        error=Redactor()(" ".join(errors)) if errors else None,
    )


def scorers_of(saved: Contents) -> dict[str, str]:
    """Each scorer's fingerprint. A file without any has only the names to go by."""
    names = dict.fromkeys(name for result in saved.results.values() for name in result.scores)
    by_name = {name: scorer_fingerprint(BUILT_IN[name]) for name in names if name in BUILT_IN}
    return dict(saved.fingerprints.get("scorers", by_name))


def scored_from_file(saved: Contents) -> list[Result]:
    """Score again with the scorers that need nothing but the file."""
    known = {scorer_fingerprint(scorer): scorer for scorer in TEXT_SCORERS}
    scorers = {name: known[mark] for name, mark in scorers_of(saved).items() if mark in known}

    def again(turn: Result) -> Result:
        if turn.answer is None or not turn.expected:
            return turn
        example = Example(turn.id, turn.question, tuple(turn.expected))
        fresh = _scored_turn(turn, example, turn.question, scorers, (), [])
        return replace(turn, scores=turn.scores | fresh.scores, error=turn.error or fresh.error)

    return [joined(each, list(map(again, each.each_turn))) for each in saved.results.values()]


def judging_usage(result: Result) -> dict[str, Any]:
    """What the models that judged a result spent."""
    verdicts = (verdict for turn in result.each_turn for verdict in turn.verdicts.values())
    return total_usage(verdict.get("usage", {}) for verdict in verdicts)


def _apply(scorer: Any, turn: Result, example: Example, question: str) -> object:
    if isinstance(scorer, ModelJudge):
        return scorer.judge(question, replace(turn, expected=list(example.answers)))
    value = scorer(turn.answer, example) if takes(scorer, 2) else scorer(attempt_from(turn))
    return in_loop(_awaited(value)).result() if inspect.isawaitable(value) else value


async def _awaited(value: Awaitable[object]) -> object:
    return await value


def _score(value: object) -> float:
    if isinstance(value, Verdict):
        passed = _score(value.passed)  # "no" is no pass
        value = passed if value.score is None else value.score
    if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
        raise ValueError(f"a score is True, False or a number from 0 to 1, not {value!r}.")
    return float(value)


def _saved(verdict: Verdict) -> dict[str, Any]:
    usage = {"usage": verdict.usage} if isinstance(verdict, Judgement) else {}
    reason = Redactor()(str(verdict.feedback or ""))
    return {"passed": bool(verdict.passed), "reason": reason, **usage}
