"""One visit to a node: what it reads, what it adds, and what is left to spend."""

import time
from collections.abc import Callable
from typing import Any, cast
from uuid import uuid4

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime

from reactgraph.graphs.config import Setup
from reactgraph.graphs.messages import add_tags, question_index
from reactgraph.graphs.protocols.base import Protocol
from reactgraph.graphs.runtime.effects import Flow, adrive, drive
from reactgraph.graphs.runtime.internals import RunnableCallable, just_resumed
from reactgraph.graphs.state import (
    THREAD_FORMAT,
    Mode,
    State,
    StopReason,
    Turn,
    Usage,
    View,
    no_usage,
)

# The part of the time limit that tools and further steps leave for the closing answer.
_CLOSING_SHARE = 0.2
_LONGEST_CLOSING_SECONDS = 30
_SHORTEST_REPLY_TOKENS = 64


class Visit:
    def __init__(
        self, setup: Setup, state: State, config: RunnableConfig, runtime: Runtime[Any]
    ) -> None:
        self.setup = setup
        self.state = state
        self.config = config
        self.runtime = runtime
        self.fill = setup.prompts.fill
        self.turn = cast(Turn, dict(state.get("turn") or {}))
        self.messages: list[BaseMessage] = list(state["messages"])
        self.usage: Usage = state.get("usage") or no_usage()
        self.update: dict[str, Any] = {}
        if self.turn.get("format", THREAD_FORMAT) > THREAD_FORMAT:
            raise ValueError("This thread was saved by a newer reactgraph. Upgrade to resume it.")
        # Time between nodes counts, unless the run was paused or dead meanwhile.
        now = time.time()
        between = 0.0 if just_resumed(config) else max(0.0, now - self.turn.get("stamp", now))
        self._began = time.monotonic() - self.turn.get("seconds", 0.0) - between

    @property
    def question(self) -> str:
        index = question_index(self.messages)
        return self.messages[index].text if index >= 0 else ""

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [*self.state["steps"], *self.update.get("steps", ())]

    @property
    def attempt_steps(self) -> list[dict[str, Any]]:
        return [step for step in self.steps if step["attempt"] == self.turn["attempt"]]

    @property
    def protocol(self) -> Protocol:
        protocols, mode = self.setup.protocols, self.turn["mode"]
        if mode == "react" and "protocol" in self.turn["view"] and "fallback" in protocols:
            return protocols["fallback"]
        return protocols["cot" if mode == "cot-sc" else mode]

    def change_view(self, view: View) -> None:
        self.turn["view"] = view
        self.turn.pop("tokens", None)  # the next prompt is no longer the last one extended

    def start_over(self, mode: Mode, view: View) -> None:
        """Begin again with a fresh prompt and a full allowance of iterations."""
        self.change_view(view)
        self.turn.update(
            {"mode": mode, "iteration": 0, "format_errors": 0, "cycles": [], "nudged": False}
        )

    def log(self, message: BaseMessage) -> None:
        """Add to the log, with the tags from which a later turn rebuilds this turn's prompt."""
        message.id = message.id or str(uuid4())
        if message.type == "ai":
            if self.turn["iteration"] <= 1:
                add_tags(message, date=self.turn["date"])
            if self.turn["view"]:
                add_tags(message, view=self.turn["view"])
            if self.setup.reflexion:
                add_tags(message, attempt=self.turn["attempt"])
        self.messages.append(message)
        self.update.setdefault("messages", []).append(message)

    def record(self, kind: str, /, **details: Any) -> None:
        """Add a step to the trace, and stream it at once."""
        turn = self.turn
        step = {"type": kind, "attempt": turn["attempt"], "iteration": turn["iteration"], **details}
        self.update.setdefault("steps", []).append(step)
        self.runtime.stream_writer(step)

    def count(self, **amounts: float | None) -> None:
        usage = cast(dict[str, Any], dict(self.usage))
        for name, amount in amounts.items():
            is_unknown = amount is None or usage[name] is None
            usage[name] = None if is_unknown else usage[name] + amount
        self.usage = self.update["usage"] = cast(Usage, usage)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def seconds_left(self, *, keeping_room: bool = False) -> float | None:
        limit = self.setup.budget.timeout
        if limit is None:
            return None
        room = min(limit * _CLOSING_SHARE, _LONGEST_CLOSING_SECONDS) if keeping_room else 0
        return limit - room - self.seconds

    @property
    def reply_tokens(self) -> int:
        """How long to expect the next reply to be."""
        return max(self.turn.get("longest_reply", 0), _SHORTEST_REPLY_TOKENS)

    def shortfall(self, prompt_tokens: int, calls: int = 1) -> StopReason | None:
        """The budget, if any, that cannot pay for `calls` more calls with such a prompt."""
        budget, usage, reply_tokens = self.setup.budget, self.usage, self.reply_tokens
        if budget.max_total_tokens is not None:
            spent = usage["input_tokens"] + usage["output_tokens"]
            if spent + calls * (prompt_tokens + reply_tokens) > budget.max_total_tokens:
                return "token_budget"
        if budget.max_cost is not None:
            price = self.setup.speaker.pricing.cost(prompt_tokens, reply_tokens) or 0
            if (usage["cost"] or 0) + calls * price > budget.max_cost:
                return "cost_budget"
        # A call is worth starting until the deadline; one that needs another after it is not.
        seconds = self.seconds_left(keeping_room=calls > 1)
        return "timeout" if seconds is not None and seconds <= 0 else None

    def close(self) -> dict[str, Any]:
        self.turn["seconds"] = round(self.seconds, 4)
        self.turn["stamp"] = time.time()
        self.update["turn"] = self.turn
        return self.update


def as_node(body: Callable[[Visit], Flow[None] | None], setup: Setup) -> RunnableCallable:
    """A node with a sync and an async form, so that neither kind of run changes threads for it."""

    def run(state: State, config: RunnableConfig, runtime: Runtime[Any]) -> dict[str, Any]:
        visit = Visit(setup, state, config, runtime)
        if (flow := body(visit)) is not None:
            drive(flow)
        return visit.close()

    async def arun(state: State, config: RunnableConfig, runtime: Runtime[Any]) -> dict[str, Any]:
        visit = Visit(setup, state, config, runtime)
        if (flow := body(visit)) is not None:
            await adrive(flow)
        return visit.close()

    return RunnableCallable(run, arun, name=body.__name__, trace=False)
