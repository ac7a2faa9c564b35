"""Whether a question needs the calculator, and on which figures."""

import re
from collections.abc import Sequence
from itertools import permutations

from reactgraph.graphs.protocols.guided.derived import (
    Sum,
    at_a_rate,
    measure,
    remainder,
    with_extra,
)
from reactgraph.graphs.protocols.guided.english import (
    ASKS_AMOUNT,
    ASKS_COUNT,
    CHOOSES,
    NUMBER,
    REMAINDER,
    TOTAL,
    as_digits,
    stems,
)
from reactgraph.graphs.protocols.guided.figures import (
    Figure,
    all_figures,
    side_by_side,
    wanted_figures,
)
from reactgraph.graphs.protocols.guided.progress import Progress

_MOST_SUMS = 3
_DIFFERENCE = re.compile(
    r"\b(?:difference|gap|apart|save|savings?|exceeds?|by how"
    r"|how (?:many|much) (?:(?:\w+ )?(?:more|fewer|less|after|before)|.* than))\b",
    re.I,
)
_LEFT_OVER = re.compile(r"\b(?:left|remain)(?: over| there| in stock)?\?", re.I)
_AFTERWARDS = re.compile(r"\b(?:after (?:that|this)|afterwards|still \w+|then|now|new \w+)\?", re.I)
_PAYS = re.compile(r"\b(?:re)?pa(?:ys?|id|ying)(?: \w+)? \W?\d", re.I)
_DEBT = re.compile(r"\b(?:owe[sd]?|owing|due|debt|outstanding|unpaid)\b", re.I)
_TAKES_AWAY = re.compile(
    r"\b(?:sells?|sold|use[sd]?|spen[dt]s?|withdr[ae]ws?|remove[sd]?|lose|loses|lost) \W?\d", re.I
)
_PRODUCT = re.compile(r"\b(?:average|worth|value|revenue|takings|sales)\b", re.I)
# These take more than one sign between two numbers.
_SCALES = re.compile(
    r"%|\b(?:per ?cent\w*|average|mean|twice|double|half|thirds?|quarters?)\b", re.I
)
_CONVERSIONS = {
    "second minute hour": (60,),
    "day": (24, 7),
    "week": (7, 52),
    "month year": (12,),
    "gram kg km metre meter litre liter": (100, 1000),
}


def calculation(progress: Progress) -> tuple[bool, bool]:
    """Whether a calculation must come next, and whether one may."""
    question = progress.question
    has_figures = any(NUMBER.search(result.text) for result in progress.found)
    if not progress.calculators or not has_figures or len(progress.sums) >= _MOST_SUMS:
        return False, False
    if CHOOSES.search(question) or (progress.searched and not ASKS_AMOUNT.search(question)):
        return False, False
    if progress.sums:
        return False, bool(NUMBER.search(" ".join(progress.open_numbers)))
    is_one_amount = ASKS_AMOUNT.search(question) and not re.search(r"\beach\b", question)
    cues = (TOTAL, _DIFFERENCE, _PRODUCT, REMAINDER)
    combines = any(cue.search(question) for cue in cues) or bool(progress.rivals and is_one_amount)
    has_parts = len(progress.found) > 1 or bool(plain_sum(progress).figures)
    is_due = progress.open_numbers or (combines and has_parts) or at_a_rate(progress).figures
    return bool(is_due), combines


def plain_sum(progress: Progress) -> Sum:
    """The expressions that could be meant, or none unless it is plain which numbers they take."""
    question, figures = progress.question, wanted_figures(progress)
    given = list(dict.fromkeys(map(as_digits, progress.open_numbers)))
    if progress.sums or _SCALES.search(question):
        return Sum()
    if rows := side_by_side(progress):
        sums = [_of_rivals(question, row, given) for row in rows]
        return Sum(figures, [expression for each in sums for expression in each])
    if not given and (rest := remainder(progress)).figures:
        return rest
    if not given and (product := at_a_rate(progress)).figures:
        return product
    if len(given) == 1 and (whole := with_extra(progress, given[0])).figures:
        return whole
    if len(given) == 1 and len(figures) > 1:  # the chain was followed for its last figure
        last = [f for f in figures if f.result is progress.found[-1] and f.fit[0]]
        others = [f for f in figures if f not in last]
        if len(last) == 1 and all(
            f.fit <= last[0].fit and measure(f) & measure(last[0]) for f in others
        ):
            figures = last
    numbers = [*(figure.number for figure in figures), *given]
    if len(numbers) != 2 or not figures:
        return Sum()
    if (
        _LEFT_OVER.search(question)
        or (given and _is_taken_off(question, figures[0]))
        or (not given and (REMAINDER.search(question) or _DIFFERENCE.search(question)))
    ):
        return Sum(figures, [_difference(numbers)])
    if given and _is_divisor(progress, progress.open_numbers[0]):
        return Sum(figures, [" / ".join(numbers)])
    products = [f"{a} {sign} {b}" for a, b in permutations(numbers) for sign in "+*/"]
    return Sum(figures, [*products, _difference(numbers)])


