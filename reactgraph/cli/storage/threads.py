"""Saved threads: read, find and delete them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from reactgraph import Lessons, Reflexion, create_agent
from reactgraph.cli.errors import CommandError, UsageError, one_line
from reactgraph.cli.loop import wait_for
from reactgraph.cli.storage.database import Database
from reactgraph.cli.storage.thread_options import delete_options
from reactgraph.graphs.compiled.locks import holding
from reactgraph.testing import ScriptedModel
from reactgraph.trace import Thoughts, Trace

_LONGEST_ID = 200


def config_of(thread_id: str, user: str | None = None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "user_id": user}}


def status_of(state: StateSnapshot) -> str:
    """The stop reason, "paused" or "unfinished"."""
    return "paused" if state.interrupts else state.values.get("stop_reason") or "unfinished"


def check_thread_id(thread_id: str) -> None:
    if not thread_id.strip() or not thread_id.isprintable() or len(thread_id) > _LONGEST_ID:
        raise UsageError(f"A thread's id is 1 to {_LONGEST_ID} printable characters.")


class SavedThreads:
    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def _reader(self) -> Any:
        """A graph with every node, which is all that reading a state takes. It is never run."""
        return create_agent(
            ScriptedModel([]), reflexion=Reflexion(bool), checkpointer=self._database.checkpointer
        )

    def state(self, thread_id: str) -> StateSnapshot:
        with self._reading(thread_id):
            state: StateSnapshot = wait_for(self._reader.aget_state(config_of(thread_id)))
        return state

    def trace(self, thread_id: str, thoughts: Thoughts) -> Trace:
        with self._reading(thread_id):
            return Trace.of_thread(self._reader, config_of(thread_id), thoughts=thoughts)

    @contextmanager
    def _reading(self, thread_id: str) -> Iterator[None]:
        try:
            yield
        except self._database.error_type:
            raise
        except Exception as error:
            raise CommandError(
                f"The thread {thread_id!r} is damaged and was left untouched: {one_line(error)}"
            ) from error

    def require(self, thread_ids: Iterable[str]) -> None:
        known = set(self._database.thread_ids())
        for missing in (each for each in thread_ids if each not in known):
            close = get_close_matches(missing, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else "See: reactgraph threads"
            raise UsageError(f"There is no thread {missing!r}. {hint}")

    def delete(self, thread_ids: Sequence[str]) -> None:
        """In this order, a thread that a failure leaves behind still has its guards."""

        async def delete_checkpoints() -> None:
            for thread_id in thread_ids:
                await self._database.checkpointer.adelete_thread(thread_id)

        with ExitStack() as locks:  # all or none, and no run saves a thread that is half gone
            for thread_id in dict.fromkeys(thread_ids):
                locks.enter_context(holding(self._database.checkpointer, thread_id))
            Lessons.delete_threads(self._database.store, thread_ids)
            wait_for(delete_checkpoints())
            delete_options(self._database.store, thread_ids)
