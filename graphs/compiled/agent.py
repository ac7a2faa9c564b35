"""The compiled graph, with the defaults that the guarantees rest on."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing, closing
from dataclasses import replace
from typing import Any, Self, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import GraphOutput, StateSnapshot

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled.description import describe
from reactgraph.graphs.compiled.listing import remembering
from reactgraph.graphs.compiled.run import UNRESOLVED, Run
from reactgraph.graphs.compiled.streams import with_texts
from reactgraph.graphs.config import Settings
from reactgraph.graphs.history import origin_of, require_whole
from reactgraph.graphs.runtime import bridge, internals

# A guard against wiring that never ends. The budget ends every run of ours long before.
_FEWEST_STEPS = 10_000
_STEPS_FOR_ANY_BUDGET = 10**7


class Agent(internals.CompiledGraph):
    """A subclass and not a wrapper, which Studio and host graphs would not see as a graph.

    `invoke`, `batch` and the rest all go through `stream` or `astream`.
    """

    @property
    def settings(self) -> Settings:
        return cast(Settings, getattr(self.builder, "settings"))  # noqa: B009

    def with_defaults(self) -> Self:
        settings, limit = self.settings, _STEPS_FOR_ANY_BUDGET
        if isinstance(settings.budget, Budget):
            attempts = settings.reflexion.max_attempts if settings.reflexion else 1
            limit = 2 * attempts * (settings.budget.max_iterations + 2) * len(self.nodes)
        metadata = {"lc_agent_name": settings.name} if settings.name else {}
        return self.with_config(recursion_limit=max(limit, _FEWEST_STEPS), metadata=metadata)

    def describe(self) -> dict[str, Any]:
        """All that shapes this agent's answers, as JSON data with no secrets."""
        return describe(self.settings, list(self.nodes))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        run = Run(self, self.settings, input, config, kwargs)
        return self._stream(run)

    def _stream(self, run: Run) -> Iterator[Any]:
        try:
            bridge.run_sync(run.begin())
            chunks = cast(Generator[Any], super().stream(run.input, run.config, **run.kwargs))
            # Named, or leaving the loop would close the chunks before the run is stopped.
            heeded = run.heeding_ctrl_c(chunks)
            with closing(chunks):
                try:
                    for chunk in heeded:
                        yield from run.output.of(chunk)
                except BaseException:
                    run.invocation.is_stopped = True  # or closing would wait for the model
                    raise
        finally:
            run.invocation.stop()
        yield from run.output.held

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return self._astream(Run(self, self.settings, input, config, kwargs))

    async def _astream(self, run: Run) -> AsyncIterator[Any]:
        try:
            await bridge.run_async(run.begin())
            chunks = super().astream(run.input, run.config, **run.kwargs)
            async with aclosing(cast(AsyncGenerator[Any, None], chunks)):
                try:
                    async for chunk in chunks:
                        for each in run.output.of(chunk):
                            yield each
                except BaseException:
                    run.invocation.is_stopped = True
                    raise
        finally:
            run.invocation.stop()
        for each in run.output.held:
            yield each

    # Only the last state is returned, so only its steps need their texts.
    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        kwargs[UNRESOLVED] = kwargs.get("stream_mode", "values") == "values"
        return self._result(super().invoke(input, config, **kwargs))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        kwargs[UNRESOLVED] = kwargs.get("stream_mode", "values") == "values"
        return self._result(await super().ainvoke(input, config, **kwargs))

    def _result(self, result: Any) -> Any:
        if isinstance(result, GraphOutput):
            return replace(result, value=with_texts(result.value, self.settings.prompts))
        return with_texts(result, self.settings.prompts)

    def astream_events(self, *args: Any, **kwargs: Any) -> Any:
        if self.settings.middleware.personal_data.guards_output and kwargs.get("version") != "v3":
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
        if turn and turn.get("origin") != origin_of(snapshot.values):
            await require_whole(saver, snapshot.config)
        return snapshot._replace(values=with_texts(snapshot.values, self.settings.prompts))

    def get_state_history(self, config: RunnableConfig, **kwargs: Any) -> Iterator[StateSnapshot]:
        return super().get_state_history(remembering(self, config), **kwargs)

    def aget_state_history(
        self, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[StateSnapshot]:
        return super().aget_state_history(remembering(self, config), **kwargs)
