"""Which elements of a web page are raised, lowered or struck."""

import re
from collections.abc import Mapping
from typing import Any

from reactgraph.files.equations import equation_text
from reactgraph.files.marks import Look, marked

_TAGS: dict[str, Look] = {
    "sup": "raised",
    "sub": "lowered",
    **dict.fromkeys(("del", "s", "strike"), "struck"),
}
_DECLARATIONS: dict[Look, re.Pattern[str]] = {
    "struck": re.compile(r"text-decoration(-line)?\s*:[^;]{0,80}line-through"),
    "raised": re.compile(r"vertical-align\s*:\s*super"),
    "lowered": re.compile(r"vertical-align\s*:\s*sub"),
}
_CLASS = re.compile(r"\s*\w*\.([\w-]+)\s*")


class WebLooks:
    """Goes by tags, `style` attributes, and the page's own rules for one class."""

    def __init__(self) -> None:
        self._classes: dict[str, Look] = {}

    def add_rules(self, css: str) -> None:
        for rule in css.split("}"):
            selectors, _, declarations = rule.partition("{")
            if look := _declared(declarations):
                names = filter(None, map(_CLASS.fullmatch, selectors.split(",")))
                self._classes |= {name[1]: look for name in names}

    def of(self, tag: str, attributes: Mapping[str, str | None]) -> Look:
        classes = (self._classes.get(name) for name in (attributes.get("class") or "").split())
        own = _TAGS.get(tag) or _declared(attributes.get("style") or "")
        return own or next(filter(None, classes), "")


def _declared(css: str) -> Look:
    return next((look for look, rule in _DECLARATIONS.items() if css and rule.search(css)), "")


def write_looks_out(page: Any) -> None:
    """Put the marks into the text of an lxml tree, for a reader that keeps only the text."""
    looks = WebLooks()
    for style in page.iter("style"):
        looks.add_rules(style.text or "")
    for element in list(page.iter("math", "span", "font", *_TAGS)):
        if element.tag == "math":
            text = equation_text(element)
        elif look := looks.of(element.tag, element.attrib):
            following = (element.tail or "0")[:1]  # Without a tail, the next element may follow.
            text = marked([(element.text_content(), look), (following, "")])[:-1]
        else:
            continue
        element.clear(keep_tail=True)
        element.tag, element.text = "span", text
