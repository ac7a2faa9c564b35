"""A node is an `async` function of state and runtime that returns an update.

`@node` makes it run in sync and async graphs, and adds the steps, usage and time that the runtime
has gathered to its update.
"""

import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from reactgraph.graphs import migration
from reactgraph.graphs.budget import Meter
from reactgraph.graphs.config import Settings
from reactgraph.graphs.history import origin_of, require_whole
from reactgraph.graphs.messages import append_messages, tags_of
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.graphs.runtime import bridge, internals
from reactgraph.graphs.runtime.invocation import Invocation
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import OWN_KEYS, Clock, State, add_usage, no_usage
from reactgraph.graphs.steps import Step, resolve
from reactgraph.graphs.tool_calls.journal import graph_namespace
from reactgraph.graphs.turns import first_turn

# Keys of the state, of which "turn" may be partial; and "commands", for further `Command`s.
Update = dict[str, Any]


class Runtime(NodeRuntime):
    """What a node has besides the state."""

    def __init__(
        self, settings: Settings, state: State, config: RunnableConfig, invocation: Invocation
    ) -> None:
        turn, info = state["turn"], settings.reasoner.info
        budget = settings.budget_of(turn["budget"])
        # Time between nodes counts, unless the run was paused or dead meanwhile.
        between = max(0.0, time.time() - max(turn["clock"]["stamp"], invocation.began))
        meter = Meter(
            budget,
            state["usage"],
            seconds=turn["clock"]["seconds"] + between,
            longest_reply=turn["longest_reply"],
            price=partial(info.cost, budget),
            model_window=info.window,
            parent=invocation.parent,
        )
        super().__init__(config, invocation, turn, meter, settings.prompts)
        self.settings = settings

    def trace(self, state: State) -> list[Step]:
        """The turn's steps so far, with the text of each observation."""
        return resolve([*state["steps"], *self.steps], state["messages"], self.prompts)


Body = Callable[[State, Runtime], Coroutine[Any, Any, Update]]


def applied(state: State, *updates: Update) -> State:
    """The state as the next node will see it, as far as messages and the turn go."""
    changed = cast(dict[str, Any], dict(state))
    for update in updates:
        if update.get("messages"):
            changed["messages"] = append_messages(changed["messages"], [update["messages"]])
        changed["turn"] = {**changed["turn"], **update.get("turn", {})}
    return cast(State, changed)


def merged(*updates: Update) -> Update:
    whole: Update = {}
    for update in updates:
        for key, value in update.items():
            if key in ("messages", "commands", "turn") and key in whole:
                value = whole[key] | value if key == "turn" else whole[key] + value
            whole[key] = value
    return whole


class Node(internals.RunnableCallable):
    """
    Attributes:
        waits_for_hooks: Its steps are streamed after the `before_model` hooks that follow it.
    """

    def __init__(
        self, body: Body, name: str, settings: Settings | None = None, waits_for_hooks: bool = False
    ) -> None:
        super().__init__(
            partial(_run_sync, self), partial(_run_async, self), name=name, trace=False
        )
        self.body, self.settings, self.waits_for_hooks = body, settings, waits_for_hooks
        self.__name__, self.__doc__ = name, body.__doc__

    def using(self, settings: Settings) -> "Node":
        return Node(self.body, str(self.name), settings, self.waits_for_hooks)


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
    invocation = Invocation.of(config)
    if node.settings is None or invocation is None:
        raise TypeError(
            f"The node {node.name!r} works only in a reactgraph.graph.ReActGraph, whose "
            "compiled graph starts each turn and saves each step. A plain StateGraph does not."
        )
    invocation.check()
    saved = state.get("turn") or {}
    state, runtime, before = await _prepare(node.settings, state, config, invocation)
    runtime.is_live = not (node.waits_for_hooks and node.settings.middleware.hooks["before_model"])
    unsent = state["turn"]["unsent"]
    if unsent and runtime.is_live:
        for step in resolve(state["steps"][-unsent:], state["messages"], runtime.prompts):
            runtime.graph.stream_writer(step)
    internals.drop_stale_answer(config)
    has_bare_answer = internals.bare_answer(config) is not None
    try:
        update = merged(before, await node.body(state, runtime))
    except ProviderError as error:
        error.usage, error.steps = runtime.meter.usage, runtime.trace(state)
        raise
    except GraphInterrupt:
        if has_bare_answer:
            await _erase_bare_answer(config)
        raise
    if has_bare_answer and graph_namespace(config) and internals.bare_answer(config) is None:
        await _erase_bare_answer(config)
    return _completed(update, state, runtime, saved)


async def _prepare(
    settings: Settings, state: State, config: RunnableConfig, invocation: Invocation
) -> tuple[State, Runtime, Update]:
    """The state in today's format, checked for gaps; and the update that keeps it so."""
    old: Any = state.get("turn") or {}
    update: Update = {"turn": {}}
    if is_old := not migration.is_current(old):
        update["turn"] = migration.upgraded_turn(
            old, first_turn(settings, state["messages"], config)
        )
        update["usage"] = {**no_usage(), **state.get("usage", {})}
        update["thread_usage"] = migration.usage_in(state["messages"])
        state = cast(State, {**state, **update})
    if state["turn"]["budget"] is None and callable(settings.budget):
        update["turn"]["budget"] = settings.choose_budget(internals.runtime_of(config))
        state = applied(state, update)
    if (origin := origin_of(state)) != state["turn"]["origin"]:
        update["turn"]["origin"] = origin
        if saver := internals.saver_of(config):
            place = {"thread_id": str(config["configurable"].get("thread_id"))}
            place["checkpoint_ns"] = namespace = graph_namespace(config)
            place["checkpoint_id"] = config["configurable"]["checkpoint_map"][namespace]
            await require_whole(saver, {"configurable": place})
    runtime = Runtime(settings, state, config, invocation)
    if is_old:
        update = merged(update, await migration.handed_over(runtime, state, old))
        state = applied(state, update)
    return state, runtime, update


async def _erase_bare_answer(config: RunnableConfig) -> None:
    if saver := internals.saver_of(config):
        write = internals.erasing_bare_answer(config)
        await bridge.call(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))


def _completed(update: Update, state: State, runtime: Runtime, saved: Mapping[str, Any]) -> Any:
    turn, meter = state["turn"], runtime.meter
    changes = {
        **update["turn"],
        "clock": Clock(seconds=round(meter.seconds, 4), stamp=time.time()),
        "longest_reply": meter.longest_reply,
        "unsent": 0 if runtime.is_live else turn["unsent"] + len(runtime.steps),
    }
    saved = {} if "format" in changes else saved
    update["turn"] = {k: v for k, v in changes.items() if k not in saved or saved[k] != v}
    if runtime.steps:
        update["steps"] = runtime.steps
    if meter.added["model_calls"] or meter.added["tool_calls"]:
        update["usage"] = meter.usage
        update["thread_usage"] = add_usage(state["thread_usage"], meter.added)
    if messages := update.pop("messages", None):
        update["messages"] = messages
        notes = [message.id for message in messages if "kind" in tags_of(message)]
        internals.hide_from_message_streams(runtime.config, notes)
    commands = update.pop("commands", None)
    return [Command(update=update), *map(_theirs_only, commands)] if commands else update


def _theirs_only(command: Command[Any]) -> Command[Any]:
    """A hook may hand back the whole state, and a tool that of another agent."""
    if command.graph or not isinstance(command.update, dict):
        return command
    kept = {key: value for key, value in command.update.items() if key not in OWN_KEYS}
    return replace(command, update=kept)
