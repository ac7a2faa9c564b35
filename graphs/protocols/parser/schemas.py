"""The little that the reader needs to know about JSON Schema. Validation is the tool's job."""

from decimal import Decimal
from typing import Any

from reactgraph.graphs.protocols.parser.literals import parse_literal
from reactgraph.graphs.protocols.step import ToolSpec

JSON_TYPES: dict[type, tuple[str, ...]] = {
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


def fits(value: object, schema: object) -> bool:
    types = types_of(schema)
    return not types or any(name in types for name in JSON_TYPES.get(type(value), ()))


def coerce(value: object, schema: object) -> object:
    """`value` as the type that `schema` names when nothing is lost, and otherwise unchanged."""
    if fits(value, schema):
        return value
    types = types_of(schema)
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
        if fits(parsed, schema):
            return parsed
    return value


def is_instance(value: object, schema: dict[str, Any]) -> bool:
    """Whether `value` obeys `schema` and uses its fields, since an open schema takes any object."""
    from jsonschema import Draft202012Validator

    fields = _field_names(schema)
    records = value if isinstance(value, list) else [value]
    is_foreign = fields and any(isinstance(x, dict) and x.keys() - fields for x in records)
    return not is_foreign and Draft202012Validator(schema).is_valid(value)


def _field_names(schema: object) -> set[str]:
    if isinstance(schema, dict):
        return {*schema.get("properties", ()), *_field_names(list(schema.values()))}
    return set().union(*map(_field_names, schema)) if isinstance(schema, list) else set()
