"""Match a name to a tool, and values to that tool's parameters."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from reactgraph.graphs.protocols.parser.arguments import STRUCTURE, Written, split
from reactgraph.graphs.protocols.parser.errors import Unreadable
from reactgraph.graphs.protocols.parser.labels import fold, means_nothing
from reactgraph.graphs.protocols.parser.literals import (
    QUOTES,
    check_depth,
    parse_literal,
    unique_keys,
)
from reactgraph.graphs.protocols.parser.schemas import (
    JSON_TYPES,
    allows_extras,
    coerce,
    fits,
    properties,
    required,
    types_of,
)
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec

MAX_NAME = 200

_DECORATION = " \t\n`*\"'“”「」[]【】<>.,。"
_THOUSANDS = re.compile(r"\d,\d{3}(?!\d)")
_SCALAR = re.compile(r"[\d.+-]++|(?i:true|false)")
_fold_name = lru_cache(maxsize=2048)(fold)
_PADDING = re.compile(
    r"^(?:(?:functions?|tools?|default_api)[.:/]|(?:(?:use|call) )?(?:the )?|使用|调用|調用)"
    r"|(?: tool| function|工具|ツール)$",
    re.IGNORECASE,
)

_Items = list[tuple[str | None, Any]]


@dataclass(frozen=True)
class Bare:
    """A value written without quotes. Its type comes from the schema, so 1.50 can stay text."""

    text: str


def bind_call(name: str, args: object, tools: Sequence[ToolSpec]) -> Call | Problem:
    """The call that `name` and `args` (a dict, JSON text or a bare value) stand for.

    No argument is added or dropped, and a value changes type only where nothing is lost.
    """
    schema = next((tool.parameters for tool in tools if tool.name == name), {})
    if isinstance(args, dict) and (known := schema.get("properties")):
        # Most calls are flat, and just as the schema has them.
        types = {key: each.get("type") for key, each in known.items() if isinstance(each, dict)}
        if args.keys() >= {*(schema.get("required") or ())} and all(
            not isinstance(value, dict | list) and types.get(key) in JSON_TYPES.get(type(value), ())
            for key, value in args.items()
        ):
            return Call(name, dict(args))
    try:
        check_depth(args)
        return bind(require_tool(name, tools), args)
    except Unreadable as error:
        return error.problem


def find_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """The tool with this name, or the only one that it is another spelling of."""
    for tool in tools:
        if tool.name == name:
            return tool
    plain = name.strip(_DECORATION).replace("\\_", "_") if len(name) <= MAX_NAME else ""
    for spelling in (plain, _PADDING.sub("", plain)):
        for key in (str, _fold_name):
            wanted = key(spelling)
            if wanted and (found := [tool for tool in tools if key(tool.name) == wanted]):
                return found[0] if len(found) == 1 else None
    return None


def require_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec:
    if tool := find_tool(name, tools):
        return tool
    raise Unreadable("unknown_tool", name.strip(_DECORATION))


def bind(tool: ToolSpec, args: object) -> Call:
    named, known = _name_values(tool, args), properties(tool)
    unknown: list[str] = []
    if not named.keys() <= known.keys() and not allows_extras(tool):
        named = unique_keys([(_respelt(str(key), known), value) for key, value in named.items()])
        unknown = [key for key in named if key not in known]
    bound = {key: _typed(value, known.get(key)) for key, value in named.items()}
    missing = [
        key
        for key in required(tool)
        if bound.get(key) is None and not (key in bound and fits(None, known.get(key)))
    ]
    if missing or unknown:
        faults = (("missing", missing), ("unknown argument", unknown))
        found = "; ".join(f"{fault} {', '.join(keys)}" for fault, keys in faults if keys)
        raise Unreadable("bad_arguments", f"{tool.name}: {found}")
    return Call(tool.name, bound)


def _respelt(key: str, known: dict[str, Any]) -> str:
    options = [name for name in known if _fold_name(name) == fold(key)]
    return options[0] if len(options) == 1 else key


def _typed(value: object, schema: object) -> object:
    if not isinstance(value, Bare):
        return coerce(value, schema)
    if value.text in ("None", "null") and fits(None, schema):
        return None
    try:
        return coerce(value.text, schema) if types_of(schema) else parse_literal(value.text)
    except ValueError:
        return value.text


def _name_values(tool: ToolSpec, args: object) -> dict[str, Any]:
    """The arguments by name, in whatever form they came."""
    if isinstance(args, dict):
        return args
    if isinstance(args, Written):
        return _from_text(tool, args)
    if args in (None, "", "null") or (args == [] and not required(tool)):
        return {}
    only = _only_parameter(tool)
    if isinstance(args, str):
        if args.lstrip().startswith(("{", "```json", '"{')):
            return _name_values(tool, parse_literal(args))
        if not required(tool) or not only or args.startswith('"'):
            return _from_text(tool, Written(args.strip()))
    elif isinstance(args, list) and not (only and fits(args, properties(tool).get(only))):
        if len(args) == 1 and isinstance(args[0], dict):
            return args[0]
        return _in_order(tool, [(None, value) for value in args])
    return _single(tool, args)


def _from_text(tool: ToolSpec, args: Written) -> dict[str, Any]:
    raw, known, only = args.raw, properties(tool), _only_parameter(tool)
    if raw.upper() in ("", "NONE", "NULL", "N/A") or (not required(tool) and means_nothing(raw)):
        return {}
    pieces = split(raw, known)
    starts_named = _respelt(pieces[0][0] or "", known) in known
    strict = starts_named or args.bracket == "(" or STRUCTURE.match(raw) is not None
    items = [(name, _value(text, strict=strict)) for name, text in pieces]
    bare = [value.text for _, value in items if isinstance(value, Bare)]
    if len(items) == 1 and not bare and items[0][0] is None:
        value = items[0][1]
        is_text = only and isinstance(value, str) and value and not value.startswith('{"')
        return _single(tool, value) if is_text else _name_values(tool, value)
    if starts_named or (len(bare) < len(items) and all(map(_SCALAR.fullmatch, bare))):
        return _in_order(tool, items)
    if only and len(known) == 1:
        is_list = args.bracket and len(items) > 1 and types_of(known.get(only)) == ["array"]
        return _single(tool, Bare(f"[{raw}]" if is_list else raw))
    if only and (len(items) == 1 or not (args.bracket or _clearly_several(tool, items))):
        return _single(tool, Bare(raw))
    if ", " in raw and _THOUSANDS.search(raw):
        raise Unreadable("bad_arguments", f"{tool.name}: a comma inside a number")
    return _in_order(tool, items)


def _value(text: str, *, strict: bool) -> object:
    """One argument's value. With `strict`, what begins as a literal must be one."""
    if strict and not text:
        raise Unreadable("bad_arguments", "an argument has no value")
    if text.startswith((*QUOTES, "{", "[")) or text in ("None", "null"):
        try:
            return parse_literal(text)
        except Unreadable as error:
            begun = text.startswith(QUOTES) or STRUCTURE.match(text)
            if (strict and begun) or (error.cut_off and text.startswith('"')):
                raise
    return Bare(text)


def _clearly_several(tool: ToolSpec, items: _Items) -> bool:
    """Tell "Oslo, celsius" from "Paris, France" by what the later parameters take."""
    schemas = list(properties(tool).values())
    return any(name in properties(tool) for name, _ in items) or (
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
    only = _only_parameter(tool)
    return {only: _checked(tool, only, value)} if only else _in_order(tool, [(None, value)])


def _in_order(tool: ToolSpec, items: _Items) -> dict[str, Any]:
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
    return fits(value, schema) and (not choices or value in choices)
