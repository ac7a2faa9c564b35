"""Put all of an MCP result where a model reads it."""

import json
from typing import Any

import httpx2
from fastmcp import Client
from langchain_core.tools import ToolException
from mcp import MCPError, types

from reactgraph.tools.base import UnknownOutcomeError

_UNANSWERED = {
    types.CONNECTION_CLOSED: "the server is unavailable",
    types.REQUEST_TIMEOUT: "it timed out",
}


class ReadableClient(Client[Any]):
    """Rewrites the parts of a result that LangChain's adapter would drop or refuse."""

    async def call_tool(self, name: str, *args: Any, **kwargs: Any) -> Any:
        try:
            result = await super().call_tool(name, *args, **kwargs)
        except MCPError as error:
            if error.code == types.URL_ELICITATION_REQUIRED:
                raise  # LangChain explains this one. Of others it keeps only the code.
            if error.code in _UNANSWERED:
                raise _unanswered(name, _UNANSWERED[error.code]) from error
            raise ToolException(f"The MCP server refused {name}: {error.message}") from error
        except Exception as error:  # Each transport fails in its own way.
            if _was_turned_away(error.__cause__ if type(error) is RuntimeError else error):
                raise
            raise _unanswered(name, "the server is unavailable, or its reply is broken") from error
        texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
        result.content = [_readable(block) for block in result.content]
        data = result.structured_content
        if data is not None and not _is_repeated(data, texts):
            result.content.append(_text(json.dumps(data, ensure_ascii=False)))
        return result


def _was_turned_away(error: BaseException | None) -> bool:
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_client_error
    return isinstance(error, httpx2.ConnectError)


def _unanswered(name: str, cause: str) -> UnknownOutcomeError:
    return UnknownOutcomeError(
        f"The MCP tool {name} got no answer: {cause}. It may or may not have taken effect."
    )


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
