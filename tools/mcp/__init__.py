"""Load tools from Model Context Protocol servers."""

import asyncio
import atexit
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from langchain_core._api import suppress_langchain_beta_warning
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import ValidationError

from reactgraph.extras import require
from reactgraph.files.text import read_text

Config = str | Path | Mapping[str, Any]
_Result = TypeVar("_Result")

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_SHUTDOWN_SECONDS = 15


class McpError(ValueError):
    """The configuration is wrong, or a server did not start."""


class McpTools(list[BaseTool]):
    """A list of tools. Their servers stop at `close()`, at the end of a `with`, or at exit."""

    def __init__(self, tools: list[BaseTool], sessions: "_Sessions") -> None:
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
    servers = _read_servers(config)
    with suppress_langchain_beta_warning():
        require("langchain.mcp", "mcp")
    sessions = _Sessions(timeout)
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


def _read_servers(config: Config) -> dict[str, dict[str, Any]]:
    try:
        data = (
            config
            if isinstance(config, Mapping)
            else json.loads(read_text(Path(config).expanduser()))
        )
    except json.JSONDecodeError as error:
        raise McpError(f"{config}, line {error.lineno}: not valid JSON ({error.msg})") from None
    # VS Code writes "servers".
    servers = data.get("mcpServers", data.get("servers")) if isinstance(data, Mapping) else None
    if not servers or not isinstance(servers, Mapping):
        raise McpError('No MCP servers. Expected {"mcpServers": {"NAME": {"command": "..."}}}.')
    for name, server in servers.items():
        if not isinstance(server, Mapping) or not {"command", "url"} & server.keys():
            raise McpError(f'The MCP server {name!r} needs a "command" or a "url".')
    return {name: _expand(server) for name, server in servers.items() if not server.get("disabled")}


def _expand(value: Any) -> Any:
    """Fill in ${NAME} and ${NAME:-default}, which keep secrets out of the file."""

    def look_up(match: re.Match[str]) -> str:
        found = os.environ.get(match[1], match[2])
        if found is None:
            raise McpError(f"The MCP configuration uses ${{{match[1]}}}, which is not set.")
        return found

    if isinstance(value, Mapping):
        return {key: _expand(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item) for item in value]
    return _VARIABLE.sub(look_up, os.fspath(value)) if isinstance(value, str | Path) else value


class _Sessions:
    """Keeps the sessions on an event loop of their own, since a session is tied to one loop."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._resources = AsyncExitStack()
        self._closed = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def submit(self, work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
        if self._closed:
            work.close()
            raise ToolException("This tool's MCP server has been closed. Go on without it.")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def connect(self, name: str, server: dict[str, Any]) -> list[BaseTool]:
        from fastmcp import Client
        from fastmcp.client.transports import StdioTransport
        from fastmcp.mcp_config import RemoteMCPServer, StdioMCPServer
        from langchain.mcp import as_langchain_tool

        # A server's own logging stays off the terminal, unless it explains a failure to start.
        file = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        log = self._resources.enter_context(file)
        try:
            kind = StdioMCPServer if "command" in server else RemoteMCPServer
            transport = kind.model_validate(server).to_transport()
            if isinstance(transport, StdioTransport):
                transport.log_file = log
                transport.env = {key: str(value) for key, value in (transport.env or {}).items()}
            client: Client[Any] = Client(transport, timeout=self._timeout)
            self._resources.push_async_callback(client.close)
            async with asyncio.timeout(self._timeout):
                await self._resources.enter_async_context(client)
                return [await as_langchain_tool(tool, client) for tool in await client.list_tools()]
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except TimeoutError:
            cause = f"no answer in {self._timeout:g} seconds"
        except Exception as error:  # Each transport fails in its own way.
            cause = re.sub(r"\w+://\S+", "its URL", str(error))  # A URL may hold a key.
        log.seek(0)
        last_words = log.read().strip().rpartition("\n")[2][:300]
        raise McpError(f"The MCP server {name!r} did not start: {cause}. {last_words}".strip())

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        atexit.unregister(self.close)
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result(_SHUTDOWN_SECONDS)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self) -> None:
        # A server that died has already failed a call; it must not fail the shutdown too.
        with suppress(Exception):
            await self._resources.aclose()
        pending = asyncio.all_tasks() - {asyncio.current_task()}
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)


def _bridge(remote: Any, name: str, sessions: _Sessions) -> BaseTool:
    """Wrap LangChain's async MCP tool so that any thread or event loop can call it."""

    async def on_own_loop(arguments: dict[str, Any]) -> tuple[Any, Any]:
        blocks, artifact = await remote.coroutine(**arguments)
        if all(block["type"] == "text" for block in blocks):
            return "\n".join(block["text"] for block in blocks), artifact
        return blocks, artifact

    def call(**arguments: Any) -> tuple[Any, Any]:
        return sessions.submit(on_own_loop(arguments)).result()

    async def acall(**arguments: Any) -> tuple[Any, Any]:
        return await asyncio.wrap_future(sessions.submit(on_own_loop(arguments)))

    metadata = remote.metadata or {}
    hints = metadata.get("mcp", {}).get("tool", {}).get("annotations", {})
    return StructuredTool(
        # Model providers accept no other characters in a tool's name.
        name=re.sub(r"[^a-zA-Z0-9_-]", "_", name),
        description=remote.description,
        args_schema=remote.args_schema,
        func=call,
        coroutine=acall,
        response_format="content_and_artifact",
        metadata={**metadata, "idempotent": hints.get("read_only_hint") is True},
    )
