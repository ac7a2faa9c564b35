"""What a run found, as a table, JSON data or a page."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from rich.cells import cell_len, set_cell_size

from reactgraph.evals.comparison import comparison, difference_text, paired
from reactgraph.evals.log import VERSION, Result, read_log
from reactgraph.evals.page import report_page
from reactgraph.evals.scoring import scored_from_file, scorers_of
from reactgraph.evals.summary import summarise, table_rows
from reactgraph.trace.rows import first_line, plain_text

logger = logging.getLogger(__name__)

_CHANGES_LISTED = 10


class Report:
    """`results` has one entry for each agent and question; `summary` has each agent's figures.

    `comparisons` sets each further agent against the first.
    """

    def __init__(
        self, results: Iterable[Result], settings: Mapping[str, Any] | None = None
    ) -> None:
        self.results = list(results)
        self.settings = dict(settings or {})
        self.scorer_fingerprints: dict[str, str] = {}
        self._by_agent: dict[str, list[Result]] = {}
        for result in self.results:
            self._by_agent.setdefault(result.agent, []).append(result)
        self.summary = {agent: summarise(own) for agent, own in self._by_agent.items()}
        agents = list(self.summary)
        self._compare((agents[0], agent) for agent in agents[1:])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Report on a results file, whether or not its run has ended."""
        saved = read_log(Path(path).expanduser())
        report = cls(scored_from_file(saved), saved.settings)
        report.scorer_fingerprints = scorers_of(saved)
        return report

    def to_table(self) -> str:
        parts = [_aligned(table_rows(self.summary))]
        for each, pairs in zip(self.comparisons, self._pairs, strict=True):
            rows = [[name, difference_text(score)] for name, score in each["scores"].items()]
            for change in ("broke", "fixed"):
                rows += _changes(change.title(), set(each[change]), pairs)
            title = f"{each['after']} against {each['before']}, on {each['questions']} questions"
            parts.append(f"{_aligned([[title]])}\n{_aligned(rows)}")
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "settings": self.settings,
            "summary": self.summary,
            **({"comparisons": self.comparisons} if self.comparisons else {}),
            "results": [asdict(result) for result in self.results],
        }

    def to_html(self, title: str = "Evaluation") -> str:
        """One page that needs no other file, with a plot, filters and each question's trace."""
        comparisons = list(zip(self.comparisons, self._pairs, strict=True))
        return report_page(title, self.settings, self.summary, comparisons, self._by_agent)

    def _compare(self, agents: Iterable[tuple[str, str]]) -> None:
        found = (paired(self._by_agent[one], self._by_agent[other]) for one, other in agents)
        self._pairs = [pairs for pairs in found if pairs]
        self.comparisons = [comparison(pairs) for pairs in self._pairs]

    def __repr__(self) -> str:
        return self.to_table()


def compare(
    before: Report | str | os.PathLike[str], after: Report | str | os.PathLike[str]
) -> Report:
    """One report on two runs or results files, over the questions and scorers that they share.

    Agents of the same name are compared. If there are none, each meets the first of `before`.
    """
    old, new = (each if isinstance(each, Report) else Report.load(each) for each in (before, after))
    if not old.results or not new.results:
        raise ValueError(f"{after if old.results else before} holds no results to compare.")
    namesakes = [(name, name) for name in new.summary if name in old.summary]
    matches = namesakes or [(next(iter(old.summary)), name) for name in new.summary]
    scorers = _shared_scorers(old, new)

    def labelled(result: Result, side: str) -> Result:
        scores = {name: score for name, score in result.scores.items() if name in scorers}
        return replace(result, agent=f"{result.agent} ({side})", scores=scores)

    results: dict[tuple[str, str], Result] = {}
    agents = []
    for one, other in matches:
        earlier, later = old._by_agent[one], new._by_agent[other]
        pairs = [(labelled(a, "before"), labelled(b, "after")) for a, b in paired(earlier, later)]
        pairs = [(a, b) for a, b in pairs if a.scores.keys() & b.scores.keys()]
        if not pairs:
            raise ValueError("The two runs share no question with the same answer and scorer.")
        if len(pairs) < max(len(earlier), len(later)):
            counts = f"{len(earlier)} before and {len(later)} after"
            logger.warning("Only %d questions are in both runs, of %s.", len(pairs), counts)
        results |= {(result.agent, result.id): result for pair in pairs for result in pair}
        agents.append((pairs[0][0].agent, pairs[0][1].agent))
    changed = {
        f"{name} (before)": old.settings.get(name)
        for name in {**old.settings, **new.settings}
        if old.settings.get(name) != new.settings.get(name)
    }
    report = Report(results.values(), dict(sorted({**new.settings, **changed}.items())))
    report._compare(agents)
    return report


def _shared_scorers(old: Report, new: Report) -> set[str]:
    before, after = ({name for r in each.results for name in r.scores} for each in (old, new))
    marks = old.scorer_fingerprints, new.scorer_fingerprints
    changed = {name for name in marks[0].keys() & marks[1] if marks[0][name] != marks[1][name]}
    shared = (before & after) - changed
    if left_out := sorted((before | after) - shared):
        logger.warning("Left out, as not the same scorer in both runs: %s.", ", ".join(left_out))
    return shared


def _changes(label: str, ids: set[str], pairs: list[tuple[Result, Result]]) -> list[list[str]]:
    rows = [[label, str(len(ids))]]
    for before, after in [pair for pair in pairs if pair[1].id in ids][:_CHANGES_LISTED]:
        was, now = (
            first_line(each.error or " ".join(each.call_problems) or each.answer or "(none)", 30)
            for each in (before, after)
        )
        rows.append(["", f"{after.id}. {first_line(after.question, 40)}  {was} -> {now}"])
    if len(ids) > _CHANGES_LISTED:
        rows.append(["", f"and {len(ids) - _CHANGES_LISTED} more"])
    return rows


def _aligned(cells: list[list[str]]) -> str:
    rows = [[plain_text(cell).replace("\n", " ") for cell in row] for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
