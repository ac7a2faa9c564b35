"""Walk through the marks of a reply, passing over thoughts, examples and code."""

import re
from collections.abc import Iterator

from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import ANSWERS
from reactgraph.graphs.protocols.parser.marks import (
    FENCE_LINE,
    MAX_MARKS,
    Mark,
    label_at,
    mark_at,
    next_mark,
    skip_space,
    unescape,
)
from reactgraph.graphs.protocols.parser.markup import starts_call
from reactgraph.graphs.protocols.parser.thinking import (
    is_mention,
    restore_answer,
    split_thinking,
    think_closer,
)

# A step may be fenced as one of these. A fence in any other language holds code.
_STEP_LANGUAGES = {"", "text", "txt", "plaintext", "markdown", "md", "json", "xml", "tool_code"}
_FENCE_RUN = re.compile(r"`{3,}+|~{3,}+")


class Outline:
    """Yields the marks that could decide a reply. `text` is the reply without its thinking."""

    def __init__(self, reply: str, *, native: bool) -> None:
        self._thinking, self._rest = split_thinking(reply)
        self.text = self._rest or ""
        self.native = native
        # The labels passed so far. Any of them shows that the reply is a step, and not prose.
        self.labelled: list[Mark] = []
        self.fence: Mark | None = None  # the fence that is open
        self.examples: list[str] = []  # fenced blocks in the middle of prose
        self._first_word = skip_space(self.text, 0)

    def __iter__(self) -> Iterator[Mark]:
        if self._rest is None:
            raise Unreadable("cut_off", "the thinking is not closed")
        text, position, line_start = self.text, 0, 0
        for _ in range(MAX_MARKS):
            # A label may follow a think block or a fence on the same line.
            mark = (position == line_start and mark_at(text, position)) or next_mark(text, position)
            if not mark:
                return
            position = max(mark.end, mark.start + 1)
            if mark.role == "call":
                if starts_call(text, mark.start):
                    yield mark
            elif mark.role == "close" or (mark.form == "tag" and is_mention(text, mark)):
                continue
            elif mark.role == "think":
                position = line_start = self._pass_thinking(mark)
            elif mark.role == "fence":
                position = line_start = self._pass_fence(mark)
            elif mark.role != "thought":
                yield mark
            elif not self.native or not self.after_prose(mark):
                self.labelled.append(mark)
        raise Unreadable("empty", f"no action or answer among the first {MAX_MARKS} labels")

    def after_prose(self, mark: Mark) -> bool:
        """Whether ordinary prose, with no label over it, comes before `mark`."""
        first = self._first_word
        if self.fence and self.fence.start <= first:
            first = skip_space(self.text, self.fence.end)
        return not self.labelled and first < mark.start

    def ends_in_answer(self, mark: Mark) -> bool:
        """Whether all that follows `mark` is the answer."""
        if mark.role not in ANSWERS or mark.form == "inline":
            return False
        if self.labelled or not self.native:
            return True
        return not self.after_prose(mark) and (mark.role == "final_answer" or mark.form == "tag")

    def thought(self, end: int) -> str:
        """The thinking, with the leading prose and the Thought sections that come before `end`."""
        labels = [Mark("thought", 0, 0), *(mark for mark in self.labelled if mark.start < end)]
        pieces = [self._thinking]
        for label, stop in zip(labels, [*(mark.start for mark in labels[1:]), end], strict=True):
            stop = self.fence.start if self.fence and self.fence.end == stop else stop
            piece = self.text[label.end : stop] if label.role == "thought" else ""
            fences = list(FENCE_LINE.finditer(self.text, label.end, stop))
            if piece and len(fences) % 2:  # The last one opens a fence around the step.
                piece = (
                    self.text[label.end : fences[-1].start()] + self.text[fences[-1].end() : stop]
                )
            pieces.append(unescape(piece.strip()))
        return "\n\n".join(filter(None, pieces))

    def answer(self, mark: Mark) -> tuple[str, bool]:
        """The answer after `mark` without its wrappers, and whether it is complete."""
        answer, closed = self.text[mark.end :], True
        if mark.form == "tag":
            closer = re.escape("</" + self.text[mark.start + 1 : mark.end])
            end = re.search(f"(?<!`){closer}", answer, re.IGNORECASE)
            answer, closed = (answer[: end.start()], True) if end else (answer, False)
        elif self.fence and len(runs := list(_FENCE_RUN.finditer(answer))) % 2:
            answer = answer[: runs[-1].start()]
        if mark.note and answer.count(mark.note) % 2:
            answer = answer.replace(mark.note, "", 1)
        return restore_answer(answer.strip()), closed

    def _pass_thinking(self, mark: Mark) -> int:
        """Inside a step, a think block is one more Thought section. Returns where to go on."""
        closer = think_closer(self.text, self.text[mark.start : mark.end], mark.end)
        start, end = closer.span() if closer else (len(self.text), len(self.text))
        if self.labelled or (self.fence and not self.native):
            self.labelled += [mark._replace(role="thought"), Mark("thought", start, end)]
        return end

    def _pass_fence(self, mark: Mark) -> int:
        """Enter or leave a fence around a step, or skip any other. Returns where to go on."""
        if self.fence or self.labelled:
            self.fence = None if self.fence else mark
            return mark.end
        closer = FENCE_LINE.search(self.text, mark.end)
        end = closer.end() if closer else len(self.text)
        if mark.note not in _STEP_LANGUAGES:
            return end
        first = label_at(self.text, mark.end)
        is_last = skip_space(self.text, end) == len(self.text) or label_at(self.text, end)
        is_step = not self.native and (is_last or (first and first.role == "thought"))
        if self.after_prose(mark) and not is_step:
            self.examples.append(self.text[mark.end : end])
            return end
        self.fence = mark
        return mark.end
