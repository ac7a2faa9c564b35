"""The message log: how it grows, and the tags on the messages that the agent writes."""

import itertools
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
    message_chunk_to_message,
)
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from reactgraph.prompts import CANCELLED_CALL

TAG = "reactgraph"
# Chat front ends hide messages whose id begins so.
HIDDEN = "do-not-render-"

NoteKind = Literal["nudge", "format_error", "critique", "lesson", "closing", "summary"]

_NO_TAGS: Mapping[str, Any] = {}


def tags_of(message: BaseMessage) -> Mapping[str, Any]:
    tags: Mapping[str, Any] = message.additional_kwargs.get(TAG, _NO_TAGS)
    return tags


def add_tags(message: BaseMessage, **tags: Any) -> None:
    message.additional_kwargs = {**message.additional_kwargs, TAG: {**tags_of(message), **tags}}


def note(kind: NoteKind, text: str, **tags: Any) -> HumanMessage:
    """The agent's own words to the model."""
    return HumanMessage(
        text, id=f"{HIDDEN}{uuid4()}", additional_kwargs={TAG: {"kind": kind, **tags}}
    )


def short_id(message: BaseMessage) -> str:
    """Enough of its id to know it again, in a record that every checkpoint holds."""
    return f"{zlib.crc32(str(message.id).encode()):x}"


def text_of(message: BaseMessage) -> str:
    return message.content if isinstance(message.content, str) else str(message.text)


def is_from_user(message: BaseMessage) -> bool:
    return message.type == "human" and "kind" not in tags_of(message)


def question_index(messages: Sequence[BaseMessage]) -> int:
    """Where the user last spoke, or -1."""
    for index in range(len(messages) - 1, -1, -1):
        if is_from_user(messages[index]):
            return index
    return -1


def last_reply(messages: Sequence[BaseMessage]) -> AIMessage | None:
    return next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)


def question_of(messages: Sequence[BaseMessage]) -> str:
    index = question_index(messages)
    return text_of(messages[index]) if index >= 0 else ""


def last_cycle(messages: Sequence[BaseMessage]) -> tuple[AIMessage | None, dict[str, ToolMessage]]:
    """The model's last reply, and the results that follow it by call id."""
    results: dict[str, ToolMessage] = {}
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return message, results
        if isinstance(message, ToolMessage):
            results.setdefault(message.tool_call_id, message)
    return None, {}


def answer_of(messages: Sequence[BaseMessage]) -> str:
    """The last reply's text; or, if it made calls, its structured answer or their results."""
    reply, results = last_cycle(messages)
    if reply is None or not reply.tool_calls:
        return text_of(reply) if reply else ""
    answering = tags_of(reply).get("answer_call")
    for call in reply.tool_calls:
        if call["id"] == answering:
            return json.dumps(call["args"], ensure_ascii=False)
    ids = (str(call["id"]) for call in reply.tool_calls)
    return "\n\n".join(text_of(results[each]) for each in ids if each in results)


def result_id(call: ToolCall, reply: BaseMessage) -> str:
    """The same in every replay of the log, and a late result replaces its cancellation."""
    return f"result-{reply.id}-{call['id']}"


def cancelled(call: ToolCall, reply: BaseMessage) -> ToolMessage:
    """The result of a call that the conversation left behind."""
    return ToolMessage(
        CANCELLED_CALL,
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        id=result_id(call, reply),
    )


def append_messages(log: Sequence[BaseMessage], writes: Sequence[Any]) -> list[BaseMessage]:
    """The reducer. As with `add_messages`, a known id replaces and `RemoveMessage` removes."""
    kept = dict(zip(map(attrgetter("id"), log), log, strict=True))
    for write in writes:
        batch = convert_to_messages(write if isinstance(write, list) else [write])
        # Only across writes: a history passed in whole is kept exactly as given.
        if batch and batch[0].type == "human" and batch[0].id not in kept:
            kept |= {result.id: result for result in _left_open(reversed(kept.values()))}
        for message in map(message_chunk_to_message, batch):
            if message.id == REMOVE_ALL_MESSAGES:
                kept.clear()
            elif isinstance(message, RemoveMessage):
                kept.pop(message.id, None)
            else:
                _add(message, kept)
    return list(kept.values())


def as_log(given: Sequence[Any]) -> list[BaseMessage]:
    """Messages with ids, from whatever stands for them."""
    kept: dict[str | None, BaseMessage] = {}
    for message in given:
        _add(message if hasattr(message, "id") else convert_to_messages([message])[0], kept)
    return list(kept.values())


def _add(message: BaseMessage, kept: dict[str | None, BaseMessage]) -> None:
    if message.id is None:  # its id must come out the same in every replay
        ids = (f"message-{number}" for number in itertools.count(len(kept)))
        message = message.model_copy(update={"id": next(id for id in ids if id not in kept)})
    kept[message.id] = message


def _left_open(newest_first: Iterable[BaseMessage]) -> list[ToolMessage]:
    answered = set()
    for message in newest_first:
        if not isinstance(message, ToolMessage):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            return [cancelled(call, message) for call in calls if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []
