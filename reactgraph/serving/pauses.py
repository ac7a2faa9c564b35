"""What a paused run asks of a person, and how their reply is read."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from jsonschema import ValidationError, validate
from langgraph.types import Interrupt

from reactgraph.trace.rows import call_text, plain_text


def calls_in(pause: Interrupt) -> list[Mapping[str, Any]]:
    """The calls that wait for approval. A tool's own question has none."""
    return list(pause.value.get("action_requests", ())) if isinstance(pause.value, Mapping) else []


def schema_of(pause: Interrupt) -> dict[str, Any] | None:
    return pause.response_schema if isinstance(pause.response_schema, dict) else None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def questions_in(pause: Interrupt) -> list[str]:
    if calls := calls_in(pause):
        return [plain_text(f"Run {call_text(call)}?") for call in calls]
    schema = f" Reply in JSON: {as_text(pause.response_schema)}" if _wants_json(pause) else ""
    return [plain_text(as_text(pause.value) + schema)]


def cannot_ask(pauses: Sequence[Interrupt], who: str) -> str:
    """In place of the answer, where there is no way to ask."""
    lines = [
        f"{call_text(call)} needs approval, which {who} cannot ask for, so it did not run."
        for pause in pauses
        for call in calls_in(pause)
    ]
    lines += [
        f"A tool needs a reply, which {who} cannot ask for: {as_text(pause.value)}"
        for pause in pauses
        if not calls_in(pause)
    ]
    return "\n\n".join(lines)


def read_typed(text: str, pause: Interrupt) -> Any:
    """The reply to a tool's question: text as typed, unless the tool gave a schema."""
    return checked(read_json(text, "The reply") if _wants_json(pause) else text, pause)


def read_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError(f'{name} must be JSON, such as 8, true, [1, 2] or "text".') from None


def checked(reply: Any, pause: Interrupt) -> Any:
    try:
        validate(reply, schema_of(pause) or {})
    except ValidationError as error:
        raise ValueError(f"That reply does not fit: {error.message}.") from None
    return reply


def _wants_json(pause: Interrupt) -> bool:
    return (schema := schema_of(pause)) is not None and schema.get("type") != "string"
