"""A durable record of what `act` has begun, finished and asked, kept by the checkpointer.

LangGraph saves a node's work only when the node ends, and in the background. These entries are
written with a blocking call, as pending writes on the checkpoint from which the calls were
decided. They belong to no task, so LangGraph ignores them and deletes them with the thread; and
they are found from every later checkpoint, forks included.
"""

import json
from functools import partial
from typing import Any, Self
from uuid import UUID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.internals import Saver, saver_of
from reactgraph.graphs.runtime.invocation import Invocation
from reactgraph.graphs.runtime.node import NodeRuntime

_CHANNEL = "reactgraph:journal"
_NAMESPACE = UUID("6f1d3c0e-5a0b-4b53-9d57-0c1f6b7e2a41")


def stable_key(*parts: object) -> str:
    return str(uuid5(_NAMESPACE, json.dumps(parts, sort_keys=True, default=str)))


def graph_namespace(config: RunnableConfig) -> str:
    """A node's namespace, less its last part, is its graph's."""
    return str(config["configurable"].get("checkpoint_ns", "")).rpartition("|")[0]


class Journal:
    """With no checkpointer nothing can be resumed, and nothing is recorded.

    Attributes:
        checkpoint: The one that holds the entries, once it is loaded.
    """

    def __init__(
        self, saver: Saver | None, thread_id: object, namespace: str, checkpoint_id: str | None
    ) -> None:
        self._saver = saver
        # Checkpointers know a thread by its id as text, and a node sees it as it was given.
        place = {"thread_id": str(thread_id), "checkpoint_ns": namespace}
        self._place: RunnableConfig = {"configurable": {**place, "checkpoint_id": checkpoint_id}}
        self._entries: dict[str, Any] = {}
        self.checkpoint: CheckpointTuple | None = None
        self._invocation: Invocation | None = None

    @classmethod
    async def open(cls, runtime: NodeRuntime, checkpoint_id: str | None) -> Self:
        config, info = runtime.config, runtime.graph.execution_info
        journal = cls(
            saver_of(config),
            config["configurable"].get("thread_id"),
            graph_namespace(config),
            checkpoint_id or (info.checkpoint_id if info else None),
        )
        journal._invocation = invocation = runtime.invocation
        # Calls that this run has only just decided, alone on the thread, can have no entries.
        is_new = invocation.trusts_journal and checkpoint_id == invocation.decided_at
        invocation.decided_at = ""
        return journal if is_new else await journal.load()

    @property
    def is_durable(self) -> bool:
        return self._saver is not None

    def get(self, key: str) -> Any:
        return self._entries.get(key)

    async def load(self) -> Self:
        self._entries |= await self._read()
        return self

    async def _read(self) -> dict[str, Any]:
        if (saver := self._saver) is None:
            return {}
        self.checkpoint = saved = await bridge.call(
            partial(saver.get_tuple, self._place), partial(saver.aget_tuple, self._place)
        )
        writes = (saved and saved.pending_writes) or ()
        return {entry["key"]: entry["value"] for _, channel, entry in writes if channel == _CHANNEL}

    async def put(self, key: str, value: object) -> None:
        if (saver := self._saver) is not None:
            write = (self._place, [(_CHANNEL, {"key": key, "value": value})], stable_key(key))
            await bridge.call(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))
            self._entries.setdefault(key, value)

    async def claim(self, key: str, token: object) -> bool:
        """Whether this run is the first to write `key`. Checkpointers keep the first write."""
        if self.get(key) is not None:
            return False
        await self.put(key, token)
        if self._invocation and self._invocation.trusts_journal:
            return True
        saved = await self._read()
        if key not in saved and self.checkpoint is not None:
            raise RuntimeError(
                f"The checkpointer {type(self._saver).__name__} does not keep pending writes, so "
                "a tool could run twice after a crash. Use one that does."
            )
        if self._invocation:
            self._invocation.trusts_journal = self._invocation.is_exclusive and key in saved
        return saved.get(key) in (token, None)
