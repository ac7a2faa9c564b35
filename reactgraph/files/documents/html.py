"""Every part of a saved HTML page that a reader can see."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from reactgraph.files.documents.sections import Outline, Section, Warn
from reactgraph.files.equations import equation_text
from reactgraph.files.extract import decode_text
from reactgraph.files.marks import Look, Run, marked
from reactgraph.files.web_looks import WebLooks

_HEADINGS = {"title": 0, "h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6}
_INLINE = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "del", "dfn", "em", "font", "i", "ins"),
    *("kbd", "mark", "nobr", "o:p", "q", "s", "samp", "small", "span", "strong", "sub", "time"),
    *("strike", "sup", "tt", "u", "var", "wbr"),
}
_SPACED = {"br", "img", "input"}
_UNSEEN = {"script", "style"}
_MAX_SPAN = _MAX_DEPTH = 100
# Browsers skip these, as in `<![if !vml]>`, but Python's parser raises on some.
_MARKED_SECTION = re.compile(r"<!\[(?!CDATA\[)")


@dataclass
class _Table:
    rows: list[list[str]] = field(default_factory=list)
    has_header: bool = True
    in_head: bool = False
    # The open cell's (columns, rows), and the cells that reach down: (last row, text) by column.
    span: tuple[int, int] | None = None
    reaching: dict[int, tuple[int, str]] = field(default_factory=dict)

    def close_cell(self, text: str) -> None:
        columns, rows = self.span or (1, 1)
        row, self.span = self.rows[-1], None
        for offset in range(columns):
            self.fill()
            cell = text if not offset or (len(self.rows) == 1 and len(text) < 100) else ""
            self.reaching[len(row)] = (len(self.rows) + rows - 1, cell)
            row.append(cell)

    def fill(self) -> None:
        row = self.rows[-1]
        while (above := self.reaching.get(len(row))) and above[0] >= len(self.rows):
            row.append(above[1])


class _Page(HTMLParser):
    def __init__(self, outline: Outline) -> None:
        super().__init__()
        self._outline = outline
        self._text: list[Run] = []
        self._looks = WebLooks()
        # The open inline tags, with how the text in each looks, and the open parts of an equation.
        self._inline: list[tuple[str, Look]] = []
        self._equation: list[Element] = []
        self._level: int | None = None
        self._table: _Table | None = None
        self._is_unseen = self._has_title = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, table = dict(attrs), self._table
        if self._equation or tag == "math":
            parent = self._equation[-1] if self._equation else Element("")
            self._equation.append(SubElement(parent, tag))
        elif tag in _UNSEEN:
            self._is_unseen = True
        elif tag in _SPACED:
            value = given.get("value") if given.get("type") not in ("hidden", "password") else ""
            self._text.append((f" {given.get('alt') or value or ''} ", ""))
        elif tag in _HEADINGS and not (tag == "title" and self._has_title):
            self._close_table()  # One that holds headings only lays the page out.
            self._level, self._has_title = _HEADINGS[tag], True
        elif tag == "table":
            self._close_table()
            self._table = _Table()
        elif table and tag in ("thead", "tbody", "tr", "td", "th"):
            self._close_text()
            if tag in ("thead", "tbody"):
                table.in_head = tag == "thead"
            elif tag == "tr" or not table.rows:
                if table.rows:
                    table.fill()
                table.rows.append([])
            if tag in ("td", "th"):
                table.span = (_span(given.get("colspan")), _span(given.get("rowspan")))
                is_corner = not table.rows[-1]
                if len(table.rows) == 1 and tag == "td" and not (table.in_head or is_corner):
                    table.has_header = False
        elif tag not in _INLINE:
            self._break()
        elif tag != "wbr" and len(self._inline) < _MAX_DEPTH:
            self._inline.append((tag, self._looks.of(tag, given) or self._look))

    def handle_endtag(self, tag: str) -> None:
        if self._equation:
            whole = self._equation[0]
            del self._equation[0 if tag == "math" else -1 :]
            if not self._equation:
                self._text.append((equation_text(whole), ""))
        elif tag in _INLINE:
            opened = [at for at, (name, _) in enumerate(self._inline) if name == tag]
            del self._inline[max(opened, default=len(self._inline)) :]
        elif tag in _UNSEEN:
            self._is_unseen = False
        elif tag == "table":
            self._close_table()
        elif tag in ("td", "th") or (tag in _HEADINGS and self._level is not None):
            self._close_text()
        elif tag not in _SPACED:
            self._break()

    def handle_data(self, data: str) -> None:
        if self._equation:
            self._equation[-1].text = (self._equation[-1].text or "") + data
        elif not self._is_unseen:
            self._text.append((data, self._look))
        elif self.lasttag == "style":
            self._looks.add_rules(data)

    @property
    def _look(self) -> Look:
        return self._inline[-1][1] if self._inline else ""

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.handle_data(data.removeprefix("CDATA["))

    def close(self) -> None:
        super().close()
        self._close_table()

    def _break(self) -> None:
        if self._level is not None or (self._table and self._table.span):
            self._text.append((" ", ""))
        else:
            self._close_text()

    def _close_text(self) -> None:
        text, self._text = " ".join(marked(self._text).split()), []
        # A tag that is left open ends with its block, but `del` may be meant to hold several.
        self._inline = [each for each in self._inline if each[0] in ("del", "s", "strike")]
        if self._level is not None:
            self._outline.heading(self._level, text.removesuffix("¶"))
            self._level = None
        elif self._table and self._table.span:
            self._table.close_cell(text)
        else:
            self._outline.paragraph(text)

    def _close_table(self) -> None:
        self._close_text()
        if (table := self._table) and table.rows:
            table.fill()
            self._outline.table(table.rows, has_header=table.has_header and len(table.rows[0]) > 1)
        self._table = None


def _span(value: str | None) -> int:
    return min(max(int(value), 1), _MAX_SPAN) if value and value.isdecimal() else 1


def add_html(outline: Outline, markup: str) -> None:
    """Add a page, or a piece of one, to `outline`."""
    page = _Page(outline)
    page.feed(_MARKED_SECTION.sub("<!", markup))
    page.close()


def read_html(path: Path, warn: Warn) -> list[Section]:
    outline = Outline()
    add_html(outline, decode_text(path.read_bytes()))
    return outline.sections()
