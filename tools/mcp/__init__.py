"""Load tools from Model Context Protocol servers."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Literal, Self

from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool
from pydantic import Field

from reactgraph.extras import require
from reactgraph.tools.mcp.config import Config, read_servers

if TYPE_CHECKING:
    from reactgraph.tools.mcp.sessions import Sessions


class McpTools(list[BaseTool]):
    """A list of tools. Their servers stop at `close()`, at the end of a `with`, or at exit."""

    def __init__(self, tools: list[BaseTool], sessions: "Sessions") -> None:
        super().__init__(tools)
        self._sessions = sessions

    def close(self) -> None:
        self._sessions.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load_mcp_tools(config: Config, *, timeout: float = 60) -> McpTools:
    """Start the servers of an `mcpServers` file or dict, and return their tools.

    The tools work from sync code and from any event loop, and each server keeps one session.
    `timeout` is the seconds allowed for a server to start, and for each call.
    """
    servers = read_servers(config)
    with suppress_langchain_beta_warning():
        require("langchain.mcp", "mcp")
        from reactgraph.tools.mcp.sessions import Sessions

    sessions = Sessions(timeout)
    try:
        found = [
            (name, tool)
            for name, server in servers.items()
            for tool in sessions.submit(sessions.connect(name, server)).result()
        ]
    except BaseException:
        sessions.close()
        raise
    uses = Counter(tool.name for _, tool in found)
    tools = [
        _bridge(tool, f"{server}_{tool.name}" if uses[tool.name] > 1 else tool.name, sessions)
        for server, tool in found
    ]
    return McpTools(tools, sessions)


async def aload_mcp_tools(config: Config, *, timeout: float = 60) -> McpTools:  # noqa: ASYNC109
    """`load_mcp_tools` without blocking the event loop."""
    return await asyncio.to_thread(load_mcp_tools, config, timeout=timeout)


class _McpTool(BaseTool):
    """Not a StructuredTool, which keeps arguments called `config` or `run_manager` for itself."""

    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    start: Callable[[dict[str, Any]], Future[Any]] = Field(exclude=True, repr=False)

    def _run(self, /, **arguments: Any) -> Any:
        return self.start(arguments).result()

    async def _arun(self, /, **arguments: Any) -> Any:
        return await asyncio.wrap_future(self.start(arguments))


def _bridge(remote: Any, name: str, sessions: "Sessions") -> BaseTool:
    """Wrap LangChain's async MCP tool so that any thread or event loop can call it."""

    async def call(arguments: dict[str, Any]) -> tuple[Any, Any]:
        blocks, artifact = await remote.coroutine(**arguments)
        if all(block["type"] == "text" for block in blocks):
            return "\n".join(block["text"] for block in blocks), artifact
        return blocks, artifact

    metadata = remote.metadata or {}
    hints = metadata.get("mcp", {}).get("tool", {}).get("annotations", {})
    reads_only = hints.get("read_only_hint", False)
    return _McpTool(
        # Model providers accept no other characters in a tool's name.
        name=re.sub(r"[^a-zA-Z0-9_-]", "_", name),
        description=remote.description,
        args_schema=remote.args_schema,
        start=lambda arguments: sessions.submit(call(arguments)),
        metadata={
            **metadata,
            "readOnlyHint": reads_only,
            "idempotent": reads_only or hints.get("idempotent_hint", False),
            "side_effect": not reads_only and hints.get("destructive_hint", False),
        },
    )
