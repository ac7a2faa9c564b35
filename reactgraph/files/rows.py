"""Find the header in a grid of cells, and name the cells below it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, zip_longest
from typing import Any, NamedTuple

from reactgraph.files.text import TextFileError

SAMPLE_ROWS = 50
_MOST_TITLES = 15
_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-−]?\d[\d.,'\s]*(?:[eE][-+]?\d+)? ?[%$€£¥]?[-)]?")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}(?:[T ].*)?|\d{4}-\d\d")
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "nan", "null"}
_YEAR = re.compile(r"(?:19|20)\d\d")


class Cells(NamedTuple):
    """A line of a text table or a row of a sheet that is not empty."""

    line: int
    cells: list[str]
    problem: str = ""


class Row(NamedTuple):
    """A row's values by column name. A row with a `problem` still holds all that could be read."""

    line: int
    fields: dict[str, Any]
    problem: str = ""


@dataclass
class Table:
    """A file or a sheet. `rows` can be read once; `above` holds the titles over the header."""

    names: list[str]
    rows: Iterator[Row]
    has_header: bool = True
    above: Sequence[Cells] = ()
    sheet: str = ""
    # Of a CSV file: its separator, its whole text, and the line of its first row.
    separator: str = ""
    text: str = ""
    first_line: int = 0
    # The lines read so far that end before the last column.
    short_lines: list[int] = field(default_factory=list)


def field_name(name: str) -> str:
    return " ".join(name.split()).lower()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def table_of(grid: Iterator[Cells], columns: Collection[str], advice: str = "") -> Table:
    """Split `grid` into titles, header and rows. `advice` is for a row with too many cells.

    Without `advice`, cells beyond the header are no fault, as in a sheet.
    """
    sample = list(islice(grid, SAMPLE_ROWS))
    if not sample:
        return Table([], iter(()))
    named = [sum(field_name(cell) in columns for cell in row.cells) for row in sample]
    start, has_header = (named.index(max(named)), True) if any(named) else _top(sample)
    header = sample[start].cells if has_header else []
    body = sample[start + has_header :]
    if has_header:
        groups = sample[start - 1].cells if start and not any(named) else []
        names = _names(_under_groups(header, groups), columns, sample[start].line)
    else:
        width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
        names = _names([""] * width, columns, 0)
    short: list[int] = []
    rows = _named(chain(body, grid), names, header, advice, short)
    first_line = body[0].line if body else 0
    return Table(names, rows, has_header, sample[:start], first_line=first_line, short_lines=short)


def _named(
    grid: Iterator[Cells], names: list[str], header: list[str], advice: str, short: list[int]
) -> Iterator[Row]:
    width = max((at for at, cell in enumerate(header, 1) if cell), default=len(names))
    for line, cells, problem in grid:
        if cells == header:  # Joined exports repeat their header.
            continue
        if advice and len(cells) < width:
            short.append(line)
        fields = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
        if any(extra := cells[len(names) :]):
            fields |= {
                f"column {at}": cell for at, cell in enumerate(extra, len(names) + 1) if cell
            }
            if advice and not problem:
                others = "under a header of" if header else "among rows of"
                problem = f"{len(cells)} cells {others} {len(names)}; {advice}"
        yield Row(line, fields, problem)


def _names(header: list[str], columns: Collection[str], line: int) -> list[str]:
    names: dict[str, str] = {}
    for number, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column {number}"
        if name.lower() in names and name.lower() in columns:
            raise TextFileError(f"line {line}: two columns are named {name.lower()!r}")
        while name.lower() in names:
            name = f"{name} {number}"
        names[name.lower()] = name
    return list(names.values())


def _under_groups(header: list[str], groups: list[str]) -> list[str]:
    """Complete empty and repeated names from a row of group names above them."""
    if sum(map(bool, groups)) < 2:
        return header
    counts, names, group = Counter(header), [], ""
    for name, above in zip(header, chain(groups, [""] * len(header)), strict=False):
        group = above or group
        names.append(above if not name else f"{group} {name}" if counts[name] > 1 else name)
    return names


def _kind(cell: str) -> str:
    if _DATE.fullmatch(cell):
        return "date"
    return "number" if is_number(cell) else "" if cell.lower() in _NO_VALUE else "text"


def _top(sample: list[Cells]) -> tuple[int, bool]:
    """Return where the table starts, and whether that row is a header."""
    kinds = [[_kind(cell) for cell in row.cells] for row in sample]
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
    if not pairs or any(own != kind for own, kind in pairs) or _are_periods(sample[start:]):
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


def _are_periods(rows: list[Cells]) -> bool:
    """Whether the first row's numbers are years, or count 1, 2, 3, unlike those below them."""

    def periods(cells: list[str]) -> bool:
        numbers = [cell for cell in cells if is_number(cell)]
        if numbers and all(_YEAR.fullmatch(cell) for cell in numbers):
            years = [int(cell) for cell in numbers]
            return len(years) == 1 or all(0 < abs(a - b) <= 10 for a, b in pairwise(years))
        return len(numbers) > 2 and numbers == [str(n + 1) for n in range(len(numbers))]

    return periods(rows[0].cells) and not any(periods(row.cells) for row in rows[1:3])
