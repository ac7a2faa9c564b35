"""A model's built-in thinking: shown as a thought, and sent back exactly as it came."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage

_BLOCK_TYPES = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_CALL_TYPES = ("tool_use", "function_call", "tool_call", "invalid_tool_call")
_FIELDS = ("reasoning_content", "reasoning")


def _is_thinking(block: str | dict[str, Any]) -> bool:
    return isinstance(block, dict) and block.get("type") in _BLOCK_TYPES


def reasoning_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    """The reasoning of an OpenAI-compatible server, under the server's own key."""
    return {key: fields[key] for key in _FIELDS if isinstance(fields.get(key), str)}


def thinking_in(block: Mapping[str, Any]) -> str:
    """A block's thinking, which is a string, a block, or a list of blocks."""
    if block.get("type") not in _BLOCK_TYPES:
        return ""
    inner = block.get(block["type"]) or ""
    parts = inner if isinstance(inner, list) else [inner]
    text = "".join(part if isinstance(part, str) else part.get("text") or "" for part in parts)
    return "\n\n".join([text, *(each.get("text", "") for each in block.get("summary") or ())])


def thinking_text(reply: AIMessage) -> str:
    parts = list(reasoning_fields(reply.additional_kwargs).values())[:1]
    blocks = [] if isinstance(reply.content, str) else reply.content
    parts += [thinking_in(block) for block in blocks if isinstance(block, dict)]
    return "\n\n".join(part.strip() for part in parts if part.strip())


def with_text(reply: AIMessage, text: str) -> str | list[str | dict[str, Any]]:
    """The reply's content without calls, and with `text` in place of its own."""
    if isinstance(reply.content, str):
        return text
    blocks = [block for block in reply.content if not _is_call(block)]
    if not any(isinstance(block, dict) and not _is_text(block) for block in blocks):
        return text
    if text and text == reply.text.strip() and len(blocks) == len(reply.content):
        return _stripped(blocks)
    kept = [_detached(block) for block in blocks if isinstance(block, dict) and not _is_text(block)]
    return [*kept, {"type": "text", "text": text}] if text else kept


def without_call_blocks(reply: AIMessage) -> str | list[str | dict[str, Any]]:
    """Content for a reply whose calls were repaired. Clients rebuild the blocks from the calls."""
    if isinstance(reply.content, str):
        return reply.content
    return [_detached(block) for block in reply.content if not _is_call(block)] or ""


def _is_text(block: str | dict[str, Any]) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "refusal")


def _is_call(block: str | dict[str, Any]) -> bool:
    return isinstance(block, dict) and block.get("type") in _CALL_TYPES


def _detached(block: str | dict[str, Any]) -> str | dict[str, Any]:
    """Under its id, a reasoning item is taken back only beside the very item that followed it."""
    if isinstance(block, str) or block.get("type") != "reasoning":
        return block
    return {key: value for key, value in block.items() if key != "id"}


def _stripped(blocks: list[Any]) -> list[Any]:
    """Without the space around their text, and otherwise as they came."""
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
    texts = [at for at, block in enumerate(blocks) if block["type"] == "text"]
    for order, strip in ((texts, str.lstrip), (texts[::-1], str.rstrip)):
        for at in order:
            blocks[at] = {**blocks[at], "text": strip(blocks[at]["text"])}
            if blocks[at]["text"]:
                break
    return blocks


def without_thinking(reply: AIMessage) -> AIMessage:
    content = reply.content
    if not isinstance(content, str):
        content = [block for block in content if not _is_thinking(block)] or ""
    extras = {key: value for key, value in reply.additional_kwargs.items() if key not in _FIELDS}
    return reply.model_copy(update={"content": content, "additional_kwargs": extras})
