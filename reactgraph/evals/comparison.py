"""Did a change help? Pair two agents' results question by question."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from reactgraph.evals.intervals import paired_interval
from reactgraph.evals.log import Result


def paired(before: Iterable[Result], after: Iterable[Result]) -> list[tuple[Result, Result]]:
    """By question and right answer, because an id may be only a position in a file."""
    earlier = _by_question(before)
    return [(earlier[key], result) for key, result in _by_question(after).items() if key in earlier]


def comparison(pairs: Sequence[tuple[Result, Result]]) -> dict[str, Any]:
    """`fixed` and `broke` hold the later agent's ids of questions that became right, or wrong."""
    scores = {}
    for name in dict.fromkeys(name for _, after in pairs for name in after.scores):
        changes = [
            after.scores[name] - before.scores[name]
            for before, after in pairs
            if name in before.scores and name in after.scores
        ]
        if changes:
            low, high = paired_interval(changes)
            scores[name] = {"difference": fmean(changes), "low": low, "high": high}
    moves = [
        (after.id, _is_right(before, after), _is_right(after, before)) for before, after in pairs
    ]
    return {
        "before": pairs[0][0].agent,
        "after": pairs[0][1].agent,
        "questions": len(pairs),
        "scores": scores,
        "fixed": [id for id, was_right, is_right in moves if is_right and not was_right],
        "broke": [id for id, was_right, is_right in moves if was_right and not is_right],
    }


def difference_text(score: dict[str, float]) -> str:
    low, high = score["low"], score["high"]
    verdict = "better" if low > 0 else "worse" if high < 0 else "could be chance"
    points = f"{100 * score['difference']:+.1f} points"
    return f"{points} (95% interval {100 * low:+.1f} to {100 * high:+.1f}): {verdict}"


def _is_right(result: Result, other: Result) -> bool:
    return all(score == 1 for name, score in result.scores.items() if name in other.scores)


def _by_question(results: Iterable[Result]) -> dict[tuple[Any, ...], Result]:
    seen: Counter[tuple[str, ...]] = Counter()
    keyed = {}
    for result in results:
        question = (result.question, *result.expected)
        seen[question] += 1
        keyed[*question, seen[question]] = result
    return keyed
