"""Find the best of several tries, and stop each as soon as it cannot be the best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from reactgraph.evals.dataset import Example
from reactgraph.evals.learning.outcome import mean
from reactgraph.evals.learning.runs import Until
from reactgraph.evals.log import Result, by_row
from reactgraph.evals.report import Report
from reactgraph.prompts.learned import Learned

AS_IT_IS = "as it is"
# Of equals, the one with the shorter prompt wins.
_BY_LENGTH = (AS_IT_IS, "advice", "examples", "both")

Measure = Callable[[str, Learned, Sequence[Example], Until], Report]


def candidates_from(made: Learned) -> dict[str, Learned]:
    """The likeliest winner first, so that the others can stop early."""
    alone = {"examples": Learned(examples=made.examples), "advice": Learned(advice=made.advice)}
    candidates = {name: learned for name, learned in alone.items() if learned}
    return candidates | ({"both": made} if len(candidates) == len(alone) else {})


@dataclass
class Trials:
    """
    Attributes:
        finished: The report of each try that ran on every row, the agent as it is among them.
        stopped: The tries that could no longer win.
    """

    finished: dict[str, Report]
    stopped: list[str] = field(default_factory=list)

    @property
    def scores(self) -> dict[str, float]:
        return {name: mean(report) for name, report in self.finished.items()}

    @property
    def best(self) -> str:
        scores = self.scores
        return max(scores, key=lambda name: _rank(name, scores[name]))

    def run(
        self, candidates: Mapping[str, Learned], rows: Sequence[Example], measure: Measure
    ) -> None:
        for name, learned in candidates.items():
            until = partial(self._cannot_win, name)
            report = measure(name, learned, self._hardest_first(rows), until)
            if report.unfinished:
                self.stopped.append(name)
            else:
                self.finished[name] = report

    def _hardest_first(self, rows: Sequence[Example]) -> list[Example]:
        """A try that loses will most likely miss what the others missed."""
        results = [result for report in self.finished.values() for result in report.results]
        lost = {runs[0].id: _lost(runs) for runs in by_row(results)}
        return sorted((row for row in rows if row.id in lost), key=lambda row: -lost[row.id])

    def _cannot_win(self, name: str, so_far: Sequence[Result]) -> bool:
        """Even with full marks from here on."""
        leader = self.finished[self.best]
        at_most = round(1 - _lost(so_far) / len(leader.results), 9)
        return _rank(name, at_most) < _rank(self.best, mean(leader))


def _lost(results: Sequence[Result]) -> float:
    return sum(1 - fmean(result.scores.values()) for result in results)


def _rank(name: str, score: float) -> tuple[float, int]:
    return score, -_BY_LENGTH.index(name)
