"""The one place where a turn starts."""

import time
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.types import Overwrite

from reactgraph.graphs.config import Settings
from reactgraph.graphs.messages import HIDDEN, cancelled, is_from_user, last_cycle, tags_of
from reactgraph.graphs.migration import is_current, usage_in
from reactgraph.graphs.state import Turn, View, new_turn, no_usage
from reactgraph.graphs.tool_calls.journal import graph_namespace


def start_turn(
    settings: Settings, given: Any, state: Mapping[str, Any], config: RunnableConfig
) -> tuple[Any, dict[str, Any]]:
    """The input as it goes into the state, and the writes that clear the last turn."""
    if not isinstance(given, dict):
        return given, {}
    log, last = state.get("messages", []), state.get("turn") or {}
    is_current(last)  # or it refuses a newer format
    messages = given.get("messages", [])
    if isinstance(messages, list):
        messages = _without_placeholders(convert_to_messages(messages), log, last)
        given = {**given, "messages": messages}
    if not (log or messages or settings.middleware.all or settings.reasoner.system_message):
        raise ValueError('There is no question. Pass a string, or {"messages": [...]}.')
    turn = first_turn(settings, [*log, *(messages if isinstance(messages, list) else ())], config)
    turn["origin"] = last.get("origin")
    if failed := _unanswered(log):
        view = turn["prompt"]["view"]
        turn["prompt"]["view"] = {
            **view,
            "unanswered": [*view.get("unanswered", ()), *failed][-20:],
        }
    # A host graph that has `thread_usage` in its state hands it back in.
    handed_in = given.get("thread_usage") if graph_namespace(config) else None
    spent = state.get("thread_usage") or handed_in or usage_in(log)
    cleared = dict.fromkeys(["answer", "stop_reason"])
    if settings.format or state.get("structured_response") is not None:
        cleared["structured_response"] = None
    writes = {"turn": turn, "usage": no_usage(), "thread_usage": spent, **cleared}
    return given, {**writes, "steps": Overwrite([])}


def first_turn(settings: Settings, log: Sequence[BaseMessage], config: RunnableConfig) -> Turn:
    # Going on from the last turn's view keeps caches and thinking signatures valid.
    reply, _ = last_cycle(log)
    view: View = tags_of(reply).get("view", {}) if reply else {}
    today = str(config["configurable"].get("today") or date.today())
    return new_turn(today, settings.first_mode, view, None, time.time())


def _unanswered(log: Sequence[BaseMessage]) -> list[str]:
    """The user's messages since the last reply: those of turns that failed."""
    ids = []
    for message in reversed(log):
        if message.type == "ai":
            break
        if is_from_user(message):
            ids.append(str(message.id))
    return ids


def _without_placeholders(
    messages: list[BaseMessage], log: Sequence[BaseMessage], last: Mapping[str, Any]
) -> list[BaseMessage]:
    """Front ends make up a result for each open call when the user types on. None is true."""
    reply, results = last_cycle(log)
    if reply is None or not last.get("journal_at"):
        return messages
    open_calls = {call["id"]: call for call in reply.tool_calls if call["id"] not in results}
    moves_on = bool(messages) and messages[-1].type == "human"
    return [
        cancelled(open_calls[each.tool_call_id], reply)
        if isinstance(each, ToolMessage)
        and each.tool_call_id in open_calls
        and (moves_on or str(each.id).startswith(HIDDEN))
        else each
        for each in messages
    ]
