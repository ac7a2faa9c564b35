"""Each step is one JSON object, decoded under a schema built from the tools."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import estimate_tokens
from reactgraph.graphs.protocols.base import (
    Instructions,
    WrittenProtocol,
    compact_json,
    describe_tools,
)
from reactgraph.graphs.protocols.parser import bind_call, parse_literal, read_step, split_thinking
from reactgraph.graphs.protocols.parser.marks import next_label
from reactgraph.graphs.protocols.step import Call, Move, Problem

_ANSWER_BEGUN = re.compile(r'[{,]\s*"answer"\s*:\s*"')
_STRING = re.compile(r'(?:[^"\\]|\\[^u]|\\u[0-9a-fA-F]{4})*+')
_STEP_BEGUN = re.compile(r'\{\s{0,40}+"(thought|action)"')


class JsonProtocol(WrittenProtocol):
    """A step is `{"thought": ..., "action": A}`.

    A is `{"tool": ..., "args": {...}}`, a list of those, or `{"answer": ...}`. The choice sits
    one level down because providers refuse `anyOf` at the root.
    """

    name = "json"

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        self.model = model
        self.prompts = instructions.prompts
        self.tools = instructions.tools
        self._answer_schema = instructions.answer_schema
        self.learned = instructions.learned
        self.overhead = estimate_tokens(self.learned)
        how = self.prompts.fill("json", tools=describe_tools(instructions.tools))
        self.system = instructions.system(how, "\n\n".join(self.prompts.examples))
        answer_schema = dict(instructions.answer_schema or {"type": "string"})
        definitions = answer_schema.pop("$defs", None)
        answer = closed_object(answer=answer_schema)
        calls = [
            closed_object(
                tool={"type": "string", "enum": [tool.name]}, args=_typed(tool.parameters)
            )
            for tool in instructions.tools
        ]
        several = [{"type": "array", "items": {"anyOf": calls}, "minItems": 1}] if calls else []
        self._any_step = _response_format({"anyOf": [*calls, *several, answer]}, definitions)
        self._answer_only = _response_format(answer, definitions)

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        return {"response_format": self._answer_only if closing else self._any_step}

    def write(self, step: Move) -> str:
        calls = [{"tool": call.name, "args": call.args} for call in step.calls]
        action = {"answer": step.answer} if not calls else calls[0] if len(calls) == 1 else calls
        return compact_json({"thought": step.thought, "action": action})

    def read_text(self, text: str) -> Move:
        thinking, rest = _after_thinking(text)
        begun = _STEP_BEGUN.search(rest)
        # A step may come wrapped in chatter, but one quoted after a label is part of an answer.
        if begun and not next_label(rest[: begun.start()], 0):
            data = _object_at(rest, begun.start())
            if data is None:
                return Move(thinking, problem=Problem("cut_off"))
            if step := self._from_data(data):
                return replace(step, thought=f"{thinking}\n\n{step.thought}".strip())
        # A server that ignores the schema leaves the model free to write any dialect.
        return read_step(text, self.tools, self._answer_schema)

    def _from_data(self, data: dict[str, Any]) -> Move | None:
        thought = str(data.get("thought") or "").strip()
        action = data.get("action", data if "thought" in data else None)
        actions: list[Any] = action if isinstance(action, list) else [action]
        if actions and all(isinstance(each, dict) and "tool" in each for each in actions):
            calls: list[Call] = []
            for each in actions:
                bound = bind_call(str(each["tool"]), each.get("args", {}), self.tools)
                if isinstance(bound, Problem):
                    return Move(thought, problem=bound)
                calls.append(bound)
            return Move(thought, tuple(calls))
        if isinstance(action, dict) and action.get("answer") not in (None, ""):
            answer = action["answer"]
            return Move(thought, answer=answer if isinstance(answer, str) else compact_json(answer))
        if "thought" in data and not isinstance(action, str):
            return Move(thought, problem=Problem("empty"))
        return None

    def draft(self, partial_reply: str) -> str:
        _, partial_reply = _after_thinking(partial_reply)
        begun = _ANSWER_BEGUN.search(partial_reply)
        if not begun or self._answer_schema or '"tool":' in partial_reply[: begun.start()]:
            return ""
        return string_so_far(partial_reply[begun.end() :])


def string_so_far(rest: str) -> str:
    """Decode a JSON string from just after its first quote, as far as it has been written."""
    whole = _STRING.match(rest)
    try:
        text: str = json.loads(f'"{whole[0] if whole else ""}"', strict=False)
    except ValueError:
        return ""
    return re.sub("[\ud800-\udbff]$", "", text)  # the other half is still to come


def object_in(text: str) -> dict[str, Any]:
    """The JSON object that a reply opens with, after any thinking. Empty if there is none."""
    rest = _after_thinking(text)[1].strip().removeprefix("```json").lstrip()
    data = _object_at(rest, 0) if rest.startswith("{") else None
    return data if isinstance(data, dict) else {}


def _after_thinking(text: str) -> tuple[str, str]:
    """Split off thinking. Any that is still open takes all the text."""
    if text.lstrip().startswith("{"):
        return "", text
    thinking, rest = split_thinking(text)
    return thinking, rest or ""


def _object_at(text: str, start: int) -> Any:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text, start)[0]
    with suppress(ValueError):
        return parse_literal(text[start:].rstrip().removesuffix("```"))
    return None


def _typed(schema: Any) -> Any:
    """Spell out "anything": some providers refuse a schema with no type."""
    if not isinstance(schema, dict):
        return schema
    if not schema.keys() & {"type", "anyOf", "oneOf", "allOf", "$ref", "enum", "const"}:
        kinds = ("string", "number", "boolean", "null", "object", "array")
        return {**schema, "anyOf": [{"type": kind} for kind in kinds]}
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: _typed(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        schema["items"] = _typed(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [_typed(each) for each in schema["anyOf"]]
    return schema


def closed_object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _response_format(action: dict[str, Any], definitions: object) -> dict[str, Any]:
    schema = closed_object(thought={"type": "string"}, action=action)
    if definitions:
        schema["$defs"] = definitions
    # Strict mode would forbid optional arguments.
    return {"type": "json_schema", "json_schema": {"name": "step", "schema": schema}}
