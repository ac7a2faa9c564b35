"""JSON, and the looser literals that models write for it.

A loose literal is respelt as JSON, token by token. JSON repair libraries do not serve: they
complete text that was cut off, and a call must never run with part of its arguments.
"""

import json
import math
import re
from itertools import islice
from typing import Any

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.marks import skip_space

MAX_DEPTH = 64
MAX_TOKENS = 30_000  # Strict JSON is decoded in C and needs no such limit.

QUOTES = ('"', "'", "“", "‘")
BRACKETS = {"{": "}", "[": "]", "(": ")", "（": "）", "【": "】"}
OPENING_FENCE = re.compile(r"\s*+(`{3,}+|~{3,}+)(?:[\w+#-]{0,20}+[ \t]*+\n|json\b)?")
STRING = "|".join(
    [rf"{quote * 3}(?:[^\\{quote}]++|\\.|(?!{quote * 3}).)*+{quote * 3}" for quote in "\"'"]
    + [rf"(?!{a * 3}){a}(?:[^\\{b}]++|\\.)*+{b}" for a, b in zip(QUOTES, "\"'”’", strict=True)]
)

_TOKEN = re.compile(
    rf"""(?:\s++|(?://|\#\ )[^\n]*+(?=\n)|/\*[^*]*+\*/)*+
    (?: (?P<string>{STRING})
      | (?P<gemma><\|"\|>|<escape>)(?P<verbatim>.*?)(?P=gemma)
      | (?P<unclosed>["'“‘]|<\|"|<escape>|\Z)
      | (?P<key>[\w$\\.-]++)\s*+[:：=]\s*+
        (?P<words>(?!(?i:true|false|null|none)\b)[^\W\d][^,，:{{}}\[\]\n"]*+(?=[,，}}\n]))?
      | (?P<other>[\w.+-]++|.) )""",
    re.DOTALL | re.VERBOSE,
)
_SPELLINGS = {"(": "[", ")": "]", "，": ",", "：": ":", "=": ":", "none": "null"}
_JSON_TOKEN = re.compile(r"[][{},:]|true|false|null|-?[0-9][0-9.e+-]*+")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\[\"\\/bfnrt]|\\(')")
_TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"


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
        raise Unreadable("bad_arguments", f"text after the value: {text[end : end + 40]}")
    return value


def read_literal(text: str, position: int) -> tuple[Any, int]:
    """The value that starts at `position`, and where it ends."""
    position = skip_space(text, position)
    try:
        if not text.startswith(("{", "["), position):
            return _read_loose(text, position)
        value, end = _JSON.raw_decode(text, position)
    except Unreadable:
        raise
    except (ValueError, RecursionError):
        return _read_loose(text, position)
    if text.count("[", position, end) + text.count("{", position, end) > MAX_DEPTH:
        check_depth(value)
    return value, end


def check_depth(value: object) -> None:
    if is_too_deep(value):
        raise Unreadable("bad_arguments", _TOO_DEEP)


def is_too_deep(value: object) -> bool:
    """Whether a value is nested too deeply to be validated, saved and sent."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        parents = [each for each in level if isinstance(each, (dict, list, tuple))]
        if not parents:
            return False
        level = [x for each in parents for x in (each.values() if isinstance(each, dict) else each)]
    return True


def _read_loose(text: str, position: int) -> tuple[Any, int]:
    """Takes any quotes, bare keys, Python constants, tuples, comments and trailing commas."""
    tokens: list[str] = []
    closers: list[str] = []
    for match in islice(_TOKEN.finditer(text, position), MAX_TOKENS):
        if match["other"] in ("{", "[", "("):
            closers.append(BRACKETS[match["other"]])
        elif closers and match["other"] == closers[-1]:
            closers.pop()
            if tokens[-1] == ",":
                tokens.pop()
        if len(closers) > MAX_DEPTH:
            raise Unreadable("bad_arguments", _TOO_DEEP)
        tokens.append(_as_json(match))
        if not closers:
            try:
                return _JSON.decode(" ".join(tokens)), match.end()
            except ValueError as error:
                raise Unreadable("bad_arguments", str(getattr(error, "msg", error))) from None
    raise Unreadable("bad_arguments", f"more than {MAX_TOKENS} tokens that are not valid JSON")


def _as_json(match: re.Match[str]) -> str:
    if match["unclosed"] is not None:
        raise Unreadable("cut_off", "a string or a bracket is not closed")
    if string := match["string"]:
        width = 3 if string.startswith(('"""', "'''")) else 1
        # Any other escape is most often a regular expression or a path, and keeps its backslash.
        text = _ESCAPE.sub(lambda each: each[1] or json.loads(f'"{each[0]}"'), string[width:-width])
        return json.dumps(text)
    if match["gemma"]:
        return json.dumps(match["verbatim"])
    if match["key"]:
        value = json.dumps(match["words"].strip()) if match["words"] else ""
        return f"{json.dumps(match['key'])}:{value}"
    token = _SPELLINGS.get(match["other"].lower(), match["other"].lower())
    if not _JSON_TOKEN.fullmatch(token):
        at_end = match.end() == len(match.string)
        raise Unreadable("cut_off" if at_end else "bad_arguments", f"unexpected {match['other']}")
    return token
