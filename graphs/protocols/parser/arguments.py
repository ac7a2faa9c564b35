"""Find where written arguments end, in brackets or after `Action Input:`, and split them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import LABELS, fold
from reactgraph.graphs.protocols.parser.literals import (
    BRACKETS,
    MAX_TOKENS,
    OPENING_FENCE,
    QUOTES,
    STRING,
    read_literal,
)
from reactgraph.graphs.protocols.parser.marks import (
    INLINE_OBSERVATION,
    label_at,
    line_end,
    next_label,
    skip_space,
)

MAX_ARGUMENTS = 256
# An object with a key, or a list of strings or containers. "[draft] budget" is plain text.
STRUCTURE = re.compile(r"\{\s*+[\"'\w]++[\"']?\s*+:|\[\s*+[\[{\"]")

# A quote opens a string only where a value starts, so an apostrophe does not.
_SIGN = r"(?P<sign>[][(){}（）【】])"
_TOKEN = re.compile(
    rf"(?<![^(\[{{（【,，=:：])\s*+(?:{STRING}|(?P<unclosed>[\"'“‘]))|{_SIGN}|[,，]|\n\s*+",
    re.DOTALL,
)
_BRACKET = re.compile(_SIGN)
_STARTS_QUOTED = re.compile(r"\s*+(?:\w++\s*+=\s*+)?[\"'“‘{]")
_NAMED = re.compile(r"\s*+(?:- )?([\"']?)([^\W\d][\w\\]{0,80}+)\1[ \t]*+([=:：])(?!=)\s*+")
_MORE_JSON = re.compile(r"\s*+,?\s*+\{|\s*+,\s*+[\"']")
_REST_OF_LINE = re.compile(r"[ \t.。*]*+(?:\([^\W\d]++ [^()]*+\)[ .]*+)?")
_REMARK = re.compile(r"(?:I|Let|Once|Now|Then|Wait|Waiting|Awaiting|Tôi|Chờ|Đang)\b|[(我等]|結果を")
_FENCE = re.compile(r"^[ \t]*+(?:```|~~~)|```\s*+(?:```\s*+)?\Z", re.MULTILINE)
_SENTENCE = re.compile(
    r"[^\W\d][^=(){}\n]*[.!…。！]|\([^\W\d][^=()\n]* [^=()\n]*+\)|[A-Z][a-z']*+(?:,? [a-z']++){3,}"
)
# What a stop sequence leaves of the next label.
_LEFTOVERS = {"PAUSE"} | {
    labels.observation[:length] for labels in LABELS.values() for length in range(1, 12)
}


@dataclass(frozen=True)
class Written:
    """Arguments as text, such as `city="Oslo"` or `5, NZD, JPY`, and the bracket around them."""

    raw: str
    bracket: str = ""


def read_bracketed(text: str, position: int, *, prose: bool = False) -> tuple[Written, int]:
    """The arguments in the brackets that open at `position`, and where those end.

    `prose` is for an answer, which may run over several lines and hold labels.
    """
    opener, closer, depth = text[position], BRACKETS[text[position]], 0
    pattern = _BRACKET if prose and not _STARTS_QUOTED.match(text, position + 1) else _TOKEN
    for token in islice(pattern.finditer(text, position), MAX_TOKENS):
        at_label = not prose and token[0].isspace() and label_at(text, token.start())
        if at_label or token.lastgroup == "unclosed":
            break
        depth += (token["sign"] == opener) - (token["sign"] == closer)
        if depth == 0:
            end = token.end()
            label = next_label(text, end) if prose else None
            limit = label.start if label else len(text) if prose else line_end(text, end)
            # A closer with no opener, as in "(0, 1]" or "1)", belongs to an unquoted value.
            stray = text.count(closer, end, limit) > text.count(opener, end, limit)
            if stray and text[end - 2] not in "\"'}":
                end = text.rindex(closer, end, limit) + 1
            return Written(text[position + 1 : end - 1].strip(), opener), end
    raise Unreadable("cut_off", f"{opener} is not closed")


def split(raw: str, names: Collection[str]) -> list[tuple[str | None, str]]:
    """The (name or None, text) of each argument. Commas part them, and so do `name:` lines."""
    known = set(map(fold, names))

    def named(piece: str) -> tuple[str | None, str]:
        match = _NAMED.match(piece)
        if match and (fold(match[2]) in known or match[1] or match[3] == "="):
            return match[2], piece[match.end() :].strip()
        return None, piece.strip()

    pieces: list[str] = []
    start = depth = 0
    for token in islice(_TOKEN.finditer(raw), MAX_TOKENS):
        if token["sign"]:
            depth = max(depth + (1 if token["sign"] in BRACKETS else -1), 0)
        elif not depth and len(pieces) < MAX_ARGUMENTS:
            line = token[0].isspace() and token.start() > start and _NAMED.match(raw, token.end())
            if token[0] in (",", "，") or (line and fold(line[2]) in known):
                pieces.append(raw[start : token.start()])
                start = token.end()
    return [named(piece) for piece in [*pieces, *filter(str.strip, [raw[start:]])]]


def read_input(text: str, position: int) -> tuple[object, int]:
    """The arguments after an input label that ends at `position`, and where they end."""
    fence = OPENING_FENCE.match(text, position)
    start = skip_space(text, fence.end() if fence else position)
    if start == len(text) or label_at(text, position):
        return None, position
    if text.startswith(("{", "`{"), start):
        return read_object(text, text.index("{", start))
    if fence:
        if (end := text.find(fence[1], start)) < 0:
            raise Unreadable("cut_off", "a code fence is not closed")
        return Written(text[start:end].strip()), end + len(fence[1])
    if text.startswith((*QUOTES, "["), start):
        try:
            _, end = read_literal(text, start)
        except Unreadable as error:
            if error.cut_off or STRUCTURE.match(text, start):
                raise
        else:
            if label_at(text, end) or _REST_OF_LINE.fullmatch(text, end, line_end(text, end)):
                return Written(text[start:end]), end
    label = next_label(text, start)
    if label and label.form == "tag" and label.role != "close" and text[label.start - 1] != "\n":
        raise Unreadable("bad_arguments", "a tag inside an unquoted input")
    end = label.start if label else len(text)
    if closing := _FENCE.search(text, start, end):
        end = closing.start()
    raw = _without_remarks(text[start:end])
    if text.count("**", text.rfind("\n", 0, position) + 1, position) == 1:
        raw = raw.removesuffix("**")  # The whole line is in bold.
    if INLINE_OBSERVATION.search(raw):
        raise Unreadable("bad_arguments", "a label inside an unquoted input")
    if not label and any(raw.count(opener) > raw.count(closer) for opener, closer in ("()", "[]")):
        raise Unreadable("cut_off", "a bracket is not closed")
    return Written(raw[1:-1] if re.fullmatch("`[^`]*+`", raw) else raw), end


def read_object(text: str, position: int) -> tuple[object, int]:
    value, end = read_literal(text, position)
    if _MORE_JSON.match(text, end):
        raise Unreadable("bad_arguments", "more arguments after the closing }")
    return value, end


def _without_remarks(section: str) -> str:
    """An unquoted value has no end of its own, so tell it from the remarks after it."""
    lines = section.strip().split("\n")
    if len(lines) > 1 and lines[-1].strip("*# ") in _LEFTOVERS:
        lines = "\n".join(lines[:-1]).rstrip().split("\n")
    if len(lines) > 1 and _is_sentence(lines[-1]):
        set_apart = not lines[1].strip() or _REMARK.match(lines[1])
        remarks = set_apart and len(lines) < 20 and all(_is_sentence(x) for x in lines[1:] if x)
        if not remarks or lines[0].rstrip().endswith((",", ":", ".", "，", "：", "。")):
            raise Unreadable("bad_arguments", "unclear where the unquoted input ends")
        del lines[1:]
    return "\n".join(lines).strip()


def _is_sentence(line: str) -> bool:
    return len(line) < 500 and _SENTENCE.fullmatch(line.strip().strip("*_")) is not None
