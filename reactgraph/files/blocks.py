"""Tell apart the tables that share a sheet, one under another or side by side."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from reactgraph.files.headers import (
    SAMPLE_ROWS,
    Cells,
    are_periods,
    find_top,
    heads_periods,
    kind_of,
)
from reactgraph.files.rows import Table, field_name, table_of

_MOST_TITLES = 5
_VALUES = ("number", "date")

Rows = Sequence[Cells]


class Area(NamedTuple):
    """Rows count from 1 and columns from 0. Both ends are inside."""

    top: int
    left: int
    bottom: int
    right: int


class NamedTable(NamedTuple):
    """An area that the workbook itself calls a table."""

    name: str
    area: Area
    has_header: bool


def tables_in(
    rows: Rows, columns: Collection[str], named: Sequence[NamedTable] = (), advice: str = ""
) -> list[Table]:
    """Each row goes to one table. `columns` and `advice` are as for `table_of`."""
    blocks = [(rows, named)] if rows else []
    for _ in range(2):  # A band of tables may hold a stack, and a stack a band.
        blocks = [
            part
            for block in blocks
            for strip in _side_by_side(*block)
            for part in _stacked(*strip, columns, is_export=bool(advice))
        ]
    tables = []
    for block, own in blocks:
        header_line = own[0].area.top if own and own[0].has_header else 0
        tables.append(table_of(iter(block), columns, advice, header_line))
        tables[-1].name = own[0].name if own else ""
    return tables


def _filled(row: Cells) -> list[int]:
    return [at for at, cell in enumerate(row.cells) if cell]


def _table_rows(rows: Rows) -> Rows:
    return [row for row in rows[:SAMPLE_ROWS] if not row.is_lone]


def _side_by_side(
    rows: Rows, named: Sequence[NamedTable]
) -> Iterator[tuple[Rows, Sequence[NamedTable]]]:
    used = {at for row in _ends(rows) for at in _filled(row)}
    edges = {each.area.right + 1 for each in named}
    for cut in sorted(used)[1:]:
        is_gap = cut - 1 not in used and not any(any(r.cells[cut - 1 : cut]) for r in rows)
        starts_named = any(each.area.left == cut for each in named)
        if not (is_gap or (cut in edges and starts_named)):
            continue
        if any(each.area.left < cut <= each.area.right for each in named):
            continue
        left, right = _between(rows, 0, cut), _between(rows, cut, None)
        on_left = [each for each in named if each.area.left < cut]
        if _are_apart(left, right, is_named=bool(named)):
            yield left, on_left
            rows, named = right, [each for each in named if each.area.left >= cut]
    yield rows, named


def _ends(rows: Rows) -> Rows:
    return [*rows[:SAMPLE_ROWS], *rows[-SAMPLE_ROWS:]]


def _between(rows: Rows, start: int, end: int | None) -> Rows:
    """The rows with only these columns filled, which keep their numbers."""
    parts = []
    for row in rows:
        if any(cells := row.cells[start:end]):
            while not cells[-1]:
                cells.pop()
            parts.append(row._replace(cells=[""] * start + cells))
    return parts


def _are_apart(left: Rows, right: Rows, *, is_named: bool) -> bool:
    """An empty column can also be a mere spacer in one table, whose rows must stay whole."""
    one, other = _table_rows(left), _table_rows(right)
    if len(one) < 2 or len(other) < 2:
        return False
    if is_named or one[0].line != other[0].line:
        return is_named or _has_header(other)
    labels = [row.cells[_filled(row)[0]] for row in (one[0], other[0], other[1])]
    if kind_of(labels[2]) == "number":
        return False
    is_titled = left[0].is_lone and right[0].is_lone
    shares_names = not {*filter(None, one[0].cells)}.isdisjoint(other[0].cells)
    signs = (is_titled, shares_names, left[-1].line != right[-1].line)
    return labels[0] == labels[1] or sum(signs) > 1


def _stacked(
    rows: Rows, named: Sequence[NamedTable], columns: Collection[str], *, is_export: bool
) -> Iterator[tuple[Rows, Sequence[NamedTable]]]:
    def block(start: int, end: int) -> tuple[Rows, Sequence[NamedTable]]:
        first, last = rows[start].line, rows[end - 1].line
        inside = [each for each in named if each.area.top <= last and first <= each.area.bottom]
        return rows[start:end], inside

    # Some files have an empty line after every row.
    spacing = min((later.line - row.line for row, later in pairwise(rows)), default=1)
    gaps = {at for at in range(1, len(rows)) if rows[at].line - rows[at - 1].line > spacing}
    tops = {each.area.top for each in named}
    start = 0

    @lru_cache(maxsize=1)
    def upper(start: int, end: int) -> _Upper:
        return _Upper(rows[start:end])

    for at in range(1, len(rows)):
        row = rows[at]
        is_named = row.line in tops
        if not is_named and (row.is_lone or not (at in gaps or _has_title(rows, at, gaps))):
            continue
        if any(each.area.top < row.line <= each.area.bottom for each in named):
            continue
        if (cut := _first_title(rows, at, gaps)) <= start:
            continue
        above, below = upper(start, min(cut, start + SAMPLE_ROWS)), rows[at : at + SAMPLE_ROWS]
        if is_named:
            is_new = above.is_table or any(row.line in tops for row in above.rows)
        else:
            end = next((n for n in range(2, len(below)) if at + n in gaps), None)
            titles = [each.cells for each in rows[cut:at]]
            is_new = (
                not columns or any(field_name(cell) in columns for cell in row.cells)
            ) and _starts_table(above, titles, below[:end], cut in gaps, is_export)
        if is_new:
            yield block(start, cut)
            start = cut
    yield block(start, len(rows))


def _has_title(rows: Rows, at: int, gaps: Collection[int]) -> bool:
    """Whether the row before is a lone cell, or a few words after a gap: `Costs`, `in euros`."""
    above = rows[at - 1]
    return above.is_lone or (
        at - 1 in gaps
        and len(_filled(above)) < len(_filled(rows[at]))
        and all(kind_of(cell) not in _VALUES for cell in above.cells)
    )


def _first_title(rows: Rows, header: int, gaps: Collection[int]) -> int:
    """Where the titles over a header begin. Lone cells before a gap are the last table's notes."""
    at = header
    while at > max(header - _MOST_TITLES, 0) and rows[at - 1].is_lone:
        at -= 1
        if at in gaps:
            return at
    return header if header in gaps or not _has_title(rows, header, gaps) else header - 1


