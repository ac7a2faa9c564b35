"""JSON, and the looser literals that models write for it. Nothing is ever completed."""

import json
import math
import re
from typing import Any

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.marks import skip_space

MAX_DEPTH = 64
MAX_LOOSE_VALUES = 10_000  # Strict JSON is decoded in C and needs no such limit.

QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
BRACKETS = {"{": "}", "[": "]", "(": ")", "（": "）", "【": "】"}
OPENING_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)(?:[\w+#-]{0,20}+[ \t]*+\n|json\b)?")

_STRINGS = {
    opener: re.compile(rf"{opener}((?:[^\\{closer}]++|\\.)*+){closer}", re.DOTALL)
    for opener, closer in QUOTES.items()
} | {
    triple: re.compile(rf"{triple}((?:[^\\{triple[0]}]++|\\.|(?!{triple}).)*+){triple}", re.DOTALL)
    for triple in ('"""', "'''")
}
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\.", re.DOTALL)
_ESCAPED = dict(zip("ntrbf\"'\\/_", "\n\t\r\b\f\"'\\/_", strict=True))
_SPACE_OR_COMMENT = re.compile(r"(?:\s++|(?://|# )[^\n]*+(?=\n)|/\*[^*]*+\*/)*+")
_SPACE = re.compile(r"\s*+")
_UNQUOTED_TEXT = re.compile(
    r"(?!(?i:true|false|null|none)\b)[^\W\d][^,，:{}\[\]\n\"]*+(?=[,，}\n])"
)
_KEY = re.compile(r"[\w$\\.-]++")
_WORD = re.compile(r"[\w.+-]++")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,400})(\.[0-9]++)?([eE][+-]?[0-9]{1,4})?")
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise Unreadable("bad_arguments", f"{text} is not a finite number")
    return number


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a dict. A key with two different values is refused."""
    result = dict(pairs)
    if len(result) < len(pairs):
        for key, value in pairs:
            if result[key] is not value and result[key] != value:
                raise Unreadable("bad_arguments", f"{key} is given twice")
    return result


_JSON = json.JSONDecoder(
    strict=False, parse_float=_finite, parse_constant=_finite, object_pairs_hook=unique_keys
)


def parse_literal(text: str) -> object:
    """The value of JSON or loose JSON, which may be in a code fence.

    Raises `ValueError` when the text is cut off, malformed or holds more than one value.
    """
    fence = OPENING_FENCE.match(text)
    value, end = read_literal(text, fence.end() if fence else 0)
    if text[end:].strip() not in ("", fence[1] if fence else ""):
        raise Unreadable("bad_arguments", f"text after the value: {text[end : end + 40]}", end)
    return value


def read_literal(text: str, position: int) -> tuple[Any, int]:
    """The value that starts at `position`, and where it ends."""
    position = skip_space(text, position)
    if text.startswith(("{", "["), position):
        try:
            value, end = _JSON.raw_decode(text, position)
        except Unreadable:
            raise
        except (ValueError, RecursionError):
            pass
        else:
            if text.count("[", position, end) + text.count("{", position, end) > MAX_DEPTH:
                _check_depth(value)
            return value, end
    reader = LooseReader(text, position)
    return reader.value(), reader.position


def _check_depth(value: object) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise Unreadable("bad_arguments", f"nested deeper than {MAX_DEPTH} levels")


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) > 2:
        return str(json.loads(f'"{escape}"'))
    # An unknown escape is most often a regular expression or a path: keep its backslash.
    return _ESCAPED.get(escape[1], escape)


class LooseReader:
    """Takes any quotes, bare keys, Python constants, tuples, comments and trailing commas."""

    def __init__(self, text: str, position: int) -> None:
        self.text = text
        self.position = position
        self._values = 0
        self._depth = 0

    def peek(self) -> str:
        """The next character that matters, or "" at the end."""
        # Outside brackets, "10 // 3" is a division.
        self.take(_SPACE_OR_COMMENT if self._depth else _SPACE)
        return self.text[self.position : self.position + 1]

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def more(self, closer: str, *, first: bool) -> bool:
        """Step over a comma or `closer`, and say whether another item follows."""
        if not first and self.peek() != closer:
            self._expect(",，", f", or {closer}")
        if self.peek() == closer:
            self.position += len(closer)
            return False
        return True

    def value(self) -> Any:
        self._values += 1
        if self._values > MAX_LOOSE_VALUES:
            raise self._refuse(f"more than {MAX_LOOSE_VALUES} values that are not valid JSON")
        first = self.peek()
        if first in QUOTES:
            return self._string()
        if first not in ("{", "[", "("):
            return self._scalar()
        if self._depth >= MAX_DEPTH:
            raise self._refuse(f"nested deeper than {MAX_DEPTH} levels")
        self.position += 1
        self._depth += 1
        items: list[Any] = []
        while self.more(BRACKETS[first], first=not items):
            items.append(self._pair() if first == "{" else self.value())
        self._depth -= 1
        return unique_keys(items) if first == "{" else items

    def _pair(self) -> tuple[str, Any]:
        if quoted := self.peek() in QUOTES:
            key = self._string()
        elif match := self.take(_KEY):
            key = match[0].replace("\\_", "_")
        else:
            raise self._expected("a key")
        self._expect(":：=", ":")
        if not quoted and self.peek() and (words := self.take(_UNQUOTED_TEXT)):
            return key, words[0].strip()
        return key, self.value()

    def _string(self) -> str:
        opening = self.text[self.position : self.position + 3]
        match = self.take(_STRINGS.get(opening) or _STRINGS[opening[0]])
        if not match:
            raise Unreadable("cut_off", "a string is not closed", len(self.text))
        return _ESCAPE.sub(_unescape, match[1])

    def _scalar(self) -> object:
        start = self.position
        word = match[0] if (match := self.take(_WORD)) else ""
        if word.lower() in _CONSTANTS:
            return _CONSTANTS[word.lower()]
        if number := _NUMBER.fullmatch(word):
            return _finite(word) if number[1] or number[2] else int(word)
        if self.peek():
            self.position = start
        raise self._expected("a value")

    def _expect(self, characters: str, name: str) -> None:
        if not (found := self.peek()) or found not in characters:
            raise self._expected(name)
        self.position += 1

    def _expected(self, what: str) -> Unreadable:
        if not self.peek():
            return Unreadable("cut_off", f"the text ends before {what}", self.position)
        return self._refuse(f"expected {what} at: {self.text[self.position : self.position + 30]}")

    def _refuse(self, detail: str) -> Unreadable:
        return Unreadable("bad_arguments", detail, self.position)
