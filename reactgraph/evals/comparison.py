"""Did a change help? Pair two agents' results question by question."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from reactgraph.evals.intervals import paired_interval
from reactgraph.evals.log import Result, by_row, mean_score
from reactgraph.evals.scoring import CALLS


@dataclass(frozen=True)
class Pair:
    """One question on both sides, each with a result for every repeat."""

    before: Sequence[Result]
    after: Sequence[Result]

    @property
    def id(self) -> str:
        return self.after[0].id

    @cached_property
    def edited(self) -> list[str]:
        """The scores for which the row itself asks something else than it did."""
        old, new = self.before[0], self.after[0]
        if old.criteria and new.criteria:
            shared = old.criteria.keys() & new.criteria
            return sorted(name for name in shared if old.criteria[name] != new.criteria[name])
        # An older file tells only that something in the row has changed.
        is_doubtful = old.fingerprint != new.fingerprint and CALLS in old.scores.keys() & new.scores
        return [CALLS] if is_doubtful else []

    @cached_property
    def changes(self) -> dict[str, float]:
        return {
            name: round(mean_score(self.after, name) - mean_score(self.before, name), 12)
            for name in self.after[0].scores
            if name in self.before[0].scores and name not in self.edited
        }

    @property
    def most_changed(self) -> str:
        return max(self.changes, key=lambda name: abs(self.changes[name]))

    @property
    def largest_change(self) -> float:
        return self.changes[self.most_changed]

    @property
    def verdict(self) -> str:
        """A side is right if it was so every time."""
        was, now = (
            all(result.passes(name) for result in side for name in self.changes)
            for side in (self.before, self.after)
        )
        return "" if was == now else "fixed" if now else "broke"

    @property
    def telling(self) -> tuple[Result, Result]:
        """Of each side's repeats, the one that shows the change best."""
        before, after = (
            sorted(side, key=lambda result: sum(result.scores[name] for name in self.changes))
            for side in (self.before, self.after)
        )
        return (before[0], after[-1]) if self.largest_change > 0 else (before[-1], after[0])


def paired(before: Iterable[Result], after: Iterable[Result]) -> list[Pair]:
    """By question and right answer, because an id may be only a position in a file."""
    earlier = _by_question(before)
    return [Pair(earlier[key], runs) for key, runs in _by_question(after).items() if key in earlier]


def moved(pairs: Iterable[Pair]) -> list[Pair]:
    """Those with any change, the largest first, and a loss before an equal gain."""
    found = (pair for pair in pairs if pair.largest_change or pair.verdict)
    return sorted(found, key=lambda pair: (-abs(pair.largest_change), pair.largest_change))


def comparison(pairs: Sequence[Pair]) -> dict[str, Any]:
    """`fixed`, `broke` and `moved` hold the later agent's ids."""
    scores = {}
    for name in dict.fromkeys(name for pair in pairs for name in pair.changes):
        changes = [pair.changes[name] for pair in pairs if name in pair.changes]
        low, high = paired_interval(changes)
        scores[name] = {"difference": fmean(changes), "low": low, "high": high}
    return {
        "before": pairs[0].before[0].agent,
        "after": pairs[0].after[0].agent,
        "questions": len(pairs),
        "scores": scores,
        **{kind: [p.id for p in pairs if p.verdict == kind] for kind in ("fixed", "broke")},
        "moved": [pair.id for pair in moved(pairs)],
    }


def difference_text(score: dict[str, float]) -> str:
    low, high = score["low"], score["high"]
    verdict = "better" if low > 0 else "worse" if high < 0 else "could be chance"
    points = f"{100 * score['difference']:+.1f} points"
    return f"{points} (95% interval {100 * low:+.1f} to {100 * high:+.1f}): {verdict}"


def _by_question(results: Iterable[Result]) -> dict[tuple[str, int], list[Result]]:
    seen: Counter[str] = Counter()
    keyed = {}
    for runs in by_row(results):
        turns = [(turn.question, turn.expected) for turn in runs[0].each_turn]
        question = repr((runs[0].history, turns))
        seen[question] += 1
        keyed[question, seen[question]] = runs
    return keyed
