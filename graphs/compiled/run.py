"""What happens before the first node: the input, the defaults, the thread's lock and the host."""

import signal
import threading
import warnings
from collections.abc import Iterator
from typing import Any, cast

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.types import Command

from reactgraph.graphs.compiled.locks import lock_thread
from reactgraph.graphs.compiled.streams import Output
from reactgraph.graphs.config import Settings
from reactgraph.graphs.model.nested import current_allowance
from reactgraph.graphs.runtime import internals, invocation
from reactgraph.graphs.tool_calls.host import host_key, unfinished_run

UNRESOLVED = "_leave_steps_unresolved"


class Run:
    """`input`, `config` and `kwargs` are what LangGraph gets."""

    def __init__(
        self,
        graph: internals.CompiledGraph,
        settings: Settings,
        given: Any,
        config: RunnableConfig | None,
        kwargs: dict[str, Any],
    ) -> None:
        self._graph, self.kwargs = graph, kwargs
        self.config = cast(RunnableConfig, dict(config or {}))
        self._in_force = in_force = internals.ensure_config(graph.config, self.config)
        self._is_nested = internals.is_nested(in_force)
        self.input = _as_input(given, settings, is_nested=self._is_nested)
        # Chains and batches fill in LangChain's 25, which would end a run after six cycles.
        if in_force["recursion_limit"] == DEFAULT_RECURSION_LIMIT:
            self.config["recursion_limit"] = (graph.config or {})["recursion_limit"]
        modes = kwargs.get("stream_mode") or (
            "values" if internals.is_nested(config) else graph.stream_mode
        )
        parent = current_allowance()
        host_listens = internals.host_streams_events(in_force)
        personal = settings.middleware.personal_data
        self.invocation = invocation.Invocation(
            settings.secret_holders,
            personal.hide if personal.guards_output else None,
            parent,
            wants_drafts="custom" in modes or host_listens,
        )
        self.output = Output(
            self.invocation,
            settings.prompts,
            modes,
            kwargs,
            is_nested=self._is_nested,
            tells_host=host_listens and parent is None,
            resolves=not kwargs.pop(UNRESOLVED, False),
        )
        kwargs["stream_mode"] = self.output.modes_needed
        if kwargs.get("output_keys") is None:
            kwargs["output_keys"] = [key for key in graph.builder.channels if key != "turn"]
        self._configure({invocation.KEY: self.invocation})
        if graph.checkpointer is False:
            self._configure(internals.using_saver(None))
        self._saver = graph.saver_for(in_force)
        self._is_served = "assistant_id" in in_force["configurable"]
        # A step must be saved before the tool that it calls begins. Servers and hosts pass down
        # "async" for their own sake.
        chosen = kwargs.get("durability") or internals.durability_of(in_force)
        is_imposed = chosen == "async" and (self._is_served or not kwargs.get("durability"))
        if self._saver and (not chosen or is_imposed):
            kwargs["durability"] = chosen = "sync"
        self._saves_each_step = chosen == "sync"

    def _configure(self, entries: dict[str, Any]) -> None:
        self.config["configurable"] = {**self.config.get("configurable", {}), **entries}

    async def begin(self) -> None:
        settings = self._in_force["configurable"]
        is_in_a_tool = self._is_nested and self.invocation.parent is not None
        if self._saver is None or is_in_a_tool or settings.get("thread_id") is None:
            return
        namespace = settings.get("checkpoint_ns", "") if self._is_nested else ""
        is_hosted = self._is_nested and internals.saver_of(self._in_force) is not None
        if is_hosted and self._saves_each_step and isinstance(self.input, dict):
            self.invocation.host_key = key = host_key(self._in_force, self.input["messages"])
            is_replayable = self._graph.checkpointer is not True
            may_replay = is_replayable and internals.host_is_resuming(self._in_force)
            if may_replay and (earlier := await unfinished_run(self._in_force, key)):
                self._configure(internals.resuming_in(self._in_force, namespace := earlier))
        if not self._is_served:  # a server has its own queue for each thread
            is_bare = isinstance(self.input, Command) and not _names_its_pauses(self.input.resume)
            await lock_thread(
                self._saver,
                str(settings["thread_id"]),
                namespace,
                self.invocation,
                may_wait=not is_bare,
            )

    def heeding_ctrl_c(self, chunks: Iterator[Any]) -> Iterator[Any]:
        """For a live stream LangGraph runs each node in a thread, and waits for it before it lets
        Ctrl-C out. So the node is told first."""
        is_live = {"custom", "messages", "tools"} & set(self.output.modes_needed)
        is_main = threading.current_thread() is threading.main_thread()
        usual = signal.getsignal(signal.SIGINT)
        if not ((is_live or self.kwargs.get("subgraphs")) and is_main and callable(usual)):
            yield from chunks
            return

        def stop(number: int, frame: Any) -> None:
            try:
                usual(number, frame)
            except BaseException:
                self.invocation.is_stopped = True
                raise

        while True:
            before = signal.signal(signal.SIGINT, stop)
            try:
                chunk = next(chunks)
            except StopIteration:
                return
            finally:
                signal.signal(signal.SIGINT, before)
            yield chunk


def _names_its_pauses(resume: Any) -> bool:
    return isinstance(resume, dict) and all(len(str(key)) == 32 for key in resume)


def _as_input(given: Any, settings: Settings, *, is_nested: bool) -> Any:
    """Input as message objects: LangGraph gives no id to a message that is a string or a tuple."""
    if isinstance(given, PromptValue):
        given = given.to_messages()
    if isinstance(given, list | str | BaseMessage):
        given = {"messages": given}
    if not isinstance(given, dict):
        return given
    schemas = settings.schemas
    if not given.keys() & schemas.input_keys:
        raise ValueError(f'The input needs "messages", or can be a string; got {list(given)}.')
    if not is_nested and (unknown := given.keys() - schemas.keys - {"__interrupt__"}):
        warnings.warn(
            f"The input has {', '.join(sorted(map(repr, unknown)))}, which the agent's state "
            "lacks and no tool will see. Declare it in state_schema.",
            stacklevel=2,
        )
    messages = given.get("messages", [])
    if not isinstance(messages, list | tuple | str | dict | BaseMessage):
        return given  # an `Overwrite`
    messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
    return {**given, "messages": settings.middleware.personal_data.redact_input(messages)}
