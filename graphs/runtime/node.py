"""What one run of a node has besides the state: its configuration, its meter and the trace."""

from typing import Any

from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.budget import Meter
from reactgraph.graphs.runtime.internals import runtime_of
from reactgraph.graphs.runtime.invocation import Invocation
from reactgraph.graphs.state import Turn
from reactgraph.graphs.steps import Step, resolve_one
from reactgraph.prompts import Prompts
from reactgraph.redaction import map_strings

_NAMES = ("id", "message", "name", "status")


class NodeRuntime:
    """
    Attributes:
        graph: LangGraph's own `Runtime`, with the context and the store.
        steps: What this node has added to the trace.
        is_live: Whether a step is streamed as soon as it is recorded.
    """

    def __init__(
        self,
        config: RunnableConfig,
        invocation: Invocation,
        turn: Turn,
        meter: Meter,
        prompts: Prompts,
    ) -> None:
        self.config = config
        self.graph = runtime_of(config)
        self.invocation = invocation
        self.meter = meter
        self.prompts = prompts
        self.fill = prompts.fill
        self.attempt, self.iteration = turn["attempt"], turn["iteration"]
        self.steps: list[Step] = []
        self.is_live = True

    def record(self, kind: str, /, **details: Any) -> None:
        """Add a step to the trace."""
        if hide := self.invocation.hide:
            details |= {k: map_strings(hide, v) for k, v in details.items() if k not in _NAMES}
        step = {"type": kind, "attempt": self.attempt, "iteration": self.iteration, **details}
        self.steps.append(step)
        if self.is_live:
            self.graph.stream_writer(resolve_one(step, self.invocation.results, self.prompts))

    def seconds_left(self) -> float | None:
        """A `Limit` for the bridge: the turn's deadline, or the end of the run."""
        self.invocation.check()
        return self.meter.seconds_left()
