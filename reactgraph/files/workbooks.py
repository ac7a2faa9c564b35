"""Rows of Excel sheets."""

import re
import warnings
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from reactgraph.extras import require
from reactgraph.files.rows import Cells, Table, table_of
from reactgraph.files.text import TextFileError

MAX_UNPACKED_BYTES = 500_000_000
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_NOT_CALCULATED = "a formula has no saved result; open the workbook in a spreadsheet and save it"


class StoredNumber(str):
    """A cell that the sheet stores as a number, so that its point is a decimal point."""

    __slots__ = ()


def sheet_tables(path: Path, columns: Collection[str]) -> Iterator[Table]:
    """One table for each sheet that has cells. Read its rows before asking for the next."""
    openpyxl = require("openpyxl", "data")
    with ExitStack() as stack:
        with _reading():
            with ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise TextFileError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB")
            results, formulas = (
                openpyxl.load_workbook(
                    stack.enter_context(path.open("rb")), read_only=True, data_only=data_only
                )
                for data_only in (True, False)
            )
        for sheet in results.worksheets:
            with closing(_grid(sheet, formulas[sheet.title])) as grid:
                table = table_of(grid, columns)
                table.sheet = sheet.title
                if table.names:
                    yield table


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            yield
    except TextFileError:
        raise
    except OSError as error:
        raise TextFileError(error.strerror or str(error)) from None
    except Exception as error:  # openpyxl raises errors of every kind on damaged files.
        raise TextFileError(
            f"it is damaged, needs a password or is not an .xlsx workbook ({error})"
        ) from error


def _grid(sheet: Any, with_formulas: Any) -> Generator[Cells, None, None]:
    with _reading():
        merged, has_formulas = _survey(sheet)
    for each in (sheet, with_formulas):
        each.reset_dimensions()  # Some writers state a size that is too small.
    rows = enumerate(sheet.iter_rows(), 1)
    formula_rows = with_formulas.iter_rows(values_only=True)
    labels: dict[int, tuple[str, int]] = {}
    while True:
        with _reading():
            batch = list(islice(rows, 200))
            formulas = list(islice(formula_rows, 200)) if has_formulas else [()] * len(batch)
        if not batch:
            return
        for (line, row), written in zip(batch, formulas, strict=True):
            cells, problem = [_text(cell) for cell in row], ""
            for column, formula in enumerate(written):
                cell = row[column]
                if formula is not None and cell.value is None and cell.data_type == "n":
                    cells[column], problem = str(getattr(formula, "text", formula)), _NOT_CALCULATED
            if not any(cells):
                continue
            # A label merged down several rows holds for each. A number counts once.
            for column, (label, last) in labels.items():
                if line <= last:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = label
            for column, last in merged.get(line, ()):
                if column < len(cells) and not isinstance(cells[column], StoredNumber):
                    labels[column] = (cells[column], last)
            while not cells[-1]:
                cells.pop()
            yield Cells(line, cells, problem)


def _survey(sheet: Any) -> tuple[dict[int, list[tuple[int, int]]], bool]:
    """Find merged cells, as (column, last row) by first row, and whether there are formulas."""
    column_number = require("openpyxl.utils", "data").column_index_from_string
    with sheet._get_source() as source:  # A sheet that is streamed tells neither.
        xml = source.read()
    merged: dict[int, list[tuple[int, int]]] = {}
    for column, first, last in _MERGED.findall(xml):
        if first != last:
            merged.setdefault(int(first), []).append(
                (column_number(column.decode()) - 1, int(last))
            )
    return merged, b"</f>" in xml or b":f>" in xml


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        shown = cell.number_format
        if isinstance(value, int) and len(shown) > 1 and not shown.strip("0"):  # a code: 00000
            return str(value).zfill(len(shown))
        if shown.endswith("%"):
            return StoredNumber(f"{value * 100:.15g}%")
        # Excel keeps 15 digits; what follows them is noise from binary fractions.
        return StoredNumber(value if isinstance(value, int) else f"{value:.15g}")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value).strip()
