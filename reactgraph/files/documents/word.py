"""Word files: the body with its tables and text boxes, then notes, comments and margins."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from reactgraph.extras import require
from reactgraph.files.documents.office import (
    FALLBACK,
    add_graphics,
    linked_parts,
    open_office,
    parse_xml,
)
from reactgraph.files.documents.sections import Outline, Section, Warn
from reactgraph.files.documents.word_text import BODY_LEVEL, PAGE_BREAK, Styles, W, is_on, setting

# Text that the file holds twice: for older programs, or at the place that it was moved from.
_COPIES = (FALLBACK, f"{W}moveFrom")
_ASIDES = ("footnotes", "endnotes", "comments", "header", "footer")
_BOLD_HEADING_CHARS = 80
_CAPTION_CHARS = 80


def read_word(path: Path, warn: Warn) -> list[Section]:
    package = require("docx.opc.package", "documents").OpcPackage
    with open_office(path) as file:
        opened = package.open(file)
        main = opened.main_document_part
        parts = list(linked_parts(main))
        stored = next((parse_xml(part.blob) for kind, part in parts if kind == "styles"), None)
        styles, body = Styles(stored), _content(main).find(f"{W}body")
        outline = _outline(body, styles, _saved_pages(opened))
        sections = outline.sections()
        pictures = sum(kind == "image" for kind, _ in parts)
        if sum(len(section.text) for section in sections) < _CAPTION_CHARS * pictures:
            warn("it is mostly pictures, which need OCR to be searched")
        graphics = Outline()
        add_graphics(graphics, main, warn)
        sections += [section._replace(place="figures") for section in graphics.sections()]
        asides = (
            Section(
                kind, "", "\n\n".join(styles.text(each) for each in _within(_content(part), "p"))
            )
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


def _saved_pages(package: Any) -> int:
    for kind, part in linked_parts(package):
        if kind in ("extended-properties", "extendedProperties"):
            pages = parse_xml(part.blob).findtext("{*}Pages") or ""
            return int(pages) if pages.isdecimal() else 0
    return 0


def _outline(body: Any, styles: Styles, pages: int) -> Outline:
    blocks = [(block, styles.level(block)) for block in _within(body, "p", "tbl")]
    # Many people make their headings with the bold button.
    has_styled_headings = any(0 < level < BODY_LEVEL for _, level in blocks)
    # Word notes where it last broke the pages. It misses some, so they count only if they add up.
    breaks = [_breaks(block) for block, _ in blocks] if pages > 1 else []
    has_pages = pages > 1 and sum(map(sum, breaks)) == pages - 1
    outline, page = Outline("page" if has_pages else "paragraph"), 1
    for index, (block, level) in enumerate(blocks):
        numbers = list(accumulate(breaks[index], initial=page)) if has_pages else []
        if numbers:
            outline.at, page = page, numbers[-1]
        if block.tag == f"{W}tbl":
            _add_table(outline, block, styles, numbers[1:])
            continue
        text = styles.text(block, page_break="\n" * has_pages)
        if level < BODY_LEVEL:
            outline.heading(level, text)
        elif not has_styled_headings and len(text) <= _BOLD_HEADING_CHARS and _is_bold(block):
            outline.heading(1, text)
        else:
            outline.paragraph(text)
    return outline


def _breaks(block: Any) -> list[int]:
    """How many pages begin in a paragraph, or in each row of a table."""
    rows = (
        [_within(row, "tc") for row in _within(block, "tr")]
        if block.tag == f"{W}tbl"
        else [[block]]
    )
    return [max((len(cell.findall(f".//{PAGE_BREAK}")) for cell in row), default=0) for row in rows]


def _is_bold(element: Any) -> bool:
    runs = [
        run
        for run in element.iter(f"{W}r")
        if any(t.text and t.text.strip() for t in run.iter(f"{W}t"))
    ]
    return bool(runs) and all(is_on(run, "rPr", "b") for run in runs)


def _add_table(outline: Outline, table: Any, styles: Styles, pages: list[int]) -> None:
    stored = list(_within(table, "tr"))
    rows: list[list[str]] = []
    for row in stored:
        cells = [""] * min(int(setting(row, "trPr", "gridBefore") or 0), 63)
        for cell in _within(row, "tc"):
            continues = setting(cell, "tcPr", "vMerge") in ("true", "continue")
            above = rows[-1][len(cells) :] if rows and continues else []
            cells.append(styles.text(cell) or (above[0] if above else ""))
            cells += [""] * (min(int(setting(cell, "tcPr", "gridSpan") or 1), 63) - 1)
        rows.append(cells)
    has_header = len(stored) > 1 and (
        is_on(stored[0], "trPr", "tblHeader") or (_is_bold(stored[0]) and not _is_bold(stored[1]))
    )
    outline.table(rows, has_header=has_header, numbers=pages)
