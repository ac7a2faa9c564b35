"""What a node has besides the state, and what the nodes of one run share. Neither is saved."""

import threading
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Unpack

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph import runtime as langgraph

from reactgraph.graphs.budget import Allowance, Budget, Meter
from reactgraph.graphs.compiled.internals import RUNTIME
from reactgraph.graphs.journal import Journal
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Step, StepDetails, StepType, resolve, resolve_one
from reactgraph.redaction import Redactor, map_strings

RUN = "__reactgraph_run"
_NAMES = ("id", "message", "name", "status")


class Stopped(BaseException):
    """Nobody waits for this run any more. No `except Exception` may swallow that."""


class Run:
    """One `invoke` or `stream`. Its nodes find it in their `configurable`, under `RUN`.

    Attributes:
        input, config, options: What LangGraph gets.
        parent: What an outer agent allows, when this one runs inside its tool.
        hide, hide_input: Apply `PIIMiddleware`'s rules for replies and results, and for input.
        wants_drafts: Someone listens to the "custom" stream.
        require_lock: Raises if the thread's lock was lost. Set where that can happen.
        is_exclusive: The thread's lock keeps other processes out too.
        trusts_journal: Moreover, the checkpointer has been seen to keep the journal's entries.
        decided_at: The checkpoint from which `reason` has just run.
        host_key: Set while the host graph has still to be told where this run is saved.
        results: The latest tool messages by id, for streaming the steps that point to them.
        seen: What middleware last made of each message that it was given, by id.
    """

    def __init__(
        self, parts: Parts | None = None, given: Any = None, config: Any = None, **options: Any
    ) -> None:
        self.input, self.options = given, options
        self.config: RunnableConfig = config.copy() if config else {}
        self.config["configurable"] = {**self.config.get("configurable", {}), RUN: self}
        personal = parts.middleware.personal_data if parts else None
        self.hide, self.hide_input = (
            (personal.hide, personal.hide_input) if personal else (None, None)
        )
        self.parent: Allowance | None = None
        self._secret_holders = parts.secret_holders if parts else ()
        self.began = time.time()
        self.is_stopped = self.wants_drafts = self.is_exclusive = self.trusts_journal = False
        self.decided_at = ""
        self.host_key: str | None = None
        self.results: dict[str | None, BaseMessage] = {}
        self.seen: dict[str | None, BaseMessage | None] = {}
        self.running_tools = 0
        self.require_lock: Callable[[], None] | None = None
        self.release: Callable[[], None] | None = None
        self._lock = threading.Lock()

    @classmethod
    def of(cls, config: RunnableConfig) -> "Run | None":
        found: Run | None = config.get("configurable", {}).get(RUN)
        return found

    @cached_property
    def redact(self) -> Redactor:
        return Redactor(self._secret_holders)

    def check(self) -> None:
        if self.is_stopped:
            raise Stopped
        if self.parent:
            self.parent.check()

    def count_running(self, change: int) -> None:
        """The thread stays locked until each tool's result is saved, even if the run is stopped."""
        with self._lock:
            self.running_tools += change
        if self.is_stopped:
            self.stop()

    def keep_until_stopped(self, release: Callable[[], None]) -> bool:
        """False if the run has ended already."""
        with self._lock:
            if not self.is_stopped:
                self.release = release
            return not self.is_stopped

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            if self.running_tools:
                return
            release, self.release = self.release, None
        if release:
            release()


class Runtime:
    """What one run of a node has besides the state.

    Attributes:
        graph: LangGraph's own `Runtime`, with the context and the store.
        observation_chars: How much of a result the model sees.
        journal: Opened by `act`, if there is a checkpointer.
        steps: What this node has added to the trace.
        is_live: Whether a step is streamed as soon as it is recorded.
    """

    def __init__(self, parts: Parts, run: Run, state: State, config: RunnableConfig) -> None:
        self.parts, self.run, self.config = parts, run, config
        self.settings = settings = parts.settings
        self.prompts, self.fill = settings.prompts, settings.prompts.fill
        self.graph: langgraph.Runtime[Any] = config["configurable"][RUNTIME]
        turn, budget = state["turn"], settings.budget
        budget = budget if isinstance(budget, Budget) else Budget(**turn["budget"] or {})
        # Time between nodes counts, unless the run was paused or dead meanwhile.
        between = max(0.0, time.time() - max(turn["clock"]["stamp"], run.began))
        self.meter = Meter(
            budget,
            state,
            seconds=turn["clock"]["seconds"] + between,
            price=partial(parts.model.cost, budget),
            model_window=parts.model.provider.window_for,
            parent=run.parent,
        )
        self.attempt, self.iteration = turn["attempt"], turn["iteration"]
        self.observation_chars = budget.max_observation_chars or parts.observation_chars
        self.journal: Journal | None = None
        self.steps: list[Step] = []
        self.is_live = True

    def record(self, kind: StepType, /, **details: Unpack[StepDetails]) -> None:
        """Add a step to the trace."""
        step: Any = {"type": kind, "attempt": self.attempt, "iteration": self.iteration, **details}
        if hide := self.run.hide:
            step |= {k: map_strings(hide, v) for k, v in details.items() if k not in _NAMES}
        self.steps.append(step)
        if self.is_live:
            has_message = "message" in step
            self.graph.stream_writer(
                resolve_one(step, self.run.results, self.prompts) if has_message else step
            )

    def trace(self, state: State) -> list[Step]:
        """The turn's steps so far, with the text of each observation."""
        return resolve([*state["steps"], *self.steps], state["messages"], self.prompts)

    def seconds_left(self) -> float | None:
        """A `Limit` for the bridge: the turn's deadline, or the end of the run."""
        self.run.check()
        return self.meter.seconds_left()
