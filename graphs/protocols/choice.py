"""Choose the protocols of an agent."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.graphs.protocols.base import Instructions, Protocol
from reactgraph.graphs.protocols.json import JsonProtocol
from reactgraph.graphs.protocols.native import NativeProtocol
from reactgraph.graphs.protocols.small import SmallProtocol
from reactgraph.graphs.protocols.text import DirectProtocol, LocalThoughtProtocol, TextProtocol

_Build = Callable[[Runnable[Any, Any], Instructions], Protocol]
_PROTOCOLS: dict[str, _Build] = {
    "native": NativeProtocol,
    "text": TextProtocol,
    "json": JsonProtocol,
    "small": SmallProtocol,
}


def choose_protocols(
    name: str,
    model: Runnable[Any, Any],
    instructions: Instructions,
    *,
    is_local: bool,
) -> dict[str, Protocol]:
    """A protocol for each mode, and under "auto" a fallback that every server accepts."""
    if name != "auto" and name not in _PROTOCOLS:
        raise ValueError(f"No protocol {name!r}. Choose from auto, {', '.join(_PROTOCOLS)}.")
    toolless = replace(instructions, tools=(), provider_tools=(), choose_strategy=False)
    protocols: dict[str, Protocol] = {
        "direct": DirectProtocol(model, toolless),
        "cot": (LocalThoughtProtocol if is_local else TextProtocol)(model, toolless),
    }
    if name == "auto":
        protocols["fallback"] = TextProtocol(model, instructions)
    try:
        build = _suited(instructions, is_local) if name == "auto" else _PROTOCOLS[name]
        if build is JsonProtocol and is_local:
            build = SmallProtocol
        protocols["react"] = build(model, instructions)
    except (NotImplementedError, AttributeError) as error:  # no `bind_tools`
        if name != "auto":
            raise ValueError('This model has no tool calling. Use protocol="text".') from error
        protocols["react"] = protocols["fallback"]
    if protocols["react"].name == "text":
        protocols.pop("fallback", None)
    return protocols


def _suited(instructions: Instructions, is_local: bool) -> _Build:
    calls_tools = instructions.profile.get("tool_calling")
    # A recording of the local model may be older than the flag.
    is_small = instructions.profile.get("small_model", is_local and not calls_tools)
    if is_small and (instructions.tools or instructions.answer_schema):
        return SmallProtocol
    # A model without a profile may well have tool calling.
    lacks_calling = instructions.tools and calls_tools is False
    return TextProtocol if lacks_calling else NativeProtocol
