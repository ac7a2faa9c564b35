"""The table reader for SQL, documents and evaluations: CSV, TSV, JSON, JSON Lines and Excel."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from reactgraph.files.delimited import delimited_table
from reactgraph.files.json_rows import json_rows
from reactgraph.files.rows import Row, Table, field_name
from reactgraph.files.text import TextFileError, read_text
from reactgraph.files.workbooks import sheet_tables

TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_FENCED = re.compile(r"(\s*)```\w* *(\n.*)```\s*", re.DOTALL)


class Record(NamedTuple):
    """A table row or JSON object. Field names are in lower case."""

    line: int
    fields: dict[str, Any]


def read_tables(path: Path, *, columns: Collection[str] = ()) -> Iterator[Table]:
    """Yield a file's table, or one for each sheet. Read a table's rows before the next table.

    `columns` are lower-case names the caller expects. They help to tell a header from a title.
    A file that cannot be read raises `TextFileError`; a bad row comes with its `problem`.
    """
    suffix = path.suffix.lower()
    text = "" if suffix in WORKBOOK_SUFFIXES else read_text(path)
    if fenced := _FENCED.fullmatch(text):  # As pasted from a chat.
        text = fenced[1] + fenced[2]
    try:
        if suffix in WORKBOOK_SUFFIXES:
            for table in sheet_tables(path, columns):
                yield replace(table, rows=_naming(path, table.rows))
        elif suffix in JSON_SUFFIXES or (
            suffix not in TABLE_SUFFIXES and text.lstrip().startswith(("{", "["))
        ):
            rows = json_rows(text, columns)
            yield Table(list({name: None for row in rows for name in row.fields}), iter(rows))
        else:
            yield delimited_table(text, columns)
    except TextFileError as error:
        raise _in_file(path, error) from None


def read_records(path: Path, *, columns: Collection[str] = ()) -> list[Record]:
    """Read every row, or raise an error that names the file and the line.

    Of a workbook, the sheets that have one of `columns` are read, or else all.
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


def _naming(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    try:
        yield from rows
    except TextFileError as error:
        raise _in_file(path, error) from None


def _in_file(path: Path, error: TextFileError) -> TextFileError:
    return TextFileError(f"{path}{',' if str(error).startswith('line ') else ':'} {error}")
