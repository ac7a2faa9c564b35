"""Name the cells of a grid by its header."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from reactgraph.files.headers import SAMPLE_ROWS, Cells, find_top
from reactgraph.files.text import TextFileError


class Row(NamedTuple):
    """A row's values by column name. A row with a `problem` still holds all that could be read."""

    line: int
    fields: dict[str, Any]
    problem: str = ""


@dataclass
class Table:
    """`rows` can be read once; `above` holds the titles over the header.

    `name` is the workbook's own for it, and `doubts` say what could be read in another way.
    """

    names: list[str]
    rows: Iterator[Row]
    has_header: bool = True
    above: Sequence[Cells] = ()
    sheet: str = ""
    name: str = ""
    doubts: list[str] = field(default_factory=list)
    # Of a CSV file: its separator, its text if that is all one table, and its first row's line.
    separator: str = ""
    text: str = ""
    first_line: int = 0
    # The lines read so far that end before the last column.
    short_lines: list[int] = field(default_factory=list)

    @property
    def label(self) -> str:
        """What tells it from the other tables of its sheet: its name, or its nearest title."""
        titles = [" ".join(filter(None, row.cells)) for row in self.above if row.is_lone]
        return self.name or " ".join("".join(titles[-1:]).split())


def is_unnamed(name: str) -> bool:
    return name.startswith("column ") and name[7:].isdecimal()


def field_name(name: str) -> str:
    return " ".join(name.split()).lower()


def table_of(
    grid: Iterator[Cells], columns: Collection[str], advice: str = "", header_line: int = 0
) -> Table:
    """Split `grid` into titles, header and rows. `advice` is for a row with too many cells.

    Without `advice`, cells beyond the header are no fault, as in a sheet.
    """
    sample = list(islice(grid, SAMPLE_ROWS))
    if not sample:
        return Table([], iter(()))
    named = [sum(field_name(cell) in columns for cell in row.cells) for row in sample]
    if header_line in (lines := [row.line for row in sample]):
        named = [line == header_line for line in lines]
    start, has_header = (named.index(max(named)), True) if any(named) else find_top(sample)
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
