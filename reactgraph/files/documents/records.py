"""Tables, JSON and workbooks: a section for each row."""

import json
from collections.abc import Iterator
from pathlib import Path

from reactgraph.extras import require
from reactgraph.files.documents.office import drawn_text, open_office, parse_xml
from reactgraph.files.documents.sections import MAX_HEADING_CHARS, Section, Warn, labelled
from reactgraph.files.rows import Row, Table, field_name, is_number
from reactgraph.files.tables import JSON_SUFFIXES, read_tables
from reactgraph.files.workbooks import MAX_UNPACKED_BYTES


def read_rows(path: Path, warn: Warn) -> Iterator[Section]:
    is_json = path.suffix.lower() in JSON_SUFFIXES
    for table in read_tables(path, columns=("title", "text") if is_json else ()):
        for line, cells, _ in table.above:
            yield Section(_place(table, line), table.sheet, " | ".join(filter(None, cells)))
        problems, has_numbers = [], False
        for row in table.rows:
            has_numbers = has_numbers or any(is_number(str(cell)) for cell in row.fields.values())
            yield _row_section(table, row, is_json)
            if row.problem:
                problems.append(f"{_place(table, row.line)}: {row.problem}")
        # Over words alone, what looks like a header may be the first row.
        if table.has_header and not (is_json or has_numbers):
            yield Section(table.sheet and f"sheet {table.sheet}", "", " | ".join(table.names))
        if problems:
            more = f" (and {len(problems) - 1:,} more rows)" if len(problems) > 1 else ""
            warn(f"searched as it stands, but see {problems[0]}{more}")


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


def read_workbook(path: Path, warn: Warn) -> Iterator[Section]:
    require("openpyxl", "documents")
    notes = list(_notes(path))
    yield from read_rows(path, warn)
    yield from notes


def _notes(path: Path) -> Iterator[Section]:
    """Yield the comments and text boxes of each sheet, which a streamed sheet does not give."""
    links = require("openpyxl.packaging.relationship", "documents")
    excel = require("openpyxl.reader.excel", "documents")
    with open_office(path, max_xml_bytes=MAX_UNPACKED_BYTES) as file:
        reader = excel.ExcelReader(file, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        for sheet, part in reader.parser.find_sheets():
            if (listing := links.get_rels_path(part.target)) not in reader.valid_files:
                continue
            for link in links.get_dependents(reader.archive, listing):
                kind, place = link.Type.rpartition("/")[2], f"sheet {sheet.name}"
                if kind not in ("comments", "drawing") or link.target not in reader.valid_files:
                    continue
                content = parse_xml(reader.archive.read(link.target))
                yield Section(place, sheet.name, "\n\n".join(drawn_text(content)))
                for note in content.iter("{*}comment"):
                    text = "".join(run.text or "" for run in note.iter("{*}t"))
                    yield Section(f"{place}, note on {note.get('ref')}", sheet.name, text)
