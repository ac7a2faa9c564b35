"""Decide whether a gain is real, and say what came of learning."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import comb
from pathlib import Path
from statistics import fmean
from typing import Any

from reactgraph.evals.comparison import difference_text, paired
from reactgraph.evals.learning.runs import RunsFailedError
from reactgraph.evals.log import Result, by_row
from reactgraph.evals.report import Report
from reactgraph.evals.summary import with_interval
from reactgraph.prompts.learned import Learned
from reactgraph.trace.rows import counted

# How often luck alone may give as many rows that rose.
_CHANCE = 0.1


@dataclass(frozen=True, repr=False)
class Learning:
    """
    Attributes:
        learned: The `advice` and `examples` that were kept.
        trials: The mean score of each try, on the rows that chose among them.
        stopped: The tries that were stopped there, once they could not win.
        best: The try that went on to the test rows, if any beat the agent as it is.
        report: Before and after, on the test rows.
        reason: Why nothing was kept.
        usage: What the learning spent.
    """

    folder: Path
    learned: Learned = field(default_factory=Learned)
    trials: dict[str, float] = field(default_factory=dict)
    stopped: list[str] = field(default_factory=list)
    best: str | None = None
    report: Report | None = None
    reason: str = ""
    usage: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def helped(self) -> bool:
        return bool(self.learned)

    @property
    def added_tokens(self) -> int | None:
        """For each model call. From each test row's first, which is otherwise the same."""
        if self.report is None:
            return None
        before, after = (
            _first_prompts([result for result in self.report.results if result.agent == agent])
            for agent in self.report.summary
        )
        shared = before.keys() & after
        return round(fmean(after[id] - before[id] for id in shared)) if shared else None

    def evidence(self) -> str:
        parts = {"example": self.learned.examples, "rule": self.learned.advice}
        kept = " and ".join(counted(len(each), noun) for noun, each in parts.items() if each)
        lines = [f"Kept {kept}." if kept else f"No gain, so the agent is unchanged. {self.reason}"]
        tries = ", ".join(f"{name} {score:.1%}" for name, score in self.trials.items())
        lines.append(f"On the rows that chose: {tries}.")
        if self.stopped:
            lines.append(f"Stopped early, with no way left to win: {', '.join(self.stopped)}.")
        if self.report:
            (comparison,), (before, after) = self.report.comparisons, self.report.summary.values()
            lines.append(f"On {counted(comparison['questions'], 'test row')}, with {self.best}:")
            for name, change in comparison["scores"].items():
                was, now = (with_interval(each["scores"][name]) for each in (before, after))
                lines += [f"  {name}: {was} before, {now} after", f"    {difference_text(change)}"]
        if self.added_tokens is not None:
            lines.append(f"That adds {self.added_tokens:,} input tokens to each model call.")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "helped": self.helped,
            "folder": str(self.folder),
            "examples": len(self.learned.examples),
            "advice": list(self.learned.advice),
            **{name: getattr(self, name) for name in ("trials", "stopped", "best", "reason")},
            "added_tokens": self.added_tokens,
            "usage": self.usage,
            "warnings": self.warnings,
            "test": self.report.to_dict() if self.report else None,
        }

    def __repr__(self) -> str:
        usage = self.usage
        tokens = (usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0)
        cost = "an unknown cost" if usage.get("cost") is None else f"${usage['cost']:.4f}"
        spent = f"Learning took {usage.get('model_calls') or 0:,} model calls and {tokens:,} tokens"
        return "\n".join([self.evidence(), f"{spent}, at {cost}.", *self.warnings])


def mean(report: Report) -> float:
    """Over the rows, of each row's scores."""
    rows = by_row(report.results)
    return round(fmean(fmean(s for r in runs for s in r.scores.values()) for runs in rows), 9)


def without_errors(report: Report, baseline: Report) -> Report:
    """A row on which the baseline met an outage would count as a gain for any change."""
    failed = {result.id for result in baseline.results if result.error}
    if not (kept := [result for result in report.results if result.id not in failed]):
        raise RunsFailedError("Every row had a run that failed. Run again to retry them.")
    return Report(kept, report.settings)


def gain_is_credible(chosen: tuple[Report, Report], tested: tuple[Report, Report]) -> bool:
    """The test rows must gain, and over both parts a sign test must speak against luck."""
    first, second = (
        [fmean(pair.changes.values()) for pair in paired(before.results, after.results)]
        for before, after in (chosen, tested)
    )
    rose = [change > 0 for change in (*first, *second) if change]
    as_lucky = sum(comb(len(rose), count) for count in range(sum(rose), len(rose) + 1))
    return round(sum(second), 9) > 0 and as_lucky / 2 ** len(rose) <= _CHANCE


def _first_prompts(results: Sequence[Result]) -> dict[str, int]:
    sizes = {}
    for result in results:
        calls = [step for step in result.each_turn[0].steps if step["type"] == "model_call"]
        if calls:
            sizes[result.id] = calls[0]["input_tokens"]
    return sizes
