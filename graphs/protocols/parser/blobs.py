"""Calls written as JSON objects, such as {"name": ..., "arguments": ...}."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reactgraph.graphs.protocols.parser.arguments import Written, split
from reactgraph.graphs.protocols.parser.binding import bind, find_tool, require_tool
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import FINISH, fold, means_nothing
from reactgraph.graphs.protocols.parser.literals import parse_literal
from reactgraph.graphs.protocols.parser.schemas import properties
from reactgraph.graphs.protocols.step import Move, ToolSpec

MAX_CALLS = 128

_NAME_KEYS = ("name", "tool", "tool_name", "action", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "action_input", "tool_input", "tool_args")
_ANY_ARGUMENT_KEYS = (*_ARGUMENT_KEYS, "input", "params")
_OTHER_KEYS = ("type", "id", "index", "thought", "reasoning")
_WRAPPERS = ("tool_calls", "tool_call", "function_call", "function", "action")
_CALL_KEYS = {*_NAME_KEYS, *_ANY_ARGUMENT_KEYS, *_OTHER_KEYS}
_ANSWER_KEYS = ("answer", "final_answer", "text", "response", "result", "output")


def resolve(name: str, args: object, tools: Sequence[ToolSpec]) -> Move:
    """A call, the answer of a `Finish`, or an empty step for the action "None"."""
    if find_tool(name, tools) is None:
        if fold(name) in FINISH:
            return Move(answer=_answer(args))
        if means_nothing(name):
            return Move()
    return Move(calls=(bind(require_tool(name, tools), args),))


def _answer(args: object) -> str:
    if isinstance(args, Written):
        named = [text for name, text in split(args.raw, ()) if name in _ANSWER_KEYS]
        text = named[0] if named else args.raw
        try:
            value = parse_literal(text)
        except Unreadable:
            text = args.raw.removeprefix("answer=").strip()
            # A string whose inner quotes were not escaped.
            is_quoted = args.bracket == "(" and text.startswith('"') and text.endswith('"')
            return text[1:-1].replace("\\n", "\n") if is_quoted else text
        return _answer(value) if isinstance(value, str) or _holds_answer(value) else text
    if isinstance(args, dict) and _holds_answer(args):
        (args,) = args.values()
    if args is None or args == {}:
        return ""
    return args.strip() if isinstance(args, str) else json.dumps(args, ensure_ascii=False)


def _holds_answer(value: object) -> bool:
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _ANSWER_KEYS


def join(first: Move, second: Move) -> Move:
    """Two actions in a row. Calls add up, and an answer after a call was invented."""
    if not first.calls:
        return first if first.answer else second
    if len(first.calls) + len(second.calls) > MAX_CALLS:
        raise Unreadable("bad_arguments", f"more than {MAX_CALLS} calls in one step")
    return replace(first, calls=first.calls + second.calls)


def read_blob(value: object, tools: Sequence[ToolSpec]) -> Move:
    """The step in a JSON value that was announced as an action."""
    step = Move()
    for blob in _unwrap(value):
        if (name := _name(blob)) is None:
            raise Unreadable("bad_arguments", "the call has no tool name")
        tool = find_tool(name, tools)
        known = properties(tool).keys() if tool else set()
        beside = {key: item for key, item in blob.items() if key not in _CALL_KEYS}
        holder = next((key for key in _ANY_ARGUMENT_KEYS if key in blob), None)
        if holder and beside.keys() & known:
            raise Unreadable("bad_arguments", f"{name}: arguments outside {holder}")
        # With no key that holds the arguments, a parameter may itself be called "id" or "type".
        beside |= {key: blob[key] for key in known if key in blob and blob[key] is not name}
        step = join(step, resolve(name, blob[holder] if holder else beside, tools))
        if step.answer or (step.calls and not tool):
            break
    thought = value.get("thought") if isinstance(value, dict) else None
    return replace(step, thought=thought) if isinstance(thought, str) else step


def is_call(value: object, tools: Sequence[ToolSpec]) -> bool:
    """Whether JSON that nothing announced is a call, and not a record that has a name."""
    blobs = _unwrap(value)
    return bool(blobs) and all(_is_call(blob, tools) for blob in blobs)


def _is_call(blob: object, tools: Sequence[ToolSpec]) -> bool:
    name = _name(blob)
    if name is None or not isinstance(blob, dict):
        return False
    tool = find_tool(name, tools)
    if any(key in blob for key in _ARGUMENT_KEYS):
        return blob.keys() <= _CALL_KEYS or (tool is not None and "description" not in blob)
    if tool is None or tool.name != name:
        return False
    return blob.keys() <= _CALL_KEYS | properties(tool).keys()


def _unwrap(value: object) -> list[Any]:
    def inside(blob: Any) -> Any:
        if isinstance(blob, dict) and _name(blob) is None:
            return next((blob[key] for key in _WRAPPERS if key in blob), blob)
        return blob

    value = inside(value)
    if isinstance(value, list):
        return [inside(blob) for blob in value[: MAX_CALLS + 1]]
    return [inside(value)]


def _name(blob: object) -> str | None:
    if not isinstance(blob, dict):
        return None
    return next((blob[key] for key in _NAME_KEYS if isinstance(blob.get(key), str)), None)
