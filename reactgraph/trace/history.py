"""Read turns back from messages. A thread keeps `steps` for its last turn only."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages

from reactgraph.graphs.messages import (
    answer_of,
    is_from_user,
    outcome_in,
    question_index,
    tags_of,
    text_of,
)
from reactgraph.grounding.sources import sources_of
from reactgraph.prompts import CANCELLED_CALL

_NOTES = ("critique", "lesson", "format_error", "summary")


def last_question(messages: Sequence[Any]) -> str | None:
    log = convert_to_messages(messages)
    index = question_index(log)
    return str(log[index].text) if index >= 0 else None


def last_words(messages: Sequence[Any]) -> str:
    """The text of the last message, if that is the model's answer."""
    last = convert_to_messages(messages[-1:])
    is_answer = last and isinstance(last[0], AIMessage) and not last[0].tool_calls
    return text_of(last[0]).replace("\0", "") if is_answer else ""


@dataclass(frozen=True)
class Exchange:
    """A question, and all that followed it until the next."""

    question: BaseMessage
    replies: list[BaseMessage]

    def as_result(self) -> dict[str, Any]:
        """Its steps have no times, tokens or verdicts."""
        steps, tags = list(_steps(self.replies)), tags_of([self.question, *self.replies][-1])
        is_answered = bool(steps) and steps[-1]["type"] == "answer"
        # An older release saved no stop reason here, but asked for a closing answer at a limit.
        is_closed = any(tags_of(each).get("kind") == "closing" for each in self.replies)
        usual = "limit" if is_closed else "answered" if is_answered else None
        reason = tags.get("stop_reason", usual)
        answer = answer_of(self.replies) if reason else None
        sources = sources_of(answer, steps, text_of(self.question)) if answer else []
        return {"steps": steps, "answer": answer, "stop_reason": reason, "sources": sources}


def exchanges_in(messages: Iterable[Any]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for message in convert_to_messages(messages):
        if is_from_user(message):
            exchanges.append(Exchange(message, []))
        elif exchanges and message.type != "system":
            exchanges[-1].replies.append(message)
    return exchanges


def turns_in(messages: Iterable[Any]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each question with its steps."""
    return [(text_of(e.question), list(_steps(e.replies))) for e in exchanges_in(messages)]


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
            for each in message.tool_calls:
                yield step("action", id=each["id"], name=each["name"], args=each["args"])
        elif isinstance(message, ToolMessage):
            failure = "cancelled" if text == CANCELLED_CALL else "error"
            outcome = {
                "status": failure if message.status == "error" else "ok",
                "simulated": bool(tags_of(message).get("simulated")),
                **outcome_in(message),
            }
            call = {"id": message.tool_call_id, "name": message.name}
            yield step("observation", **call, text=text, artifact=message.artifact, **outcome)
        else:
            kind = tags_of(message).get("kind")
            yield step(kind if kind in _NOTES else "nudge", text=text)
            if kind == "critique":
                attempt, iteration = attempt + 1, 0
