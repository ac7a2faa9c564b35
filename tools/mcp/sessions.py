"""Start MCP servers, and keep one session with each."""

import asyncio
import atexit
import re
import tempfile
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

from fastmcp.client.transports import StdioTransport
from fastmcp.mcp_config import RemoteMCPServer, StdioMCPServer
from langchain.mcp import as_langchain_tool
from langchain_core.tools import BaseTool, ToolException
from pydantic import ValidationError

from reactgraph.tools.mcp.config import McpError
from reactgraph.tools.mcp.results import ReadableClient

_Result = TypeVar("_Result")
_SHUTDOWN_SECONDS = 15


class Sessions:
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
        # A server's own logging stays off the terminal, unless it explains a failure to start.
        file = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        log = self._resources.enter_context(file)
        try:
            kind = StdioMCPServer if "command" in server else RemoteMCPServer
            transport = kind.model_validate(server).to_transport()
            if isinstance(transport, StdioTransport):
                transport.log_file = log
            client = ReadableClient(transport, timeout=self._timeout)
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
