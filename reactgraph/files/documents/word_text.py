"""The text of a Word paragraph, and what its styles say of it."""

import re
from collections.abc import Iterator
from typing import Any

from reactgraph.files.equations import MATH, equation_text
from reactgraph.files.marks import Look, Run, marked

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
PAGE_BREAK = f"{W}lastRenderedPageBreak"
BODY_LEVEL = 10

_SPACES = {f"{W}{tag}": " " for tag in ("tab", "ptab", "br", "cr", "sym")}
_CHARACTERS = _SPACES | {f"{W}noBreakHyphen": "-"}
_ALIGNED: dict[str, Look] = {"superscript": "raised", "subscript": "lowered", "baseline": ""}
# In half points. Converters from PDF shift whole lines by less.
_LEAST_SHIFT = 4


def setting(element: Any, *path: str) -> str | None:
    """The value at `path`, "true" if it has none, or None if it is not there."""
    found = element.find("/".join(W + name for name in path))
    return None if found is None else str(found.get(f"{W}val", "true"))


def is_on(element: Any, *path: str) -> bool:
    return setting(element, *path) in ("true", "1", "on")


class Styles:
    def __init__(self, stored: Any) -> None:
        """Word stores the names of its built-in styles in English everywhere."""
        levels: dict[str, int] = {}
        looks: dict[str, Look] = {}
        bases = {}
        for style in () if stored is None else stored.iter(f"{W}style"):
            key, name = style.get(f"{W}styleId"), (setting(style, "name") or "").lower()
            bases[key] = setting(style, "basedOn")
            if built_in := re.fullmatch(r"heading (\d)|title", name):
                levels[key] = int(built_in[1] or 0)
            elif own := setting(style, "pPr", "outlineLvl"):
                levels[key] = int(own) + 1
            if (look := _look(style.find(f"{W}rPr"))) is not None:
                looks[key] = look
        self._levels = {key: levels[base] for key, base in bases.items() if base in levels} | levels
        self._looks = {key: looks[base] for key, base in bases.items() if base in looks} | looks

    def level(self, paragraph: Any) -> int:
        if own := setting(paragraph, "pPr", "outlineLvl"):
            return int(own) + 1
        return self._levels.get(setting(paragraph, "pPr", "pStyle") or "", BODY_LEVEL)

    def text(self, element: Any, page_break: str = "") -> str:
        return marked(self._runs(element, "", page_break)).strip(" ")

    def _runs(self, element: Any, look: Look, page_break: str) -> Iterator[Run]:
        for child in element:
            tag = child.tag
            if tag == f"{W}t":
                yield (child.text or "").replace("\n", " "), look
            elif tag in _CHARACTERS:
                yield _CHARACTERS[tag], look
            elif tag == PAGE_BREAK:
                yield page_break, look
            elif tag == f"{MATH}oMath":
                yield equation_text(child), ""
            elif tag in (f"{W}rPr", f"{W}pPr"):  # These come first in a run or a paragraph.
                own = _look(child) if tag == f"{W}rPr" else None
                style = setting(child, "rStyle" if tag == f"{W}rPr" else "pStyle")
                look = self._looks.get(style or "", look) if own is None else own
            elif tag == f"{W}p":  # A text box puts paragraphs inside a paragraph.
                yield from [(" ", ""), *self._runs(child, "", page_break), (" ", "")]
            else:
                yield from self._runs(child, look, page_break)


def _look(settings: Any) -> Look | None:
    """None where the settings leave it to a style."""
    look: Look | None = None
    for each in () if settings is None else settings:
        name, value = str(each.tag).removeprefix(W), each.get(f"{W}val", "true")
        if name in ("strike", "dstrike", "vanish"):
            if value in ("true", "1", "on"):
                return "hidden" if name == "vanish" else "struck"
            look = look or ""
        elif name == "vertAlign":
            look = _ALIGNED.get(value) or look or ""
        elif (
            name == "position" and value.lstrip("-").isdecimal() and abs(int(value)) >= _LEAST_SHIFT
        ):
            look = "raised" if int(value) > 0 else "lowered"
    return look
