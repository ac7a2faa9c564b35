"""Amounts that no result states, but that two of its figures give."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from reactgraph.graphs.protocols.guided.english import (
    RATE,
    REMAINDER,
    stems,
)
from reactgraph.graphs.protocols.guided.figures import (
    Figure,
    all_figures,
    wanted_figures,
)
from reactgraph.graphs.protocols.guided.progress import Progress

_TAKEN = stems("booked sold enrolled taken used occupied reserved")
_ROOM = stems("capacity max maximum limit seats places spaces")
_EXTRA = re.compile(r"\b(?:(?:including|plus|with the|and the) ([a-z -]+)|(\w+) included)", re.I)


class Sum(NamedTuple):
    figures: Sequence[Figure] = ()
    expressions: Sequence[str] = ()


def remainder(progress: Progress) -> Sum:
    """Places that are free, from those that there are and those that are taken."""
    figures = all_figures(progress)
    taken = [figure for figure in figures if stems(figure.label) & _TAKEN]
    room = [f for f in figures if f not in taken and stems(f.label) & (_ROOM | progress.focus)]
    if not REMAINDER.search(progress.question) or len(taken) != 1 or len(room) != 1:
        return Sum()
    return Sum([*room, *taken], [f"{room[0].number} - {taken[0].number}"])


def lacks_whole(progress: Progress) -> bool:
    """Whether a remainder is asked for, and only what is taken is known."""
    is_taken = any(stems(figure.label) & _TAKEN for figure in all_figures(progress))
    is_asked = REMAINDER.search(progress.question) and not progress.open_numbers
    return bool(is_asked and is_taken and not remainder(progress).figures)


def with_extra(progress: Progress, count: str) -> Sum:
    """A fee for some months, and the deposit of "including the deposit"."""
    said = stems(" ".join(map("".join, _EXTRA.findall(progress.question))))
    figures = all_figures(progress)
    rates = [f for f in figures if "pric" in stems(f.label) and RATE.search(f.label)]
    extras = [f for f in figures if f not in rates and stems(f.label) & said - stems("price")]
    if len(rates) != 1 or len(extras) != 1:
        return Sum()
    return Sum([*rates, *extras], [f"{rates[0].number} * {count} + {extras[0].number}"])


def at_a_rate(progress: Progress) -> Sum:
    product = _for_all(progress)
    return product if product.figures else _for_each(progress)


def _for_each(progress: Progress) -> Sum:
    """A fee and a number of weeks, where the question asks for the fee per week."""
    units = stems(" ".join(re.findall(r"\bper (\w+)", progress.question)))
    figures = all_figures(progress)
    if any(RATE.search(figure.label) and units & stems(figure.label) for figure in figures):
        return Sum()
    counts = [figure for figure in figures if units & measure(figure)]
    wholes = [f for f in figures if f not in counts and progress.focus & measure(f)]
    if len(counts) != 1 or len(wholes) != 1:
        return Sum()
    return Sum([*wholes, *counts], [f"{wholes[0].number} / {counts[0].number}"])


def _for_all(progress: Progress) -> Sum:
    """A price per night and a number of nights, where the question is not about one night."""
    figures, asked = all_figures(progress), progress.wanted
    for rate in wanted_figures(progress):
        for match in RATE.finditer(rate.label):
            unit = stems(match[0])
            counts = [
                figure
                for figure in figures
                if figure != rate and unit and unit <= stems(RATE.sub("", figure.label))
            ]
            is_for_one = unit & asked or re.search(r"\b(?:rate|per|each)\b", progress.question)
            if len(counts) == 1 and not is_for_one and "pric" in stems(rate.label) & asked:
                return Sum([counts[0], rate], [f"{counts[0].number} * {rate.number}"])
    return Sum()


def measure(figure: Figure) -> set[str]:
    return stems(figure.label) or stems(figure.result.call.name)
