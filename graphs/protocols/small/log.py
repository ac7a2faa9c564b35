"""The calls of a conversation, each with its result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from reactgraph.graphs.messages import question_index, tags_of
from reactgraph.graphs.protocols.step import Call


class Exchange(NamedTuple):
    call: Call
    result: ToolMessage
    was_held_back: bool

    @property
    def failed(self) -> bool:
        return self.was_held_back or self.result.status == "error"


def exchanges(messages: Sequence[BaseMessage]) -> Iterator[Exchange]:
    calls: dict[str | None, Call] = {}
    held_back = ()
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: Call(call["name"], call["args"]) for call in message.tool_calls}
            held_back = tags_of(message).get("invalid", ())
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            call_id = message.tool_call_id
            yield Exchange(calls[call_id], message, call_id in held_back)


def this_turn(history: Sequence[BaseMessage]) -> list[Exchange]:
    return list(exchanges(history[question_index(history) + 1 :]))
