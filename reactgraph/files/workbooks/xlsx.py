"""Excel's .xlsx, both Transitional and Strict, which differ here only in their namespaces.

openpyxl refuses Strict and, when it streams, drops merged cells, tables and raised digits.
calamine drops number formats, and with them every currency.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from reactgraph.extras import require
from reactgraph.files.blocks import Area, NamedTable
from reactgraph.files.drawings import drawn_text
from reactgraph.files.marks import Look, marked, unescaped
from reactgraph.files.workbooks.formats import LOCAL_DATES, Shower, days_of, number, shower
from reactgraph.files.workbooks.sheets import NOT_CALCULATED, Sheet

_TRUE = ("1", "true")
_ALIGNED: dict[str, Look] = {"superscript": "raised", "subscript": "lowered"}
_CELL = re.compile(r"([A-Z]+)\$?(\d+)")


class Xlsx:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        [part] = self._linked("", "officeDocument").values()
        self._part, self._book = part, self._parse(part)
        self._tag = self._book.tag.removesuffix("workbook")
        self._is_1904 = any(
            each.get("date1904") in _TRUE for each in self._book.iterfind("{*}workbookPr")
        )
        self._strings = [
            self._string(item)
            for strings in self._linked(part, "sharedStrings").values()
            for item in self._stream(strings, "si")
        ]
        self._showers = dict(self._formats())

    def sheets(self) -> Iterator[Sheet]:
        parts = self._linked(self._part, "worksheet")
        for entry in self._book.iterfind("{*}sheets/{*}sheet"):
            link = next(value for key, value in entry.items() if key.endswith("}id"))
            if link in parts:  # or it is a chart
                sheet = Sheet(unescaped(entry.attrib["name"]))
                self._read_cells(sheet, parts[link])
                self._read_attached(sheet, parts[link])
                yield sheet

    def _read_cells(self, sheet: Sheet, part: str) -> None:
        line = 0
        for element in self._stream(part, "row", "mergeCell"):
            if not element.tag.endswith("row"):
                sheet.merged.append(area_of(element.attrib["ref"]))
                continue
            line, column, problem = int(element.get("r") or line + 1), -1, ""
            cells: list[str] = []
            for cell in element:
                reference = cell.get("r")
                column = _column(reference.rstrip("0123456789")) if reference else column + 1
                if not len(cell):
                    continue
                if (text := self._text(cell)) is None:
                    text, problem = f"={cell.findtext(f'{self._tag}f')}", NOT_CALCULATED
                if text:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            sheet.add(line, cells, problem)

    def _text(self, cell: Element) -> str | None:
        """None for a formula that has no result."""
        kind, value = cell.get("t", "n"), cell.findtext(f"{self._tag}v")
        if (inline := cell.find(f"{self._tag}is")) is not None:
            return self._string(inline)
        if not value:
            return None if kind == "n" and cell.find(f"{self._tag}f") is not None else ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return str(value in _TRUE).lower()
        if kind not in ("n", "d"):
            return unescaped(value).strip()
        show = self._showers.get(cell.get("s", "0"), number)
        if kind == "d":
            return show(days_of(value, self._is_1904)) if cell.get("s") else value
        return show(int(value) if value.isdecimal() else float(value))

    def _string(self, item: Element) -> str:
        """Without its `rPh`, the reading aid over Japanese text."""
        text = item.findtext(f"{self._tag}t") or ""
        if runs := item.findall(f"{self._tag}r"):
            text += marked((run.findtext(f"{self._tag}t") or "", _look(run)) for run in runs)
        return unescaped(text).strip()

    def _formats(self) -> Iterator[tuple[str, Shower]]:
        built_in = require("openpyxl.styles.numbers", "data").BUILTIN_FORMATS
        for styles in map(self._parse, self._linked(self._part, "styles").values()):
            codes = LOCAL_DATES | built_in
            for own in styles.iterfind("{*}numFmts/{*}numFmt"):
                codes[int(own.attrib["numFmtId"])] = own.get("formatCode", "")
            for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                yield str(at), shower(codes.get(int(style.get("numFmtId", 0)), ""), self._is_1904)

    def _read_attached(self, sheet: Sheet, part: str) -> None:
        for table in map(self._parse, self._linked(part, "table").values()):
            name, area = table.get("displayName", ""), area_of(table.attrib["ref"])
            sheet.tables.append(NamedTable(name, area, table.get("headerRowCount") != "0"))
        for drawing in map(self._parse, self._linked(part, "drawing").values()):
            sheet.notes.append(("", "\n\n".join(drawn_text(drawing))))
        for comments in map(self._parse, self._linked(part, "comments").values()):
            for note in comments.iterfind(".//{*}comment"):
                text = "".join(map(self._string, note.iterfind("{*}text")))
                sheet.notes.append((note.get("ref", ""), text))

    def _linked(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` links to, by the link's id."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels").lower()
        found = {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"]))
            .lstrip("/")
            .lower()
            for link in (self._parse(listing) if listing in self._names else ())
            if link.attrib["Type"].endswith(f"/{kind}")
        }
        is_needed = kind == "worksheet"  # Others are often left dangling, and Excel does not mind.
        return {link: path for link, path in found.items() if is_needed or path in self._names}

    def _parse(self, part: str) -> Any:
        return fromstring(self._archive.read(self._names[part]))

    def _stream(self, part: str, *names: str) -> Iterator[Element]:
        tags = {self._tag + name for name in names}
        with self._archive.open(self._names[part]) as file:
            for _, element in iterparse(file):
                if element.tag in tags:
                    yield element
                    element.clear()


def _look(run: Element) -> Look:
    if any(each.get("val", "1") in _TRUE for each in run.iterfind("{*}rPr/{*}strike")):
        return "struck"
    aligned = run.find("{*}rPr/{*}vertAlign")
    return "" if aligned is None else _ALIGNED.get(aligned.get("val", ""), "")


@cache
def _column(letters: str) -> int:
    return int(require("openpyxl.utils", "data").column_index_from_string(letters)) - 1


def area_of(reference: str) -> Area:
    """The area of B2:D9, or of one cell."""
    corners = [(int(row), _column(letters)) for letters, row in _CELL.findall(reference)]
    return Area(*corners[0], *corners[-1])
