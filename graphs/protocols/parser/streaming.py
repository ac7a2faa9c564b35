"""The part of a reply that can be shown while the rest is still being written."""

import re

from reactgraph.graphs.protocols.parser.actions import has_arguments, name_at
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import ROLES, fold, means_nothing
from reactgraph.graphs.protocols.parser.marks import Mark, line_end, skip_space
from reactgraph.graphs.protocols.parser.outline import Outline

_TAIL = 80  # no label or tag is longer
_OPEN_TAG = re.compile(r"\\*+<[/|｜]?[\w▁|｜:]*+(?:[= ][^<>\n]{0,12})?\Z|\[[A-Z_]*+\Z|\\++\Z")
_OPEN_JSON = re.compile(r"(?:\A|\n)[ \t]*+(?:\[\s*+)?(?:\{\s*+[\"']?\w*+[\"']? ?)?\Z")
_OPEN_FENCE = re.compile(r"[`~]++[\w+#-]*+\s*+\Z")
# The start of a channel's header, perhaps with its tokens stripped.
_OPEN_CHANNEL = re.compile(r"<\|start\|>|analysis[A-Z]|(?:commentary |analysis )?(?:to?\Z|to=)")
_LABEL_STARTS = {word[:length] for word in ROLES for length in range(len(word) + 1)}


def answer_so_far(partial_text: str, *, labelled: bool) -> str:
    """The start of the answer, without a tail that could still become a label or a tag.

    With `labelled`, only text after an answer label counts. Without, plain prose does too.
    """
    outline = Outline(partial_text, native=not labelled)
    try:
        for mark in outline:
            if outline.ends_in_answer(mark):
                return _labelled_answer(outline, mark)
            if _may_be_call(outline, mark):
                if labelled or outline.labelled or not outline.after_prose(mark):
                    return ""
                return outline.text[: mark.start].strip()
    except Unreadable:
        return ""
    return "" if labelled or outline.labelled else _prose(outline)


def _may_be_call(outline: Outline, mark: Mark) -> bool:
    if mark.role == "bare":
        return not (mark.note and outline.after_prose(mark))
    if mark.role == "action" and mark.form == "label":
        text = outline.text
        name, end = name_at(text, skip_space(text, mark.end), ())
        if outline.labelled and means_nothing(name):
            return False
        if outline.after_prose(mark) and outline.native:
            following = skip_space(text, line_end(text, end))
            return has_arguments(text, end) or _may_become_label(
                text[following : following + _TAIL + 1]
            )
    return mark.role in ("action", "call")


def _labelled_answer(outline: Outline, mark: Mark) -> str:
    answer, _ = outline.answer(mark)
    answer = _without(_OPEN_TAG, answer)
    if outline.fence:
        answer = answer.rstrip("`~")
    if mark.note:
        answer = answer.rstrip(mark.note)
    return answer.rstrip()


def _prose(outline: Outline) -> str:
    prose = outline.text.strip()
    if outline.fence and prose.count("\n") < 2:
        return ""  # The fence may yet turn out to wrap a step.
    if _OPEN_CHANNEL.match(prose):
        return ""
    for pattern in (_OPEN_TAG, _OPEN_JSON):
        prose = _without(pattern, prose)
    head, _, line = prose.rpartition("\n")
    if not head and (_OPEN_FENCE.fullmatch(line) or re.fullmatch(r"\[?[\w.\\-]{0,80}", line)):
        return "" if line.isascii() or _may_become_label(line) else line
    return (head if _may_become_label(line) else prose).rstrip()


def _may_become_label(line: str) -> bool:
    if len(line) > _TAIL or ":" in line or "：" in line:
        return False
    return re.sub(r"\d", "", fold(line)) in _LABEL_STARTS


def _without(tail: re.Pattern[str], text: str) -> str:
    match = tail.search(text, max(len(text) - _TAIL, 0))
    return text[: match.start()] if match else text
