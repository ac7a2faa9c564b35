"""Every private name of LangGraph and LangChain that we use, so an upgrade checks one file."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from langchain.agents._subagent_transformer import SubagentTransformer
from langchain.agents.middleware._trace_policy import _node_trace_policy as node_trace_policy
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_REPLAY_STATE,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    CONFIG_KEY_STREAM,
    CONFIG_KEY_TASK_ID,
    NULL_TASK_ID,
    RESUME,
)
from langgraph._internal._runnable import RunnableCallable
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.graph import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._read import ChannelRead
from langgraph.pregel._utils import is_xxh3_128_hexdigest
from langgraph.types import Send, StateSnapshot, _interrupt_id

from reactgraph.graphs.compiled import bridge

__all__ = [
    "RunnableCallable",
    "SubagentTransformer",
    "ensure_config",
    "node_trace_policy",
]

Saver = BaseCheckpointSaver[Any]

RUNTIME, SAVER, TASK = CONFIG_KEY_RUNTIME, CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_TASK_ID
DURABILITY = CONFIG_KEY_DURABILITY
_SUBGRAPHS_PER_CALL = 1000


class CompiledGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """Gives names of our own to the private methods that the agent calls or overrides."""

    def saver_for(self, config: RunnableConfig) -> Saver | None:
        return self._resolve_checkpointer(config)

    def _prepare_state_snapshot(
        self, config: RunnableConfig, saved: CheckpointTuple | None, **kwargs: Any
    ) -> StateSnapshot:
        snapshot = super()._prepare_state_snapshot(config, saved, **kwargs)
        return self.finish_snapshot(snapshot, kwargs["saver"])

    async def _aprepare_state_snapshot(
        self, config: RunnableConfig, saved: CheckpointTuple | None, **kwargs: Any
    ) -> StateSnapshot:
        snapshot = await super()._aprepare_state_snapshot(config, saved, **kwargs)
        return await self.afinish_snapshot(snapshot, kwargs["saver"])

    def finish_snapshot(self, snapshot: StateSnapshot, saver: Saver) -> StateSnapshot:
        return snapshot

    async def afinish_snapshot(self, snapshot: StateSnapshot, saver: Saver) -> StateSnapshot:
        return snapshot

    def on_input(
        self, begin: Callable[[Any, Any, RunnableConfig], tuple[Any, Mapping[str, Any]]]
    ) -> None:
        """Call `begin(input, state, config)` for each new input, without spending a node on it.

        It returns the input to use, and other writes.
        """
        keys = list(self.builder.channels)

        def run(given: Any, config: RunnableConfig) -> Any:
            given, writes = begin(given, ChannelRead.do_read(config, select=keys), config)
            config["configurable"][CONFIG_KEY_SEND](list(writes.items()))
            return given

        async def arun(given: Any, config: RunnableConfig) -> Any:
            return run(given, config)

        self.nodes[START].writers.insert(0, RunnableCallable(run, arun, trace=False))


def untraced(route: Callable[[Any], str], reads: Any) -> RunnableCallable:
    """Left to itself, LangGraph would trace each choice and, in async runs, give it a thread."""

    def choose(state: Any) -> str:
        return route(state)

    async def achoose(state: Any) -> str:
        return route(state)

    choose.__annotations__["state"] = reads
    return RunnableCallable(choose, achoose, name=route.__name__, trace=False)


def unless_routed(ends: list[str], branches: list[Any], others: list[str]) -> RunnableCallable:
    """Takes these edges and branches, unless the node has sent the run to one of `others`."""

    def go_on(state: Any, config: RunnableConfig) -> list[Any]:
        if ChannelRead.do_read(config, select=[f"branch:to:{each}" for each in others], fresh=True):
            return []
        chosen = list(ends)
        for branch in branches:
            choice = branch.path.invoke(state, config)
            for each in choice if isinstance(choice, list | tuple) else [choice]:
                chosen.append(
                    branch.ends[each] if branch.ends and not isinstance(each, Send) else each
                )
        return chosen

    async def ago_on(state: Any, config: RunnableConfig) -> list[Any]:
        return go_on(state, config)

    return RunnableCallable(go_on, ago_on, name="go_on", trace=False)


def namespace_of(config: RunnableConfig) -> str:
    """A node's namespace, less its last part, is its graph's."""
    return str(config["configurable"].get("checkpoint_ns", "")).rpartition("|")[0]


def checkpoint_of(config: RunnableConfig, namespace: str | None = None) -> RunnableConfig:
    """The checkpoint from which a node's graph runs, or a graph around it."""
    settings = config["configurable"]
    namespace = namespace_of(config) if namespace is None else namespace
    place = {"thread_id": str(settings.get("thread_id")), "checkpoint_ns": namespace}
    return {"configurable": {**place, "checkpoint_id": settings["checkpoint_map"].get(namespace)}}


