"""The text of DrawingML, in which Office writes slides, text boxes, charts and diagrams."""

from collections.abc import Iterator
from typing import Any

from reactgraph.files.equations import equation_text
from reactgraph.files.marks import Look, Run, marked, unescaped


def drawn_text(element: Any) -> list[str]:
    """The paragraphs in a shape, a table cell or a diagram."""
    return [unescaped(marked(_runs(paragraph))) for paragraph in element.iterfind(".//{*}p")]


def _runs(element: Any) -> Iterator[Run]:
    for child in element:
        name = str(child.tag).rpartition("}")[2]
        if name in ("r", "fld"):
            yield child.findtext("{*}t") or "", _look(child.find("{*}rPr"))
        elif name == "br":
            yield " ", ""
        elif name == "oMath":
            yield equation_text(child), ""
        elif name != "Fallback":
            yield from _runs(child)


def _look(settings: Any) -> Look:
    if settings is None:
        return ""
    if settings.get("strike", "noStrike") != "noStrike":
        return "struck"
    height = float(settings.get("baseline", "0").rstrip("%"))
    return "raised" if height > 0 else "lowered" if height < 0 else ""
