"""A thread's log is rebuilt from all its checkpoints, so a missing one must not go unnoticed."""

from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.internals import Saver, updates_since_snapshot


async def require_whole(saver: Saver, checkpoint: RunnableConfig) -> None:
    """For when the log no longer begins where it did: was that an edit, or a loss?"""
    saved = await bridge.call(
        partial(saver.get_tuple, checkpoint), partial(saver.aget_tuple, checkpoint)
    )
    if saved is None or not (updates := updates_since_snapshot(saved.metadata, "messages")):
        return
    wanted: dict[str, Any] = {"config": saved.config, "channels": ["messages"]}
    history = await bridge.call(
        partial(saver.get_delta_channel_history, **wanted),
        partial(saver.aget_delta_channel_history, **wanted),
    )
    if len(history["messages"]["writes"]) < updates:
        raise RuntimeError(
            f"Thread {checkpoint['configurable']['thread_id']!r} has lost earlier checkpoints, "
            "and with them part of its conversation. Each checkpoint holds only what is new, so "
            "use a checkpointer that keeps them all, and delete whole threads only."
        )
