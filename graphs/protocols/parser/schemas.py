"""The little that the reader needs to know about JSON Schema. Validation is the tool's job."""

from decimal import Decimal
from typing import Any

from reactgraph.graphs.protocols.parser.literals import parse_literal
from reactgraph.graphs.protocols.step import ToolSpec

_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}


def properties(tool: ToolSpec) -> dict[str, Any]:
    return tool.parameters.get("properties") or {}


def required(tool: ToolSpec) -> list[str]:
    return tool.parameters.get("required") or []


def allows_extras(tool: ToolSpec) -> bool:
    schema = tool.parameters
    extras = schema.get("additionalProperties", "properties" not in schema)
    return extras is not False or "patternProperties" in schema


def types_of(schema: object) -> list[str]:
    """The JSON types that `schema` names; none when it may take others too."""
    if not isinstance(schema, dict):
        return []
    if named := schema.get("type"):
        return [named] if isinstance(named, str) else list(named)
    options = [types_of(option) for option in schema.get("anyOf") or schema.get("oneOf") or ()]
    return [name for option in options for name in option] if all(options) else []


def fits(value: object, types: list[str]) -> bool:
    return not types or any(name in types for name in _TYPES.get(type(value), ()))


def coerce(value: object, schema: object) -> object:
    """`value` as the type that `schema` names when nothing is lost, and otherwise unchanged."""
    types = types_of(schema)
    if fits(value, types):
        return value
    if type(value) is int and "string" in types and value.bit_length() < 1000:
        return str(value)
    if type(value) is float and "integer" in types and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, str):
        try:
            parsed = parse_literal(value)
            if isinstance(parsed, float) and Decimal(repr(parsed)) != Decimal(value):
                return value
        except (ValueError, ArithmeticError):
            return value
        if isinstance(parsed, float):
            parsed = coerce(parsed, schema)
        if fits(parsed, types):
            return parsed
    return value
