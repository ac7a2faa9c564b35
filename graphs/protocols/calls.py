"""Read the native tool calls of a reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage

from reactgraph.graphs.protocols.parser import bind_call, split_thinking
from reactgraph.graphs.protocols.parser.inventions import without_inventions
from reactgraph.graphs.protocols.parser.literals import is_too_deep
from reactgraph.graphs.protocols.step import Call, Move, Problem, Reading, ToolSpec

LONGEST_NAME = 64
_QUOTED_CHARS = 200


def read_native_calls(
    reply: AIMessage, tools: Sequence[ToolSpec], real_names: Mapping[str, str]
) -> Reading:
    calls: list[Call] = []
    invalid: dict[int, Problem] = {}
    made: list[Any] = [*reply.tool_calls, *reply.invalid_tool_calls]
    for position, call in enumerate(made):
        name = real_names.get(call["name"], call["name"] or "")
        bound = bind_call(name, call["args"], tools)
        if position >= len(reply.tool_calls) and call["args"]:
            quoted = str(call["args"])[:_QUOTED_CHARS]
            bound = Problem("bad_arguments", f"{name}: invalid JSON: {quoted}")
        if isinstance(bound, Problem):
            invalid[position] = bound
            # It stays in the history, where providers insist on a legal name and valid JSON.
            is_sound = isinstance(call["args"], dict) and not is_too_deep(call["args"])
            args = call["args"] if is_sound else {}
            bound = Call(name if name in real_names.values() else legal_name(name), args)
        calls.append(Call(bound.name, bound.args, call["id"]))
    return Reading(Move(thought_in(reply.text), tuple(calls)), invalid)


def thought_in(text: str) -> str:
    """The words beside a reply's calls, without markup."""
    if not text:
        return ""
    thinking, rest = split_thinking(text)
    said = without_inventions(rest or "").strip().removeprefix("Thought:").strip()
    return f"{thinking}\n\n{said}".strip()


def legal_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:LONGEST_NAME] or "unnamed"
