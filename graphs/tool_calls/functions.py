"""Plain functions as tools."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool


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


def without_exit(function: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """LangChain runs a coroutine as its own task, where `sys.exit()` would end the event loop."""

    @functools.wraps(function)
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except SystemExit as error:
            raise RuntimeError(f"SystemExit: {error}") from error

    return guarded
