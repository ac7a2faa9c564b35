"""The compiled graph, with the defaults that the guarantees rest on."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import GraphOutput, StateSnapshot

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled import bridge, internals
from reactgraph.graphs.compiled.description import describe
from reactgraph.graphs.compiled.history import require_whole
from reactgraph.graphs.compiled.listing import remembering
from reactgraph.graphs.compiled.start import as_input, begin
from reactgraph.graphs.compiled.streams import Output, heeding_ctrl_c, with_texts
from reactgraph.graphs.engine.charges import current_allowance
from reactgraph.graphs.messages import origin_of
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.runtime import Run
from reactgraph.graphs.settings import Settings

_UNRESOLVED = "_leave_steps_unresolved"
# A guard against wiring that never ends. The budget ends every run of ours long before.
_FEWEST_STEPS = 10_000
_STEPS_FOR_ANY_BUDGET = 10**7


class Agent(internals.CompiledGraph):
    """A subclass and not a wrapper, which Studio and host graphs would not see as a graph.

    `invoke`, `batch` and the rest all go through `stream` or `astream`.
    """

    @property
    def parts(self) -> Parts:
        return cast(Parts, getattr(self.builder, "parts"))  # noqa: B009

    @property
    def settings(self) -> Settings:
        return self.parts.settings

    def with_defaults(self) -> Self:
        settings, limit = self.settings, _STEPS_FOR_ANY_BUDGET
        if isinstance(settings.budget, Budget):
            attempts = settings.reflexion.max_attempts if settings.reflexion else 1
            limit = 2 * attempts * (settings.budget.max_iterations + 2) * len(self.nodes)
        metadata = {"lc_agent_name": settings.name} if settings.name else {}
        return self.with_config(recursion_limit=max(limit, _FEWEST_STEPS), metadata=metadata)

    def describe(self) -> dict[str, Any]:
        """All that shapes this agent's answers, as JSON data with no secrets."""
        return describe(self.parts, list(self.nodes))

    def replace(self, **changes: Any) -> "Agent":
        """A new agent, with these arguments of `create_agent` changed. This one stays as it is."""
        options = {
            "checkpointer": self.checkpointer,
            "store": self.store,
            "cache": self.cache,
            "interrupt_before": self.interrupt_before_nodes,
            "interrupt_after": self.interrupt_after_nodes,
        }
        options |= {name: changes.pop(name) for name in options if name in changes}
        changes.setdefault("model", self.parts.model.model)  # which is loaded already
        graph = cast(Any, self.builder).using(replace(self.settings, **changes))
        agent: Agent = graph.compile(**options)
        return agent

    def _open(
        self, given: Any, config: RunnableConfig | None, options: dict[str, Any]
    ) -> tuple[Run, Output, RunnableConfig]:
        in_force = internals.ensure_config(self.config, config)
        is_nested = internals.TASK in in_force["configurable"]
        is_a_node = internals.TASK in (config or {}).get("configurable", ())
        modes = options.get("stream_mode") or ("values" if is_a_node else self.stream_mode)
        resolves = not options.pop(_UNRESOLVED, False)
        run = Run(self.parts, as_input(given, self.parts, is_nested=is_nested), config, **options)
        run.parent, host_listens = current_allowance(), internals.host_streams_events(in_force)
        run.wants_drafts = "custom" in modes or host_listens
        output = Output(
            run,
            self.settings.prompts,
            modes,
            is_nested=is_nested,
            tells_host=host_listens and run.parent is None,
            resolves=resolves,
        )
        run.options["stream_mode"] = output.modes_needed
        if options.get("output_keys") is None:
            run.options["output_keys"] = [key for key in self.builder.channels if key != "turn"]
        return run, output, in_force

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return self._stream(*self._open(input, config, kwargs))

    def _stream(self, run: Run, output: Output, in_force: RunnableConfig) -> Iterator[Any]:
        try:
            bridge.run_sync(begin(self, run, in_force))
            chunks = cast(Generator[Any], super().stream(run.input, run.config, **run.options))
            is_live = {"custom", "messages", "tools"} & set(output.modes_needed)
            # Named, or leaving the loop would close the chunks before the run is stopped.
            heeded = (
                heeding_ctrl_c(run, chunks) if is_live or run.options.get("subgraphs") else chunks
            )
            with closing(chunks):
                try:
                    for chunk in heeded:
                        yield from output.of(chunk)
                except BaseException:
                    run.is_stopped = True  # or closing would wait for the model
                    raise
        finally:
            run.stop()
        yield from output.held

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return self._astream(*self._open(input, config, kwargs))

    async def _astream(
        self, run: Run, output: Output, in_force: RunnableConfig
    ) -> AsyncIterator[Any]:
        try:
            await bridge.run_async(begin(self, run, in_force))
            chunks = super().astream(run.input, run.config, **run.options)
            async with aclosing(cast(AsyncGenerator[Any, None], chunks)):
                try:
                    async for chunk in chunks:
                        for each in output.of(chunk):
                            yield each
                except BaseException:
                    run.is_stopped = True
                    raise
        finally:
            run.stop()
        for each in output.held:
            yield each

    # Only the last state is returned, so only its steps need their texts.
    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        kwargs[_UNRESOLVED] = kwargs.get("stream_mode", "values") == "values"
        return self._result(super().invoke(input, config, **kwargs))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        kwargs[_UNRESOLVED] = kwargs.get("stream_mode", "values") == "values"
        return self._result(await super().ainvoke(input, config, **kwargs))

    def _result(self, result: Any) -> Any:
        if isinstance(result, GraphOutput):
            return replace(result, value=with_texts(result.value, self.settings.prompts))
        return with_texts(result, self.settings.prompts)

    def astream_events(self, *args: Any, **kwargs: Any) -> Any:
        if self.parts.middleware.personal_data.hide and kwargs.get("version") != "v3":
            raise ValueError(
                "astream_events shows replies and results before PIIMiddleware has redacted them. "
                "Use astream, whose every mode is redacted."
            )
        return super().astream_events(*args, **kwargs)

    def finish_snapshot(self, snapshot: StateSnapshot, saver: internals.Saver) -> StateSnapshot:
        return bridge.run_sync(self._checked(snapshot, saver))

    async def afinish_snapshot(
        self, snapshot: StateSnapshot, saver: internals.Saver
    ) -> StateSnapshot:
        return await bridge.run_async(self._checked(snapshot, saver))

    async def _checked(self, snapshot: StateSnapshot, saver: internals.Saver) -> StateSnapshot:
        turn = snapshot.values.get("turn")
        if turn and turn.get("origin") != origin_of(snapshot.values.get("messages", ())):
            await require_whole(saver, snapshot.config)
        return snapshot._replace(values=with_texts(snapshot.values, self.settings.prompts))

    def get_state_history(self, config: RunnableConfig, **kwargs: Any) -> Iterator[StateSnapshot]:
        return super().get_state_history(remembering(self, config), **kwargs)

    def aget_state_history(
        self, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[StateSnapshot]:
        return super().aget_state_history(remembering(self, config), **kwargs)
