"""Tables, JSON and workbooks: a section for each row."""

import json
from collections.abc import Iterator
from pathlib import Path

from reactgraph.files.documents.sections import MAX_HEADING_CHARS, Section, Warn, labelled
from reactgraph.files.headers import is_number
from reactgraph.files.rows import Row, Table, field_name, is_unnamed
from reactgraph.files.tables import JSON_SUFFIXES, read_tables
from reactgraph.files.workbooks import read_sheets, sheet_tables


def read_rows(path: Path, warn: Warn) -> Iterator[Section]:
    is_json = path.suffix.lower() in JSON_SUFFIXES
    tables = list(read_tables(path, columns=("title", "text") if is_json else ()))
    return _sections(tables, warn, is_json)


def read_workbook(path: Path, warn: Warn) -> Iterator[Section]:
    notes = []
    for sheet in read_sheets(path):
        yield from _sections(sheet_tables(sheet, ()), warn, is_json=False)
        for cell, text in sheet.notes:
            place = f"sheet {sheet.name}{f', note on {cell}' if cell else ''}"
            notes.append(Section(place, sheet.name, text))
    yield from notes


def _sections(tables: list[Table], warn: Warn, is_json: bool) -> Iterator[Section]:
    for table in tables:
        for line, cells, _ in table.above:
            yield Section(_place(table, line), table.sheet, " | ".join(filter(None, cells)))
        # Among several tables, a row must say which is its own.
        label = table.label if len(tables) > 1 else ""
        problems, has_numbers = [], False
        unused = {name for name in table.names if not is_unnamed(name)}
        for row in table.rows:
            has_numbers = has_numbers or any(map(_is_figure, row.fields.values()))
            unused = {name for name in unused if not row.fields.get(name)}
            section = _row_section(table, row, is_json)
            yield _under(label, section) if label else section
            if row.problem:
                problems.append(f"{_place(table, row.line)}: {row.problem}")
        # Over words alone, what looks like a header may be the first row.
        names = [name for name in table.names if name in unused or not has_numbers]
        if table.has_header and names and not is_json:
            yield Section(table.sheet and f"sheet {table.sheet}", "", " | ".join(names))
        if problems:
            more = f" (and {len(problems) - 1:,} more rows)" if len(problems) > 1 else ""
            warn(f"searched as it stands, but see {problems[0]}{more}")


def _is_figure(cell: object) -> bool:
    return is_number(cell if isinstance(cell, str) else str(cell))


def _under(label: str, row: Section) -> Section:
    return row._replace(text=f"({label[:MAX_HEADING_CHARS]}) {row.text}")


def _place(table: Table, line: int) -> str:
    return f"sheet {table.sheet}, row {line}" if table.sheet else f"line {line}"


def _row_section(table: Table, row: Row, is_json: bool) -> Section:
    fields = [(name, _text(value)) for name, value in row.fields.items()]
    known = {field_name(name): value for name, value in fields}
    title = known.get("title", "")[:MAX_HEADING_CHARS]
    if is_json and known.get("text"):
        shown = {"text", "title"} if title == known.get("title") else {"text"}
        others = labelled(field for field in fields if field_name(field[0]) not in shown)
        text = f"{known['text']}\n\n{others}"
    elif table.has_header:
        text = labelled(fields)
    else:
        text = " | ".join(value for _, value in fields)
    place = title if title and not table.sheet else _place(table, row.line)
    return Section(place, " / ".join(filter(None, (table.sheet, title))), text)


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
