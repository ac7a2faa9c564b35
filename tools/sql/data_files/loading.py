"""Put one table into DuckDB."""

import csv
import glob
import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from reactgraph.files.cells import StoredNumber
from reactgraph.files.rows import Row, Table, is_unnamed
from reactgraph.files.tables import place
from reactgraph.files.text import TextFileError
from reactgraph.tools.sql.base import QueryError, literal, quoted
from reactgraph.tools.sql.data_files.clocks import are_clocks, read_clocks
from reactgraph.tools.sql.data_files.columns import (
    Column,
    Conventions,
    could_be_versions,
    set_types,
)
from reactgraph.tools.sql.data_files.margins import (
    TOTAL_LABEL,
    sections,
    without_total,
    without_units_and_notes,
)

MAX_COLUMNS = 2000
SAMPLE_ROWS = 1000
_PLAIN_CELLS = {
    "BIGINT": r"-?(0|[1-9]\d{0,16})",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?)?",
    "BOOLEAN": "(?i)true|false",
    "DOUBLE": r"-?(0|[1-9]\d{0,16})(\.\d+)?([eE]-\d\d)?",
}
_UNTIDY_TEXT = rf"^[\s\pZ]|[\s\pZ]$|\x{{a0}}|{TOTAL_LABEL}"

Execute = Callable[[str], list[tuple[Any, ...]]]


@dataclass
class Loaded:
    """A table in DuckDB. `doubts` holds pairs of a column's name, or "" for all, and a text."""

    path: Path
    sheet: str = ""
    title: str = ""
    # What the workbook or a title calls it, and its number among several on its sheet.
    label: str = ""
    number: int = 0
    has_other_sheets: bool = False
    units: dict[str, str] = field(default_factory=dict)
    doubts: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Loader:
    """`scratch` is a file that the loader may write."""

    execute: Execute
    scratch: Path
    conventions: Conventions

    def load_parquet(self, name: str, path: Path) -> Loaded:
        source = f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
        try:
            self.execute(f"CREATE TABLE {quoted(name)} AS FROM {source}")
        except QueryError as error:
            raise TextFileError(f"{path}: {error}") from None
        return Loaded(path)

    def load(self, name: str, path: Path, table: Table) -> Loaded:
        """Create the table `name`, or raise a TextFileError that gives the line."""
        if not table.names:
            raise TextFileError(f"{path}: it is empty")
        titles = " / ".join(" ".join(filter(None, row.cells)) for row in table.above)
        loaded = Loaded(path, table.sheet, titles, table.name)
        loaded.doubts += [("", f"{path.name} {doubt}") for doubt in table.doubts]
        if not table.has_header:
            loaded.doubts.append(("", f"{path.name} seems to have no header, so every row is data"))
        sample = list(islice(table.rows, SAMPLE_ROWS))
        is_long_text = bool(table.text) and len(sample) == SAMPLE_ROWS
        if not (is_long_text and self._load_if_clean(name, path, table, sample)):
            self._load_cell_by_cell(name, table, chain(sample, table.rows), loaded)
        return loaded

    def _load_cell_by_cell(
        self, name: str, table: Table, rows: Iterable[Row], loaded: Loaded
    ) -> None:
        columns, lines = _columns(loaded.path, table, rows)

        def where(index: int) -> str:
            return place(loaded.path.name, table.sheet, lines[index])

        for column in columns:
            read_clocks(column)
        said = without_units_and_notes(columns, lines, where)
        said += sections(columns, lines, where)
        said += without_total(columns, lines, where)
        if short := set(table.short_lines).intersection(lines):
            others = f", as do {len(short) - 1} more" if len(short) > 1 else ""
            first = where(lines.index(min(short)))
            said.append(f"{first} has too few cells{others}; the last columns are read as NULL")
        set_types(columns, where, table.separator, self.conventions)
        loaded.doubts += [("", text) for text in said]
        loaded.doubts += [(column.name, text) for column in columns for text in column.doubts]
        loaded.units = {column.name: column.unit for column in columns if column.unit}
        plain = (map(column.plain.get, column.cells, column.cells) for column in columns)
        with self.scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerows(zip(*plain, strict=True))
        longest_row = sum(4 * max(map(len, column.cells), default=0) + 64 for column in columns)
        source = self._scratch_as_csv([column.type for column in columns], ",", longest_row)
        cells = ", ".join(f"c{at} AS {quoted(each.name)}" for at, each in enumerate(columns))
        self.execute(f"CREATE TABLE {quoted(name)} AS SELECT {cells} FROM {source}")

    def _load_if_clean(self, name: str, path: Path, table: Table, sample: list[Row]) -> bool:
        """Let DuckDB read a long file by the types of its first rows, which is ten times faster.

        It gives up at any cell or row that would call for a decision.
        """
        columns, _ = _columns(path, table, sample)
        try:
            set_types(columns, str, table.separator, self.conventions)
        except TextFileError:
            return False
        if any(column.doubts or column.unit or _has_clocks(column) for column in columns):
            return False
        *_, body = table.text.split("\n", table.first_line - 1)
        last = body[-100_000:].rstrip(f'{table.separator}" \n').rpartition("\n")[2]
        # A note under the table, and a quote after a space, are read differently by DuckDB.
        if table.separator not in last or f'{table.separator} "' in body:
            return False
        self.scratch.write_bytes(body.encode())
        cells = ", ".join(_checked(f"c{at}", column) for at, column in enumerate(columns))
        filled = ", ".join(f"c{at}" for at in range(len(columns)))
        source = self._scratch_as_csv(["VARCHAR"] * len(columns), table.separator, 0)
        try:
            self.execute(
                f"CREATE TABLE {quoted(name)} AS SELECT {cells} FROM {source} "
                f"WHERE coalesce({filled}) IS NOT NULL"
            )
        except QueryError:
            return False
        if self._may_end_in_total(quoted(name), columns):
            self.execute(f"DROP TABLE {quoted(name)}")
            return False
        return True

    def _may_end_in_total(self, table: str, columns: Sequence[Column]) -> bool:
        figures = [quoted(c.name) for c in columns if c.type.startswith(("BIG", "DEC", "DOU"))]
        if not figures:
            return False
        [(count, *sums)] = self.execute(
            f"SELECT count(*), {', '.join(f'sum({name})' for name in figures)} FROM {table}"
        )
        [last] = self.execute(f"SELECT {', '.join(figures)} FROM {table} OFFSET {count - 1}")
        pairs = zip(last, sums, strict=True)
        return any(value and abs(total - 2 * value) < 0.5 for value, total in pairs)

    def _scratch_as_csv(self, types: list[str], separator: str, longest_row: int) -> str:
        columns = ", ".join(f"c{at}: '{kind}'" for at, kind in enumerate(types))
        return (
            f"read_csv({literal(glob.escape(str(self.scratch)))}, auto_detect = false, "
            f"header = false, delim = {literal(separator)}, quote = '\"', escape = '\"', "
            f"max_line_size = {max(longest_row, 2_000_000)}, hive_partitioning = false, "
            f"columns = {{{columns}}})"
        )


