"""The message log: how it grows, and the tags on the messages that the agent writes."""

from collections.abc import Mapping, Sequence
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

NoteKind = Literal["nudge", "format_error", "critique", "lesson", "closing"]

_NO_TAGS: Mapping[str, Any] = {}


def tags_of(message: BaseMessage) -> Mapping[str, Any]:
    tags: Mapping[str, Any] = message.additional_kwargs.get(TAG, _NO_TAGS)
    return tags


def add_tags(message: BaseMessage, **tags: Any) -> None:
    message.additional_kwargs = {**message.additional_kwargs, TAG: {**tags_of(message), **tags}}


def note(kind: NoteKind, text: str) -> HumanMessage:
    """The agent's own words to the model. Chat front ends hide messages with this id prefix."""
    return HumanMessage(
        text, id=f"do-not-render-{uuid4()}", additional_kwargs={TAG: {"kind": kind}}
    )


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


def append_messages(log: list[BaseMessage], writes: Sequence[Any]) -> list[BaseMessage]:
    """The reducer. As with `add_messages`, a known id replaces and `RemoveMessage` removes."""
    log = list(log)
    known = {message.id for message in log}
    for write in writes:
        batch = convert_to_messages(write if isinstance(write, list) else [write])
        # Only across writes: a history passed in whole is kept exactly as given.
        if batch and batch[0].type == "human" and batch[0].id not in known:
            log += _left_open(log)
        for message in map(message_chunk_to_message, batch):
            if isinstance(message, RemoveMessage):
                log = [m for m in log if message.id not in (m.id, REMOVE_ALL_MESSAGES)]
                known = {m.id for m in log}
            elif message.id is None:  # its id must come out the same in every replay
                log.append(message.model_copy(update={"id": f"message-{len(log)}"}))
            elif message.id in known:
                log = [message if m.id == message.id else m for m in log]
            else:
                log.append(message)
                known.add(message.id)
    return log


def _left_open(log: list[BaseMessage]) -> list[ToolMessage]:
    answered = set()
    for message in reversed(log):
        if not isinstance(message, ToolMessage):
            calls = message.tool_calls if isinstance(message, AIMessage) else []
            return [cancelled(call, message) for call in calls if call["id"] not in answered]
        answered.add(message.tool_call_id)
    return []
