"""The prompt is a view of the log: summed up, well paired, dated, and cut where it must be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from reactgraph.graphs.messages import TAG, is_from_user, question_index, short_id, tags_of, text_of
from reactgraph.graphs.model.pairing import paired, with_calls
from reactgraph.graphs.protocols.thinking import without_thinking
from reactgraph.graphs.providers import provider_named
from reactgraph.graphs.state import View
from reactgraph.graphs.steps import cut
from reactgraph.graphs.tokens import estimate_tokens
from reactgraph.prompts import Prompts

SHRUNK_CHARS = 200
_CUTS = ("stubs", "shrunk_before", "clipped", "dropped_before")


@dataclass(frozen=True)
class Prompt:
    """What the model sees of the log, after the system prompt.

    Attributes:
        limit: The most characters of one result.
        pager: The name of the tool that reads what is left out, if the model can have tools.
        size: The last request, as in `PromptState`, while this prompt only extends it.
    """

    log: Sequence[BaseMessage]
    view: View
    date: str
    prompts: Prompts
    limit: int
    pager: str | None
    size: Sequence[Any] | None = None

    def changed(self, **view: Any) -> "Prompt":
        """With another view, and no thinking so far: its signatures cover the old prompt."""
        return replace(self, view=afresh({**self.view, **view}, self.log), size=None)  # type: ignore[typeddict-item]

    @property
    def messages(self) -> list[BaseMessage]:
        return self._shown[0]

    @property
    def leaves_out(self) -> bool:
        return self._shown[2] or any(key in self.view for key in _CUTS)

    def tokens(self, overhead: int) -> int:
        """The expected size: that of the last request, and what was logged since."""
        if self.size is not None:
            logged, last_id, tokens = self.size
            if logged <= len(self.log) and short_id(self.log[logged - 1]) == last_id:
                added = (self._bounded(message) for message in self.log[logged:])
                return int(tokens) + estimate_tokens(added)
        return overhead + estimate_tokens(self.messages)

    def dated(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Give each question the date on which it was asked."""
        dates, messages = self._shown[1], list(messages)
        for index, message in enumerate(messages):
            if message.type == "human" and message.id in dates:
                messages[index] = _dated(message, self.prompts.fill("date", date=dates[message.id]))
        return messages

    @cached_property
    def _shown(self) -> tuple[list[BaseMessage], Mapping[str | None, str], bool]:
        """The messages, the date of each question, and whether anything is summed up or cut."""
        shown: list[BaseMessage] = []
        dates: dict[str | None, str] = {}
        question, summary, is_cut = -1, None, False
        for message in self.log:
            kind = message.type
            if kind == "tool":
                bounded = self._bounded(message)
                is_cut, message = is_cut or bounded is not message, bounded
            elif tags := message.additional_kwargs.get(TAG):
                if "date" in tags and question >= 0:
                    dates[shown[question].id] = tags["date"]
                if tags.get("kind") == "summary":
                    summary = message
                    continue
                if tags.get("kind") == "critique":  # it replaces the attempt before it
                    attempt = shown[question + 1 :]
                    shown[question + 1 :] = [
                        each for each in attempt if tags_of(each).get("kind") == "lesson"
                    ]
            if kind == "human" and is_from_user(message):
                question = len(shown)
            shown.append(message)
        if question >= 0:
            dates[shown[question].id] = self.date
        shown = paired(_after(summary, shown) if summary else shown)
        return self._compacted(shown) if self.view else shown, dates, is_cut or bool(summary)

    def _bounded(self, message: BaseMessage) -> BaseMessage:
        content = message.content
        if message.type != "tool" or (isinstance(content, str) and len(content) <= self.limit):
            return message
        return self._shortened(message, self.limit, always=True)

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {message.id: index for index, message in enumerate(self.log)}

    def _shortened(self, message: BaseMessage, limit: int, *, always: bool = False) -> BaseMessage:
        position = self._positions.get(message.id)
        text = text_of(message if position is None else self.log[position])
        limit = min(limit, self.limit)
        if len(text) <= limit and (always or isinstance(message.content, str)):
            return message
        short = cut(text, limit, self.prompts)
        if self.pager and position is not None and short != text:
            offer = self.prompts.fill("read_on", tool=self.pager, message=position + 1, start=limit)
            short = f"{short}\n{offer}"
        if not always and isinstance(message.content, str) and len(short) >= len(message.content):
            return message
        blocks = () if isinstance(message.content, str) or not always else message.content
        media = [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]
        content = [{"type": "text", "text": short}, *media] if media else short
        return message.model_copy(update={"content": content})

    def _compacted(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        view, position = self.view, {message.id: index for index, message in enumerate(messages)}
        clipped_id, clipped_chars = view.get("clipped", ("", 0))
        clipped_until = position.get(clipped_id, -1)
        shrunk_before = position.get(view.get("shrunk_before", ""), 0)
        dropped_before = position.get(view.get("dropped_before", ""), 0)
        thinking_after = position.get(view.get("thinking_after", ""), -1)
        # The question of the turn in which the cut falls stays, and so does its critique.
        question = question_index(messages[: dropped_before + 1])
        kept: list[BaseMessage] = []
        for index, message in enumerate(messages):
            if index < dropped_before:
                kind = tags_of(message).get("kind")
                stays = kind == "summary" or (kind == "critique" and index > question)
                if not (stays or index == question or message.type == "system"):
                    continue
            elif index == dropped_before > 0:
                kept.append(HumanMessage(self.prompts.fill("left_out"), additional_kwargs=_NOTE))
            limits = [SHRUNK_CHARS] * (index < shrunk_before)
            limit = min(limits + [clipped_chars] * (index <= clipped_until), default=None)
            if isinstance(message, AIMessage):
                message = _unsigned(message) if index <= thinking_after else message
                message = message if limit is None else self._with_short_arguments(message, limit)
            elif message.type == "tool" and limit is not None:
                message = self._shortened(message, limit)
            elif message.id in view.get("stubs", ()):
                message = self._shortened(message, SHRUNK_CHARS)
            kept.append(message)
        return kept

    def _with_short_arguments(self, reply: AIMessage, limit: int) -> AIMessage:
        limit = max(limit, 3 * SHRUNK_CHARS)

        def short(value: Any) -> Any:
            text = value if isinstance(value, str) else str(value)
            return value if len(text) <= limit else cut(text, limit, self.prompts)

        calls = [
            {**call, "args": {name: short(value) for name, value in call["args"].items()}}
            for call in reply.tool_calls
        ]
        return with_calls(reply, calls) if calls else reply


_NOTE = {TAG: {"kind": "left_out"}}


def afresh(view: View, log: Sequence[BaseMessage]) -> View:
    """Drop all thinking so far: its signatures cover a prompt that is about to change."""
    last = next((message for message in reversed(log) if message.type == "ai"), None)
    return {**view, "thinking_after": last.id or ""} if last else view


def _unsigned(reply: AIMessage) -> AIMessage:
    """Without thinking, unless its provider refuses the calls or items that came with it alone."""
    provider = provider_named(reply.response_metadata.get("model_provider"))
    is_needed = provider.needs_thinking_back and (
        reply.tool_calls or isinstance(reply.content, list)
    )
    return reply if is_needed else without_thinking(reply)


def _after(summary: BaseMessage, shown: list[BaseMessage]) -> list[BaseMessage]:
    """The summary in place of the turns that it covers."""
    until = tags_of(summary)["until"]
    start = next((index for index, message in enumerate(shown) if message.id == until), 0)
    return [*(each for each in shown[:start] if each.type == "system"), summary, *shown[start:]]


def _dated(question: BaseMessage, line: str) -> HumanMessage:
    content: str | list[str | dict[str, Any]]
    if isinstance(question.content, str):
        content = f"{line}\n\n{question.content}" if line else question.content
    else:
        content = [{"type": "text", "text": line}, *question.content] if line else question.content
    return HumanMessage(content, id=question.id, name=question.name)
