"""A node is an `async` function of state and runtime that returns an update.

`@node` makes it run in sync and async graphs, and adds the steps, usage and time that the runtime
has gathered to its update.
"""

import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from reactgraph.graphs import legacy
from reactgraph.graphs.compiled import bridge, internals
from reactgraph.graphs.compiled.history import require_whole
from reactgraph.graphs.messages import TAG, append_messages, origin_of
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.runtime import RUN, Runtime
from reactgraph.graphs.state import OWN_KEYS, THREAD_FORMAT, Clock, State, Update
from reactgraph.graphs.steps import resolve

Body = Callable[[State, Runtime], Coroutine[Any, Any, Update]]


def applied(state: State, update: Update) -> State:
    """The state as the next node will see it, as far as messages and the turn go."""
    changed: Any = {**state, "turn": {**state["turn"], **update.get("turn", {})}}
    if update.get("messages"):
        changed["messages"] = append_messages(state["messages"], [update["messages"]])
    return cast(State, changed)


def merged(*updates: Update) -> Update:
    whole: Any = {}
    for update in updates:
        for key, value in update.items():
            if key in ("messages", "commands", "turn") and key in whole:
                value = whole[key] | value if key == "turn" else whole[key] + value
            whole[key] = value
    return cast(Update, whole)


class Node(internals.RunnableCallable):
    """
    Attributes:
        waits_for_hooks: Its steps are streamed after the `before_model` hooks that follow it.
    """

    def __init__(
        self, body: Body, name: str, parts: Parts | None = None, waits_for_hooks: bool = False
    ) -> None:
        super().__init__(
            partial(_run_sync, self), partial(_run_async, self), name=name, trace=False
        )
        self.body, self.parts, self.waits_for_hooks = body, parts, waits_for_hooks
        self.__name__, self.__doc__ = name, body.__doc__

    def using(self, parts: Parts) -> "Node":
        return Node(self.body, str(self.name), parts, self.waits_for_hooks)


def node(body: Body) -> Node:
    return Node(body, body.__name__)


def node_before_hooks(body: Body) -> Node:
    """A node whose steps a `before_model` hook may yet change."""
    return Node(body, body.__name__, waits_for_hooks=True)


def _run_sync(node: Node, state: Any, config: RunnableConfig) -> Any:
    return bridge.run_sync(_run(node, state, config))


async def _run_async(node: Node, state: Any, config: RunnableConfig) -> Any:
    return await bridge.run_async(_run(node, state, config))


async def _run(node: Node, state: State, config: RunnableConfig) -> Any:
    if (parts := node.parts) is None or (run := config["configurable"].get(RUN)) is None:
        raise TypeError(
            f"The node {node.name!r} works only in a reactgraph.graph.ReActGraph, whose "
            "compiled graph starts each turn and saves each step. A plain StateGraph does not."
        )
    run.check()
    saved: Any = state.get("turn") or {}
    before: Update = {"turn": {}}
    if saved.get("format") != THREAD_FORMAT:
        before, saved = await legacy.upgrade(parts, state, config), {}
        state = applied({**state, **before, "messages": state["messages"]}, before)  # type: ignore[typeddict-item]
    if callable(choose := parts.settings.budget) and state["turn"]["budget"] is None:
        graph = config["configurable"][internals.RUNTIME]
        before["turn"]["budget"] = parts.choose_budget(choose, graph)
        state = applied(state, {"turn": before["turn"]})
    if (origin := origin_of(state["messages"])) != state["turn"]["origin"]:
        before["turn"]["origin"] = origin
        if saver := internals.saver_of(config):
            await require_whole(saver, internals.checkpoint_of(config))
    runtime = Runtime(parts, run, state, config)
    runtime.is_live = not (node.waits_for_hooks and parts.middleware.hooks["before_model"])
    if (unsent := state["turn"]["unsent"]) and runtime.is_live:
        for step in resolve(state["steps"][-unsent:], state["messages"], runtime.prompts):
            runtime.graph.stream_writer(step)
    has_bare_answer = internals.review_answers(config)
    try:
        update = merged(before, await node.body(state, runtime))
    except ProviderError as error:
        error.usage, error.steps = runtime.meter.usage, list(map(dict, runtime.trace(state)))
        raise
    except GraphInterrupt:
        if has_bare_answer:
            await internals.erase_bare_answer(config)
        raise
    if has_bare_answer and internals.namespace_of(config) and internals.bare_answer(config) is None:
        await internals.erase_bare_answer(config)
    return _completed(update, state, runtime, saved)


def _completed(update: Update, state: State, runtime: Runtime, saved: Any) -> Any:
    meter, turn = runtime.meter, update["turn"]
    turn["clock"] = Clock(seconds=round(meter.seconds, 4), stamp=time.time())
    turn["longest_reply"] = meter.longest_reply
    turn["unsent"] = 0 if runtime.is_live else state["turn"]["unsent"] + len(runtime.steps)
    changes: Any = {k: v for k, v in turn.items() if k not in saved or saved[k] != v}
    update["turn"] = changes
    if runtime.steps:
        update["steps"] = runtime.steps
    if meter.usage is not state["usage"]:
        update["usage"], update["thread_usage"] = meter.usage, meter.thread_usage
    if not update.get("messages"):
        update.pop("messages", None)
    for message in update.get("messages", ()):
        if "kind" in message.additional_kwargs.get(TAG, ()):
            internals.hide_from_message_streams(runtime.config, str(message.id))
    commands = update.pop("commands", None)
    return [Command(update=update), *map(_theirs_only, commands)] if commands else update


def _theirs_only(command: Command[Any]) -> Command[Any]:
    """A hook may hand back the whole state, and a tool that of another agent."""
    if command.graph or not isinstance(command.update, dict):
        return command
    kept = {key: value for key, value in command.update.items() if key not in OWN_KEYS}
    return replace(command, update=kept)
