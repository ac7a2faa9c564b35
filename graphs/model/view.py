"""The prompt is a view of the log: well paired, dated, and compacted when it must be."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from reactgraph.graphs.budget import estimate_text, estimate_tokens
from reactgraph.graphs.messages import cancelled, is_from_user, question_index, tags_of
from reactgraph.graphs.protocols.thinking import without_call_blocks, without_thinking
from reactgraph.graphs.state import View
from reactgraph.prompts import Prompts

_SHRUNK_CHARS = 200


def history(
    log: Sequence[BaseMessage], view: View, date: str, prompts: Prompts
) -> list[BaseMessage]:
    """The messages that the model sees, after the system prompt."""
    shown = _paired(_current_attempts(log, date, prompts))
    return _compacted(shown, view, prompts) if view else shown


def _current_attempts(log: Sequence[BaseMessage], date: str, prompts: Prompts) -> list[BaseMessage]:
    """Drop what a critique replaced, and give each question the date on which it was asked."""
    shown: list[BaseMessage] = []
    dates: dict[int, str] = {}
    question = -1
    for message in log:
        if message.additional_kwargs:
            tags = tags_of(message)
            if "date" in tags:
                dates[question] = tags["date"]
            if tags.get("kind") == "critique":
                attempt = shown[question + 1 :]
                shown[question + 1 :] = [m for m in attempt if tags_of(m).get("kind") == "lesson"]
        if message.type == "human" and is_from_user(message):
            question = len(shown)
        shown.append(message)
    dates[question] = date
    for index, day in dates.items():
        if index >= 0:
            shown[index] = _dated(shown[index], prompts.fill("date", date=day))
    return shown


def _dated(question: BaseMessage, line: str) -> HumanMessage:
    content: str | list[str | dict[str, Any]]
    if isinstance(question.content, str):
        content = f"{line}\n\n{question.content}" if line else question.content
    else:
        content = [{"type": "text", "text": line}, *question.content] if line else question.content
    return HumanMessage(content, id=question.id, name=question.name)


def _paired(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Follow each call with exactly one result, whatever state the thread was left in."""
    if _is_paired(messages):
        return messages
    results: dict[tuple[int, str], BaseMessage] = {}
    made_at: dict[str | None, int] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            made_at.update((call["id"], index) for call in message.tool_calls)
        elif isinstance(message, ToolMessage) and message.tool_call_id in made_at:
            results.setdefault((made_at[message.tool_call_id], message.tool_call_id), message)
    paired: list[BaseMessage] = []
    used: set[str] = set()
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            calls = {call["id"]: call for call in message.tool_calls if call["id"]}
            ids = {old: f"{old}_{index}" if old in used else old for old in calls}
            used.update(calls)
            paired.append(_with_calls(message, [{**calls[old], "id": ids[old]} for old in calls]))
            for old, call in calls.items():
                result = results.get((index, old)) or cancelled(call, message)
                paired.append(result.model_copy(update={"tool_call_id": ids[old]}))
        elif not isinstance(message, ToolMessage):
            paired.append(message)
    return paired


def _with_calls(reply: AIMessage, calls: list[Any]) -> AIMessage:
    if calls == reply.tool_calls and not reply.invalid_tool_calls:
        return reply
    repairs = {
        "content": without_call_blocks(reply),
        "tool_calls": calls,
        "invalid_tool_calls": [],
        "additional_kwargs": {
            k: v for k, v in reply.additional_kwargs.items() if k != "tool_calls"
        },
    }
    return reply.model_copy(update=repairs)


def _is_paired(messages: Sequence[Any]) -> bool:
    made: list[str] = []
    answered = 0
    for message in messages:
        kind = message.type
        if kind == "tool":
            if answered == len(made) or made[answered] != message.tool_call_id:
                return False
            answered += 1
        elif answered < len(made) or (kind == "ai" and message.invalid_tool_calls):
            return False
        elif kind == "ai":
            for call in message.tool_calls:
                made.append(call["id"])
    return answered == len(made) == len(set(made))


def _compacted(messages: list[BaseMessage], view: View, prompts: Prompts) -> list[BaseMessage]:
    position = {message.id: index for index, message in enumerate(messages)}
    clipped_id, clipped_chars = view.get("clipped", ("", 0))
    clipped_until = position.get(clipped_id, -1)
    shrunk_before = position.get(view.get("shrunk_before", ""), 0)
    dropped_before = position.get(view.get("dropped_before", ""), 0)
    thinking_after = position.get(view.get("thinking_after", ""), -1)
    # The question of the turn in which the cut falls stays, and so does its critique.
    question = question_index(messages[: dropped_before + 1])
    kept: list[BaseMessage] = []
    for index, message in enumerate(messages):
        if index < dropped_before:
            is_critique = index > question and tags_of(message).get("kind") == "critique"
            if index == question or is_critique or message.type == "system":
                kept.append(message)
        elif isinstance(message, AIMessage) and index <= thinking_after:
            kept.append(without_thinking(message))
        elif isinstance(message, ToolMessage) and index < shrunk_before:
            kept.append(_shortened(message, _SHRUNK_CHARS, prompts))
        elif isinstance(message, ToolMessage) and index <= clipped_until:
            kept.append(_shortened(message, clipped_chars, prompts))
        else:
            kept.append(message)
    return kept


def _shortened(result: ToolMessage, limit: int, prompts: Prompts) -> ToolMessage:
    text = result.text
    short = prompts.fill("cut", text=text[:limit], omitted=len(text) - limit)
    return result.model_copy(update={"content": short}) if len(short) < len(text) else result


def afresh(view: View, log: Sequence[BaseMessage]) -> View:
    """Drop all thinking so far: its signatures cover a prompt that is about to change."""
    return {**view, "thinking_after": log[-1].id or ""}


def compact(
    log: Sequence[BaseMessage], view: View, date: str, prompts: Prompts, tokens: int
) -> View | None:
    """A view that comes as near to `tokens` as it can, or None when nothing more can go."""
    shown = history(log, view, date, prompts)
    before = size = estimate_tokens(shown)
    while size > tokens and (tighter := _tighten(shown, view, size)):
        view = tighter
        shown = history(log, view, date, prompts)
        size = estimate_tokens(shown)
    return afresh(view, log) if size < before else None


def _tighten(shown: list[BaseMessage], view: View, size: int) -> View | None:
    """The least harmful next cut: old results, then a huge new one, then whole old groups."""
    replies = [i for i, message in enumerate(shown) if message.type == "ai"]
    if not replies:
        return None
    newest = max(replies[-1], question_index(shown))
    if view.get("shrunk_before") != shown[newest].id:
        return {**view, "shrunk_before": shown[newest].id or ""}
    results = [message for message in shown[newest:] if message.type == "tool"]
    longest = max((message.text for message in results), key=len, default="")
    starts = [i for i, m in enumerate(shown) if i > replies[0] and i <= newest and _starts_group(m)]
    if len(longest) > 3 * _SHRUNK_CHARS and (estimate_text(longest) > size / 3 or not starts):
        clipped = [results[-1].id, len(longest) // 2]
        return {**view, "clipped": clipped} if clipped != view.get("clipped") else None
    cut = shown[starts[len(starts) // 2]].id if starts else None
    return {**view, "dropped_before": cut} if cut and cut != view.get("dropped_before") else None


def _starts_group(message: BaseMessage) -> bool:
    return message.type == "ai" or is_from_user(message)
