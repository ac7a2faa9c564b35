"""Walk through what comes before a reply's action or answer: thinking, thoughts and prose."""

import re
from collections.abc import Iterator

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import ANSWERS
from reactgraph.graphs.protocols.parser.literals import read_literal
from reactgraph.graphs.protocols.parser.marks import (
    Mark,
    label_at,
    mark_at,
    next_label,
    next_mark,
    skip_space,
    unescape,
)
from reactgraph.graphs.protocols.parser.markup import starts_call

MAX_MARKS = 2_000

# A step may be fenced as one of these. A fence in any other language holds code.
_STEP_LANGUAGES = {"", "text", "txt", "plaintext", "markdown", "md", "json", "xml", "tool_code"}
_FENCE_LINE = re.compile(r"^[ \t]*+(?:`{3,}+|~{3,}+)[\w+#-]{0,20}+[ \t]*+$", re.MULTILINE)
_FENCE_RUN = re.compile(r"`{3,}+|~{3,}+")
_THINK_TAG = re.compile(r"(?<![\\`\"'])<(/?)think(?:ing)?>", re.IGNORECASE)
_THINK_END = re.compile(r"(?<!\\)(\\*+)(</think(?:ing)?>)", re.IGNORECASE)
_MENTION = re.compile(r" (?!\s)|[.,;)`]")


def normalize(text: str) -> str:
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") else text


def protect_answer(answer: str) -> str:
    """Keep a `</think>` in an answer from turning all before it into thinking."""
    return _THINK_END.sub(r"\\\1\2", answer)


def _thinking_end(text: str) -> re.Match[str] | None:
    """The `</think>` whose opener was in the chat template, and so not in the reply."""
    tag = _THINK_TAG.search(text)
    if tag is None or not tag[1]:
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    if len(_FENCE_LINE.findall(before)) % 2:
        return None
    if _inside_arguments(text, tag.start()):
        return None
    if before.rstrip(" \t")[-1:] in ("", "\n") or mark_at(after, skip_space(after, 0)):
        return tag
    if before.endswith(" ") and not after.startswith("\n"):
        return None
    return tag if after.startswith("\n") or not next_label(before, 0) else None


def _inside_arguments(text: str, position: int) -> bool:
    start = text.rfind('{"', 0, position)
    try:
        return start >= 0 and read_literal(text, start)[1] > position
    except Unreadable:
        return False