def saver_of(config: RunnableConfig) -> Saver | None:
    """The checkpointer in force: the agent's own, a host graph's or a server's."""
    saver = config["configurable"].get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def host_streams_events(config: RunnableConfig) -> bool:
    stream = config["configurable"].get(CONFIG_KEY_STREAM)
    return stream is not None and "custom" in stream.modes


def host_is_resuming(config: RunnableConfig) -> bool:
    return bool(config["configurable"].get(CONFIG_KEY_RESUMING))


def resuming_in(config: RunnableConfig, namespace: str) -> dict[str, Any]:
    """`configurable` entries with which a subgraph goes on with the run saved in `namespace`."""
    scratchpad = config["configurable"][CONFIG_KEY_SCRATCHPAD]
    scratchpad.subgraph_counter()  # a later subgraph of the same node keeps its number
    return {
        "checkpoint_ns": namespace,
        CONFIG_KEY_RESUMING: True,
        CONFIG_KEY_REPLAY_STATE: None,
        CONFIG_KEY_SCRATCHPAD: replace(scratchpad, subgraph_counter=lambda: 0),
    }


def message_streams(config: RunnableConfig) -> list[StreamMessagesHandler]:
    handlers = getattr(config.get("callbacks"), "handlers", ())
    return [each for each in handlers if isinstance(each, StreamMessagesHandler)]


def hide_from_message_streams(config: RunnableConfig, message_id: str) -> None:
    for stream in message_streams(config):
        stream.seen.add(message_id)


def hide_run_from_message_streams(config: RunnableConfig, run_id: UUID) -> None:
    for stream in message_streams(config):
        stream.metadata.pop(run_id, None)


def names_its_pauses(resume: Any) -> bool:
    """LangGraph's own test for a `Command(resume=...)` that maps ids to answers."""
    return isinstance(resume, dict) and all(is_xxh3_128_hexdigest(str(key)) for key in resume)


def review_answers(config: RunnableConfig) -> bool:
    """Whether a node has a bare answer. A stale one is dropped, since LangGraph takes the id of a
    node's first interrupt as an answer to any later one."""
    settings = config["configurable"]
    if by_id := settings.get(CONFIG_KEY_RESUME_MAP):
        answers, namespace = settings[CONFIG_KEY_SCRATCHPAD].resume, settings["checkpoint_ns"]
        is_repeat = len(answers) > 1 and _interrupt_id(namespace, 0) in by_id
        if is_repeat and _interrupt_id(namespace, len(answers) - 1) not in by_id:
            answers.pop()
    return settings[CONFIG_KEY_SCRATCHPAD].get_null_resume(False) is not None


def answers_by_id(config: RunnableConfig) -> Mapping[str, Any]:
    return config["configurable"].get(CONFIG_KEY_RESUME_MAP) or {}


def bare_answer(config: RunnableConfig, *, consume: bool = False) -> Any:
    """The value of a `Command(resume=...)` that names no interrupt, or None."""
    return config["configurable"][CONFIG_KEY_SCRATCHPAD].get_null_resume(consume)