def _has_clocks(column: Column) -> bool:
    """Times of day with two digits for the hour are clean text. Others need reading."""
    return are_clocks(column.cells) and any(
        ":" in cell and (cell[2] != ":" or cell[:2] > "24") for cell in column.cells
    )


def _checked(cell: str, column: Column) -> str:
    """SQL for a cell's value, which fails unless the cell is plainly of its column's type."""
    value = f"{cell}::{column.type}"
    if not any(column.cells):
        is_odd = f"{cell} IS NOT NULL"
    elif column.type == "VARCHAR":
        is_odd = f"{cell} = {literal(column.name)} OR regexp_matches({cell}, '{_UNTIDY_TEXT}')"
        value = f"nfc_normalize({cell})"
    else:
        pattern = _PLAIN_CELLS.get(column.type) or _plain_decimal(column)
        is_odd = f"NOT regexp_full_match({cell}, '{pattern}')"
    return f"CASE WHEN {is_odd} THEN error('odd') ELSE {value} END AS {quoted(column.name)}"


def _plain_decimal(column: Column) -> str:
    most = int(column.type[-2])  # DECIMAL(38,n)
    fraction = rf"\d{{1,{most}}}"
    if most == 2 and could_be_versions(column.cells):  # 3.1 and 3.10 must not meet unseen.
        is_padded = all(cell[-2:-1] != "." for cell in column.cells)
        fraction = r"\d\d" if is_padded else r"(\d|\d[1-9])"
    return rf"{_PLAIN_CELLS['BIGINT']}(\.{fraction})?"


def _columns(path: Path, table: Table, rows: Iterable[Row]) -> tuple[list[Column], list[int]]:
    cells: dict[str, list[str]] = {name: [] for name in table.names}
    lines: list[int] = []
    for line, fields, problem in rows:
        if not cells.keys() >= fields.keys():  # in a sheet, beside the header's last cell
            cells |= {name: [""] * len(lines) for name in fields if name not in cells}
        if problem or len(cells) > MAX_COLUMNS:
            cause = problem or f"more than {MAX_COLUMNS} columns"
            raise TextFileError(f"{place(path.name, table.sheet, line)}: {cause}")
        for name, column in cells.items():
            value = fields.get(name)
            column.append(sys.intern(value) if type(value) is str else _text(value))
        lines.append(line)
    columns = [
        Column(unicodedata.normalize("NFC", name), values)
        for name, values in cells.items()
        if any(values) or not is_unnamed(name)
    ]
    return columns, lines


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return StoredNumber(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)
