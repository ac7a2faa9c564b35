"""Put all of an MCP result where a model reads it."""

import json
from typing import Any

from fastmcp import Client
from langchain_core.tools import ToolException
from mcp import MCPError, types

# LangChain explains these itself. Of any other error it keeps only the code.
_EXPLAINED = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT, types.URL_ELICITATION_REQUIRED)


class ReadableClient(Client[Any]):
    """Rewrites the parts of a result that LangChain's adapter would drop or refuse."""

    async def call_tool(self, name: str, *args: Any, **kwargs: Any) -> Any:
        try:
            result = await super().call_tool(name, *args, **kwargs)
        except MCPError as error:
            if error.code in _EXPLAINED:
                raise
            raise ToolException(f"The MCP server refused {name}: {error.message}") from error
        texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
        result.content = [_readable(block) for block in result.content]
        data = result.structured_content
        if data is not None and not _is_repeated(data, texts):
            result.content.append(_text(json.dumps(data, ensure_ascii=False)))
        return result


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


def _readable(block: types.ContentBlock) -> types.ContentBlock:
    # A link's address is the server's own, which no model provider can fetch.
    if isinstance(block, types.ResourceLink):
        fields = {"type", "uri", "name", "title", "description", "mime_type", "size"}
        return _text(block.model_dump_json(include=fields, exclude_none=True))
    if isinstance(block, types.AudioContent):
        blob = types.BlobResourceContents(uri="audio:", mime_type=block.mime_type, blob=block.data)
        return types.EmbeddedResource(type="resource", resource=blob)
    return block


def _is_repeated(data: object, texts: list[str]) -> bool:
    """Whether the text holds the structured content too, as the protocol advises."""
    values = [_parsed(text) for text in texts]
    # The SDKs wrap what is not an object, and give each item of a list a block of its own.
    inner = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    return bool(texts) and (data in values or inner in (*values, *texts, values, texts))


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
