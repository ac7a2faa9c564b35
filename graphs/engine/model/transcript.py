"""A turn's steps as bounded text, for prompts outside the conversation and for last resorts."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ChatMessage

from reactgraph.graphs.engine.model.prompt import read_log
from reactgraph.graphs.engine.model.wrapping import as_seen
from reactgraph.graphs.messages import (
    is_from_user,
    last_reply,
    question_index,
    question_of,
    text_of,
)
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.parser import LABELS
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Step, clip, resolve
from reactgraph.prompts import Prompts

Steps = Sequence[Mapping[str, Any]]

_ENTRY_CHARS = 600
_TRANSCRIPT_ENTRIES = 18
_FINDINGS = 6
_CALLS_RECALLED = 20


def _call(action: Mapping[str, Any]) -> str:
    return clip(f"{action['name']} {compact_json(action['args'])}", _ENTRY_CHARS)


async def seen_turn(runtime: Runtime, state: State) -> tuple[str, list[Step]]:
    """The question and the turn's steps, with no more than middleware lets the model see."""
    turn, known = state["messages"][max(question_index(state["messages"]), 0) :], runtime.run.seen
    given = [each for each in turn if each.type == "tool" or is_from_user(each)]
    if all(each.id in known for each in given):  # so middleware need not be asked
        seen = list(filter(None, (known[each.id] for each in given)))
    else:
        seen = await as_seen(runtime, state)
    question = next((text_of(m) for m in seen if turn and m.id == turn[0].id), question_of(seen))
    return question, resolve([*state["steps"], *runtime.steps], seen, runtime.prompts)


async def readable_log(runtime: Runtime, state: State) -> list[BaseMessage]:
    """The log for `read_more`. Each message keeps its place, by which the model names it."""
    log: list[BaseMessage] = list(state["messages"])
    if not runtime.parts.is_wrapped:
        return log
    given = {each.id: each for each in read_log(runtime, state).conversation}
    known: Mapping[str | None, BaseMessage | None] = runtime.run.seen
    if not known:  # the run was resumed after the model's step
        known = {each.id: each for each in await as_seen(runtime, state, [*given.values()])}
    for at, whole in enumerate(state["messages"]):
        if (seen := known.get(whole.id)) is None:
            seen = ChatMessage(
                content=runtime.fill("result_removed") * (whole.type == "tool"), role=""
            )
        elif seen.content == given.get(whole.id, whole).content != whole.content:
            # Middleware let its beginning pass, and has yet to see the rest.
            again = await as_seen(runtime, state, [last_reply(log[:at]) or whole, whole])
            seen = next((each for each in again if each.id == whole.id), whole)
        log[at] = seen
    return log


def transcript(steps: Steps, prompts: Prompts, answer: str | None = None) -> str:
    """The steps of the latest attempt."""
    labels, lines = LABELS[prompts.language], []
    for step in (step for step in steps if step["attempt"] == steps[-1]["attempt"]):
        if step["type"] == "action":
            lines.append(f"{labels.action}: {_call(step)}")
        elif step["type"] == "thought" and not step.get("built_in"):
            lines.append(f"{labels.thought}: {clip(step['text'], _ENTRY_CHARS)}")
        elif step["type"] in ("observation", "format_error"):
            lines.append(f"{labels.observation}: {clip(step['text'], _ENTRY_CHARS)}")
    if answer:
        lines.append(f"{labels.final_answer}: {clip(answer, 10 * _ENTRY_CHARS)}")
    return "\n".join(lines[-_TRANSCRIPT_ENTRIES:])


def findings(steps: Steps) -> str:
    """The latest distinct results, one a line. Errors are no findings."""
    return _results(steps, ("ok",), _FINDINGS)


def calls_made(steps: Steps) -> str:
    """The latest calls that did or may have done something, one a line."""
    return _results(steps, ("ok", "timeout", "unknown"), _CALLS_RECALLED)


def _results(steps: Steps, statuses: Sequence[str], most: int) -> str:
    actions = {step["id"]: step for step in steps if step["type"] == "action"}
    lines = dict.fromkeys(
        f"- {_call(step.get('edited') or actions.get(step['id']) or {**step, 'args': {}})}: "
        + clip(" ".join(step["text"].split()), _ENTRY_CHARS)
        for step in steps
        if step["type"] == "observation" and step["status"] in statuses and "reused" not in step
    )
    return "\n".join(list(lines)[-most:])
