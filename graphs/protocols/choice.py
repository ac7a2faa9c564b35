"""Choose the protocols of an agent."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.protocols.base import Instructions, Protocol
from reactgraph.graphs.protocols.json import JsonProtocol
from reactgraph.graphs.protocols.local_json import LocalJsonProtocol
from reactgraph.graphs.protocols.native import NativeProtocol
from reactgraph.graphs.protocols.text import DirectProtocol, LocalThoughtProtocol, TextProtocol

_Build = Callable[[Runnable[Any, Any], Instructions], Protocol]
_PROTOCOLS: dict[str, _Build] = {
    "native": NativeProtocol,
    "text": TextProtocol,
    "json": JsonProtocol,
}


def choose_protocols(
    name: str, speaker: ModelInfo, instructions: Instructions
) -> dict[str, Protocol]:
    """A protocol for each mode, and under "auto" a fallback that every server accepts."""
    if name != "auto" and name not in _PROTOCOLS:
        raise ValueError(f"No protocol {name!r}. Choose from auto, {', '.join(_PROTOCOLS)}.")
    model, toolless = speaker.model, replace(instructions, tools=(), choose_strategy=False)
    protocols: dict[str, Protocol] = {
        "direct": DirectProtocol(model, toolless),
        "cot": (LocalThoughtProtocol if speaker.is_local else TextProtocol)(model, toolless),
    }
    if name == "auto":
        protocols["fallback"] = TextProtocol(model, instructions)
    try:
        build = _suited(speaker, instructions) if name == "auto" else _PROTOCOLS[name]
        if build is JsonProtocol and speaker.is_local:
            build = LocalJsonProtocol
        protocols["react"] = build(model, instructions)
    except (NotImplementedError, AttributeError) as error:  # no `bind_tools`
        if name != "auto":
            raise ValueError('This model has no tool calling. Use protocol="text".') from error
        protocols["react"] = protocols["fallback"]
    if protocols["react"].name == "text":
        protocols.pop("fallback", None)
    return protocols


def _suited(speaker: ModelInfo, instructions: Instructions) -> _Build:
    is_small = speaker.is_local and not speaker.profile.get("tool_calling")
    if is_small and (instructions.tools or instructions.answer_schema):
        return JsonProtocol
    # A model without a profile may well have tool calling.
    lacks_calling = instructions.tools and speaker.profile.get("tool_calling") is False
    return TextProtocol if lacks_calling else NativeProtocol
