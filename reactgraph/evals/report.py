"""What a run found, as a table, JSON data or a page."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from rich.cells import cell_len, set_cell_size

from reactgraph.evals.comparison import Pair, comparison, difference_text, moved, paired
from reactgraph.evals.log import VERSION, Key, Result, by_row, read_log
from reactgraph.evals.page import report_page
from reactgraph.evals.scoring import scored_from_file, scorers_of
from reactgraph.evals.summary import summarise, table_rows
from reactgraph.trace.rows import counted, first_line, plain_text

logger = logging.getLogger(__name__)

_CHANGES_LISTED = 10


class Report:
    """`results` has one entry for each agent, question and repeat; `summary` has the figures.

    `comparisons` sets each further agent against the first. `warnings` is what a reader of the
    figures should know.
    """

    def __init__(
        self, results: Iterable[Result], settings: Mapping[str, Any] | None = None, planned: int = 0
    ) -> None:
        self.results = list(results)
        self.settings = dict(settings or {})
        self.warnings: list[str] = []
        # What is done and what was planned, if the run has not ended.
        self.unfinished = (len(self.results), planned) if len(self.results) < planned else None
        # In a comparison of two runs: each setting that differs, before and after.
        self.changed_settings: dict[str, tuple[Any, Any]] = {}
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
        report = cls(scored_from_file(saved), saved.settings, saved.planned)
        report.scorer_fingerprints = scorers_of(saved)
        return report

    def to_table(self) -> str:
        parts = [_aligned(table_rows(self.summary))]
        if self.unfinished:
            parts.insert(0, "Unfinished: {} of {} results.".format(*self.unfinished))
        for each, pairs in zip(self.comparisons, self._pairs, strict=True):
            rows = [[name, difference_text(score)] for name, score in each["scores"].items()]
            for label, verdict in (("Broke", "broke"), ("Fixed", "fixed"), ("Also moved", "")):
                own = [pair for pair in moved(pairs) if pair.verdict == verdict]
                rows += _changes(label, own) if own or verdict else []
            title = f"{each['after']} against {each['before']}, on {each['questions']} questions"
            parts.append(f"{_aligned([[title]])}\n{_aligned(rows)}")
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "settings": self.settings,
            "summary": self.summary,
            **({"comparisons": self.comparisons} if self.comparisons else {}),
            **({"warnings": self.warnings} if self.warnings else {}),
            **({"planned": self.unfinished[1]} if self.unfinished else {}),
            "results": [asdict(result) for result in self.results],
        }

    def to_html(self, title: str = "Evaluation", *, cause: str = "") -> str:
        """One page that needs no other file, with a plot, filters and each question's trace.

        `cause` says why the run is unfinished.
        """
        return report_page(
            self, list(zip(self.comparisons, self._pairs, strict=True)), title, cause
        )

    def _compare(self, agents: Iterable[tuple[str, str]]) -> None:
        found = (paired(self._by_agent[one], self._by_agent[other]) for one, other in agents)
        comparable = ([pair for pair in pairs if pair.changes] for pairs in found)
        self._pairs = [pairs for pairs in comparable if pairs]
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
    scorers, warnings = _shared_scorers(old, new)
    results: dict[Key, Result] = {}
    agents = []
    for one, other in matches:
        earlier = _labelled(old._by_agent[one], "before", scorers)
        later = _labelled(new._by_agent[other], "after", scorers)
        pairs = paired(earlier, later)
        counts = [len(by_row(side)) for side in (earlier, later)]
        if len(pairs) < max(counts):
            sides = "{} before and {} after".format(*counts)
            warnings.append(f"Only {len(pairs)} questions are in both runs, of {sides}.")
        warnings += _edits(pairs)
        if not (pairs := [pair for pair in pairs if pair.changes]):
            raise ValueError("The two runs share no question with the same answer and scorer.")
        for pair in pairs:
            for result in (*pair.before, *pair.after):
                scores = {name: result.scores[name] for name in pair.changes}
                results[result.key] = replace(result, scores=scores)
        agents.append((earlier[0].agent, later[0].agent))
    if old.unfinished:
        warnings.append("The earlier run is unfinished: {} of {} results.".format(*old.unfinished))
    changed = {
        name: (old.settings.get(name), new.settings.get(name))
        for name in sorted({**old.settings, **new.settings})
        if old.settings.get(name) != new.settings.get(name)
    }
    were = {f"{name} (before)": was for name, (was, _) in changed.items()}
    report = Report(results.values(), dict(sorted({**new.settings, **were}.items())))
    report.changed_settings, report.unfinished = changed, new.unfinished
    report.warnings = [*new.warnings, *dict.fromkeys(warnings)]
    report._compare(agents)
    for warning in dict.fromkeys(warnings):
        logger.warning("%s", warning)
    return report


def _labelled(results: Iterable[Result], side: str, scorers: set[str]) -> list[Result]:
    return [
        replace(
            result,
            agent=f"{result.agent} ({side})",
            scores={name: score for name, score in result.scores.items() if name in scorers},
        )
        for result in results
    ]


def _shared_scorers(old: Report, new: Report) -> tuple[set[str], list[str]]:
    """Their names, and a warning if there are others."""
    before, after = ({name for r in each.results for name in r.scores} for each in (old, new))
    marks = old.scorer_fingerprints, new.scorer_fingerprints
    changed = {name for name in marks[0].keys() & marks[1] if marks[0][name] != marks[1][name]}
    shared = (before & after) - changed
    left_out = ", ".join(sorted((before | after) - shared))
    warning = f"Left out, as not the same scorer in both runs: {left_out}."
    return shared, [warning] if left_out else []


def _edits(pairs: Sequence[Pair]) -> list[str]:
    warnings = []
    for name in dict.fromkeys(name for pair in pairs for name in pair.edited):
        ids = [pair.id for pair in pairs if name in pair.edited]
        listed = ", ".join(ids[:_CHANGES_LISTED]) + ", …" * (len(ids) > _CHANGES_LISTED)
        rows = f"{counted(len(ids), 'row')} edited between the runs"
        warnings.append(f"The score {name} is left out for {rows}: {listed}.")
    return warnings


def _changes(label: str, pairs: Sequence[Pair]) -> list[list[str]]:
    rows = [[label, str(len(pairs))]]
    for pair in pairs[:_CHANGES_LISTED]:
        was, now = (
            first_line(each.error or " ".join(each.call_problems) or each.answer or "(none)", 30)
            for each in pair.telling
        )
        rows.append(["", f"{pair.id}. {first_line(pair.after[0].question, 40)}  {was} -> {now}"])
    if len(pairs) > _CHANGES_LISTED:
        rows.append(["", f"and {len(pairs) - _CHANGES_LISTED} more"])
    return rows


def _aligned(cells: list[list[str]]) -> str:
    rows = [[plain_text(cell).replace("\n", " ") for cell in row] for row in cells]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
