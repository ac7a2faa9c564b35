"""With many tools, the model gets LangChain's tool search in place of all their schemas."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolSearchMiddleware
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from reactgraph.tools.catalog import CATALOG

# About 3,000 tokens in every prompt.
MAX_SCHEMA_CHARS = 12_000
# One search loads up to five, so hiding only a few large tools would save nothing.
MAX_TOOLS = 10


def searchable_tools(tools: Sequence[BaseTool], choice: bool | None) -> list[str]:
    """The names of the tools to hide. With no `choice`, the built-in ones always stay in view."""
    if choice is not None:
        return [tool.name for tool in tools] if choice else []
    own = [tool for tool in tools if tool.name not in CATALOG]
    if len(own) <= MAX_TOOLS:
        return []
    schemas = json.dumps([convert_to_openai_tool(tool) for tool in own], ensure_ascii=False)
    return [tool.name for tool in own] if len(schemas) > MAX_SCHEMA_CHARS else []


def tool_search(
    searchable: Sequence[str], taken: Sequence[str]
) -> list[AgentMiddleware[Any, Any, Any]]:
    """The middleware, if there is anything to search. `taken` holds every tool's name."""
    if not searchable:
        return []
    name = "tool_search"
    while name in taken:
        name += "_"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".* is in beta")
        return [ToolSearchMiddleware(searchable_tools=list(searchable), search_tool_name=name)]
