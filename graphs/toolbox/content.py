"""What a tool returned as the content of a message: text, or standard content blocks."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages.tool import ToolOutputMixin

from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.toolbox.records import as_data, collect

Block = dict[str, Any]

LARGEST_IMAGE_BYTES = 20_000_000
# How LangChain writes None and bytes, for a tool that we do not call ourselves.
NOTHING, BYTES_LITERALS = "null", ("b'", 'b"', "bytearray(b")

# The formats that providers take, by their first bytes.
_IMAGE_FORMATS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
_DATA_URL = re.compile(r"data:([^;,]*)[^,]*;base64,")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]+={0,2}\s*")
_MEDIA = ("image", "image_url", "audio", "video", "file", "document")
# Keys that say how to send a block, and nothing of what it holds.
_PLUMBING = {"type", "extras", "cache_control", "source_type"}
_TYPE_KEYS = ("mime_type", "mimeType", "media_type")


def as_content(output: Any) -> Any:
    """A `Command` or a `ToolMessage` stays as it is."""
    if type(output) in (int, float):
        return json.dumps(output)
    if isinstance(output, Iterator):
        output = collect(output)
    items = output if type(output) in (list, tuple) else [output]
    if items and all(isinstance(item, ToolOutputMixin) for item in items):
        return list(output) if items is output else output
    if output is None or (isinstance(output, bytes | bytearray) and not _format_of(output)):
        return output
    try:
        blocks = as_blocks(items) if items is output or _media(output) else [_text(output)]
    except RecursionError:  # it holds itself
        return str(output)
    text = blocks[0].get("text", NOTHING)
    return blocks if len(blocks) > 1 or text == NOTHING or text.startswith(BYTES_LITERALS) else text


def as_blocks(items: Any) -> list[Block]:
    """Blocks of `text`, of `image`, and of `file` for other binary data.

    A list is content only if it holds media, or nothing but text. Any other is a list of records.
    """
    media = [_media(item) for item in items]
    if not any(media):
        are_lines = all(type(item) is str and len(item.splitlines()) == 1 for item in items)
        are_blocks = any(map(_is_text_block, items)) and all(
            isinstance(item, str) or _is_text_block(item) for item in items
        )
        if not items or not (are_lines or are_blocks):
            return [_text(items)]
        return [_text("\n".join(i if isinstance(i, str) else i["text"] for i in items))]
    return [
        block
        for item, found in zip(items, media, strict=True)
        for block in found or [_text(item["text"] if _is_text_block(item) else item)]
    ]


def size_of(block: Block) -> int:
    return len(block["base64"].rstrip("=")) * 3 // 4


def _text(value: Any) -> Block:
    data = as_data(value)
    return {"type": "text", "text": data if isinstance(data, str) else compact_json(data)}


def _own_fields(block: Block) -> Block:
    """LangChain gives each block that it makes an id, which tells a model nothing."""
    return {
        key: value
        for key, value in block.items()
        if key not in _PLUMBING and not (key == "id" and str(value).startswith("lc_"))
    }


def _is_text_block(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("type") != "text":
        return False
    filled = {key for key, value in _own_fields(item).items() if value or key != "annotations"}
    return filled == {"text"} and isinstance(item["text"], str)


def _media(item: Any) -> list[Block]:
    """Media in LangChain's, OpenAI's, Anthropic's or MCP's form, or an image's bytes."""
    if hasattr(type(item), "_repr_png_"):  # as Pillow's images have
        item = item._repr_png_()
    if isinstance(item, bytes | bytearray) and _format_of(item):
        return [_binary(base64.b64encode(item).decode(), None)]
    if not isinstance(item, dict) or not isinstance(item.get("type"), str):
        return []
    if item["type"] not in _MEDIA:
        return []
    fields = _own_fields(item)
    if isinstance(fields.get("source"), dict):
        fields |= _own_fields(fields.pop("source"))
    elif address := fields.pop("image_url", None):
        fields |= {"url": address.get("url") if isinstance(address, dict) else address}
    mime_type = next((str(fields.pop(key)) for key in _TYPE_KEYS if fields.get(key)), None)
    if found := _DATA_URL.match(str(fields.get("url"))):
        mime_type, fields["base64"] = found[1], fields.pop("url")[found.end() :]
    # In a record of a text file, `data` may well be the text.
    key = "data" if "data" in fields and not (mime_type or "text").startswith("text") else "base64"
    if isinstance(data := fields.pop(key, None), str) and _BASE64.fullmatch(data):
        return [*([_text(fields)] if fields else []), _binary(data, mime_type)]
    is_address = fields.keys() == {"url"} and str(fields["url"]).startswith(("http://", "https://"))
    if (
        item["type"].startswith("image")
        and not data
        and (is_address or fields.keys() == {"file_id"})
    ):
        return [{"type": "image", **fields, **({"mime_type": mime_type} if mime_type else {})}]
    return []


def _binary(data: str, mime_type: str | None) -> Block:
    """An image that providers refuse would fail every later request of its thread."""
    with suppress(ValueError):
        mime_type = _format_of(base64.b64decode(data[:16])) or mime_type
    block = {"type": "file", "base64": data, "mime_type": mime_type or "application/octet-stream"}
    is_image = mime_type in _IMAGE_FORMATS and size_of(block) <= LARGEST_IMAGE_BYTES
    return {**block, "type": "image"} if is_image else block


def _format_of(data: bytes | bytearray) -> str | None:
    return next((name for name, start in _IMAGE_FORMATS.items() if re.match(start, data)), None)
