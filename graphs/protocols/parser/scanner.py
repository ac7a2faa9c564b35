"""Read a reply from left to right. The first action or answer decides what it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reactgraph.graphs.protocols.parser.actions import (
    has_arguments,
    name_at,
    read_action,
    read_calls,
)
from reactgraph.graphs.protocols.parser.binding import find_tool
from reactgraph.graphs.protocols.parser.blobs import is_call, join
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import ANSWERS, fold
from reactgraph.graphs.protocols.parser.literals import read_literal
from reactgraph.graphs.protocols.parser.marks import (
    ANY_MARK,
    INLINE_OBSERVATION,
    MAX_MARKS,
    Mark,
    label_at,
    next_label,
    skip_space,
)
from reactgraph.graphs.protocols.parser.markup import read_markup, starts_call
from reactgraph.graphs.protocols.parser.outline import Outline
from reactgraph.graphs.protocols.parser.schemas import is_instance
from reactgraph.graphs.protocols.parser.thinking import WRAPPED
from reactgraph.graphs.protocols.step import Move, ToolSpec

_CLOSING = re.compile(r"\s*+(?:`{3,}+|<\|\w++\|>)?\s*+")
_BLOB_NAME = re.compile(r"""["'](?:name|tool|tool_name|action)["']\s*+:\s*+["']([^"']++)""")
_OWN_LABEL = re.compile(r"^\w[\w ]{0,30}+[:：][ \t]*+\S", re.MULTILINE)
_MAX_FALSE_STARTS = 4
_NO_DECISION = "no action and no answer"

_Schema = dict[str, Any] | None


def read_step(text: str, tools: Sequence[ToolSpec], answer_schema: _Schema = None) -> Move:
    """Read a reply of the text protocol. Bare JSON that fits `answer_schema` is never a call."""
    return _Scanner(Outline(text, native=False), tools, answer_schema).read()


def read_leaked(text: str, tools: Sequence[ToolSpec], answer_schema: _Schema = None) -> Move:
    """Read the text of a tool-calling model that made no call. Ordinary prose stays whole."""
    if text.strip().strip("`\n ") and not WRAPPED.search(text) and not ANY_MARK.search(text):
        return Move(answer=text.strip())
    return _Scanner(Outline(text, native=True), tools, answer_schema).read()


class _Scanner:
    def __init__(self, outline: Outline, tools: Sequence[ToolSpec], answer_schema: _Schema) -> None:
        self.outline = outline
        self.text = outline.text
        self.tools = tools
        self.answer_schema = answer_schema
        self.false_starts = 0

    def read(self) -> Move:
        try:
            for mark in self._candidates():
                thought_end = mark.start
                try:
                    step = self._decide(mark)
                except Unreadable as error:
                    step = Move(problem=error.problem)
                if step:
                    break
            else:
                step, thought_end = self._prose(), 0
        except Unreadable as error:
            step = Move(problem=error.problem)
            thought_end = len(self.text) if self.outline.labelled else 0
        thoughts = (self.outline.thought(thought_end), step.thought)
        return replace(step, thought="\n\n".join(filter(None, thoughts)))

    def _candidates(self) -> Iterator[Mark]:
        """A call with no label, or a label inside a line, counts only if no proper one follows."""
        weak: Mark | None = None
        weak_tried = False
        for mark in self.outline:
            if mark.role == "bare" or mark.form == "inline":
                if weak is None and not weak_tried and self._is_plausible(mark):
                    weak = mark
                continue
            if weak and mark.role != "action" and weak.role not in ANSWERS:
                yield weak
                weak_tried = True
            weak = None
            yield mark
        if weak:
            yield weak

    def _is_plausible(self, mark: Mark) -> bool:
        if mark.role in ANSWERS:
            return bool(self.outline.labelled)
        if mark.role == "action":
            tool, end = self._tool_after(self.text, mark)
            label = next_label(self.text, end) if tool and not self.outline.labelled else None
            is_step = self.outline.labelled or (label and label.role.endswith("input"))
            return bool(tool and is_step and has_arguments(self.text, end))
        if mark.note and self.outline.native and self.outline.after_prose(mark):
            return False
        return fold(mark.note) in ("", "finish") or find_tool(mark.note, self.tools) is not None

    def _decide(self, mark: Mark) -> Move | None:
        """The step that starts at `mark`, or None to read on."""
        outline = self.outline
        if mark.role == "bare":
            return self._bare_call(mark) if mark.note else self._bare_json(mark)
        if outline.ends_in_answer(mark) or (mark.role in ANSWERS and mark.form == "inline"):
            answer, closed = outline.answer(mark)
            if not closed:
                raise Unreadable("cut_off", f"{self.text[mark.start : mark.end]} is not closed")
            if not answer:
                raise Unreadable("empty", "nothing after the answer label")
            return Move(answer=answer)
        if mark.role == "call" or mark.form == "inline":
            return self._actions(mark)
        in_prose = outline.native and not outline.labelled
        if in_prose and not (mark.role == "action" and self._is_native_step(mark)):
            return None
        if mark.role == "action":
            if step := self._actions(mark):
                return step
            self.false_starts += 1
            if self.false_starts > _MAX_FALSE_STARTS:
                raise Unreadable("empty", _NO_DECISION)
        elif mark.role == "action_input" and not self.false_starts:
            raise Unreadable("empty", "an input with no action")
        if mark.role == "action" or (mark.role == "observation" and not outline.after_prose(mark)):
            outline.labelled.append(mark)
        return None

    def _actions(self, mark: Mark) -> Move | None:
        """The action at `mark` and those straight after it; None if it says "no action"."""
        step, end = self._action(mark)
        while step.calls and (following := self._next_action(end)):
            more, end = self._action(following)
            if not more.calls:
                break
            step = join(step, more)
        return step if step.calls or step.answer else None

    def _action(self, mark: Mark) -> tuple[Move, int]:
        inner = mark if mark.role == "call" else label_at(self.text, mark.end)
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
        invented = (_OWN_LABEL, INLINE_OBSERVATION)
        if mark is None or any(label.search(self.text, end, mark.start) for label in invented):
            return None
        is_markup = mark.role == "call" and starts_call(self.text, mark.start)
        return mark if is_markup or mark.role == "action" else None

    def _is_native_step(self, mark: Mark) -> bool:
        """Prose has "Action:" lines of its own, so one must look like a call to count as one."""
        tool, end = self._tool_after(self.text, mark)
        if not self.outline.after_prose(mark):
            label = label_at(self.text, end)
            is_whole = (label and label.role == "final_answer") or (tool and self._ends_reply(end))
            return bool(is_whole) or has_arguments(self.text, end)
        if self.false_starts or not tool or not has_arguments(self.text, end):
            return False
        is_last = self._ends_reply(self._action(mark)[1])
        self.false_starts += not is_last
        return is_last

    def _bare_call(self, mark: Mark) -> Move | None:
        try:
            step, end = read_calls(self.text, mark.end, self.tools)
        except Unreadable as error:
            is_all = error.cut_off or self.text.rstrip().endswith((")", "]"))
            if is_all and not self.outline.after_prose(mark):
                raise
            return None
        return step if self._ends_reply(end) and (step.calls or step.answer) else None

    def _bare_json(self, mark: Mark) -> Move | None:
        named = _BLOB_NAME.search(self.text, mark.end, mark.end + 2000)
        names_tool = named and (find_tool(named[1], self.tools) or fold(named[1]) == "finalanswer")
        try:
            value, end = read_literal(self.text, mark.end)
        except Unreadable:
            if names_tool:
                raise
            return None
        if not is_call(value, self.tools):
            return None
        if self.answer_schema and is_instance(value, self.answer_schema):
            return Move(answer=self.text[mark.end : end])
        is_last = self._ends_reply(end) or self.text.startswith("{", skip_space(self.text, end))
        if self.outline.after_prose(mark) and not (names_tool and is_last):
            return None
        step, _ = read_calls(self.text, mark.end, self.tools)
        if not step.calls and not step.answer:
            raise Unreadable("empty", _NO_DECISION)
        return step

    def _prose(self) -> Move:
        if self.outline.labelled or not self.text.strip().strip("`\n "):
            raise Unreadable("empty", _NO_DECISION)
        for example in () if self.outline.native else self.outline.examples:
            label = next_label(example, 0)
            if label and label.role == "action" and self._tool_after(example, label)[0]:
                raise Unreadable("empty", "an action in a code fence with text around it")
        return Move(answer=self.text.strip())

    def _tool_after(self, text: str, label: Mark) -> tuple[ToolSpec | None, int]:
        name, end = name_at(text, skip_space(text, label.end), self.tools)
        return find_tool(name, self.tools), end

    def _ends_reply(self, position: int) -> bool:
        closing = _CLOSING.match(self.text, position)
        end = position + len(closing[0].rstrip()) if closing else position
        return skip_space(self.text, end) == len(self.text) or label_at(self.text, end) is not None
