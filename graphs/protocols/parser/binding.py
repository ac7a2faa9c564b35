"""Match a name to a tool, and values to that tool's parameters."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from reactgraph.graphs.protocols.parser.arguments import (
    Arguments,
    Bare,
    read_unbracketed,
    split,
    starts_with_name,
)
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import fold, means_nothing
from reactgraph.graphs.protocols.parser.literals import parse_literal, unique_keys
from reactgraph.graphs.protocols.parser.schemas import (
    allows_extras,
    coerce,
    fits,
    properties,
    required,
    types_of,
)
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec

MAX_NAME = 200
DECORATION = " \t\n`*\"'“”「」[]【】<>.,。"

_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")
_fold_name = lru_cache(maxsize=2048)(fold)
_PADDING = re.compile(
    r"^(?:(?:functions?|tools?|default_api)[.:/]|(?:(?:use|call) )?(?:the )?|使用|调用|調用)"
    r"|(?: tool| function|工具|ツール)$",
    re.IGNORECASE,
)


def bind_call(name: str, args: object, tools: Sequence[ToolSpec]) -> Call | Problem:
    """The call that `name` and `args` (a dict, JSON text or a bare value) stand for."""
    try:
        return bind(require_tool(name, tools), args)
    except Unreadable as error:
        return error.problem


def find_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """The tool with this name, or the only one that it is another spelling of."""
    for tool in tools:
        if tool.name == name:
            return tool
    if len(name) > MAX_NAME:
        return None
    plain = name.strip(DECORATION).replace("\\_", "_")
    for spelling in (plain, _PADDING.sub("", plain)):
        for key in (str, _fold_name):
            wanted = key(spelling)
            if wanted and (found := [tool for tool in tools if key(tool.name) == wanted]):
                return found[0] if len(found) == 1 else None
    return None


def require_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec:
    if tool := find_tool(name, tools):
        return tool
    raise Unreadable("unknown_tool", name.strip(DECORATION))


def bind(tool: ToolSpec, args: object) -> Call:
    named = args if isinstance(args, dict) else _name_values(tool, args)
    known = properties(tool)
    unknown: list[str] = []
    if not named.keys() <= known.keys() and not allows_extras(tool):
        named = _respell(named, known)
        unknown = [key for key in named if key not in known]
    bound = {key: _typed(value, known.get(key)) for key, value in named.items()}
    missing = [
        key
        for key in required(tool)
        if bound.get(key) is None and not (key in bound and fits(None, types_of(known.get(key))))
    ]
    if missing or unknown:
        faults = (("missing", missing), ("unknown argument", unknown))
        found = "; ".join(f"{fault} {', '.join(keys)}" for fault, keys in faults if keys)
        raise Unreadable("bad_arguments", f"{tool.name}: {found}")
    return Call(tool.name, bound)


def _respell(named: dict[Any, Any], known: dict[str, Any]) -> dict[str, Any]:
    spellings: dict[str, list[str]] = {}
    for key in known:
        spellings.setdefault(fold(key), []).append(key)
    pairs = []
    for key, value in named.items():
        options = [] if key in known else spellings.get(fold(str(key)), [])
        pairs.append((options[0] if len(options) == 1 else str(key), value))
    return unique_keys(pairs)


def _typed(value: object, schema: object) -> object:
    if not isinstance(value, Bare):
        return coerce(value, schema)
    text, types = value.text.replace("\\_", "_"), types_of(schema)
    if text in ("None", "null"):
        return None
    if types:
        return coerce(text, schema)
    try:
        return parse_literal(text)
    except ValueError:
        return text


def _name_values(tool: ToolSpec, args: object) -> dict[str, Any]:
    """Give a name to each value of anything but a dict."""
    if isinstance(args, str):
        return _from_string(tool, args)
    if isinstance(args, Arguments):
        return _from_arguments(tool, args)
    if args is None or (args == [] and not required(tool)):
        return {}
    if isinstance(args, list):
        only = _only_parameter(tool)
        if only is None or not fits(args, types_of(properties(tool).get(only))):
            if len(args) == 1 and isinstance(args[0], dict):
                return args[0]
            return _in_order(tool, [(None, value) for value in args])
    return _single(tool, args)


def _from_string(tool: ToolSpec, text: str) -> dict[str, Any]:
    start = text.lstrip()
    if start.startswith(("{", "```json", '"{')):
        value = parse_literal(text)
        return value if isinstance(value, dict) else _name_values(tool, value)
    if start in ("", "null") or (not required(tool) and means_nothing(text)):
        return {}
    if _only_parameter(tool) and not start.startswith('"'):
        return _single(tool, text)
    return _from_arguments(tool, read_unbracketed(text))


def _from_arguments(tool: ToolSpec, args: Arguments) -> dict[str, Any]:
    known, only, items = properties(tool), _only_parameter(tool), args.items
    if not args.raw or (not required(tool) and means_nothing(args.raw)):
        return {}
    if args.raw.upper() in ("NONE", "NULL", "N/A"):
        return {}
    if len(items) == 1 and items[0][0] is None:
        value = items[0][1]
        if isinstance(value, str) and (only or not value) and not value.startswith('{"'):
            return _single(tool, value) if value else {}
        if not isinstance(value, Bare):
            return value if isinstance(value, dict) else _name_values(tool, value)
    quoted = any(not isinstance(value, Bare) for _, value in items)
    if quoted or starts_with_name(args.raw, tool):
        return _in_order(tool, items or split(args.raw, tool))
    if only and len(known) == 1:
        if args.bracketed and len(items) > 1 and types_of(known[only]) == ["array"]:
            return {only: Bare(f"[{args.raw}]")}
        return _single(tool, Bare(args.raw))
    items = items or split(args.raw, tool)
    if only and (len(items) == 1 or not (args.bracketed or _clearly_several(tool, items))):
        return _single(tool, Bare(args.raw))
    if ", " in args.raw and _THOUSANDS.search(args.raw):
        raise Unreadable("bad_arguments", f"{tool.name}: a comma inside a number")
    return _in_order(tool, items)


def _clearly_several(tool: ToolSpec, items: list[tuple[str | None, Any]]) -> bool:
    """Tell "Oslo, celsius" from "Paris, France" by what the later parameters take."""
    schemas = list(properties(tool).values())
    return any(name for name, _ in items) or (
        len(items) <= len(schemas)
        and all(
            isinstance(schema, dict)
            and _suits(typed := _typed(value, schema), schema)
            and (not isinstance(typed, str) or "enum" in schema or typed == schema.get("default"))
            for (_, value), schema in zip(items[1:], schemas[1:], strict=False)
        )
    )


def _only_parameter(tool: ToolSpec) -> str | None:
    """The parameter that a lone value must be for."""
    names = required(tool) or list(properties(tool))
    return names[0] if len(names) == 1 else None


def _single(tool: ToolSpec, value: object) -> dict[str, Any]:
    if (only := _only_parameter(tool)) is None:
        return _in_order(tool, [(None, value)])
    return {only: _checked(tool, only, value)}


def _in_order(tool: ToolSpec, items: list[tuple[str | None, Any]]) -> dict[str, Any]:
    names = list(properties(tool))
    if sum(name is None for name, _ in items) > len(names):
        takes = ", ".join(names) or "no arguments"
        raise Unreadable("bad_arguments", f"{tool.name}: {len(items)} values, but takes {takes}")
    pairs: list[tuple[str, Any]] = []
    for index, (name, value) in enumerate(items):
        if name is None and index and items[index - 1][0] is not None:
            raise Unreadable("bad_arguments", f"{tool.name}: an unnamed value after a named one")
        pairs.append((name, value) if name else (names[index], _checked(tool, names[index], value)))
    return unique_keys(pairs)


def _checked(tool: ToolSpec, name: str, value: object) -> object:
    """A value that got its name from its place must suit it, or the place was misjudged."""
    schema = properties(tool).get(name)
    typed = _typed(value, schema)
    if value == Bare("") or not _suits(typed, schema):
        raise Unreadable("bad_arguments", f"{tool.name}: {name} cannot be {typed!r}")
    return typed


def _suits(value: object, schema: object) -> bool:
    choices = schema.get("enum") if isinstance(schema, dict) else None
    return fits(value, types_of(schema)) and (not choices or value in choices)