class _Upper:
    """The first rows of the table so far."""

    def __init__(self, rows: Rows) -> None:
        self.rows, body = rows, _table_rows(rows)
        start, has_header = find_top(list(rows))
        self.titles = [row.cells for row in rows[:start]]
        self.header = rows[start].cells if has_header else []
        self.values = {
            (at, row.cells[at]) for row in rows[start + has_header :] for at in _filled(row)
        }
        self.is_table = len(body) > 1
        self.is_details = self.is_table and _are_details(body)
        self.columns = {at for row in body for at in _filled(row)}


def _starts_table(
    above: _Upper, titles: list[list[str]], below: Rows, follows_gap: bool, is_export: bool
) -> bool:
    """Whether the first of `below` is the header of another table than the one `above`."""
    row, header = below[0], above.header
    has_values = any(kind_of(cell) in _VALUES for cell in row.cells)
    if len(below) < 2 or not above.is_table or (has_values and not are_periods(row.cells)):
        return False
    if row.cells == header:
        # Joined exports repeat their header, and printed pages their title too.
        is_same = bool(titles) and all(title in above.titles for title in titles)
        return not is_same and (bool(titles) or not is_export)
    if not above.values.isdisjoint(enumerate(row.cells)):
        return False
    if any(name and name == cell for name, cell in zip(header, row.cells, strict=False)):
        return True
    if not follows_gap or (above.is_details and not titles):
        return False
    if has_values:  # One year alone could be an amount.
        years = sum(kind_of(cell) == "number" for cell in row.cells)
        return (years > 1 or are_periods(header)) and heads_periods(below)
    return _has_header(below) or (bool(titles) and not {*_filled(row)} <= above.columns)


def _kinds_below(rows: Rows) -> Iterator[set[str]]:
    for at in _filled(rows[0]):
        yield {kind_of(row.cells[at]) for row in rows[1:] if at < len(row.cells)} - {""}


def _has_header(rows: Rows) -> bool:
    """Whether words stand over a column of numbers or dates."""
    is_words = all(kind_of(cell) not in _VALUES for cell in rows[0].cells)
    return is_words and any(kinds and "text" not in kinds for kinds in _kinds_below(rows))


def _are_details(rows: Rows) -> bool:
    """Pairs such as `Account: 1234` over an export are no table of their own."""
    is_pairs = all(len(_filled(row)) == 2 for row in rows)
    is_even = len(rows) > 2 and all(len(kinds) == 1 for kinds in _kinds_below(rows))
    has_header = _has_header(rows) or heads_periods(rows)
    is_labels = all(row.cells[_filled(row)[0]].endswith((":", "：")) for row in rows)
    return is_labels or (len(rows) < 15 and is_pairs and not (is_even and has_header))