async def erase_bare_answer(config: RunnableConfig) -> None:
    """LangGraph keeps a used answer, and gives it to the next pause."""
    if saver := saver_of(config):
        write = (checkpoint_of(config, ""), [(RESUME, None)], NULL_TASK_ID)
        await bridge.call(partial(saver.put_writes, *write), partial(saver.aput_writes, *write))


def own_interrupts(
    config: RunnableConfig, position: int, earlier: list[Any], fresh: list[Any]
) -> dict[str, Any]:
    """`configurable` entries that give one tool call its own `interrupt()` sequence.

    LangGraph matches answers to interrupts by their order within a node, which calls that run
    side by side would scramble. `earlier` holds the answers this call has had, and grows when it
    takes the one in `fresh`.
    """
    settings = config["configurable"]

    def take_fresh(consume: bool = False) -> Any:
        if not fresh:
            return None
        return fresh.pop() if consume else fresh[0]

    def send(writes: Sequence[tuple[str, Any]]) -> None:
        settings[CONFIG_KEY_SEND]([write for write in writes if write[0] != RESUME])

    scratchpad = replace(
        settings[CONFIG_KEY_SCRATCHPAD],
        resume=earlier,
        get_null_resume=take_fresh,
        interrupt_counter=itertools.count().__next__,
        subgraph_counter=itertools.count(position * _SUBGRAPHS_PER_CALL).__next__,
    )
    # The ids that the caller has named are those of this graph's pauses, not of one in the tool.
    return {CONFIG_KEY_SCRATCHPAD: scratchpad, CONFIG_KEY_SEND: send, CONFIG_KEY_RESUME_MAP: None}


def updates_since_snapshot(metadata: Mapping[str, Any], channel: str) -> int:
    """In how many steps a `DeltaChannel` was written since it was last saved whole."""
    return int((metadata.get("counters_since_delta_snapshot") or {}).get(channel, (0, 0))[0])


class WholeInputTool(BaseTool):
    """Has a tool's callbacks and error handling, and hands each input to `invoker` untouched."""

    invoker: Any

    @classmethod
    def like(cls, tool: BaseTool, invoker: Any) -> BaseTool:
        settings = {name: getattr(tool, name) for name in BaseTool.model_fields}
        return cls.model_construct(**settings, invoker=invoker)

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> Any:
        return self.invoker.shown(tool_input) if self.invoker.injected else tool_input

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        return (tool_input, tool_call_id), {}

    def _run(self, *given: Any, config: RunnableConfig, run_manager: Any) -> Any:
        return self.invoker.run(*given, config, run_manager)

    async def _arun(self, *given: Any, config: RunnableConfig, run_manager: Any) -> Any:
        return await self.invoker.arun(*given, config, run_manager)


def parses_own_way(tool: BaseTool) -> bool:
    names = ("_parse_input", "_to_args_and_kwargs", "tool_call_schema", "get_input_schema")
    return any(getattr(type(tool), name) is not getattr(BaseTool, name) for name in names)


def parse_own_way(
    tool: BaseTool, arguments: dict[str, Any], call_id: str | None
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return tool._to_args_and_kwargs(arguments, call_id)


def has_inferred_schema(tool: BaseTool) -> bool:
    """Whether LangChain made the schema from a function's signature."""
    return getattr(tool.args_schema, "__module__", "") == "langchain_core.utils.pydantic"


def tools_covered_by(middleware: Any) -> Sequence[str] | None:
    """The `tools=` of `ToolRetryMiddleware` or `ToolErrorMiddleware`. None means all."""
    names: Sequence[str] | None = middleware._tool_filter
    return names


def _require_overridden(*classes: type) -> None:
    """An override of a private name that has moved would just stop applying."""
    for ours in classes:
        for name, value in vars(ours).items():
            is_private = callable(value) and name.startswith("_") and not name.startswith("__")
            if is_private and not hasattr(ours.__base__, name):
                raise ImportError(
                    f"reactgraph overrides {ours.__mro__[1].__name__}.{name}, which this version "
                    "of it lacks. Install the versions that reactgraph's metadata allows."
                )


_require_overridden(CompiledGraph, WholeInputTool)
