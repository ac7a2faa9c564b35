"""Get the images in tools' results to the model, or tell it that it cannot see them."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from reactgraph.graphs.messages import tags_of
from reactgraph.graphs.protocols.base import images_in
from reactgraph.graphs.providers.base import blocks_of
from reactgraph.prompts import Prompts


def result_images(message: BaseMessage) -> list[dict[str, Any]]:
    """Under a written protocol a result is part of a user's turn."""
    if isinstance(message.content, str):
        return []
    return images_in(message) if message.type == "tool" or "results" in tags_of(message) else []


def without_images(messages: Sequence[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
    shown = list(messages)
    for index, message in enumerate(shown):
        if images := result_images(message):
            note = prompts.fill("image_unseen")
            parts = (note if b in images else b.get("text", "") for b in blocks_of(message))
            shown[index] = message.model_copy(update={"content": "\n".join(parts)})
    return shown


def with_images_apart(messages: Sequence[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
    """Images go in a user's message, after the last result of their step."""
    shown: list[BaseMessage] = []
    waiting: list[Any] = []
    for message in messages:
        if waiting and message.type != "tool":
            shown.append(HumanMessage(waiting))
            waiting = []
        if message.type == "tool" and (images := result_images(message)):
            call = getattr(message, "tool_call_id", "")
            label = prompts.fill("image_result", tool=message.name or "", call=call)
            waiting += [{"type": "text", "text": label}, *images]
            message = message.model_copy(update={"content": message.text or label})
        shown.append(message)
    return [*shown, HumanMessage(waiting)] if waiting else shown
