"""Make a prompt smaller without a model: shorten old results, then drop them."""

from typing import Any

from langchain_core.messages import BaseMessage

from reactgraph.graphs.engine.model.prompt import SHRUNK_CHARS, Prompt
from reactgraph.graphs.messages import (
    estimate_text,
    estimate_tokens,
    is_from_user,
    question_index,
    text_of,
)

_SHORTEST_CLIP = 25


def size_of(prompt: Prompt) -> int:
    return estimate_tokens(prompt.messages)


def without_refused_questions(prompt: Prompt, tokens: int) -> Prompt:
    """Leave a stub of each question of an earlier turn that is too long and got no reply."""
    stubs, unanswered = prompt.view.get("stubs", []), prompt.view.get("unanswered", ())
    refused = [
        str(message.id)
        for message in prompt.messages
        if message.id in unanswered and estimate_tokens([message]) > tokens / 2
        if message.id not in stubs
    ]
    return prompt.changed(stubs=[*stubs, *refused]) if refused else prompt


def compact(prompt: Prompt, tokens: int, *, may_drop: bool = True) -> Prompt:
    """A prompt as near to `tokens` as it can be made: `prompt` itself if nothing more can go."""
    smaller = prompt
    while (size := size_of(smaller)) > tokens and (change := _next_cut(smaller, size, may_drop)):
        smaller = smaller.changed(**change)
    return smaller if size < size_of(prompt) else prompt


def _next_cut(prompt: Prompt, size: int, may_drop: bool) -> dict[str, Any] | None:
    """The least harmful one: old results, then a huge new one, then whole old groups."""
    shown, view = prompt.messages, prompt.view
    replies = [index for index, message in enumerate(shown) if message.type == "ai"]
    if not replies:
        return None
    newest = max(replies[-1], question_index(shown))
    if view.get("shrunk_before") != shown[newest].id:
        return {"shrunk_before": shown[newest].id or ""}
    starts = [i for i in range(replies[0] + 1, newest + 1) if _starts_group(shown[i])]
    cycle = [message for message in shown[newest:] if message.type in ("ai", "tool")]
    longest = max(map(_bulk, cycle), key=len, default="")
    is_huge = len(longest) > 3 * SHRUNK_CHARS and estimate_text(longest) > size / 3
    clipped_id, chars = view.get("clipped", ("", 0))
    if cycle and (is_huge or not starts):
        chars = min(chars if clipped_id == cycle[-1].id else len(longest), len(longest)) // 2
        if chars >= _SHORTEST_CLIP:
            return {"clipped": [cycle[-1].id, chars]}
    start = shown[starts[len(starts) // 2]].id if starts and may_drop else None
    return {"dropped_before": start} if start and start != view.get("dropped_before") else None


def _bulk(message: BaseMessage) -> str:
    calls = getattr(message, "tool_calls", None)
    return max((str(call["args"]) for call in calls), key=len) if calls else text_of(message)


def _starts_group(message: BaseMessage) -> bool:
    return message.type == "ai" or is_from_user(message)
