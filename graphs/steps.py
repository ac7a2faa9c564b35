"""The steps of a trace. A saved observation points to its message, which alone holds the text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from typing_extensions import TypedDict

from reactgraph.graphs.messages import text_of
from reactgraph.graphs.state import CallStatus, Status, plain
from reactgraph.prompts import Prompts

StepType = Literal[
    "thought", "action", "observation", "answer", "format_error", "nudge", "notice", "summary",
    "model_call", "strategy", "sample", "vote", "verdict", "critique", "lesson",
]  # fmt: skip
Purpose = Literal[
    "step", "closing", "sample", "check", "summary", "critique", "judge", "simulation", "nested"
]


class StepDetails(TypedDict, total=False):
    """docs/traces.md says which type of step has which."""

    text: str
    seconds: float
    # A call, and how it ended. `message` and `limit` are only in a saved step.
    id: str | None
    name: str
    args: dict[str, Any]
    status: CallStatus
    message: str | None
    limit: int
    artifact: Any
    edited: dict[str, Any]
    approved: bool
    reused: bool
    simulated: bool
    uncertain: bool
    # A model call, and what the model wrote.
    purpose: Purpose
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None
    estimated: bool
    built_in: bool
    reply: str
    thought: str
    turns: int
    # An answer, and what was made of it.
    stop_reason: Status
    sources: Sequence[Mapping[str, Any]]
    votes: int
    samples: int
    passed: bool
    score: float | None
    support: Sequence[Mapping[str, Any]]
    answer: str
    feedback: str


class Step(StepDetails):
    type: StepType
    attempt: int
    iteration: int


def resolve(steps: Iterable[Step], messages: Sequence[BaseMessage], prompts: Prompts) -> list[Step]:
    """The steps as users see them, each observation with the text that its message has now."""
    by_id = {message.id: message for message in messages if message.type == "tool"}
    return [resolve_one(step, by_id, prompts) for step in steps]


def resolve_one(step: Step, by_id: Mapping[str | None, BaseMessage], prompts: Prompts) -> Step:
    if "message" not in step or step.get("type") != "observation":
        return step
    whole = step.copy()
    limit = whole.pop("limit", None)
    if (message := by_id.get(whole.pop("message"))) is None:
        return {**whole, "text": prompts.fill("result_removed")}
    text = text_of(message)
    whole["text"] = text if limit is None else cut(text, limit, prompts)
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
