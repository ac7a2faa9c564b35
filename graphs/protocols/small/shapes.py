"""What a tool's declared shape changes: the worked examples, and the steps of a search.

Left to itself, a small model searches for half of the question, and then answers from whatever
came back. So the first query is the request, and the first reading names what to read next.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage

from reactgraph.files.citing import passages_in
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.small.log import this_turn
from reactgraph.graphs.protocols.step import Call, ToolSpec

SEARCH, _DATABASE, _AID = "search", "database", "aid"
_QUESTION_CHARS = 400
_THE_REQUEST = "(the request)"


def declared(tool: ToolSpec) -> dict[str, Any]:
    return getattr(tool.tool, "metadata", None) or {}


def shape_of(tool: ToolSpec) -> object:
    return declared(tool).get("shape")


def can_work_out(tool: ToolSpec) -> bool:
    return shape_of(tool) in (_DATABASE, _AID)


def example_templates(tools: Sequence[ToolSpec]) -> list[str]:
    """Only those that these tools need, since every token slows each step."""
    shapes = [shape for tool in tools if (shape := shape_of(tool)) != _AID]
    own = [f"small_examples_{shape}" for shape in (_DATABASE, SEARCH) if shape in shapes]
    has_others = any(shape not in (_DATABASE, SEARCH) for shape in shapes)
    return ["small_examples", *own] if has_others or not own else own


def searching_for_request(tool: ToolSpec, request: str) -> ToolSpec:
    """The model writes a mark in place of the query, which saves it copying the request."""
    required = tool.parameters.get("required", ())
    if shape_of(tool) != SEARCH or len(required) != 1 or len(request) > _QUESTION_CHARS:
        return tool
    properties = {**tool.parameters["properties"], required[0]: {"enum": [_THE_REQUEST]}}
    return replace(tool, parameters={**tool.parameters, "properties": properties})


def with_request(call: Call, request: str) -> Call:
    args = {name: request if value == _THE_REQUEST else value for name, value in call.args.items()}
    return replace(call, args=args)


def names_just_found(history: Sequence[BaseMessage], searches: Sequence[ToolSpec]) -> list[str]:
    """If the turn's only call so far was a search: its sources, whole and by their titles."""
    match this_turn(history):
        case [only] if not only.failed and any(tool.name == only.call.name for tool in searches):
            sources = [source for source, _ in passages_in(only.result.text)]
        case _:
            return []
    titles = [source.rpartition(": ")[2] for source in sources]
    names = dict.fromkeys([*sources, *titles, *(title.partition(" (")[0] for title in titles)])
    # llama.cpp makes a wrong grammar of a constant that JSON must escape.
    return [name for name in names if compact_json(name) == f'"{name}"']


def found_nothing_new(history: Sequence[BaseMessage], above: str) -> bool:
    """Whether the last result has passages, each with the note `above` in place of its text."""
    last = history[-1].text if history and history[-1].type == "tool" else ""
    return {text for _, text in passages_in(last)} == {above}