def usable_numbers(progress: Progress) -> list[str]:
    """What a freer expression may hold. Unchecked, the model ends a right one with "* 2"."""
    question = progress.question
    given = [as_digits(number) for number in progress.open_numbers]
    if _SCALES.search(question) or not all(map(NUMBER.fullmatch, given)):
        return []
    units = {stem for unit in _CONVERSIONS for stem in stems(unit)} & progress.wanted
    constants = [str(n) for unit, each in _CONVERSIONS.items() if stems(unit) & units for n in each]
    found = [figure.number for figure in all_figures(progress)]
    return list(dict.fromkeys([*found, *given, *constants]))


def _is_taken_off(question: str, figure: Figure) -> bool:
    """What is paid comes off a debt, though it adds to savings."""
    pays_debt = _PAYS.search(question) and _DEBT.search(figure.line)
    return bool(_AFTERWARDS.search(question) and (pays_debt or _TAKES_AWAY.search(question)))


def _is_divisor(progress: Progress, number: str) -> bool:
    """The 16 of "At 16 pages a night, how many nights?", and of "How many teams of 16?"."""
    said = re.escape(number)
    rate = rf"\b{said}(?: \w+){{0,2}} (?:an?|per|each|every) (\w+)|(\w+s) of {said}\b"
    units = stems(" ".join(map("".join, re.findall(rate, progress.question))))
    return bool(ASKS_COUNT.search(progress.question) and units & progress.focus)


def _of_rivals(question: str, figures: Sequence[Figure], given: Sequence[str]) -> list[str]:
    """Figures of one kind are added or subtracted, and never multiplied."""
    numbers = [figure.number for figure in figures]
    is_difference = bool(_DIFFERENCE.search(question)) and len(numbers) == 2
    counts = [_count_of(figure, question, given) for figure in figures]
    if len(given) > 1 and set(given) == set(counts) and not is_difference:
        return [" + ".join(map(" * ".join, zip(counts, numbers, strict=True)))]
    total, difference = " + ".join(numbers), _difference(numbers)
    if is_difference or TOTAL.search(question) or len(numbers) > 2:
        plain = [difference if is_difference else total]
    else:
        plain = [total, difference]
    if not given and re.search(r"\b(?:times|ratio)\b", question):
        return [f"{a} / {b}" for a, b in permutations(numbers, 2)]
    if len(given) != 1:
        return [] if given else plain
    (number,) = given
    if counts.count(number) == 1 and not re.search(r"\b(?:each|both)\b", question):
        pairs = zip(counts, numbers, strict=True)
        plain_counted = " + ".join(f"{c} * {n}" if c else n for c, n in pairs)
        return [plain_counted, f"({plain[0]}) * {number}"]
    forms = ("({0}) * {1}", "({0}) / {1}", "{0} + {1}", "{0} - {1}", "{1} - ({0})")
    return [form.format(each, number) for each in plain for form in forms]


def _count_of(figure: Figure, question: str, given: Sequence[str]) -> str:
    """The 3 of "3 large teas"."""
    named = stems(" ".join(figure.result.arguments))
    for number, counted in re.findall(r"(?=\b(\w+) ((?:(?!and\b)[A-Za-z-]+ ?){1,4}))", question):
        if as_digits(number) in given and named <= stems(counted):
            return as_digits(number)
    return ""


def _difference(numbers: Sequence[str]) -> str:
    return " - ".join(sorted(numbers, key=float, reverse=True))
