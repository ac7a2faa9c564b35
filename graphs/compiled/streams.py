"""What a caller sees of a run: steps with their texts, and each pause as an event."""

import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.config import get_stream_writer

from reactgraph.graphs.runtime import Run
from reactgraph.graphs.state import plain
from reactgraph.graphs.steps import resolve, resolve_one
from reactgraph.prompts import Prompts

_INTERRUPT = "__interrupt__"


def with_texts(state: Any, prompts: Prompts) -> Any:
    """The state with each observation's text, and with `sources` unless it has its own."""
    if not isinstance(state, dict) or "messages" not in state or "steps" not in state:
        return state
    steps = resolve(state["steps"], state["messages"], prompts)
    sources: Any = next(
        (s.get("sources", []) for s in reversed(steps) if s["type"] == "answer"), []
    )
    return {**state, "steps": steps, "sources": state.get("sources", sources)}


class Output:
    """Turns LangGraph's chunks into those that the caller asked for.

    Attributes:
        modes_needed: What to ask LangGraph for.
        held: The chunks from a pause on. They are handed over once the pause is saved and the
            thread is free, so that a caller can resume as soon as it sees one.
    """

    def __init__(
        self,
        run: Run,
        prompts: Prompts,
        modes: str | Sequence[str],
        *,
        is_nested: bool,
        tells_host: bool,
        resolves: bool,
    ) -> None:
        self._run, self._prompts, kwargs = run, prompts, run.options
        self._modes = [modes] if isinstance(modes, str) else list(modes)
        self._names_mode = isinstance(modes, list)
        self._is_v2, self._names_graph = kwargs.get("version") == "v2", kwargs.get("subgraphs")
        self._is_nested, self._tells_host, self._resolves = is_nested, tells_host, resolves
        wants_pauses = "custom" in self._modes or tells_host
        self.modes_needed = list(dict.fromkeys([*self._modes, *["updates"] * wants_pauses]))
        self.held: list[Any] = []
        self._is_paused = False

    def of(self, chunk: Any) -> list[Any]:
        if self._is_v2:
            namespace, mode, data = chunk["ns"], chunk["type"], chunk["data"]
        else:
            namespace, mode, data = chunk if self._names_graph else ((), *chunk)
        is_pause = mode in ("updates", "values") and isinstance(data, dict) and _INTERRUPT in data
        chunks = []
        if mode in self._modes:
            shown = self._resolved(mode, data) if self._resolves else data
            chunks.append(
                {**chunk, "data": shown} if self._is_v2 else self._v1(namespace, mode, shown)
            )
        if is_pause and (self._is_nested or not namespace):
            self._is_paused = not self._is_nested
            if mode == "updates":
                chunks += self._pause_events(namespace, data[_INTERRUPT])
        if self._is_paused:
            self.held += chunks
            return []
        return chunks

    def _pause_events(self, namespace: Any, interrupts: Sequence[Any]) -> Iterator[Any]:
        for each in interrupts:
            event = {"type": "pause", "id": each.id, "value": plain(each.value)}
            if "custom" in self._modes:
                v2 = {"type": "custom", "ns": namespace, "data": event}
                yield v2 if self._is_v2 else self._v1(namespace, "custom", event)
            elif self._tells_host:
                get_stream_writer()(event)

    def _v1(self, namespace: Any, mode: str, data: Any) -> Any:
        parts = (*[namespace] * bool(self._names_graph), *[mode] * self._names_mode, data)
        return parts if len(parts) > 1 else data

    def _resolved(self, mode: str, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if mode == "values":
            return with_texts(data, self._prompts)
        if mode == "updates":
            return {node: self._update(update) for node, update in data.items()}
        if mode == "debug":
            return {**data, "payload": self._resolved("checkpoints", data.get("payload"))}
        if mode == "checkpoints" and "values" in data:
            return {**data, "values": with_texts(data["values"], self._prompts)}
        return data

    def _update(self, update: Any) -> Any:
        if not isinstance(update, dict) or not isinstance(update.get("steps"), list):
            return update
        results = self._run.results
        steps = [
            resolve_one(step, results, self._prompts) if step.get("message") in results else step
            for step in update["steps"]
        ]
        return {**update, "steps": steps}


def heeding_ctrl_c(run: Run, chunks: Iterator[Any]) -> Iterator[Any]:
    """For a live stream LangGraph runs each node in a thread, and waits for it before it lets
    Ctrl-C out. So the node is told first."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = signal.getsignal(signal.SIGINT)
    if not (is_main and callable(usual)):
        yield from chunks
        return

    def stop(number: int, frame: Any) -> None:
        try:
            usual(number, frame)
        except BaseException:
            run.is_stopped = True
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
