"""Argument lists as text: `city="Oslo", unit=celsius`, `249.9, NZD, JPY` or one bare value."""

import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import fold
from reactgraph.graphs.protocols.parser.literals import (
    BRACKETS,
    MAX_LOOSE_VALUES,
    QUOTES,
    LooseReader,
    parse_literal,
)
from reactgraph.graphs.protocols.parser.marks import line_end, next_label
from reactgraph.graphs.protocols.parser.schemas import properties
from reactgraph.graphs.protocols.step import ToolSpec

MAX_ARGUMENTS = 256

_KEYWORD = re.compile(r"([\"']?)([^\W\d][\w\\]{0,80}+)\1[ \t]*+[=:：](?!=)")
_NAMED = re.compile(r"\s*+(?:- )?([^\W\d][\w\\]{0,80}+)[ \t]*+[=:：](?!=)\s*+")
_MEANT_AS_LITERAL = re.compile(r"\s*+(?:\{\s*+[\"'\w]++[\"']?\s*+:|\w++\s*+=\s*+[\"'])")
_PIECE = re.compile(r"""(?<![^\s=:,])(?:"(?:[^"\\]++|\\.)*+"|'[^'\n]*+'(?!\w))|[,，\n()\[\]{}]""")


@dataclass(frozen=True)
class Bare:
    """A value written without quotes. Its type comes from the schema, so 1.50 can stay text."""

    text: str


@dataclass(frozen=True)
class Arguments:
    """`items` are (name or None, value); with none, `raw` is yet to be split for a tool."""

    raw: str
    items: list[tuple[str | None, Any]] = field(default_factory=list)
    bracketed: bool = False


def read_bracketed(text: str, position: int, *, prose: bool = False) -> tuple[Arguments, int]:
    """The arguments in the brackets that open at `position`, and where those end.

    `prose` is for an answer, which may run over several lines and hold labels.
    """
    opener = text[position]
    reader = LooseReader(text, position + 1)
    try:
        items = _literal_items(reader, BRACKETS[opener])
        end = reader.position
    except Unreadable as error:
        if error.cut_off or _MEANT_AS_LITERAL.match(text, position + 1):
            raise
        items, end = [], _closing(text, position, prose)
        if error.position >= end or (opener == "(" and text[position + 1] in QUOTES):
            raise
    return Arguments(text[position + 1 : end - 1].strip(), items, bracketed=True), end


def read_unbracketed(raw: str) -> Arguments:
    try:
        return Arguments(raw, _literal_items(LooseReader(raw, 0), ""))
    except Unreadable as error:
        if error.cut_off and raw.count('"') % 2 and _MEANT_AS_LITERAL.match(raw):
            raise
        return Arguments(raw)


def _literal_items(reader: LooseReader, closer: str) -> list[tuple[str | None, Any]]:
    items: list[tuple[str | None, Any]] = []
    while reader.more(closer, first=not items):
        keyword = reader.take(_KEYWORD)
        first, start = reader.peek(), reader.position
        value = reader.value()
        if first not in QUOTES and first not in "{[":
            value = Bare(reader.text[start : reader.position])
        items.append((keyword[2].replace("\\_", "_") if keyword else None, value))
    return items


def _closing(text: str, position: int, prose: bool) -> int:
    """The end of the bracket that closes the one at `position`."""
    opener, closer = text[position], BRACKETS[text[position]]
    label = None if prose else next_label(text, position)
    depth = 0
    brackets = re.compile(f"[{re.escape(opener + closer)}]")
    matches = brackets.finditer(text, position, label.start if label else len(text))
    for match in islice(matches, MAX_LOOSE_VALUES):
        depth += 1 if match[0] == opener else -1
        if depth == 0:
            break
    else:
        raise Unreadable("cut_off", f"{opener} is not closed")
    end, limit = match.end(), line_end(text, match.end())
    if prose:
        label = next_label(text, end)
        limit = label.start if label else len(text)
    # A closer with no opener, as in "(0, 1]" or "1)", belongs to the value.
    if text.count(closer, end, limit) > text.count(opener, end, limit):
        return text.rindex(closer, end, limit) + 1
    return end


def split(raw: str, tool: ToolSpec) -> list[tuple[str | None, Any]]:
    """Cut `raw` at commas outside quotes and brackets, and before `name:` lines."""
    names = {fold(name) for name in properties(tool)}

    def name_at(piece: str, position: int = 0) -> re.Match[str] | None:
        match = _NAMED.match(piece, position)
        return match if match and fold(match[1]) in names else None

    pieces: list[str] = []
    start = depth = 0
    for count, match in enumerate(_PIECE.finditer(raw)):
        if len(pieces) > MAX_ARGUMENTS or count > MAX_ARGUMENTS * 8:
            raise Unreadable("bad_arguments", f"{tool.name}: too many unquoted values")
        token = match[0]
        if token in "([{":
            depth += 1
        elif token in ")]}":
            depth = max(depth - 1, 0)
        elif not depth and (token in ",，" or (token == "\n" and name_at(raw, match.end()))):
            if token != "\n" or raw[start : match.start()].strip():
                pieces.append(raw[start : match.start()])
            start = match.end()
    pieces.append(raw[start:])
    return [
        (named[1].replace("\\_", "_"), _value(piece[named.end() :]))
        if (named := name_at(piece))
        else (None, _value(piece))
        for piece in pieces
    ]


def starts_with_name(raw: str, tool: ToolSpec) -> bool:
    match = _NAMED.match(raw)
    return match is not None and fold(match[1]) in map(fold, properties(tool))


def _value(piece: str) -> object:
    piece = piece.strip()
    if piece[:1] in QUOTES:
        try:
            return parse_literal(piece)
        except ValueError:
            pass
    return Bare(piece)
