"""The table reader for SQL, documents and evaluations: CSV, TSV, JSON, and workbooks."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from reactgraph.files.delimited import delimited_tables
from reactgraph.files.json_rows import json_rows
from reactgraph.files.rows import Row, Table, field_name
from reactgraph.files.text import TextFileError, read_text
from reactgraph.files.workbooks import read_sheets, sheet_tables

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

_FENCED = re.compile(r"(\s*)```\w* *(\n.*)```\s*", re.DOTALL)


class Record(NamedTuple):
    """A table row or JSON object. Field names are in lower case."""

    line: int
    fields: dict[str, Any]


def read_tables(path: Path, *, columns: Collection[str] = ()) -> Iterator[Table]:
    """Yield the tables of a file, or of each of its sheets.

    `columns` are lower-case names the caller expects. They help to tell a header from a title.
    A file that cannot be read raises `TextFileError`; a bad row comes with its `problem`.
    """
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        for sheet in read_sheets(path):
            with _naming(path):
                yield from sheet_tables(sheet, columns)
        return
    text = read_text(path)
    if fenced := _FENCED.fullmatch(text):  # As pasted from a chat.
        text = fenced[1] + fenced[2]
    with _naming(path):
        if suffix in JSON_SUFFIXES or (
            suffix not in TABLE_SUFFIXES and text.lstrip().startswith(("{", "["))
        ):
            rows = json_rows(text, columns)
            yield Table(list({name: None for row in rows for name in row.fields}), iter(rows))
        else:
            yield from delimited_tables(text, columns)


def read_records(path: Path, *, columns: Collection[str] = ()) -> list[Record]:
    """Read every row, or raise an error that names the file and the line.

    Of several tables, those that have one of `columns` are read, or else all.
    """
    expected: list[tuple[str, Row]] = []
    others: list[tuple[str, Row]] = []
    for table in read_tables(path, columns=columns):
        is_expected = any(field_name(name) in columns for name in table.names)
        (expected if is_expected else others).extend((table.sheet, row) for row in table.rows)
    records = []
    for sheet, (line, fields, problem) in expected or others:
        if problem:
            raise TextFileError(f"{place(path, sheet, line)}: {problem}")
        records.append(Record(line, {field_name(name): value for name, value in fields.items()}))
    return records


def place(path: Path | str, sheet: str, line: int) -> str:
    """Say where a row stands, as in `sales.csv, line 3`."""
    return f"{path}, sheet {sheet}, row {line}" if sheet else f"{path}, line {line}"


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except TextFileError as error:
        mark = "," if str(error).startswith("line ") else ":"
        raise TextFileError(f"{path}{mark} {error}") from None
