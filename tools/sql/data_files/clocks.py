"""Columns such as 7:30 and 38:15, which as plain text would sort in the wrong order."""

import re
from collections.abc import Iterable

from reactgraph.files.cells import Amount, duration
from reactgraph.tools.sql.data_files.columns import Column, is_missing

_CLOCK = re.compile(r"(-?)(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")


def are_clocks(cells: Iterable[str]) -> bool:
    return all(_CLOCK.fullmatch(cell) or is_missing(cell) for cell in cells)


def read_clocks(column: Column) -> None:
    """Make durations a number of hours, and give times of day two digits for the hour."""
    if not are_clocks(column.cells):
        return
    clocks = {cell: found for cell in set(column.cells) if (found := _CLOCK.fullmatch(cell))}
    is_declared = any(isinstance(cell, Amount) for cell in column.cells)
    long = [cell for cell, found in clocks.items() if found[1] or int(found[2]) > 24]
    read: dict[str, str] = {
        cell: duration(_seconds(found)) if is_declared or long else "0" * (cell[1] == ":") + cell
        for cell, found in clocks.items()
    }
    if not is_declared and (open_cells := [cell for cell in long if cell.count(":") == 1]):
        column.doubts.append(f"{min(open_cells)!r} in {column.name} is read as hours and minutes")
    column.cells = [read.get(cell, cell) for cell in column.cells]


def _seconds(clock: re.Match[str]) -> float:
    sign, hours, minutes, seconds = clock.groups("0")
    return (int(hours) * 3600 + int(minutes) * 60 + float(seconds)) * (-1 if sign else 1)
