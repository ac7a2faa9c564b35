"""The JSON Schema of a step, from which a server builds its grammar."""

from collections.abc import Sequence
from typing import Any

from reactgraph.graphs.protocols.json import closed_object
from reactgraph.graphs.protocols.step import ToolSpec

REPLY = "reply"
NOTHING = "nothing"
_SHORT_TEXT = {"type": "string", "maxLength": 200}
_SHAPE = ("type", "enum", "const", "required", "$ref")


def step_format(
    thought: dict[str, Any],
    tools: Sequence[ToolSpec],
    answer_schema: dict[str, Any] | None,
    searches: Sequence[ToolSpec] = (),
    names_read: Sequence[str] = (),
) -> dict[str, Any]:
    """A `response_format` that allows a call to any of `tools`, and always a reply.

    With `names_read`, the step also names what to read next. A name that is new leads to a search.
    """
    answer = dict(answer_schema or {"type": "string"})
    definitions = dict(answer.pop("$defs", {}))
    language = {"type": "string", "maxLength": 24}
    reply = closed_object(**{REPLY: closed_object(language=language, text=answer)})
    for tool in tools:
        definitions |= {
            name: _shape(each) for name, each in tool.parameters.get("$defs", {}).items()
        }
    ending = {"need": _SHORT_TEXT, "action": {"anyOf": [reply, *map(_call, tools)]}}
    schema = closed_object(**thought, **ending)
    if names_read:
        goes_on = closed_object(**thought, read_next={"enum": [*names_read, NOTHING]}, **ending)
        search = {"anyOf": list(map(_call, searches))}
        schema = {
            "anyOf": [goes_on, closed_object(**thought, read_next=_SHORT_TEXT, action=search)]
        }
    if definitions:
        schema["$defs"] = definitions
    return {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}


def _call(tool: ToolSpec) -> dict[str, Any]:
    return closed_object(**{tool.name: _shape({"type": "object"} | tool.parameters)})


def _shape(schema: Any) -> dict[str, Any]:
    """Keep only the shape. A grammar would bend a wrong value into a range or a pattern, where
    the tool says what is wrong with it.
    """
    if not isinstance(schema, dict):
        return {}
    shape = {key: schema[key] for key in _SHAPE if key in schema}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        shape["anyOf"] = [_shape(option) for option in options]
    if "items" in schema:
        shape["items"] = _shape(schema["items"])
    if "properties" in schema:
        shape["properties"] = {name: _shape(each) for name, each in schema["properties"].items()}
    # Left open, the model adds keys of its own.
    extras = schema.get("additionalProperties", False if "properties" in schema else None)
    if extras is not None:
        shape["additionalProperties"] = extras if isinstance(extras, bool) else _shape(extras)
    return shape
