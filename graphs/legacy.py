"""Bring a turn that was saved in format 1 up to date."""

from typing import Any
from urllib.parse import unquote

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.compiled.internals import namespace_of
from reactgraph.graphs.engine.tools.results import Result, as_message, outcome_of
from reactgraph.graphs.journal import Journal
from reactgraph.graphs.messages import add_tags, last_reply, result_id
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.state import (
    THREAD_FORMAT,
    Stall,
    State,
    Status,
    Turn,
    Update,
    Usage,
    first_turn,
    new_turn,
    no_usage,
)


def status_of(turn: Any) -> Status:
    if "stop" in turn or "answer" in turn:
        return turn.get("stop") or "answered"
    if "problem" in turn:
        return "unreadable"
    return "acting" if "journal_at" in turn else "reasoning"


def require_known(turn: Any) -> None:
    if turn.get("format", 0) > THREAD_FORMAT:
        raise ValueError("This thread was saved by a newer reactgraph. Upgrade to resume it.")


async def upgrade(parts: Parts, state: State, config: RunnableConfig) -> Update:
    """The update that brings a thread to today's format, in the middle of a turn."""
    old: Any = state.get("turn") or {}
    require_known(old)
    update = await _handed_over(parts, state, config, old)
    turn = _upgraded(old) if old else first_turn(parts.first_mode, state["messages"], config)
    update["turn"] = {**turn, **update["turn"]}  # type: ignore[typeddict-item]
    update["usage"] = {**no_usage(), **state.get("usage", {})}
    update["thread_usage"] = usage_in(state["messages"])
    return update


def _upgraded(old: Any) -> Turn:
    turn = new_turn(old["date"], old["mode"], old["view"], old.get("stamp", 0))
    turn["clock"]["seconds"] = old.get("seconds", 0)
    user = old["lessons_in"][-1] if "lessons_in" in old else "default"
    return {
        **turn,
        "status": status_of(old),
        "attempt": old["attempt"],
        "iteration": old["iteration"],
        "stall": Stall(
            format_errors=old.get("format_errors", 0),
            cycles=old.get("cycles", []),
            nudged=old.get("nudged", False),
        ),
        "has_doubts": True,
        "longest_reply": old.get("longest_reply", 0),
        "user": None if user == "default" else unquote(user),
        "journal_at": old.get("journal_at"),
    }


async def _handed_over(parts: Parts, state: State, config: RunnableConfig, old: Any) -> Update:
    """Format 1 kept in the turn what one node handed to the next. That now stands in messages."""
    update = Update(messages=[], turn={})
    if old.get("structured") is not None:
        update["structured_response"] = old["structured"]
    if old.get("stop") == "refused":
        update["messages"].append(AIMessage(old.get("answer", ""), id=f"refusal-{old['stamp']}"))
    if (reply := last_reply(state["messages"])) is None:
        return update
    if old.get("problem"):
        add_tags(reply := reply.model_copy(), problem=old["problem"])
        update["messages"].append(reply)
    if outcomes := old.get("outcomes"):
        journal = await Journal(config, namespace_of(config), old.get("journal_at")).load()
        update["turn"]["outcomes"] = {}
        for call in (each for each in reply.tool_calls if each["id"] in outcomes):
            saved = outcomes[call["id"]]
            result: Result = (journal.get(saved.get("journalled")) or {}).get("outcome", saved)
            message = as_message(result, call["name"], str(call["id"]), parts.settings.prompts)
            update["messages"].append(message.model_copy(update={"id": result_id(call, reply)}))
            update["turn"]["outcomes"][str(call["id"])] = outcome_of(result)
    return update


def usage_in(messages: list[BaseMessage] | list[Any]) -> Usage:
    """Format 1 kept no total for the thread. The log holds what its replies reported."""
    replies = [message for message in messages if isinstance(message, AIMessage)]
    used: list[Any] = [reply.usage_metadata for reply in replies if reply.usage_metadata]
    return {
        **no_usage(),
        "model_calls": len(replies),
        "tool_calls": sum(message.type == "tool" for message in messages),
        "input_tokens": sum(each["input_tokens"] for each in used),
        "output_tokens": sum(each["output_tokens"] for each in used),
    }
