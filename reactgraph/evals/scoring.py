"""Give a result its scores, when it is new and when it is read back."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import SupportsFloat

from reactgraph.evals.calls import call_problems
from reactgraph.evals.dataset import Example
from reactgraph.evals.fingerprints import scorer_fingerprint
from reactgraph.evals.log import Contents, Result
from reactgraph.evals.scorers import BUILT_IN, TEXT_SCORERS, Scorer
from reactgraph.redaction import Redactor

CALLS = "calls"


def scored(
    result: Result, example: Example, scorers: Mapping[str, Scorer], keep: Collection[str] = ()
) -> Result:
    """`result` with fresh scores, except for those named in `keep`."""
    # With an answer, any error was a scorer's, and that scorer gets another try.
    errors = [result.error] if result.error and result.answer is None else []
    scores = {}
    for name, scorer in scorers.items():
        if example.judges_only_calls and scorer in BUILT_IN.values():
            continue
        if name in keep and name in result.scores and not result.error:
            scores[name] = result.scores[name]
            continue
        try:
            scores[name] = 0.0 if result.answer is None else _score(scorer(result.answer, example))
        except Exception as error:
            scores[name] = 0.0
            errors.append(f"The scorer {name} failed. {type(error).__name__}: {error}")
    problems = []
    if example.must_call or example.must_not_call:
        problems = call_problems(result.steps, example.must_call, example.must_not_call)
        if not result.steps:
            problems = ["No steps came back, so the calls are unknown."]
        scores[CALLS] = float(not problems and result.stop_reason != "error")
    return replace(
        result,
        expected=list(example.answers),
        fingerprint=example.fingerprint,
        scores=scores,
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
    results = []
    for result in saved.results.values():
        if result.answer is not None and result.expected:
            example = Example(result.id, result.question, tuple(result.expected))
            fresh = scored(result, example, scorers)
            error = result.error or fresh.error
            result = replace(result, scores=result.scores | fresh.scores, error=error)
        results.append(result)
    return results


def _score(value: object) -> float:
    value = getattr(value, "passed", value)  # a Verdict will do
    if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
        raise ValueError(f"a score is True, False or a number from 0 to 1, not {value!r}.")
    return float(value)
