"""Pause for a person, in the shapes of LangChain's `HumanInTheLoopMiddleware`."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import ToolCall
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from reactgraph.graphs.engine.tools.results import Result
from reactgraph.graphs.messages import question_index, stable_key
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.parser import bind_call
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State
from reactgraph.graphs.toolbox import Entry

# The call to run, or the result that takes its place.
Decision = Call | Result

_CHOICES = ["approve", "edit", "reject"]


def needs_approval(state: State, entry: Entry, args: Mapping[str, Any]) -> bool:
    messages = state["messages"]
    return entry.needs_approval(args, messages[max(question_index(messages), 0) :])


async def decide(
    runtime: Runtime, calls: Sequence[ToolCall], entries: Iterable[Entry]
) -> dict[str | None, Decision]:
    """Ask until there is one sound decision for each call. They are given by call id."""
    ids, tools = [call["id"] for call in calls], [entry.spec for entry in entries]
    if (journal := runtime.journal) is None:
        return {each: Result(status="unapproved", text="") for each in ids}
    request = _request(calls)
    for round_number in itertools.count():
        shown = f"shown:{stable_key(calls)}:{round_number}"
        try:
            response = interrupt(request)
        except GraphInterrupt:
            for key in (shown, *(f"asked:{call['id']}" for call in calls)):
                await journal.put(key, True)
            raise
        try:
            if not journal.get(shown):
                raise ValueError("The calls changed after they were shown. Decide again.")
            return dict(zip(ids, _read(response, calls, tools), strict=True))
        except ValueError as error:
            # Raising would not do: LangGraph would replay the same response on every resume.
            request = {**_request(calls), "error": str(error)}
    raise AssertionError


def _request(calls: Sequence[ToolCall]) -> dict[str, Any]:
    return {
        "action_requests": [
            {
                "name": call["name"],
                "args": call["args"],
                "description": f"Run {call['name']} with {compact_json(call['args'])}?",
            }
            for call in calls
        ],
        "review_configs": [
            {"action_name": call["name"], "allowed_decisions": _CHOICES} for call in calls
        ],
    }


def _read(response: object, calls: Sequence[ToolCall], tools: Sequence[ToolSpec]) -> list[Decision]:
    if isinstance(response, bool):
        response = [response] * len(calls)
    elif isinstance(response, Mapping):
        response = response.get("decisions", [response] if "type" in response else None)
    if not isinstance(response, list | tuple) or len(response) != len(calls):
        raise ValueError(
            f'Resume with True, False or {{"decisions": [...]}} holding {len(calls)} decision(s).'
        )
    return [_read_one(each, call, tools) for each, call in zip(response, calls, strict=True)]


def _read_one(decision: object, call: ToolCall, tools: Sequence[ToolSpec]) -> Decision:
    if isinstance(decision, bool):
        decision = {"type": "approve" if decision else "reject"}
    if not isinstance(decision, Mapping) or decision.get("type") not in _CHOICES:
        raise ValueError(f'A decision needs a "type" among {_CHOICES}, not {decision!r}.')
    if decision["type"] == "approve":
        return Call(call["name"], call["args"])
    if decision["type"] == "reject":
        return Result(status="rejected", text=str(decision.get("message") or ""))
    edited = decision.get("edited_action")
    if not isinstance(edited, Mapping) or not isinstance(edited.get("args"), Mapping):
        raise ValueError('An edit needs "edited_action": {"name": ..., "args": {...}}.')
    bound = bind_call(str(edited.get("name", call["name"])), dict(edited["args"]), tools)
    if isinstance(bound, Problem):
        raise ValueError(f"The edited call cannot run ({bound.kind}): {bound.detail}")
    return bound
