"""How the earlier turns of a thread ended, from the last checkpoint of each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT
from langgraph.constants import START
from langgraph.types import StateSnapshot

from reactgraph.graphs.messages import is_from_user
from reactgraph.trace.failures import INTERRUPTED, saved_error


class _Checkpoint(NamedTuple):
    parent: str | None
    ending: dict[str, Any]
    is_input: bool
    question: str | None


def endings_before(agent: Any, state: StateSnapshot) -> dict[str, dict[str, Any]]:
    """Keys of a result, by the id of each question that was asked on the way to `state`.

    The checkpoints are read as they were saved, because a snapshot of each would rebuild the log.
    """
    place = state.config["configurable"]
    thread = {"thread_id": place["thread_id"], "checkpoint_ns": place.get("checkpoint_ns", "")}
    saved = {
        each.checkpoint["id"]: _read(each, agent)
        for each in agent.checkpointer.list({"configurable": thread})
    }
    endings: dict[str, dict[str, Any]] = {}
    step, ending = saved.get(place.get("checkpoint_id")), None
    while step:  # by parents, so that the branches of time travel stay out
        parent = saved.get(step.parent)
        if step.is_input:
            if step.question and ending:
                endings.setdefault(step.question, ending)
            if step.question or not ending:  # an input with no question goes on with the last one
                ending = parent.ending if parent else None
        step = parent
    return endings


def _read(saved: CheckpointTuple, agent: Any) -> _Checkpoint:
    values = saved.checkpoint["channel_values"]
    parent = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
    is_input = saved.metadata.get("source") == "input"
    question = _question_id(values.get(START)) if is_input else None
    return _Checkpoint(parent, _ending(saved, agent), is_input, question)


def _question_id(given: object) -> str | None:
    messages = given.get("messages") if isinstance(given, Mapping) else None
    newest_first = reversed(messages) if isinstance(messages, list) else ()
    return next(
        (m.id for m in newest_first if isinstance(m, BaseMessage) and is_from_user(m)), None
    )


def _ending(saved: CheckpointTuple, agent: Any) -> dict[str, Any]:
    """As it would be if the turn went no further."""
    values = saved.checkpoint["channel_values"]
    if "stop_reason" not in values:  # another graph wrote it
        return {}
    ending = {"stop_reason": values["stop_reason"], "answer": values.get("answer")}
    if "usage" in values:
        ending["usage"] = agent.channels["usage"].from_checkpoint(values["usage"]).get()
    if not ending["stop_reason"]:
        writes = {channel: value for _, channel, value in saved.pending_writes or ()}
        if INTERRUPT in writes:
            ending["interrupts"] = writes[INTERRUPT]
        else:  # a run that was cancelled or killed writes nothing
            ending["error"] = saved_error(writes[ERROR]) if ERROR in writes else INTERRUPTED
    return ending
