"""Keep calls at most once when the agent is a node of a host graph.

A subgraph's run is saved under the id of the host's checkpoint. So that checkpoint must be saved
before any tool starts, and a host that replays it under a new id must be led back to the run.
"""

import re
import time
from collections.abc import Sequence

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.internals import namespace_of
from reactgraph.graphs.journal import Journal
from reactgraph.graphs.messages import stable_key
from reactgraph.graphs.runtime import Runtime

_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.005


def host_key(config: RunnableConfig, messages: Sequence[BaseMessage]) -> str:
    """Names this use of the agent in the host's step, whatever ids the step gets."""
    nodes = re.sub(r":[^|]*", "", config["configurable"]["checkpoint_ns"])
    path = config.get("metadata", {}).get("langgraph_path", ())[:2]
    return f"run:{stable_key(nodes, path, [message.text for message in messages[-1:]])}"


async def tell_host(runtime: Runtime) -> None:
    config, own = runtime.config, namespace_of(runtime.config)
    for namespace, checkpoint_id in config["configurable"]["checkpoint_map"].items():
        if namespace != own:
            journal = await _saved(config, namespace, checkpoint_id)
            if not namespace:
                await journal.put(str(runtime.run.host_key), own)
    runtime.run.host_key = None


async def unfinished_run(config: RunnableConfig, key: str) -> str | None:
    """The namespace of a run that began tools from the checkpoint which the host now replays."""
    settings = config["configurable"]
    if (checkpoint_id := settings["checkpoint_map"].get("")) is None:
        return None
    current = await _saved(config, "", checkpoint_id)
    taken_up = f"continues:{settings['checkpoint_ns']}:{key}"
    if namespace := current.get(taken_up):
        return str(namespace)
    journal = current
    while (saved := journal.checkpoint) and saved.metadata.get("source") == "fork":
        if saved.parent_config is None:
            break
        journal = await _saved(config, "", saved.parent_config["configurable"]["checkpoint_id"])
        if namespace := journal.get(key):
            run = await Journal(config, namespace, None).load()
            if not run.checkpoint or run.checkpoint.checkpoint["channel_values"].get("stop_reason"):
                return None  # it was finished, so the host means to have it done again
            await current.put(taken_up, namespace)
            return str(namespace)
    return None


async def _saved(config: RunnableConfig, namespace: str, checkpoint_id: str) -> Journal:
    """By default a host saves its checkpoints in the background."""
    journal = Journal(config, namespace, checkpoint_id)
    began = time.monotonic()
    while (await journal.load()).checkpoint is None:
        if (waited := time.monotonic() - began) > _PATIENCE_SECONDS:
            raise RuntimeError(
                "The host graph has not saved its checkpoint, so a tool could run twice after a "
                "crash. Check its checkpointer."
            )
        await bridge.sleep(max(_POLL_SECONDS, waited / 10))
    return journal
