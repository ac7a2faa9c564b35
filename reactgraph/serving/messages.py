"""A client's messages. Only their role, text and pictures reach the agent."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from reactgraph.serving.errors import invalid

FROM_CLIENT = "client-"
ROLES: dict[str, type[BaseMessage]] = {
    "user": HumanMessage,
    "assistant": AIMessage,
    "system": SystemMessage,
    "developer": SystemMessage,
}


def message_of(role: str, content: str | Sequence[dict[str, Any]], own_id: str) -> BaseMessage:
    """`content` is in OpenAI's form. A message that is sent again gets the same id."""
    if role not in ROLES:
        raise invalid(f"A message's role is one of {', '.join(ROLES)}, not {role!r}.")
    parts: Any = _sound(content) if isinstance(content, str) else [*map(_part, content)]
    digest = hashlib.sha256(json.dumps([own_id, parts]).encode()).hexdigest()
    return ROLES[role](parts, id=FROM_CLIENT + digest[:32])


def _part(part: dict[str, Any]) -> dict[str, Any]:
    match part:
        case {"type": "text", "text": str(text)}:
            return {"type": "text", "text": _sound(text)}
        # Some providers' clients would open any other address, or a path, on this machine.
        case {"type": "image_url", "image_url": {"url": str(url)}} if url.startswith("data:image/"):
            return {"type": "image_url", "image_url": {"url": url}}
    raise invalid("A message can hold text, and pictures as data: URLs.")


def _sound(text: str) -> str:
    """Half an emoji, as JavaScript cuts one, can be neither sent nor saved."""
    return text.encode(errors="replace").decode()
