"""Render an answer's Markdown. Raw HTML stays text, links are http(s), and no image loads."""

import re
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown, MarkdownElement, TableElement
from rich.table import Table
from rich.text import Text

from reactgraph.trace.rows import plain_text

# Past these an answer is shown as written: the parser would be slow, or drop what lies deepest.
_LONGEST = 100_000
_DEEPEST = 10
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)])\*+(?=[0-9A-Za-z(])")
_PLAIN_TOKENS = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}


class _Parser(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "maxNesting": 2 * _DEEPEST})
        # An entity could spell a control character, and an unused reference would vanish.
        self.disable(["entity", "reference"])
        self.inline.ruler.before("emphasis", "product", _keep_product)

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://"))

    def normalizeLinkText(self, link: str) -> str:
        return link  # decoding %1b would make a control character


def _keep_product(state: StateInline, silent: bool) -> bool:
    """CommonMark would show 2*3*4 as 234, with the 3 in italics."""
    stars = _PRODUCT.match(state.src, state.pos, state.posMax)
    if stars:
        state.pending += "" if silent else stars[0]
        state.pos = stars.end()
    return bool(stars)


_parser = _Parser()


def to_html(answer: str) -> str | None:
    """None for an answer that is best shown as written."""
    tokens = _parse(answer)
    return plain_text(_parser.renderer.render(tokens, _parser.options, {})) if tokens else None


def to_lines(answer: str, console: Console, width: int) -> list[Text] | None:
    """The same for a terminal, where each link is followed by its address."""
    if not (tokens := _parse(answer)):
        return None
    document = _Document("", code_theme="ansi_dark", hyperlinks=False)
    document.parsed = tokens
    lines: list[Text] = []
    for segments in console.render_lines(document, console.options.update(width=width), pad=False):
        line = Text.assemble(*((each.text, each.style or "") for each in segments))
        line.rstrip()
        if line or (lines and lines[-1]):
            lines.append(line)
    return lines if lines and lines[-1] else lines[:-1]


def _parse(answer: str) -> list[Token] | None:
    if len(answer) > _LONGEST:
        return None
    text = plain_text(answer).strip("\n")
    if "\n" in text:
        tokens = _parser.parse(text)
    else:  # "391." or "> 100" is an answer, not a list or a quotation
        opening, closing = Token("paragraph_open", "p", 1), Token("paragraph_close", "p", -1)
        tokens = [opening, *_parser.parseInline(text), closing]
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    if kinds <= _PLAIN_TOKENS or max(token.level for token in tokens) > _DEEPEST:
        return None
    for token in tokens:
        if token.children:
            token.children = list(_inline(token.children))
    return tokens


def _inline(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        if token.type == "image":
            token.type, token.tag, token.nesting = "link_open", "a", 1
            label = Token("text", "", 0, content=f"Image: {token.content}".removesuffix(": "))
            token.attrs, token.children = {"href": token.attrs["src"]}, None
            yield from _inline([token, label, Token("link_close", "a", -1)])
        elif token.type == "softbreak":  # models mean their line breaks
            yield Token("hardbreak", "br", 0)
        else:
            if token.type == "link_open":
                token.attrSet("rel", "noopener noreferrer")
            yield token


class _WholeTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # Rich would cut a long figure short
            yield table


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Document(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "table_open": _WholeTable,
        "heading_open": _LeftHeading,
    }
