"""OpenDocument spreadsheets, which store each cell's value beside the text that shows it."""

import re
from collections.abc import Iterator
from datetime import datetime
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from reactgraph.extras import require
from reactgraph.files.blocks import Area, NamedTable
from reactgraph.files.cells import duration
from reactgraph.files.marks import Look, Run, marked
from reactgraph.files.workbooks.formats import amount, code_of, moment_text, percentage, shower
from reactgraph.files.workbooks.sheets import NOT_CALCULATED, Sheet
from reactgraph.files.workbooks.xlsx import area_of

OFFICE, TABLE, TEXT, STYLE, NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style", "datastyle")
)
_MAX_COLUMNS = 16_384
_SHOWN = re.compile(r"(\D*?)([.,]?\d(?:.*\d)?)(\D*)", re.DOTALL)
_PERIOD = re.compile(r"([\d.]+)([DHMS])")
_SECONDS = {"D": 86_400, "H": 3600, "M": 60, "S": 1}
_ADDRESS = re.compile(r"\$?('(?:[^']|'')*'|[^.]*)\.([$\w]+):.*\.([$\w]+)")


class Ods:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._styles: dict[str, Element] = {}
        self._column_styles: list[str] = []

    def sheets(self) -> list[Sheet]:
        """All at once, since the names of tables come after the last."""
        sheets, line = [Sheet("")], 1
        for element in self._elements():
            if element.tag == f"{TABLE}table-row":
                line += self._add_row(sheets[-1], line, element)
                element.clear()
            elif element.tag == f"{TABLE}table-column":
                style = element.get(f"{TABLE}default-cell-style-name", "")
                self._column_styles += [style] * min(_count(element, "columns"), _MAX_COLUMNS)
            elif element.tag == f"{TABLE}table":
                sheets[-1].name = element.get(f"{TABLE}name", "")
                sheets[-1].notes += [("", self._paragraphs(element, ".//"))]
                sheets, line, self._column_styles = [*sheets, Sheet("")], 1, []
            elif element.tag == f"{TABLE}database-range":
                _name_table(sheets, element)
            elif element.tag in (f"{STYLE}style", f"{NUMBER}time-style"):
                self._styles[element.get(f"{STYLE}name", "")] = element
        return sheets[:-1]

    def _elements(self) -> Iterator[Element]:
        for part in ("styles.xml", "content.xml"):
            if part in self._archive.namelist():
                with self._archive.open(part) as file:
                    yield from (element for _, element in iterparse(file))

    def _add_row(self, sheet: Sheet, line: int, row: Element) -> int:
        """Return how many rows this one stands for."""
        cells: list[str] = []
        column, problem = 0, ""
        for cell in row:
            count = min(_count(cell, "columns"), _MAX_COLUMNS - column)
            text = self._text(cell, column) if cell.tag == f"{TABLE}table-cell" else ""
            if text is None:
                text, problem = cell.attrib[f"{TABLE}formula"].removeprefix("of:"), NOT_CALCULATED
            if text:
                cells += [""] * (column - len(cells)) + [text] * count
            if (down := int(cell.get(f"{TABLE}number-rows-spanned", 1))) > 1:
                sheet.merged.append(Area(line, column, line + down - 1, column))
            for attached in cell:  # a comment, or a text box
                if attached.tag != f"{TEXT}p" and (note := self._paragraphs(attached, ".//")):
                    letters = require("openpyxl.utils", "data").get_column_letter(column + 1)
                    sheet.notes.append((f"{letters}{line}", note))
            column += count
        repeats = _count(row, "rows")
        for offset in range(repeats if cells else 0):
            sheet.add(line + offset, cells.copy(), problem)
        return repeats

    def _text(self, cell: Element, column: int) -> str | None:
        """None for a formula that has no result."""
        kind, shown = cell.get(f"{OFFICE}value-type"), self._paragraphs(cell)
        if kind in ("float", "currency", "percentage") and not shown.startswith(("#", "Err:")):
            value = float(cell.attrib[f"{OFFICE}value"])
            if kind == "percentage":
                return percentage(value)
            return _number(value, shown, cell.get(f"{OFFICE}currency", ""))
        if kind == "date":
            return moment_text(datetime.fromisoformat(cell.attrib[f"{OFFICE}date-value"]))
        if kind == "boolean":
            return cell.attrib[f"{OFFICE}boolean-value"]
        if kind == "time":
            period = cell.attrib[f"{OFFICE}time-value"]
            seconds = sum(float(n) * _SECONDS[unit] for n, unit in _PERIOD.findall(period))
            seconds *= -1 if period.startswith("-") else 1
            if 0 <= seconds < _SECONDS["D"] and not self._is_elapsed(cell, column):
                return shower("h", False)(seconds / _SECONDS["D"])
            return duration(seconds)
        if not (kind or len(cell)) and f"{TABLE}formula" in cell.attrib:
            return None
        return shown or cell.get(f"{OFFICE}string-value", "")

    def _is_elapsed(self, cell: Element, column: int) -> bool:
        name = cell.get(f"{TABLE}style-name") or "".join(self._column_styles[column : column + 1])
        for _ in range(10):  # from the cell's style, through its parents, to its number's
            if (style := self._styles.get(name)) is None:
                break
            if style.tag == f"{NUMBER}time-style":
                has_hours = style.find(f"{NUMBER}hours") is not None
                return style.get(f"{NUMBER}truncate-on-overflow") == "false" or not has_hours
            name = style.get(f"{STYLE}data-style-name") or style.get(
                f"{STYLE}parent-style-name", ""
            )
        return False

    def _paragraphs(self, element: Element, depth: str = "") -> str:
        found = element.findall(f"{depth}{TEXT}p")
        texts = (marked(self._runs(each, "")) if len(each) else each.text or "" for each in found)
        return "\n".join(texts).strip()

    def _runs(self, element: Element, look: Look) -> Iterator[Run]:
        look = self._look(element.get(f"{TEXT}style-name", "")) or look
        if element.tag in (f"{TEXT}s", f"{TEXT}tab"):
            yield " " * min(int(element.get(f"{TEXT}c", 1)), 100), look
        yield "\n" if element.tag == f"{TEXT}line-break" else element.text or "", look
        for child in element:
            yield from self._runs(child, look)
            yield child.tail or "", look

    def _look(self, name: str) -> Look:
        style = self._styles.get(name)
        for text in () if style is None else style.iterfind(f"{STYLE}text-properties"):
            strokes = (text.get(f"{STYLE}text-line-through-{key}") for key in ("style", "type"))
            if {*strokes} - {None, "none"}:
                return "struck"
            height = text.get(f"{STYLE}text-position", "0").split()[0].rstrip("%")
            if height != "0":
                return "lowered" if height.startswith(("sub", "-")) else "raised"
        return ""


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}-repeated", 1))


def _number(value: float, shown: str, currency: str) -> str:
    if shown.isdecimal() and shown.startswith("0") and len(shown) > 1:
        return code_of(value, len(shown))
    if not (parts := _SHOWN.fullmatch(shown)):
        return amount(value, f"{currency} " * bool(currency and not shown), "", 0)
    before, digits, after = parts.groups()
    decimals = sum(map(str.isdigit, digits)) - len(str(int(abs(value))))
    # With fewer digits than it has, a number is shown in thousands, and its "k" is no unit.
    return amount(value, before, after * (decimals >= 0), max(decimals, 0))


def _name_table(sheets: list[Sheet], element: Element) -> None:
    name = element.get(f"{TABLE}name", "")
    address = _ADDRESS.fullmatch(element.get(f"{TABLE}target-range-address", ""))
    if address and not name.startswith("__Anonymous_Sheet_DB__"):  # ODF's name for a mere filter
        area = area_of(f"{address[2]}:{address[3]}")
        has_header = element.get(f"{TABLE}contains-header") != "false"
        for sheet in sheets:
            if sheet.name == address[1].strip("'").replace("''", "'"):
                sheet.tables.append(NamedTable(name, area, has_header))
