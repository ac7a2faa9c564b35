"""List a thread's history without reading every older checkpoint again for each one."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from reactgraph.graphs.compiled import bridge, internals


def remembering(graph: internals.CompiledGraph, config: RunnableConfig) -> RunnableConfig:
    """`config`, with a saver that replays the log from the checkpoints that it has just listed."""
    saver = graph.saver_for(internals.ensure_config(config))
    if not isinstance(saver, BaseCheckpointSaver):
        return config
    settings = {**config.get("configurable", {}), internals.SAVER: _Remembering(saver)}
    return {**config, "configurable": settings}


class _Remembering(BaseCheckpointSaver[Any]):
    def __init__(self, saver: internals.Saver) -> None:
        super().__init__(serde=saver.serde)
        self._saver = saver
        self._listed: dict[str, CheckpointTuple] = {}
        self._older: dict[tuple[str, str], Any] = {}

    def with_allowlist(self, *args: Any, **kwargs: Any) -> "_Remembering":
        return self  # the saver inside has it already

    def list(self, config: RunnableConfig | None, **kwargs: Any) -> Iterator[CheckpointTuple]:
        for saved in self._saver.list(config, **kwargs):
            yield self._listed.setdefault(saved.checkpoint["id"], saved)

    async def alist(
        self, config: RunnableConfig | None, **kwargs: Any
    ) -> AsyncIterator[CheckpointTuple]:
        async for saved in self._saver.alist(config, **kwargs):
            yield self._listed.setdefault(saved.checkpoint["id"], saved)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._listed.get(_id(config)) or self._saver.get_tuple(config)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._listed.get(_id(config)) or await self._saver.aget_tuple(config)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Any) -> Any:
        return {name: bridge.run_sync(self._history(config, name)) for name in channels}

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Any) -> Any:
        return {name: await bridge.run_async(self._history(config, name)) for name in channels}

    async def _history(self, config: RunnableConfig, channel: str) -> Any:
        """That of the parent, and the parent's writes. Only the oldest is read from the saver."""
        chain, saved = [], self._listed.get(_id(config))
        while (history := self._older.get((_id(config), channel))) is None:
            parent = self._listed.get(_id(saved.parent_config)) if saved else None
            if parent is None:
                wanted: dict[str, Any] = {"config": config, "channels": [channel]}
                found = await bridge.call(
                    partial(self._saver.get_delta_channel_history, **wanted),
                    partial(self._saver.aget_delta_channel_history, **wanted),
                )
                history = self._older[_id(config), channel] = found[channel]
                break
            chain.append((_id(config), parent))
            if channel in parent.checkpoint["channel_values"]:
                history = {"seed": parent.checkpoint["channel_values"][channel], "writes": []}
                break
            config, saved = parent.config, parent
        for checkpoint_id, parent in reversed(chain):
            added = [write for write in parent.pending_writes or () if write[1] == channel]
            history = {**history, "writes": [*history["writes"], *added]} if added else history
            self._older[checkpoint_id, channel] = history
        return history


def _id(config: RunnableConfig | None) -> str:
    return str(config["configurable"].get("checkpoint_id")) if config else ""
