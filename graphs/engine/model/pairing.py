"""Providers refuse a history in which a call lacks its result, or a result its call."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from reactgraph.graphs.messages import cancelled
from reactgraph.graphs.protocols.thinking import without_call_blocks


def paired(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Follow each call with exactly one result, whatever state the thread was left in."""
    results: dict[tuple[int, str], BaseMessage] = {}
    made_at: dict[str | None, int] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            made_at.update((call["id"], index) for call in message.tool_calls)
        elif isinstance(message, ToolMessage) and message.tool_call_id in made_at:
            results.setdefault((made_at[message.tool_call_id], message.tool_call_id), message)
    repaired: list[BaseMessage] = []
    used: set[str] = set()
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            calls = {call["id"]: call for call in message.tool_calls if call["id"]}
            ids = {old: f"{old}_{index}" if old in used else old for old in calls}
            used.update(calls)
            repaired.append(with_calls(message, [{**calls[old], "id": ids[old]} for old in calls]))
            for old, call in calls.items():
                result = results.get((index, old)) or cancelled(call, message)
                is_renamed = ids[old] != old
                repaired.append(
                    result.model_copy(update={"tool_call_id": ids[old]}) if is_renamed else result
                )
        elif not isinstance(message, ToolMessage):
            repaired.append(message)
    return repaired


def with_calls(reply: AIMessage, calls: list[Any]) -> AIMessage:
    if calls == reply.tool_calls and not reply.invalid_tool_calls:
        return reply
    repairs = {
        "content": without_call_blocks(reply),
        "tool_calls": calls,
        "invalid_tool_calls": [],
        "additional_kwargs": {
            k: v for k, v in reply.additional_kwargs.items() if k != "tool_calls"
        },
    }
    return reply.model_copy(update=repairs)
