"""Find where a table starts among its titles, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from reactgraph.files.cells import StoredNumber

SAMPLE_ROWS = 50
_MOST_TITLES = 15
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-−]?\d[\d.,'\s]*(?:[eE][-+]?\d+)? ?[%$€£¥]?[-)]?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[T ].*)?|\d{4}-\d\d")
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "nan", "null"}
_YEAR = re.compile(r"(?:19|20)\d\d")
_ANY_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")


class Cells(NamedTuple):
    """A line of a text table or a row of a sheet that is not empty."""

    line: int
    cells: list[str]
    problem: str = ""

    @property
    def is_lone(self) -> bool:
        """Whether it fills one cell, as a title or a note does."""
        return len(self.cells) - self.cells.count("") == 1


def is_number(cell: str) -> bool:
    return isinstance(cell, StoredNumber) or bool(_NUMBER.fullmatch(cell))


def kind_of(cell: str) -> str:
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if is_number(cell) else "" if cell.lower() in _NO_VALUE else "text"


def find_top(sample: list[Cells]) -> tuple[int, bool]:
    """Return where the table starts, and whether that row is a header."""
    kinds = [[kind_of(cell) for cell in row.cells] for row in sample]
    start = _first_full_row([row.cells for row in sample])

    # Some files have an empty line after every row.
    spacing = min((later.line - row.line for row, later in pairwise(sample)), default=1)

    def over_values(index: int) -> list[tuple[str, str]]:
        """For each column of numbers or dates below a row: the row's kind there, and theirs."""
        below = zip_longest(*kinds[index + 1 :], fillvalue="")
        usual = [max(Counter(filter(None, c)).items(), key=_count, default=("",))[0] for c in below]
        pairs = zip(kinds[index], usual, strict=False)
        return [(own, kind) for own, kind in pairs if kind in ("number", "date")]

    def names_values(index: int) -> bool:
        pairs = over_values(index)
        is_words = set(kinds[index]) <= {"text", ""}
        return is_words and bool(pairs) and all(own == "text" for own, _ in pairs)

    def follows_gap(index: int) -> bool:
        return sample[index].line - sample[index - 1].line > spacing

    # Details of an export, or a row of group names, can be as wide as the table.
    for index in range(start + 1, min(start + _MOST_TITLES, len(sample))):
        filled, first_filled = (sum(map(bool, kinds[at])) for at in (index, start))
        if filled < max(first_filled, 2) or not names_values(index):
            continue
        is_next = index == start + 1
        if (is_next and filled > first_filled) or (
            follows_gap(index) and (is_next or not names_values(start))
        ):
            return index, True

    pairs = [(own, kind) for own, kind in over_values(start) if own]
    if not pairs or any(own != kind for own, kind in pairs) or heads_periods(sample[start:]):
        return start, True
    # A header over rows that all have too many cells is no title.
    before = kinds[start - 1] if start and not follows_gap(start) else []
    if before.count("text") > 1 and set(before) <= {"text", ""}:
        return start - 1, True
    return start, False


def _count(item: tuple[str, int]) -> int:
    return item[1]


def _first_full_row(rows: list[list[str]]) -> int:
    """Skip titles and notes, which fill fewer cells than the table below them."""
    # Up to the last filled cell, since a header may leave its first cells unnamed.
    widths = [max(index for index, cell in enumerate(row, 1) if cell) for row in rows]
    usual = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    return next(
        index
        for index, row in enumerate(rows)
        if widths[index] >= usual or (len(row) >= usual and widths[index] > max(2, usual / 2))
    )


def heads_periods(rows: Sequence[Cells]) -> bool:
    """Whether the first row's numbers are periods, unlike those below them."""

    def could_be_periods(row: Cells) -> bool:
        numbers = [cell for cell in row.cells if is_number(cell)]
        is_year = len(numbers) == 1 and bool(_ANY_YEAR.fullmatch(numbers[0]))
        return is_year or are_periods(row.cells)

    below = [row for row in rows[1:4] if any(map(is_number, row.cells))]
    # An amount such as 2000 looks like a year, but seldom does each of them.
    return are_periods(rows[0].cells) and not (below and all(map(could_be_periods, below)))


def are_periods(cells: list[str]) -> bool:
    """Whether a row's numbers are years, or count 1, 2, 3."""
    numbers = [cell for cell in cells if is_number(cell)]
    if numbers and all(_YEAR.fullmatch(cell) for cell in numbers):
        years = [int(cell) for cell in numbers]
        return len(years) == 1 or all(0 < abs(a - b) <= 10 for a, b in pairwise(years))
    return len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))]
