"""The message log: how it grows, its size, and the tags on the messages that the agent writes."""

import itertools
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Literal
from uuid import UUID, uuid4, uuid5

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
_KEYS = UUID("6f1d3c0e-5a0b-4b53-9d57-0c1f6b7e2a41")
_MESSAGE_OVERHEAD = 4
_MEDIA_TOKENS = 1000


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


def stable_key(*parts: object) -> str:
    return str(uuid5(_KEYS, json.dumps(parts, sort_keys=True, default=str)))


def origin_of(log: Sequence[BaseMessage]) -> str | None:
    """A gap in a thread's saved history shows as a log that no longer begins where it did."""
    return short_id(log[0]) if log else None


def with_ids_of(given: Sequence[BaseMessage], seen: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Middleware often builds a changed message anew, under another id. Give it its own back.

    They are matched from the end, since what middleware leaves out is mostly the beginning.
    """
    places, present = {m.id: at for at, m in enumerate(given)}, {m.id for m in seen}
    mended, at = list(seen), len(given) - 1
    for index, message in reversed(list(enumerate(seen))):
        if message.id in places:
            at = places[message.id] - 1
        elif at >= 0 and given[at].id not in present and given[at].type == message.type:
            # Of a rebuilt question and a reminder after it, the question is the closer.
            rivals = [
                m for m in seen[max(index - 1, 0) : index] if m.type == "human" == message.type
            ]
            if max([message, *rivals], key=partial(_likeness, given[at])) is message:
                mended[index], at = message.model_copy(update={"id": given[at].id}), at - 1
    return mended


def _likeness(first: BaseMessage, second: BaseMessage) -> int:
    return len({*text_of(first)[:500].split()} & {*text_of(second)[:500].split()})


def outcome_in(result: BaseMessage) -> Mapping[str, Any]:
    """What a result says of how its call ended, beyond its status."""
    if result.additional_kwargs.get("lc_data") == {"decision": "reject"}:
        return {"status": "rejected"}  # through LangChain's HumanInTheLoopMiddleware
    outcome: Mapping[str, Any] = tags_of(result).get("outcome", _NO_TAGS)
    return outcome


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
    return last_cycle(messages)[0]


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


def estimate_text(text: str) -> int:
    """Tokens, erring high: about 3.5 bytes each holds for English and for Chinese alike."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size * 2 + 6) // 7


def estimate_tokens(messages: Iterable[BaseMessage], longest_result: int | None = None) -> int:
    total = 0
    for message in messages:
        total += _MESSAGE_OVERHEAD
        limit = longest_result if message.type == "tool" else None
        if isinstance(message.content, str):
            total += estimate_text(message.content[:limit])
        else:
            total += sum(_estimate_block(block, limit) for block in message.content)
        if message.type == "ai" and isinstance(message, AIMessage):
            for call in message.tool_calls:
                total += estimate_text(f"{call['name']}{call['args']}") + _MESSAGE_OVERHEAD
    return total


def _estimate_block(block: str | dict[str, Any], limit: int | None) -> int:
    if isinstance(block, str):
        return estimate_text(block[:limit])
    if block.get("type") in ("image", "image_url", "audio", "video", "file"):
        return _MEDIA_TOKENS
    return estimate_text(str(block.get("text") or block.get("thinking") or "")[:limit])
