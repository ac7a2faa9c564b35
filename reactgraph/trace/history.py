"""Read turns back from messages. A thread keeps `steps` for its last turn only."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from reactgraph.graphs.messages import is_from_user, question_index, tags_of

_NOTES = ("critique", "lesson", "format_error", "summary")


def last_question(messages: Sequence[Any]) -> str | None:
    log = convert_to_messages(messages)
    index = question_index(log)
    return str(log[index].text) if index >= 0 else None


def turns_in(messages: Iterable[Any]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each question with its steps, which have no times, tokens, verdicts or stop reason."""
    turns: list[tuple[str, list[BaseMessage]]] = []
    for message in convert_to_messages(messages):
        if is_from_user(message):
            turns.append((str(message.text), []))
        elif turns and message.type != "system":
            turns[-1][1].append(message)
    return [(question, list(_steps(replies))) for question, replies in turns]


def _steps(messages: Sequence[BaseMessage]) -> Iterator[dict[str, Any]]:
    attempt, iteration = 1, 0

    def step(kind: str, **details: Any) -> dict[str, Any]:
        return {"type": kind, "attempt": attempt, "iteration": iteration, **details}

    for message in messages:
        text = str(message.text)
        if isinstance(message, AIMessage):
            iteration += 1
            if message is messages[-1] and not message.tool_calls:
                yield step("answer", text=text)
            elif text:
                yield step("thought", text=text)
            for call in message.tool_calls:
                yield step("action", id=call["id"], name=call["name"], args=call["args"])
        elif isinstance(message, ToolMessage):
            yield step(
                "observation",
                id=message.tool_call_id,
                name=message.name,
                status="error" if message.status == "error" else "ok",
                text=text,
                artifact=message.artifact,
                simulated=bool(tags_of(message).get("simulated")),
            )
        else:
            kind = tags_of(message).get("kind")
            yield step(kind if kind in _NOTES else "nudge", text=text)
            if kind == "critique":
                attempt, iteration = attempt + 1, 0
