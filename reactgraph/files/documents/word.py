"""Word files: the body with its tables and text boxes, then notes, comments and margins."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reactgraph.extras import require
from reactgraph.files.documents.office import add_graphics, linked_parts, open_office, parse_xml
from reactgraph.files.documents.sections import Outline, Section, Warn

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# Text that the file holds twice: for older programs, or at the place that it was moved from.
_COPIES = ("{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback", f"{W}moveFrom")
_MARKS = {f"{W}{tag}": " " for tag in ("p", "tab", "br", "cr")} | {f"{W}noBreakHyphen": "-"}
_ASIDES = ("footnotes", "endnotes", "comments", "header", "footer")
_BODY_LEVEL = 10
_BOLD_HEADING_CHARS = 80
_CAPTION_CHARS = 80


def read_word(path: Path, warn: Warn) -> list[Section]:
    package = require("docx.opc.package", "documents").OpcPackage
    with open_office(path) as file:
        main = package.open(file).main_document_part
        parts = list(linked_parts(main))
        styles = next((parse_xml(part.blob) for kind, part in parts if kind == "styles"), None)
        levels = {} if styles is None else _levels_of_styles(styles)
        outline = _outline(_content(main).find(f"{W}body"), levels)
        sections = outline.sections()
        pictures = sum(kind == "image" for kind, _ in parts)
        if sum(len(section.text) for section in sections) < _CAPTION_CHARS * pictures:
            warn("it is mostly pictures, which need OCR to be searched")
        graphics = Outline()
        add_graphics(graphics, main, warn)
        sections += [section._replace(place="figures") for section in graphics.sections()]
        asides = (
            Section(kind, "", "\n\n".join(map(_text, _within(_content(part), "p"))))
            for kind, part in parts
            if kind in _ASIDES
        )
        return [*sections, *dict.fromkeys(asides)]


def _content(part: Any) -> Any:
    root = parse_xml(part.blob)
    require("lxml.etree", "documents").strip_elements(root, *_COPIES)
    return root


def _within(element: Any, *names: str) -> Iterator[Any]:
    """Yield the outermost elements with these names, through content controls and the like."""
    for child in element:
        if str(child.tag).removeprefix(W) in names:
            yield child
        else:
            yield from _within(child, *names)


def _outline(body: Any, levels: dict[str, int]) -> Outline:
    blocks = [(block, _level(block, levels)) for block in _within(body, "p", "tbl")]
    # Many people make their headings with the bold button.
    has_styled_headings = any(0 < level < _BODY_LEVEL for _, level in blocks)
    outline = Outline()
    for block, level in blocks:
        if block.tag == f"{W}tbl":
            _add_table(outline, block)
            continue
        text = _text(block)
        if level < _BODY_LEVEL:
            outline.heading(level, text)
        elif not has_styled_headings and len(text) <= _BOLD_HEADING_CHARS and _is_bold(block):
            outline.heading(1, text)
        else:
            outline.paragraph(text)
    return outline


def _text(element: Any) -> str:
    """A paragraph's end counts too, since a text box puts paragraphs inside a paragraph."""
    walk = require("lxml.etree", "documents").iterwalk
    return "".join(
        _MARKS.get(piece.tag) or piece.text or ""
        for event, piece in walk(element, ("start", "end"), tag=("{*}t", *_MARKS))
        if event == "start" or piece.tag == f"{W}p"
    ).strip()


def _setting(element: Any, *path: str) -> str | None:
    """The value at `path`, "true" if it has none, or None if it is not there."""
    found = element.find("/".join(W + name for name in path))
    return None if found is None else str(found.get(f"{W}val", "true"))


def _is_on(element: Any, *path: str) -> bool:
    return _setting(element, *path) in ("true", "1", "on")


def _is_bold(element: Any) -> bool:
    runs = [run for run in element.iter(f"{W}r") if _text(run)]
    return bool(runs) and all(_is_on(run, "rPr", "b") for run in runs)


def _level(paragraph: Any, levels: dict[str, int]) -> int:
    if own := _setting(paragraph, "pPr", "outlineLvl"):
        return int(own) + 1
    return levels.get(_setting(paragraph, "pPr", "pStyle") or "", _BODY_LEVEL)


def _levels_of_styles(styles: Any) -> dict[str, int]:
    """The heading level of each style. Word stores the built-in names in English everywhere."""
    levels, bases = {}, {}
    for style in styles.iter(f"{W}style"):
        key, name = style.get(f"{W}styleId"), (_setting(style, "name") or "").lower()
        if built_in := re.fullmatch(r"heading (\d)|title", name):
            levels[key] = int(built_in[1] or 0)
        elif own := _setting(style, "pPr", "outlineLvl"):
            levels[key] = int(own) + 1
        else:
            bases[key] = _setting(style, "basedOn")
    return levels | {key: levels[base] for key, base in bases.items() if base in levels}


def _add_table(outline: Outline, table: Any) -> None:
    stored = list(_within(table, "tr"))
    rows: list[list[str]] = []
    for row in stored:
        cells = [""] * min(int(_setting(row, "trPr", "gridBefore") or 0), 63)
        for cell in _within(row, "tc"):
            continues = _setting(cell, "tcPr", "vMerge") in ("true", "continue")
            above = rows[-1][len(cells) :] if rows and continues else []
            cells.append(_text(cell) or (above[0] if above else ""))
            cells += [""] * (min(int(_setting(cell, "tcPr", "gridSpan") or 1), 63) - 1)
        rows.append(cells)
    has_header = len(stored) > 1 and (
        _is_on(stored[0], "trPr", "tblHeader") or (_is_bold(stored[0]) and not _is_bold(stored[1]))
    )
    outline.table(rows, has_header=has_header)
