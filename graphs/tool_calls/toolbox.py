"""The tools that an agent was given, checked once."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.graphs.runtime.internals import injected_arguments

ToolLike = BaseTool | Callable[..., Any]


@dataclass(frozen=True)
class Entry:
    tool: BaseTool
    spec: ToolSpec
    injected: Any
    has_sync: bool
    has_async: bool
    needs_approval: bool
    idempotent: bool
    simulated: bool


class Toolbox:
    def __init__(self, tools: Iterable[ToolLike], approve: Iterable[str]) -> None:
        if isinstance(tools, BaseTool | str) or callable(tools):
            raise TypeError("tools must be a list, even of one tool.")
        guarded = {approve} if isinstance(approve, str) else set(approve)
        self.tools: dict[str, Entry] = {}
        for tool in map(as_tool, tools):
            if tool.name in self.tools:
                raise ValueError(f"Two tools are named {tool.name!r}.")
            self.tools[tool.name] = _entry(tool, tool.name in guarded)
        if unknown := guarded - self.tools.keys():
            raise ValueError(
                f"approve names {', '.join(sorted(map(repr, unknown)))}, but the tools are: "
                f"{', '.join(self.tools) or 'none'}."
            )
        self.specs = tuple(entry.spec for entry in self.tools.values())


def as_tool(tool: Any) -> BaseTool:
    if isinstance(tool, BaseTool):
        return tool
    if inspect.isclass(tool) and issubclass(tool, BaseTool):
        raise TypeError(f"{tool.__name__} is a class. Pass an instance: {tool.__name__}(...).")
    name = getattr(tool, "__name__", "<lambda>")
    if not callable(tool) or name == "<lambda>":
        raise TypeError(f"A tool must be a LangChain tool or a named function, not {tool!r}.")
    function: Any = tool
    is_async = inspect.iscoroutinefunction(tool)
    return StructuredTool.from_function(
        func=None if is_async else tool,
        coroutine=function if is_async else None,
        description=None if tool.__doc__ else name.replace("_", " "),
        metadata=getattr(tool, "metadata", None),
    )


def _without_exit(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """LangChain runs a coroutine as its own task, where `sys.exit()` would end the event loop."""

    @functools.wraps(function)
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except SystemExit as error:
            raise RuntimeError(f"SystemExit: {error}") from error

    return guarded


def _entry(tool: BaseTool, guarded: bool) -> Entry:
    metadata = tool.metadata or {}
    function = convert_to_openai_tool(tool)["function"]
    parameters = {"type": "object", "properties": {}, **function.get("parameters", {})}
    if isinstance(tool, StructuredTool | Tool):
        has_sync, has_async = tool.func is not None, tool.coroutine is not None
        if tool.coroutine is not None:
            tool = tool.model_copy(update={"coroutine": _without_exit(tool.coroutine)})
    else:
        has_sync, has_async = True, type(tool)._arun is not BaseTool._arun
    return Entry(
        tool,
        ToolSpec(
            tool.name,
            tool.description,
            parameters,
            side_effect=guarded or any(map(metadata.get, ("side_effect", "needs_approval"))),
            idempotent=bool(metadata.get("idempotent")),
        ),
        injected_arguments(tool),
        has_sync=has_sync or not has_async,
        has_async=has_async,
        needs_approval=guarded or bool(metadata.get("needs_approval")),
        idempotent=bool(metadata.get("idempotent") or metadata.get("simulated")),
        simulated=bool(metadata.get("simulated")),
    )
