"""PowerPoint files: each slide's shapes, tables, charts, speaker's notes and comments."""

from pathlib import Path
from typing import Any

from reactgraph.extras import require
from reactgraph.files.documents.office import (
    DRAWING,
    FALLBACK,
    add_graphics,
    linked_parts,
    open_office,
    parse_xml,
)
from reactgraph.files.documents.sections import Outline, Section, Warn, numbered
from reactgraph.files.drawings import drawn_text

P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"


def read_slides(path: Path, warn: Warn) -> list[Section]:
    pptx = require("pptx", "documents")
    sections, pictures = [], []
    with open_office(path) as file:
        for number, slide in enumerate(pptx.Presentation(file).slides, 1):
            found = _outline(slide, warn).sections()
            sections += [
                section._replace(
                    place=f"slide {number}, {section.place}".removesuffix(", "), numbers=()
                )
                for section in found
            ]
            says_only_title = all(section.text == section.title for section in found)
            if says_only_title and slide.element.find(f".//{P}pic") is not None:
                pictures.append(number)
    if pictures:
        warn(f"{numbered('slide', pictures)}: a picture, which needs OCR to be searched")
    return sections


def _outline(slide: Any, warn: Warn) -> Outline:
    for copy in list(slide.element.iter(FALLBACK)):
        if copy.getparent()[0].find(f"{P}sp") is not None:  # The shape, as of an equation, is read.
            copy.clear()
    outline, title = Outline(), slide.shapes.title
    if title is not None:
        outline.heading(1, " ".join(drawn_text(title.element)))
    for shape in slide.element.iter(f"{P}sp", f"{DRAWING}tbl"):  # also those inside groups
        if shape.tag == f"{DRAWING}tbl":
            _add_table(outline, shape)
        elif title is None or shape is not title.element:
            outline.paragraph("\n\n".join(drawn_text(shape)))
    add_graphics(outline, slide.part, warn)
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (said := "\n".join(drawn_text(notes.element)).strip()):
        outline.paragraph(f"Notes: {said}")
    for kind, part in linked_parts(slide.part):
        if kind == "comments":
            for text in parse_xml(part.blob).iter(f"{P}text", f"{DRAWING}p"):
                outline.paragraph(f"Comment: {''.join(text.itertext())}")
    return outline


def _add_table(outline: Outline, table: Any) -> None:
    rows: list[list[str]] = []
    for row in table.iter(f"{DRAWING}tr"):
        cells = enumerate(row.iter(f"{DRAWING}tc"))
        rows.append(
            [
                rows[-1][column] if rows and cell.get("vMerge") else " ".join(drawn_text(cell))
                for column, cell in cells
            ]
        )
    # PowerPoint marks the first row of every new table as a header, whether it is one or not.
    outline.table(rows, has_header=False)
