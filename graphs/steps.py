"""The steps of a trace. A saved observation points to its message, which alone holds the text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from reactgraph.graphs.messages import text_of
from reactgraph.graphs.state import plain
from reactgraph.prompts import Prompts

Step = dict[str, Any]


def resolve(steps: Iterable[Step], messages: Sequence[BaseMessage], prompts: Prompts) -> list[Step]:
    """The steps as users see them, each observation with the text that its message has now."""
    by_id = {message.id: message for message in messages if message.type == "tool"}
    return [resolve_one(step, by_id, prompts) for step in steps]


def resolve_one(step: Step, by_id: Mapping[str | None, BaseMessage], prompts: Prompts) -> Step:
    if "message" not in step or step.get("type") != "observation":
        return step
    whole = {key: value for key, value in step.items() if key not in ("message", "limit")}
    if (message := by_id.get(step["message"])) is None:
        return {**whole, "text": prompts.fill("result_removed")}
    text = text_of(message)
    whole["text"] = cut(text, step.get("limit", len(text)), prompts)
    if (artifact := getattr(message, "artifact", None)) is not None:
        whole["artifact"] = plain(artifact)
    return whole


def cut(text: str, limit: int, prompts: Prompts) -> str:
    """The start of `text`, and how much was left out."""
    if len(text) <= limit:
        return text
    return prompts.fill("cut", text=text[:limit], omitted=len(text) - limit)


def clip(text: str, limit: int) -> str:
    """Keep both ends: an error's cause is usually at the end."""
    return text if len(text) <= limit else f"{text[: limit * 2 // 3]} … {text[-(limit // 3) :]}"
