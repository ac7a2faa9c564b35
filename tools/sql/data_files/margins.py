"""Rows at a table's edges that are not data: units, notes and totals."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import pairwise

from reactgraph.tools.sql.data_files.columns import Column
from reactgraph.tools.sql.data_files.dates import read_moment
from reactgraph.tools.sql.data_files.numbers import read_number

# Also used by DuckDB, so in the syntax that it shares with Python.
TOTAL_LABEL = (
    r"(?i)^(?:(?:grand |sub-? ?)?total(?:s|e|es|t)?|sum|summe|gesamt\w*|totaal|suma|razem|итого"
    r"|всего|tổng|tổng cộng)(?:[ :(]|$)|^(?:合計|合计|总计|總計|総計|小計|小计|합계)| total$"
)
_TOTAL_LABEL = re.compile(TOTAL_LABEL)
_MOST_NOTES = 10
_YEAR = re.compile(r"20(?!00)[0-4]\d|19[5-9]\d")


def without_units_and_notes(
    columns: Sequence[Column], lines: list[int], place: Callable[[int], str]
) -> list[str]:
    """Take out a row of units under the header, and notes under the table. Say what went."""
    said: list[str] = []
    if len(columns) < 2:
        return said
    notes = 0
    while notes < min(_MOST_NOTES, len(lines) - 1) and _is_note(_row(columns, -1 - notes)):
        notes += 1
    if notes and len(lines) > notes and _are_apart(columns, lines, notes):
        for index in range(len(lines) - notes, len(lines)):
            said.append(f"{place(index)} is left out as a note: {columns[0].cells[index][:100]!r}")
        for _ in range(notes):
            _remove(columns, lines, -1)
    if len(lines) > 2 and _is_units(_row(columns, 0), _row(columns, 1), _row(columns, 2)):
        units = ", ".join(f"{each.name} in {each.cells[0]}" for each in columns if each.cells[0])
        said.append(f"{place(0)} is left out as a row of units: {units}")
        _remove(columns, lines, 0)
    return said


def sections(columns: Sequence[Column], lines: list[int], place: Callable[[int], str]) -> list[str]:
    """Name a row after a gap, such as Costs or Costs 2025, that did not prove to be a header."""
    spacing = min((later - line for line, later in pairwise(lines)), default=1)
    for index in range(1, len(lines) - 1):
        if lines[index] - lines[index - 1] > spacing:
            label, *rest = _row(columns, index)
            below = _row(columns, index + 1)[1:]
            is_heading = all(not cell or _YEAR.fullmatch(cell) for cell in rest) and not any(
                map(_YEAR.fullmatch, below)
            )
            if is_heading and not _is_value(label) and any(map(read_number, below)):
                return [
                    f"{place(index)} ({label[:80]}) seems to head a section; "
                    "a sum covers all sections, so tell them apart by rowid if they differ in kind"
                ]
    return []


def without_total(
    columns: Sequence[Column], lines: list[int], place: Callable[[int], str]
) -> list[str]:
    """Take out a last row that is surely a total, and name the rows that may be totals."""
    if len(lines) < 2:
        return []
    said, last = [], _row(columns, -1)
    labels = [cell for cell in last if cell and not read_number(cell)]
    is_labelled = any(map(_TOTAL_LABEL.search, labels))
    figures = [column for column in columns if read_number(column.cells[-1])]
    if columns[0].cells == ["1", "2", "3"]:  # Row numbers, though 1 + 2 = 3.
        figures = figures[1:]
    subtotals = _labelled_rows(columns, len(lines) - 1)
    has_gap = any(not each.cells[-1] and all(each.cells[:-1]) for each in columns)
    has_new_label = any(
        each.cells[-1] in labels and each.cells.count(each.cells[-1]) == 1 for each in columns
    )
    could_be = is_labelled or has_new_label or has_gap or not labels
    sums = [each for each in figures if could_be and _ends_in_sum(each.cells, set(subtotals))]
    # In any language: a word, or nothing, where the other rows have their date or name.
    first = columns[0].cells
    is_word_under_values = not _is_value(first[-1]) and all(map(_is_value, first[-20:-1]))
    is_unnamed = has_gap and not first[-1] and not labels
    if sums and (is_labelled or (len(lines) > 2 and (is_word_under_values or is_unnamed))):
        said.append(f"{place(len(lines) - 1)} is the total of the rows above, and is left out")
        _remove(columns, lines, -1)
    elif (figures and is_labelled and has_new_label) or (
        sums and len(lines) > 3 - (sums == figures)
    ):
        said.append(
            f"{place(len(lines) - 1)}, the last row ({', '.join(last)[:80]}), looks like a total; "
            "it is kept, so leave it out of sums if it is one"
        )
    if subtotals and figures:
        cells = ", ".join(_row(columns, subtotals[0]))[:80]
        others = f", as do {len(subtotals) - 1} more" if len(subtotals) > 1 else ""
        said.append(
            f"{place(subtotals[0])} ({cells}) looks like a subtotal{others}; "
            "such rows are kept, so leave them out of sums if they are"
        )
    return said


def _row(columns: Sequence[Column], index: int) -> list[str]:
    return [column.cells[index] for column in columns]


def _remove(columns: Sequence[Column], lines: list[int], index: int) -> None:
    del lines[index]
    for column in columns:
        del column.cells[index]


def _is_value(cell: str) -> bool:
    return bool(read_number(cell) or read_moment(cell))


def _is_note(row: list[str]) -> bool:
    return not any(row[1:]) and not _is_value(row[0]) and bool(re.search("[ :：]", row[0]))


def _are_apart(columns: Sequence[Column], lines: list[int], notes: int) -> bool:
    """A name with nothing beside it is data, unless it stands after a gap or under values."""
    has_gap = lines[-notes] > lines[-notes - 1] + 1
    is_remark = bool(re.search(r"[:：]|^[*#©]", columns[0].cells[-notes]))
    return has_gap or is_remark or _is_value(columns[0].cells[-notes - 1])


def _is_units(first: list[str], *below: list[str]) -> bool:
    filled = [index for index, cell in enumerate(first) if cell]
    return len(filled) < len(first) and all(
        not _is_value(first[index]) and all(read_number(row[index]) for row in below)
        for index in filled
    )


def _labelled_rows(columns: Sequence[Column], end: int) -> list[int]:
    rows: set[int] = set()
    for column in columns:
        words = (cell for cell in set(column.cells) if not cell[:1].isdigit() or " " in cell)
        if labels := {cell for cell in words if _TOTAL_LABEL.search(cell[:40])}:
            rows.update(index for index in range(end) if column.cells[index] in labels)
    return sorted(rows)


def _ends_in_sum(cells: list[str], skipped: set[int]) -> bool:
    """Whether the last cell is the rounded sum of the others, under either decimal mark."""
    numbers = {cell: number for cell in set(cells) if (number := read_number(cell))}
    for mark in ".,":
        values = {cell: Decimal(text) for cell, n in numbers.items() if (text := n.with_mark(mark))}
        if last := values.get(cells[-1]):
            others = (values.get(c, 0) for at, c in enumerate(cells[:-1]) if at not in skipped)
            _, _, exponent = last.as_tuple()
            rounding = Decimal(2).scaleb(int(exponent)) if exponent else 0
            if abs(sum(others) - last) <= rounding and len(values) == len(numbers):
                return True
    return False
