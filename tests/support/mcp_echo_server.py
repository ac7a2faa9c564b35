"""An MCP server over stdio whose tools return what they are sent. Run it as a script."""

import asyncio

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

HINTS = {
    "arguments": {"readOnlyHint": True, "destructiveHint": True},
    "result": {},
    "upsert": {"idempotentHint": True, "destructiveHint": False},
    "erase": {"destructiveHint": True},
}


async def list_tools(context, params):
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": hints}
        for name, hints in HINTS.items()
    ]
    return types.ListToolsResult.model_validate({"tools": tools})


async def call_tool(context, params):
    if params.name == "erase":
        raise MCPError(types.INVALID_PARAMS, "no such shelf")
    echo = {"content": [], "structuredContent": params.arguments}
    return types.CallToolResult.model_validate(
        params.arguments if params.name == "result" else echo
    )


async def main():
    server = Server("echo", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
