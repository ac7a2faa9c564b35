"""The prompt is a view of the log: well paired, summed up, dated, and cut where it must be."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from reactgraph.files.citing import each_passage_once
from reactgraph.graphs.engine.model.pairing import paired, with_calls
from reactgraph.graphs.messages import (
    TAG,
    estimate_tokens,
    is_from_user,
    short_id,
    tags_of,
    text_of,
    with_ids_of,
)
from reactgraph.graphs.protocols.thinking import without_thinking
from reactgraph.graphs.providers import provider_named
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, View, afresh
from reactgraph.graphs.steps import cut
from reactgraph.prompts import Prompts

SHRUNK_CHARS = 200
_CUTS = {"stubs", "shrunk_before", "clipped", "dropped_before"}
_CALL_ID = itemgetter("id")


@dataclass
class Prompt:
    """What the model sees of the log, after the system prompt.

    Attributes:
        limit: The most characters of one result.
        pager: The name of the tool that reads what is left out, if the model can have tools.
        size: The last request, as in `PromptState`, while this prompt only extends it.
        conversation: What middleware gets and may change: the log without failed attempts, each
            result within `limit`. The summary and the view's cuts apply to what it hands back.
        additions: The `id()` of each message that middleware added. No cut takes one.
        has_passages: Some result may hold passages, of which the model needs each once.
        dates: Of each question.
        taken: The ids of the log's messages and calls.
    """

    log: Sequence[BaseMessage]
    view: View
    date: str
    prompts: Prompts
    limit: int
    pager: str | None
    size: Sequence[Any] | None
    conversation: list[BaseMessage] = field(default_factory=list)
    additions: Collection[int] = ()
    summary: BaseMessage | None = None
    has_passages: bool = False
    dates: dict[str | None, str] = field(default_factory=dict)
    taken: set[str | None] = field(default_factory=set)

    def changed(self, **view: Any) -> "Prompt":
        """With another view, and no thinking so far: its signatures cover the old prompt."""
        return replace(self, view=afresh({**self.view, **view}, self.log), size=None)  # type: ignore[typeddict-item]

    def with_pager(self) -> "Prompt":
        return self.changed(paging=True) if self.pager and "paging" not in self.view else self

    def showing(self, seen: Sequence[BaseMessage], given: list[BaseMessage]) -> "Prompt":
        """With what middleware made of the conversation that it was `given`."""
        if seen == given:
            return replace(self, conversation=given, additions=())
        ours, seen = {message.id for message in given}, with_ids_of(given, seen)
        additions = {id(message) for message in seen if message.id not in ours}
        return replace(self, conversation=seen, additions=additions, size=None)

    def without_additions(self) -> "Prompt":
        return replace(self, conversation=[m for m in self.conversation if not self._is_added(m)])

    def tokens(self, overhead: int) -> int:
        return tokens_since(self.size, self.log, self.limit) or overhead + estimate_tokens(
            self.messages
        )

    @cached_property
    def messages(self) -> list[BaseMessage]:
        shown = self._after(self.summary) if self.summary else self.conversation
        shown = self._compacted(shown) if self.view else shown
        if not self.has_passages:
            return shown
        return each_passage_once(shown, is_from_user, self.prompts.fill("passage_above"))

    def dated(self) -> list[BaseMessage]:
        """The messages, each question with the date on which it was asked."""
        messages, dates = list(self.messages), self.dates
        lines = {date: self.prompts.fill("date", date=date) for date in set(dates.values())}
        for index, message in enumerate(messages):
            if message.id in dates:
                line, content = lines[dates[message.id]], message.content
                if line and isinstance(content, str):
                    content = f"{line}\n\n{content}"
                elif line:
                    content = [{"type": "text", "text": line}, *content]
                messages[index] = HumanMessage(content, id=message.id, name=message.name)
        return messages

    def _is_added(self, message: BaseMessage) -> bool:
        return id(message) in self.additions

    def _stays(self, message: BaseMessage) -> bool:
        return message.type == "system" or self._is_added(message)

    def _after(self, summary: BaseMessage) -> list[BaseMessage]:
        """The summary in place of the turns that it covers."""
        shown, until = self.conversation, tags_of(summary)["until"]
        start = next((index for index, message in enumerate(shown) if message.id == until), 0)
        return [*filter(self._stays, shown[:start]), summary, *shown[start:]]

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {message.id: index for index, message in enumerate(self.log)}

    def shortened(self, message: BaseMessage, limit: int, *, always: bool = False) -> BaseMessage:
        position, text, limit = (
            self._positions.get(message.id),
            text_of(message),
            min(limit, self.limit),
        )
        # A result that is cut already is cut from its whole text, unless middleware changed it.
        if position is not None and (whole := text_of(self.log[position]))[:limit] == text[:limit]:
            text = whole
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
        own = (at for at, m in enumerate(messages[: dropped_before + 1]) if not self._is_added(m))
        question = max((at for at in own if is_from_user(messages[at])), default=-1)
        kept: list[BaseMessage] = []
        for index, message in enumerate(messages):
            if index < dropped_before:
                kind = tags_of(message).get("kind")
                stays = kind == "summary" or (kind == "critique" and index > question)
                if not (stays or index == question or self._stays(message)):
                    continue
            elif index == dropped_before > 0:
                note = {TAG: {"kind": "left_out"}}
                kept.append(HumanMessage(self.prompts.fill("left_out"), additional_kwargs=note))
            limits = [SHRUNK_CHARS] * (index < shrunk_before)
            limit = min(limits + [clipped_chars] * (index <= clipped_until), default=None)
            if isinstance(message, AIMessage):
                message = _unsigned(message) if index <= thinking_after else message
                message = message if limit is None else self._with_short_arguments(message, limit)
            elif message.type == "tool" and limit is not None:
                message = self.shortened(message, limit)
            elif message.id in view.get("stubs", ()):
                message = self.shortened(message, SHRUNK_CHARS)
            kept.append(message)
        return _as_asked(kept) if "repeating" in view else kept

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


def read_log(runtime: Runtime, state: State, *, may_page: bool = True) -> Prompt:
    """One pass over the log finds all that a step needs of it."""
    turn, log, limit = state["turn"], state["messages"], runtime.observation_chars
    pager = runtime.parts.pager if turn["mode"] == "react" else None
    view, size = turn["prompt"]["view"], turn["prompt"]["size"]
    prompt = Prompt(log, view, turn["date"], runtime.prompts, limit, pager, size)
    shown, taken, question, is_cut, is_paired = prompt.conversation, prompt.taken, -1, False, True
    waiting: list[str | None] = []
    message: Any
    for message in log:
        kind = message.type
        taken.add(message.id)
        if kind == "tool":
            is_paired = is_paired and bool(waiting) and waiting.pop(0) == message.tool_call_id
            if type(message.content) is not str or len(message.content) > limit:
                whole, message = message, prompt.shortened(message, limit, always=True)
                is_cut = is_cut or message is not whole
            prompt.has_passages = prompt.has_passages or "[" in message.content
            shown.append(message)
            continue
        is_paired = is_paired and not waiting
        tags: Mapping[str, Any] = message.additional_kwargs.get(TAG, ())
        if kind == "ai":
            waiting, known = list(map(_CALL_ID, message.tool_calls)), len(taken)
            taken.update(waiting)
            is_sound = len(taken) == known + len(waiting) and not message.invalid_tool_calls
            is_paired = is_paired and is_sound
            if "date" in tags and question >= 0:
                prompt.dates[shown[question].id] = tags["date"]
        elif "kind" not in tags:
            question = len(shown) if kind == "human" else question
        elif tags["kind"] == "summary":
            prompt.summary = message
            continue
        elif tags["kind"] == "critique":  # it replaces the attempt before it
            attempt = shown[question + 1 :]
            shown[question + 1 :] = [m for m in attempt if tags_of(m).get("kind") == "lesson"]
        shown.append(message)
    if question >= 0:
        prompt.dates[shown[question].id] = prompt.date
    if waiting or not is_paired:
        prompt.conversation = paired(shown)
    leaves_out = is_cut or prompt.summary or _CUTS & view.keys()
    return prompt.with_pager() if leaves_out and may_page else prompt


def tokens_since(size: Sequence[Any] | None, log: Sequence[BaseMessage], limit: int) -> int | None:
    """The size of the last request and what was logged since, if the log has only grown."""
    if size is None or size[0] > len(log) or short_id(log[size[0] - 1]) != size[1]:
        return None
    return int(size[2]) + estimate_tokens(log[size[0] :], longest_result=limit)


def _unsigned(reply: AIMessage) -> AIMessage:
    """Without thinking, unless its provider refuses the calls or items that came with it alone."""
    provider = provider_named(reply.response_metadata.get("model_provider"))
    is_needed = provider.needs_thinking_back and (
        reply.tool_calls or isinstance(reply.content, list)
    )
    return reply if is_needed else without_thinking(reply)


def _as_asked(messages: list[BaseMessage]) -> list[BaseMessage]:
    """A deliberate repeat as the model wrote it, or it would learn to repeat the call itself."""
    names: Mapping[str | None, str] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage) and (names := tags_of(message).get("again", {})):
            calls = [
                {**call, "name": names[call["id"]], "args": {}} if call["id"] in names else call
                for call in message.tool_calls
            ]
            messages[index] = with_calls(message, calls)
        elif isinstance(message, ToolMessage) and message.tool_call_id in names:
            messages[index] = message.model_copy(update={"name": names[message.tool_call_id]})
    return messages
