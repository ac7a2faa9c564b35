"""Estimate tokens without a tokenizer."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

_MESSAGE_OVERHEAD = 4
_MEDIA_TOKENS = 1000


def estimate_text(text: str) -> int:
    """Tokens, erring high: about 3.5 bytes each holds for English and for Chinese alike."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size * 2 + 6) // 7


def estimate_tokens(messages: Iterable[BaseMessage]) -> int:
    total = 0
    for message in messages:
        total += _MESSAGE_OVERHEAD
        if isinstance(message.content, str):
            total += estimate_text(message.content)
        else:
            total += sum(map(_estimate_block, message.content))
        if message.type == "ai" and isinstance(message, AIMessage):
            for call in message.tool_calls:
                total += estimate_text(f"{call['name']}{call['args']}") + _MESSAGE_OVERHEAD
    return total


def _estimate_block(block: str | dict[str, Any]) -> int:
    if isinstance(block, str):
        return estimate_text(block)
    if block.get("type") in ("image", "image_url", "audio", "video", "file"):
        return _MEDIA_TOKENS
    return estimate_text(str(block.get("text") or block.get("thinking") or ""))
