"""Describe an agent, so that a change to anything that shapes its answers can be noticed."""

import dataclasses
import inspect
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from pydantic import BaseModel

from reactgraph.graphs.parts import Parts
from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.toolbox import Entry
from reactgraph.redaction import Redactor

_DEEPEST = 4
# What a model's answers depend on. Its address, keys and time limits are not among them.
_MODEL_FIELDS = (
    *("temperature", "top_p", "top_k", "seed", "max_tokens", "num_predict", "num_ctx", "stop"),
    *("reasoning", "reasoning_effort", "thinking", "model_kwargs", "extra_body"),
)


def describe(parts: Parts, nodes: list[str]) -> dict[str, Any]:
    settings, protocol = parts.settings, parts.bound({}, parts.first_mode).protocol({})
    description = {
        "model": _model(parts.model),
        "judge": _model(parts.judge),
        "protocol": protocol.name,
        "system_prompt": str(protocol.system.text),
        "prompts": settings.prompts.templates(),
        "tools": [_tool(entry) for entry in parts.toolbox.tools.values()],
        "nodes": nodes,
        "strategy": _data(parts.strategy),
        "budget": _data(settings.budget),
        "reflexion": _data(settings.reflexion),
        "middleware": [_data(each) for each in parts.middleware.all],
        "response_format": parts.format.json_schema if parts.format else None,
    }
    redacted: dict[str, Any] = Redactor(parts.secret_holders).data(description)
    return redacted


def _model(info: ModelInfo) -> dict[str, Any]:
    fields = {name: getattr(info.client, name, None) for name in _MODEL_FIELDS}
    return {
        "type": getattr(info.client, "_llm_type", type(info.client).__name__),
        "name": info.name,
        "settings": _data({name: value for name, value in fields.items() if value is not None}),
        "bound": _data(getattr(info.model, "kwargs", None)),
        "fallbacks": [_model(each) for each in info.fallbacks],
    }


def _tool(entry: Entry) -> dict[str, Any]:
    tool = entry.spec.tool
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    fingerprint = getattr(tool, "fingerprint", None)
    return {
        "name": entry.spec.name,
        "description": entry.spec.description,
        "parameters": entry.spec.parameters,
        "source": _source(function or type(tool)),
        "metadata": _data(tool.metadata),
        "fingerprint": fingerprint() if callable(fingerprint) else fingerprint,
        "settings": _enclosed(function) if function else _own_fields(tool),
    }


def _enclosed(function: Any) -> list[Any]:
    """The texts and agents that a function was made with. Other values may change as it runs."""
    values = [*getattr(function, "args", ()), *getattr(function, "keywords", {}).values()]
    if inspect.isfunction(function := inspect.unwrap(getattr(function, "func", function))):
        with suppress(ValueError):  # a variable that is not yet assigned
            found = inspect.getclosurevars(function)
            values += [*found.nonlocals.values(), *(v for _, v in sorted(found.globals.items()))]
    agents = [each for each in values if isinstance(each, Runnable) and hasattr(each, "describe")]
    texts = [each for each in values if isinstance(each, str | float)]
    return [*texts, *(getattr(each, "describe")() for each in agents)]  # noqa: B009


def _own_fields(tool: BaseTool) -> dict[str, Any]:
    """A built-in tool's settings. In anyone else's, a number may be a counter."""
    kinds = (str, int, float) if type(tool).__module__.startswith("reactgraph.") else (str, float)
    return {name: value for name, value in tool if isinstance(value, kinds)}


def _source(code: Any) -> str:
    code = inspect.unwrap(getattr(code, "func", code))
    name = f"{getattr(code, '__qualname__', type(code).__qualname__)}"
    if (getattr(code, "__module__", None) or "").startswith(("reactgraph.", "langchain")):
        return name  # a library's code is not the user's change
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):
        return name


def _data(value: Any, depth: int = 0) -> Any:
    """JSON data that is the same in every process: no addresses, and no order of a set."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if depth > _DEEPEST:
        return type(value).__name__
    if isinstance(value, Mapping):
        return {str(key): _data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_data(item, depth + 1) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=str)
    if inspect.isroutine(value) or inspect.isclass(value):
        return _source(value)
    if isinstance(value, Runnable):
        return getattr(value, "name", None) or ModelInfo(value).name
    # Of other objects only the fixed settings count: a list or a dict may be a running record.
    fields = getattr(value, "__dict__", {})
    is_record = dataclasses.is_dataclass(value) or isinstance(value, BaseModel)
    kept = {
        key: _data(item, depth + 1)
        for key, item in fields.items()
        if not key.startswith("_") and (is_record or isinstance(item, str | float | tuple))
    }
    return {"type": _source(type(value)), **kept}
