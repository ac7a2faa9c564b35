"""A durable record of what `act` has begun, finished and asked, kept by the checkpointer.

LangGraph saves a node's work only when the node ends, and in the background. These entries are
written with a blocking call, as pending writes on the checkpoint from which the calls were
decided. They belong to no task, so LangGraph ignores them and deletes them with the thread; and
they are found from every later checkpoint, forks included.
"""

import json
from functools import partial
from typing import Any
from uuid import UUID, uuid5

from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.runtime.effects import Flow, wait
from reactgraph.graphs.runtime.internals import saver_of
from reactgraph.graphs.runtime.visit import Visit

_CHANNEL = "reactgraph:journal"
_NAMESPACE = UUID("6f1d3c0e-5a0b-4b53-9d57-0c1f6b7e2a41")


def stable_key(*parts: object) -> str:
    return str(uuid5(_NAMESPACE, json.dumps(parts, sort_keys=True, default=str)))


class Journal:
    """With no checkpointer nothing can be resumed, and nothing is recorded."""

    def __init__(self, visit: Visit) -> None:
        self._saver = saver_of(visit.config)
        settings = visit.config["configurable"]
        info = visit.runtime.execution_info
        self._place: RunnableConfig = {
            "configurable": {
                "thread_id": settings.get("thread_id"),
                # The node's namespace, less its last part, is the graph's.
                "checkpoint_ns": settings.get("checkpoint_ns", "").rpartition("|")[0],
                "checkpoint_id": visit.turn.get("journal_at") or (info and info.checkpoint_id),
            }
        }
        self._entries: dict[str, Any] = {}

    @property
    def is_durable(self) -> bool:
        return self._saver is not None

    def get(self, key: str) -> Any:
        return self._entries.get(key)

    def load(self) -> Flow[None]:
        if (saver := self._saver) is not None:
            saved = yield from wait(
                partial(saver.get_tuple, self._place), partial(saver.aget_tuple, self._place)
            )
            for _, channel, entry in (saved and saved.pending_writes) or ():
                if channel == _CHANNEL:
                    self._entries[entry["key"]] = entry["value"]

    def put(self, key: str, value: object) -> Flow[None]:
        if (saver := self._saver) is not None:
            write = (self._place, [(_CHANNEL, {"key": key, "value": value})], stable_key(key))
            yield from wait(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))
            self._entries.setdefault(key, value)

    def claim(self, key: str, token: object) -> Flow[bool]:
        """Whether this run is the first to write `key`. Checkpointers keep the first write."""
        if self.get(key) is not None:
            return False
        yield from self.put(key, token)
        yield from self.load()
        return self.get(key) in (token, None)