class Preamble:
    """Yields the marks that could decide a reply, and collects the thought on the way."""

    def __init__(self, text: str, *, native: bool) -> None:
        self.text = text
        self.native = native
        self.position = 0
        self.start = 0  # of the text that is not yet part of the thought
        self.labelled = False  # a Thought label showed that the reply is a step
        self.fence: Mark | None = None  # the fence that is open
        self.examples: list[str] = []  # fenced blocks in the middle of prose
        self._thoughts: list[str] = []
        self._prose: list[str] = []
        self._first_word = skip_space(text, 0)
        self._line_start = 0  # a label may follow a think block or a fence on the same line
        self._dropping = False
        if tag := _thinking_end(text):
            self._thoughts.append(text[: tag.start()].strip())
            self._restart(tag.end())

    def __iter__(self) -> Iterator[Mark]:
        for _ in range(MAX_MARKS):
            fresh = self.position == self._line_start
            mark = mark_at(self.text, self.position) if fresh else None
            mark = mark or next_mark(self.text, self.position)
            if mark is None:
                return
            self.position = max(mark.end, mark.start + 1)
            if mark.form == "tag" and self._only_mentioned(mark):
                continue
            if mark.role == "think":
                self._think(mark)
            elif mark.role == "fence":
                self._fence(mark)
            elif mark.role == "thought":
                if not self.native or not self.after_prose(mark):
                    self.drop(mark.start, mark.end)
                    self._dropping = False
            elif mark.role != "close":
                yield mark
        raise Unreadable("empty", f"no action or answer among the first {MAX_MARKS} labels")

    def after_prose(self, mark: Mark) -> bool:
        """Whether ordinary prose, with no label over it, comes before `mark`."""
        if self.labelled:
            return False
        first = self._first_word
        if self.fence and self.fence.start <= first:
            first = skip_space(self.text, self.fence.end)
        return bool(self._prose) or first < mark.start

    def ends_in_answer(self, mark: Mark) -> bool:
        """Whether all that follows `mark` is the answer."""
        if mark.role not in ANSWERS or mark.form == "inline":
            return False
        if self.labelled or not self.native:
            return True
        return not self.after_prose(mark) and (mark.role == "final_answer" or mark.form == "tag")

    def drop(self, start: int, end: int) -> None:
        """Leave the text from `start` up to the next Thought label out of the thought."""
        self._keep(start)
        self.labelled = self._dropping = True
        self.start = end
        self.position = max(self.position, end)

    def thought(self, end: int | None = None) -> str:
        """The thinking so far, with all text before `end` when that is given."""
        if end is not None:
            self._keep(end)
            self.start = end
        return "\n\n".join(filter(None, self._thoughts))

    def prose(self, end: int | None = None) -> str:
        """The reply without its thinking."""
        return "".join([*self._prose, self.text[self.start : end]]).strip()

    def answer(self, mark: Mark) -> tuple[str, bool]:
        """The answer after `mark` without its wrappers, and whether it is complete."""
        answer, closed = self.text[mark.end :], True
        if mark.form == "tag":
            closer = re.escape("</" + self.text[mark.start + 1 : mark.end])
            end = re.search(f"(?<!`){closer}", answer, re.IGNORECASE)
            answer, closed = (answer[: end.start()], True) if end else (answer, False)
        elif self.fence and len(runs := list(_FENCE_RUN.finditer(answer))) % 2:
            answer = answer[: runs[-1].start()]
        answer = answer.strip()
        if mark.note and answer.count(mark.note) % 2:
            answer = answer.replace(mark.note, "", 1).strip()
        return _THINK_END.sub(lambda tag: tag[1][1:] + tag[2], answer), closed

    def _keep(self, end: int) -> None:
        if self.fence and self.fence.end == end:
            end = self.fence.start
        start = end if self._dropping else self.start
        piece = self.text[start:end]
        fences = list(_FENCE_LINE.finditer(self.text, start, end))
        if len(fences) % 2:  # The last one opens a fence around the step.
            piece = self.text[start : fences[-1].start()] + self.text[fences[-1].end() : end]
        self._thoughts += [*map(str.strip, self._prose), unescape(piece.strip())]
        self._prose.clear()

    def _restart(self, position: int) -> None:
        self.start = self.position = self._line_start = position
        self._first_word = skip_space(self.text, position)

    def _only_mentioned(self, mark: Mark) -> bool:
        if mark.role == "call":
            return not starts_call(self.text, mark.start)
        before = self.text[max(self.start, mark.start - 80) : mark.start].rstrip(" \t")
        return before[-1:] not in ("", "\n") and bool(_MENTION.match(self.text, mark.end))

    def _think(self, mark: Mark) -> None:
        tag = self.text[mark.start : mark.end].lower()
        closer = re.compile(f"(?<!`)</{tag[1:]}", re.IGNORECASE).search(self.text, mark.end)
        if closer is None:
            self.drop(mark.start, mark.end)
            self._dropping = False
            raise Unreadable("cut_off", f"{tag} is not closed")
        if self.labelled:
            self._keep(mark.start)
        elif self._first_word < mark.start and not self.fence:
            self._prose.append(self.text[self.start : mark.start])
        self._thoughts.append(self.text[mark.end : closer.start()].strip())
        self._restart(closer.end())

    def _fence(self, mark: Mark) -> None:
        if self.fence or self.labelled:
            self.fence = None if self.fence else mark
            return
        closer = _FENCE_LINE.search(self.text, mark.end)
        end = closer.end() if closer else len(self.text)
        if mark.note not in _STEP_LANGUAGES:
            self.position = end
        elif self.after_prose(mark) and (self.native or self._prose_follows(mark, end)):
            self.examples.append(self.text[mark.end : end])
            self.position = end
        else:
            self.fence = mark
            self._line_start = mark.end

    def _prose_follows(self, fence: Mark, end: int) -> bool:
        first = label_at(self.text, fence.end)
        if first and first.role == "thought":
            return False
        return skip_space(self.text, end) < len(self.text) and not label_at(self.text, end)
