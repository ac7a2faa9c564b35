"""Read a reply from left to right. The first action or answer decides what it is."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reactgraph.graphs.protocols.parser.actions import (
    has_arguments,
    name_at,
    read_action,
    read_calls,
)
from reactgraph.graphs.protocols.parser.binding import find_tool
from reactgraph.graphs.protocols.parser.blobs import is_call, join
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import ANSWERS, INPUTS, fold
from reactgraph.graphs.protocols.parser.literals import read_literal
from reactgraph.graphs.protocols.parser.marks import (
    INLINE_OBSERVATION,
    Mark,
    label_at,
    next_label,
    skip_space,
)
from reactgraph.graphs.protocols.parser.markup import read_markup, starts_call
from reactgraph.graphs.protocols.parser.preamble import MAX_MARKS, Preamble, normalize
from reactgraph.graphs.protocols.step import Step, ToolSpec

_CLOSING = re.compile(r"\s*+(?:`{3,}+|<\|\w++\|>)?\s*+")
_BLOB_NAME = re.compile(r"""["'](?:name|tool|tool_name|action)["']\s*+:\s*+["']([^"']++)""")
_OWN_LABEL = re.compile(r"^\w[\w ]{0,30}+[:：][ \t]*+\S", re.MULTILINE)
_MAX_FALSE_STARTS = 4
_NO_DECISION = "no action and no answer"


def read_step(text: str, tools: Sequence[ToolSpec]) -> Step:
    """Read a reply of the text protocol."""
    return _Scanner(text, tools, native=False).read()


def read_leaked(text: str, tools: Sequence[ToolSpec]) -> Step:
    """Read the text of a tool-calling model that made no call. Ordinary prose stays whole."""
    return _Scanner(text, tools, native=True).read()


class _Scanner:
    def __init__(self, text: str, tools: Sequence[ToolSpec], *, native: bool) -> None:
        self.text = normalize(text)
        self.tools = tools
        self.native = native
        self.preamble = Preamble(self.text, native=native)
        self.thought_end: int | None = None
        self.false_starts = 0

    def read(self) -> Step:
        try:
            step = self._scan()
        except Unreadable as error:
            step = Step(problem=error.problem)
        thoughts = (self.preamble.thought(self.thought_end), step.thought)
        return replace(step, thought="\n\n".join(filter(None, thoughts)))

    def _scan(self) -> Step:
        preamble = self.preamble
        # A call with no label, or a label inside a line, counts only if no proper action follows.
        weak: Mark | None = None
        weak_tried = False
        for mark in preamble:
            if mark.role == "bare" or mark.form == "inline":
                if weak is None and not weak_tried and self._is_plausible(mark):
                    weak = mark
                continue
            if weak and mark.role != "action" and weak.role not in ANSWERS:
                if step := self._weak(weak, mark):
                    return step
                weak_tried = True
            weak = None
            if step := self._decide(mark):
                return step
        return (weak and self._weak(weak, None)) or self._undecided()

    def _decide(self, mark: Mark) -> Step | None:
        preamble = self.preamble
        if preamble.ends_in_answer(mark):
            return self._answer(mark)
        if mark.role == "call":
            return self._actions(mark)
        in_prose = self.native and not preamble.labelled
        if in_prose and not (mark.role == "action" and self._is_native_step(mark)):
            return None
        if mark.role == "action":
            step = self._actions(mark)
            if step is None:
                self._false_start()
                preamble.drop(mark.start, mark.end)
            return step
        if mark.role == "action_input" and not self.false_starts:
            self.thought_end = mark.start
            raise Unreadable("empty", "an input with no action")
        if mark.role == "observation" and not preamble.after_prose(mark):
            preamble.drop(mark.start, mark.end)
        return None

    def _answer(self, mark: Mark) -> Step:
        self.thought_end = mark.start
        answer, closed = self.preamble.answer(mark)
        if not closed:
            raise Unreadable("cut_off", f"{self.text[mark.start : mark.end]} is not closed")
        if not answer:
            raise Unreadable("empty", "nothing after the answer label")
        return Step(answer=answer)

    def _actions(self, mark: Mark) -> Step | None:
        """The action at `mark` and those straight after it; None if it says "no action"."""
        self.thought_end = mark.start
        step, end = self._action(mark)
        if not step.calls and not step.answer:
            self.thought_end = None
            return None
        while step.calls and (following := self._next_action(end)):
            more, end = self._action(following)
            if not more.calls:
                break
            step = join(step, more)
        return step

    def _action(self, mark: Mark) -> tuple[Step, int]:
        if mark.role == "call":
            return read_markup(self.text, mark.start, self.tools)
        inner = label_at(self.text, mark.end)
        if inner and inner.role == "call":
            return read_markup(self.text, inner.start, self.tools)
        return read_action(self.text, mark.end, self.tools)

    def _next_action(self, end: int) -> Mark | None:
        mark = next_label(self.text, end)
        for _ in range(MAX_MARKS):
            if mark is None or mark.role != "close":
                break
            mark = next_label(self.text, mark.end)
        # "Result: 23" is an invented observation too, under a label of the model's own.
        if mark is None or _OWN_LABEL.search(self.text, end, mark.start):
            return None
        if INLINE_OBSERVATION.search(self.text, end, mark.start):
            return None
        is_markup = mark.role == "call" and starts_call(self.text, mark.start)
        return mark if is_markup or mark.role == "action" else None

    def _is_native_step(self, mark: Mark) -> bool:
        """Prose has "Action:" lines of its own, so one must look like a call to count as one."""
        name, end = name_at(self.text, skip_space(self.text, mark.end), self.tools)
        known = find_tool(name, self.tools) is not None
        if not self.preamble.after_prose(mark):
            if has_arguments(self.text, end):
                return True
            label = label_at(self.text, end)
            return bool(label and label.role == "final_answer") or (known and self._ends_reply(end))
        if self.false_starts or not known or not has_arguments(self.text, end):
            return False
        try:
            is_last = self._ends_reply(self._action(mark)[1])
        except Unreadable:
            return True
        self.false_starts += not is_last
        return is_last

    def _is_plausible(self, mark: Mark) -> bool:
        if mark.role in ANSWERS:
            return self.preamble.labelled
        if mark.role == "action":
            name, end = name_at(self.text, skip_space(self.text, mark.end), self.tools)
            return has_arguments(self.text, end) and find_tool(name, self.tools) is not None
        if not mark.note:
            return True
        if self.native and self.preamble.after_prose(mark):
            return False
        return fold(mark.note) == "finish" or find_tool(mark.note, self.tools) is not None

    def _weak(self, mark: Mark, following: Mark | None) -> Step | None:
        if mark.role in ANSWERS:
            return self._answer(mark)
        if mark.role == "action":
            has_input = following is not None and following.role in INPUTS
            return self._actions(mark) if self.preamble.labelled or has_input else None
        return self._bare_call(mark) if mark.note else self._bare_json(mark)

    def _bare_call(self, mark: Mark) -> Step | None:
        try:
            step, end = read_calls(self.text, mark.end, self.tools)
        except Unreadable as error:
            is_all = error.cut_off or self.text.rstrip().endswith((")", "]"))
            if self.preamble.after_prose(mark) or not is_all:
                return None
            self.thought_end = mark.start
            raise
        if not self._ends_reply(end) or not (step.calls or step.answer):
            return None
        self.thought_end = mark.start
        return step

    def _bare_json(self, mark: Mark) -> Step | None:
        named = _BLOB_NAME.search(self.text, mark.end, mark.end + 2000)
        names_tool = bool(
            named and (find_tool(named[1], self.tools) or fold(named[1]) == "finalanswer")
        )
        in_prose = self.preamble.after_prose(mark)
        try:
            value, end = read_literal(self.text, mark.end)
        except Unreadable:
            if not names_tool:
                return None
            self.thought_end = mark.start
            raise
        if not is_call(value, self.tools) or (in_prose and not names_tool):
            return None
        if in_prose and not self._ends_reply(end) and not self.text[end:].lstrip().startswith("{"):
            return None
        self.thought_end = mark.start
        step, _ = read_calls(self.text, mark.end, self.tools)
        if not step.calls and not step.answer:
            raise Unreadable("empty", _NO_DECISION)
        return step

    def _ends_reply(self, position: int) -> bool:
        closing = _CLOSING.match(self.text, position)
        if closing and closing.end() == len(self.text):
            return True
        fence_end = position + len(closing[0].rstrip()) if closing else position
        return label_at(self.text, fence_end) is not None

    def _false_start(self) -> None:
        self.false_starts += 1
        if self.false_starts > _MAX_FALSE_STARTS:
            raise Unreadable("empty", _NO_DECISION)

    def _undecided(self) -> Step:
        preamble = self.preamble
        if preamble.labelled:
            self.thought_end = len(self.text)
            raise Unreadable("empty", _NO_DECISION)
        if not self.native and any(map(self._holds_action, preamble.examples)):
            raise Unreadable("empty", "an action in a code fence with text around it")
        prose = preamble.prose()
        if not prose.strip("`\n "):
            raise Unreadable("empty", _NO_DECISION)
        return Step(answer=prose)

    def _holds_action(self, example: str) -> bool:
        label = next_label(example, 0)
        if label is None or label.role != "action":
            return False
        name, _ = name_at(example, skip_space(example, label.end), self.tools)
        return find_tool(name, self.tools) is not None
