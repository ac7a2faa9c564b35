"""The numbers that a question is about, among all those that its results hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reactgraph.graphs.protocols.guided import english
from reactgraph.graphs.protocols.guided.english import NUMBER, YEAR, as_digits, clauses, stems
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.guided.results import Result

_DATED = re.compile(r"\b(?:in|since|year|born|built|made|\w+ed)\b\W*\d{4}", re.I)


class Figure(NamedTuple):
    number: str
    line: str  # the words that say what it measures
    result: Result
    fit: tuple[float, int]  # how much of the question its clause shares, then its line
    is_for_age: bool
    label: str


def size(figure: Figure) -> float:
    """The earlier a year, the greater the age, or the longer ago."""
    is_year = YEAR.fullmatch(figure.number) and _DATED.search(figure.label)
    return float(figure.number) * (-1 if is_year and figure.is_for_age else 1)


def compared(progress: Progress) -> list[Figure]:
    """One figure for each side of a question such as "Which is longer, A or B?", or none."""
    rows = _comparable(progress)
    return list(rows[0]) if len(rows) == 1 else []


def winner(progress: Progress) -> Result | None:
    """The record that a comparison picks, if that is plain. The model would pick the first."""
    rows, (word, wants_more) = _comparable(progress), english.comparative(progress.question)
    # Where no label fits, "the bigger" is plain if every figure agrees.
    winners = [(max if wants_more else min)(row, key=size) for row in rows]
    if not word or len({each.result.text for each in winners}) != 1:
        return None
    is_plain = all(english.measures(each.line, word) or size(each) < 0 for each in winners)
    return winners[0].result if is_plain else None


def choice(progress: Progress) -> str:
    """The winner's name, or its field where the question is "Who runs the larger one?"."""
    chosen = winner(progress)
    if chosen is None:
        return ""
    asked = progress.focus - stems(chosen.call.name)
    fields = [v for v in chosen.values if asked & stems(v.label) and v.text not in chosen.arguments]
    if len(fields) == 1 and not NUMBER.search(fields[0].text):
        return fields[0].text
    shared = set.intersection(*(set(rival.arguments) for rival in progress.rivals))
    return " ".join(argument for argument in chosen.arguments if argument not in shared)


def side_by_side(progress: Progress) -> list[tuple[Figure, ...]]:
    """For each field that fits the question best, its figure in each of the rival results."""
    every = all_figures(progress)
    columns = [_best([f for f in every if f.result is rival]) for rival in progress.rivals]
    return list(zip(*columns, strict=True)) if len(set(map(len, columns))) == 1 else []


def _comparable(progress: Progress) -> list[tuple[Figure, ...]]:
    is_latest = progress.rivals and progress.rivals[-1] is progress.found[-1]
    if progress.searched or not (is_latest and english.compares(progress.question)):
        return []
    return [row for row in side_by_side(progress) if len(set(map(size, row))) == len(row)]


def wanted_figures(progress: Progress) -> list[Figure]:
    """Those whose labels fit the question. If they are too few, those of the other results too."""
    every = all_figures(progress)
    results = progress.rivals or progress.found
    best = [_best([f for f in every if f.result is result]) for result in results]
    # Two searches may find one passage.
    figures = list({(f.number, f.line): f for each in best for f in each}.values())
    fitting = [figure for figure in figures if figure.fit[0]]
    return fitting if len(fitting) + len(progress.open_numbers) >= 2 else figures


def all_figures(progress: Progress) -> list[Figure]:
    asked = progress.wanted
    keys = {argument for result in progress.found for argument in result.arguments}
    return [f for r in progress.found for f in _figures(r, asked) if f.number not in keys]


def _best(figures: list[Figure]) -> list[Figure]:
    top = max((figure.fit for figure in figures), default=None)
    return [figure for figure in figures if figure.fit == top]


def _figures(result: Result, asked: set[str]) -> Iterator[Figure]:
    is_prose = result.is_for_sentence or "\n" in result.body
    # The words that chose a record do not choose among its fields.
    topics = asked if is_prose else asked - stems(" ".join(result.arguments))
    for line in result.body.splitlines():
        for clause in (part for each in clauses(line) for part in _one_figure_each(each)):
            label = english.label_stems(clause) or stems(result.call.name)
            # "Cost per kg" answers "How many kg?" less well than "stock in kg" does.
            is_other_rate = "pric" in label - asked and english.RATE.search(clause)
            fit = (len(label & topics) / (2 if is_other_rate else 1), len(stems(line) & asked))
            for number in NUMBER.findall(clause):
                shown = f"{result.heading}: {clause.rstrip('.')}"
                yield Figure(
                    as_digits(number),
                    line if is_prose else shown,
                    result,
                    fit,
                    "age" in label & topics or bool(stems("age length") & asked),
                    clause,
                )


def _one_figure_each(clause: str) -> list[str]:
    """The halves of "holds 38 litres and costs 20 EUR"."""
    parts = clause.split(" and ")
    return parts if all(map(NUMBER.search, parts)) else [clause]
