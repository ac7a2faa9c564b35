"""Sum up the turns that leave the prompt.

Each part gets notes of its own, which are added to those so far. A model that is asked to carry
its notes on keeps the oldest, and a reply that fails then takes them all with it.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.engine.model.compaction import compact, size_of
from reactgraph.graphs.engine.model.prompt import Prompt
from reactgraph.graphs.engine.model.wrapping import UnfinishedError
from reactgraph.graphs.messages import (
    estimate_text,
    estimate_tokens,
    is_from_user,
    note,
    question_index,
    tags_of,
    text_of,
)
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.steps import clip

Ask = Callable[[str], Awaitable[str]]

_RESULT_CHARS = 600
_MOST_PARTS = 8
_LEAST_PART_TOKENS = 200
_FULLEST_REQUEST = 0.95  # of the window, with the notes that it asks for
# A small model misses facts in a longer text.
_SMALL_PART_TOKENS = 250
_TOKENS_A_WORD = 3  # with room to spare, since a model overruns the words that it is given
# Of the room that there is after a summary: the latest turns, word for word, and all the notes.
_RECENT_SHARE = 0.25
_NOTES_SHARE = 0.5
# Every later request pays for the latest turns again, so a large window keeps a smaller share.
_ENOUGH_RECENT_TOKENS = 2000
_LEAST_RECENT_SHARE = 0.1
_MOST_NOTES_TOKENS = 4000


def is_worth_summing_up(prompt: Prompt, tokens: int) -> bool:
    earlier = list(filter(_is_spoken, prompt.messages[: max(question_index(prompt.messages), 0)]))
    return any(each.type == "ai" for each in earlier) and (
        estimate_tokens(earlier) > tokens * _RECENT_SHARE
        or size_of(compact(prompt, tokens, may_drop=False)) > tokens
    )


async def sum_up(runtime: Runtime, prompt: Prompt, tokens: int, ask: Ask) -> Prompt:
    """Turns that cannot be summed up leave all the same, and are tried again the next time."""
    shown, model = prompt.messages, runtime.parts.model
    recent = max(min(tokens * _RECENT_SHARE, _ENOUGH_RECENT_TOKENS), tokens * _LEAST_RECENT_SHARE)
    start = _first_kept(shown, int(recent))
    notes, overdue = _read(prompt)
    leaving = list(filter(_is_spoken, [*overdue, *shown[:start]]))
    room = max(min(int(tokens * _NOTES_SHARE), _MOST_NOTES_TOKENS), 200)
    words = min(room // 4, (model.provider.reply_limit({}) or room) // _TOKENS_A_WORD)
    size = max(int((runtime.meter.window or 0) * _FULLEST_REQUEST) - room // 2, tokens)
    template = "summarise"
    if model.profile.get("small_model"):
        # Among its own replies it overlooks what the user said, or copies them out to its limit.
        leaving = [each for each in leaving if not isinstance(each, AIMessage) or each.tool_calls]
        template = "small_summarise"
        size = min(size, max(_SMALL_PART_TOKENS, 2 * estimate_tokens(leaving) // _MOST_PARTS))
    errors: list[BaseException] = []

    async def write(summary: str, turns: str) -> str | None:
        if errors and not isinstance(errors[-1], UnfinishedError):  # the next would fail too
            return None
        try:
            return await ask(runtime.fill(template, summary=summary, turns=turns, words=words))
        except GraphBubbleUp:
            raise
        except (Exception, OutOfBudget) as error:
            errors.append(error)
        return None

    failed: list[list[BaseMessage]] = []
    waiting = list(_parts(leaving, size))
    while waiting:
        part, text = waiting.pop(0)
        if written := await write("-", text):
            notes = f"{notes}\n{written}".strip()
        elif errors and _is_overflow(errors[-1]) and (size := size // 2) >= _LEAST_PART_TOKENS:
            errors.pop()  # our estimate was low
            unread = [part, *(each for each, _ in waiting)]
            waiting = [half for each in unread for half in _parts(each, size)]
        else:
            failed.append(part)
    if estimate_text(notes) > room and len(lines := notes.splitlines()) > 1:
        older, newer = lines[: -len(lines) // 3], lines[-len(lines) // 3 :]
        notes = "\n".join([await write("\n".join(older), "-") or "\n".join(older), *newer])
    if (excess := estimate_text(notes) / room) > 1.5:
        runtime.record("notice", text="The notes on earlier turns were too long, and were cut.")
        notes = clip(notes, int(len(notes) / excess))
    lost = sum(is_from_user(message) for part in failed for message in part)
    text = f"{runtime.fill('summary')}\n\n{notes}"
    if len(leaving) > sum(map(len, failed)):
        runtime.record("summary", text=notes, turns=sum(map(is_from_user, leaving)) - lost)
    tags: dict[str, Any] = {"until": shown[start].id}
    if failed:
        told = f"{lost} earlier turn(s) left the prompt, and could not be summed up: {errors[0]}"
        runtime.record("notice", text=runtime.run.redact(told))
        tags |= {"overdue": [[part[0].id, part[-1].id] for part in failed], "chars": len(text)}
        text = f"{text.strip()}\n\n{runtime.fill('summary_failed', turns=lost)}"
    summary = note("summary", text, **tags)
    return replace(prompt, log=[*prompt.log, summary], summary=summary).changed()


def _is_overflow(error: BaseException) -> bool:
    return isinstance(error, ProviderError) and error.kind == "overflow"


def _is_spoken(message: BaseMessage) -> bool:
    return message.type != "system" and "kind" not in tags_of(message)


def _read(prompt: Prompt) -> tuple[str, list[BaseMessage]]:
    """The notes so far, and the messages that have left without being in them."""
    if prompt.summary is None:
        return "", []
    tags, shown = tags_of(prompt.summary), prompt.conversation
    at = {message.id: index for index, message in enumerate(shown)}
    spans = (span for span in tags.get("overdue", ()) if at.keys() >= set(span))
    overdue = [message for first, last in spans for message in shown[at[first] : at[last] + 1]]
    return text_of(prompt.summary)[: tags.get("chars")].partition("\n\n")[2], overdue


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


def _parts(messages: Sequence[BaseMessage], tokens: int) -> Iterator[tuple[list[BaseMessage], str]]:
    """Runs of about `tokens`, each as text. They are shortened if a few could not cover them."""
    sizes = [estimate_text(_line(message, 1)) for message in messages]
    share = min(1.0, (_MOST_PARTS - 1) * tokens / max(sum(sizes), 1))
    part: list[BaseMessage] = []
    lines: list[str] = []
    left = tokens
    for message, size in zip(messages, sizes, strict=True):
        line = _line(message, min(share, tokens / size))
        if (left := left - estimate_text(line)) < 0 and part:
            yield part, "\n".join(lines)
            part, lines, left = [], [], tokens - estimate_text(line)
        part.append(message)
        lines.append(line)
    if part:
        yield part, "\n".join(lines)


def _line(message: BaseMessage, share: float) -> str:
    """The words are a JSON string, so that no text can pass for a line of someone else's."""
    calls = (
        f"{call['name']}({clip(compact_json(call['args']), _RESULT_CHARS)})"
        for call in getattr(message, "tool_calls", ())
    )
    text, role = " ".join([text_of(message), *calls]).strip(), "assistant"
    if message.type == "tool":
        text, role = clip(text, _RESULT_CHARS), f"result of {compact_json(message.name)}"
    elif message.type == "human":
        role = "user"
    return f"[{role}] {compact_json(clip(text, max(int(len(text) * share), 30)))}"
