"""Make room in the prompt. Turns that leave it are summed up first."""

from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.messages import is_from_user, note, question_index, tags_of, text_of
from reactgraph.graphs.model.compaction import compact, size_of, without_refused_questions
from reactgraph.graphs.model.view import Prompt
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.steps import clip
from reactgraph.graphs.tokens import estimate_text, estimate_tokens

Ask = Callable[[str], Awaitable[str]]

_RESULT_CHARS = 600
_MOST_SUMMARY_CALLS = 8
_FULLEST_REQUEST = 0.95  # of the window, with the summary that it asks for
# Of the room that there is after a summary: the latest turns, word for word, and the summary.
_RECENT_SHARE = 0.25
# Every later request pays for the latest turns again, so a large window keeps a smaller share.
_ENOUGH_RECENT_TOKENS = 2000
_LEAST_RECENT_SHARE = 0.1
_SUMMARY_SHARE = 0.25
_LONGEST_SUMMARY_TOKENS = 2000


async def make_room(runtime: NodeRuntime, prompt: Prompt, tokens: int, ask: Ask | None) -> Prompt:
    """A prompt of about `tokens`, or `prompt` itself. Without `ask`, nothing is summed up."""
    smaller = without_refused_questions(prompt, tokens)
    if smaller is not prompt:
        runtime.record("notice", text="An earlier question was too long, and left the prompt.")
        if size_of(smaller) <= tokens:
            return smaller
    shown = smaller.messages
    earlier = [each for each in shown[: max(question_index(shown), 0)] if _is_spoken(each)]
    is_worth_a_call = any(each.type == "ai" for each in earlier) and (
        estimate_tokens(earlier) > tokens * _RECENT_SHARE
        or size_of(compact(smaller, tokens, may_drop=False)) > tokens
    )
    if ask and is_worth_a_call:
        smaller = await _sum_up(runtime, smaller, tokens, ask)
    return shorten(runtime, smaller, tokens)


def shorten(runtime: NodeRuntime, prompt: Prompt, tokens: int) -> Prompt:
    smaller = compact(prompt, tokens)
    if smaller is not prompt:
        is_dropped = smaller.view.get("dropped_before") != prompt.view.get("dropped_before")
        what = "Older messages were left out" if is_dropped else "Results were shortened"
        runtime.record("notice", text=f"{what} to make the prompt fit.")
    return smaller


def _is_spoken(message: BaseMessage) -> bool:
    return message.type != "system" and "kind" not in tags_of(message)


async def _sum_up(runtime: NodeRuntime, prompt: Prompt, tokens: int, ask: Ask) -> Prompt:
    shown = prompt.messages
    recent = max(min(tokens * _RECENT_SHARE, _ENOUGH_RECENT_TOKENS), tokens * _LEAST_RECENT_SHARE)
    start = _first_kept(shown, int(recent))
    leaving = [each for each in shown[:start] if _is_spoken(each)]
    summary = next(
        (_summary_in(each) for each in shown[:start] if tags_of(each).get("kind") == "summary"), ""
    )
    room = max(min(int(tokens * _SUMMARY_SHARE), _LONGEST_SUMMARY_TOKENS), 100)
    turns = sum(map(is_from_user, leaving))
    try:
        lines = _lines(leaving, tokens)
        while lines:
            fits = (runtime.meter.window or 0) * _FULLEST_REQUEST - room - estimate_text(summary)
            part = _take(lines, max(fits, tokens))
            request = runtime.fill("summarise", summary=summary or "-", turns=part, words=room // 2)
            if not (written := await ask(request)):
                raise ValueError("The summary was empty.")
            summary = clip(written, len(written) * 2 * room // estimate_text(written))
    except GraphBubbleUp:
        raise
    except (Exception, OutOfBudget) as error:
        told = f"{turns} earlier turn(s) left the prompt, and could not be summed up: {error}"
        runtime.record("notice", text=runtime.invocation.redact(told))
        summary = f"{summary}\n\n{runtime.fill('summary_failed', turns=turns)}".strip()
    else:
        runtime.record("summary", text=summary, turns=turns)
    text = f"{runtime.fill('summary')}\n\n{summary}"
    logged = note("summary", text, until=shown[start].id)
    return replace(prompt, log=[*prompt.log, logged]).changed()


def _summary_in(message: BaseMessage) -> str:
    return text_of(message).partition("\n\n")[2]


def _first_kept(shown: Sequence[BaseMessage], tokens: int) -> int:
    """Where the oldest turn begins that fits in `tokens` with all after it. One must leave."""
    first_reply = next(index for index, each in enumerate(shown) if each.type == "ai")
    start, size = question_index(shown), 0
    for index in range(len(shown) - 1, first_reply, -1):
        size += estimate_tokens([shown[index]])
        if size > tokens:
            break
        if is_from_user(shown[index]):
            start = index
    return start


def _lines(messages: Sequence[BaseMessage], tokens: int) -> deque[str]:
    """The messages as text, shortened if a few calls could not cover them."""
    lines = list(map(_line, messages))
    share = min(1.0, _MOST_SUMMARY_CALLS * tokens / sum(map(estimate_text, lines)))
    return deque(
        clip(line, max(int(len(line) * min(share, tokens / estimate_text(line))), 30))
        for line in lines
    )


def _take(lines: deque[str], tokens: float) -> str:
    part: list[str] = []
    while lines and ((tokens := tokens - estimate_text(lines[0])) >= 0 or not part):
        part.append(lines.popleft())
    return "\n".join(part)


def _line(message: BaseMessage) -> str:
    if message.type == "tool":
        return f"[{message.name}] {clip(text_of(message), _RESULT_CHARS)}"
    calls = [
        f"{call['name']}({clip(compact_json(call['args']), _RESULT_CHARS)})"
        for call in getattr(message, "tool_calls", ())
    ]
    role = "user" if message.type == "human" else "assistant"
    return " ".join([f"[{role}]", text_of(message), *calls])
