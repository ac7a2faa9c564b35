"""A durable record of what `act` has begun, finished and asked, kept by the checkpointer.

LangGraph saves a node's work only when the node ends, and in the background. These entries are
written with a blocking call, as pending writes on the checkpoint from which the calls were
decided. They belong to no task, so LangGraph ignores them and deletes them with the thread; and
they are found from every later checkpoint, forks included.
"""

from functools import partial
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.internals import saver_of
from reactgraph.graphs.messages import stable_key

CHANNEL = "reactgraph:journal"


class Journal:
    """
    Attributes:
        checkpoint: The one that holds the entries, once it is loaded.
    """

    def __init__(self, config: RunnableConfig, namespace: str, checkpoint_id: str | None) -> None:
        saver = saver_of(config)
        assert saver is not None, "Without a checkpointer nothing can be resumed or recorded."
        self._saver = saver
        # Checkpointers know a thread by its id as text, and a node sees it as it was given.
        place = {
            "thread_id": str(config["configurable"].get("thread_id")),
            "checkpoint_ns": namespace,
        }
        self._place: RunnableConfig = {"configurable": {**place, "checkpoint_id": checkpoint_id}}
        self._entries: dict[str, Any] = {}
        self.checkpoint: CheckpointTuple | None = None

    def get(self, key: str) -> Any:
        return self._entries.get(key)

    async def load(self) -> Self:
        self._entries |= await self._read()
        return self

    async def _read(self) -> dict[str, Any]:
        saver = self._saver
        self.checkpoint = saved = await bridge.call(
            partial(saver.get_tuple, self._place), partial(saver.aget_tuple, self._place)
        )
        writes = (saved and saved.pending_writes) or ()
        return {entry["key"]: entry["value"] for _, channel, entry in writes if channel == CHANNEL}

    async def put(self, key: str, value: object) -> None:
        saver = self._saver
        write = (self._place, [(CHANNEL, {"key": key, "value": value})], stable_key(key))
        await bridge.call(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))
        self._entries.setdefault(key, value)

    async def first_written(self, key: str) -> Any:
        """Checkpointers keep the first write of a key, so this tells which run made it."""
        saved = await self._read()
        if key not in saved and self.checkpoint is not None:
            raise RuntimeError(
                f"The checkpointer {type(self._saver).__name__} does not keep pending writes, so "
                "a tool could run twice after a crash. Use one that does."
            )
        return saved.get(key)
