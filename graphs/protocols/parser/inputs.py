"""What follows `Action Input:`, and where it stops."""

import re

from reactgraph.graphs.protocols.parser.arguments import Arguments, read_unbracketed
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import LABELS
from reactgraph.graphs.protocols.parser.literals import OPENING_FENCE, QUOTES, read_literal
from reactgraph.graphs.protocols.parser.marks import (
    INLINE_OBSERVATION,
    label_at,
    line_end,
    next_label,
    skip_space,
)

_MORE_JSON = re.compile(r"\s*+,?\s*+\{|\s*+,\s*+[\"']")
_LIST = re.compile(r"\[\s*+[\[{\"]")
_REST_OF_LINE = re.compile(r"[ \t.。*]*+(?:\([^\W\d]++ [^()]*+\)[ .]*+)?")
_REMARK = re.compile(r"(?:I|Let|Once|Now|Then|Wait|Waiting|Awaiting|Tôi|Chờ|Đang)\b|[(我等]|結果を")
_FENCE_LINE = re.compile(r"^[ \t]*+(?:```|~~~)", re.MULTILINE)
_SENTENCE = re.compile(
    r"[^\W\d][^=(){}\n]*[.!…。！]|\([^\W\d][^=()\n]* [^=()\n]*+\)|[A-Z][a-z']*+(?:,? [a-z']++){3,}"
)
_MAX_SENTENCE = 500
# What a stop sequence leaves of the next label.
_LEFTOVERS = {"PAUSE", "Observ"} | {
    labels.observation[:length] for labels in LABELS.values() for length in range(1, 12)
}


def read_input(text: str, position: int) -> tuple[object, int]:
    """The arguments after an input label that ends at `position`, and where they end."""
    start = skip_space(text, position)
    if start == len(text) or label_at(text, position):
        return None, position
    if fence := OPENING_FENCE.match(text, start):
        return _fenced(text, fence)
    if text.startswith(("{", "`{"), start):
        return read_object(text, text.index("{", start))
    if text[start] in QUOTES or text[start] == "[":
        try:
            value, end = read_literal(text, start)
        except Unreadable as error:
            # "[draft] budget" is plain text, but a list that goes wrong further on is not.
            if error.cut_off or _LIST.match(text, start) or error.position > line_end(text, start):
                raise
        else:
            if label_at(text, end) or _REST_OF_LINE.fullmatch(text, end, line_end(text, end)):
                return Arguments(text[start:end], [(None, value)]), end
    label = next_label(text, start)
    if label and label.form == "tag" and label.role != "close" and text[label.start - 1] != "\n":
        raise Unreadable("bad_arguments", "a tag inside an unquoted input")
    end = label.start if label else len(text)
    if fence_line := _FENCE_LINE.search(text, start, end):
        end = fence_line.start()
    section = text[start:end]
    if text.count("**", text.rfind("\n", 0, position) + 1, position) == 1:
        section = section.rstrip().removesuffix("**")  # The whole line is in bold.
    return _bare(section, last=label is None), end


def read_object(text: str, position: int) -> tuple[object, int]:
    value, end = read_literal(text, position)
    if _MORE_JSON.match(text, end):
        raise Unreadable("bad_arguments", "more arguments after the closing }")
    return value, end


def _fenced(text: str, fence: re.Match[str]) -> tuple[object, int]:
    start = skip_space(text, fence.end())
    if start == len(text):
        return None, start
    if text[start] == "{":
        return read_object(text, start)
    end = text.find(fence[1], start)
    if end < 0:
        raise Unreadable("cut_off", "a code fence is not closed")
    return read_unbracketed(text[start:end].strip()), end + len(fence[1])


def _bare(section: str, *, last: bool) -> Arguments:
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
    raw = "\n".join(lines).strip()
    if INLINE_OBSERVATION.search(raw):
        raise Unreadable("bad_arguments", "a label inside an unquoted input")
    if raw.count("```") == 1:
        raw = raw.removesuffix("```").rstrip()
    if last and any(raw.count(opener) > raw.count(closer) for opener, closer in ("()", "[]")):
        raise Unreadable("cut_off", "a bracket is not closed")
    if raw.count("`") == 2 and raw[0] == raw[-1] == "`":
        raw = raw[1:-1]
    return read_unbracketed(raw)


def _is_sentence(line: str) -> bool:
    line = line.strip().strip("*_")
    return len(line) < _MAX_SENTENCE and _SENTENCE.fullmatch(line) is not None
