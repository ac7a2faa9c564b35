"""Run an agent and show its trace as it grows."""

import sys
import time
from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from reactgraph.trace.cycles import Cycle
from reactgraph.trace.events import Thoughts, check_thoughts, is_step
from reactgraph.trace.failures import without_traceback
from reactgraph.trace.model import Trace
from reactgraph.trace.page import render
from reactgraph.trace.rows import Row, pause_rows
from reactgraph.trace.terminal import StepPrinter

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

_FRAME_SECONDS = 0.1
_DRAFT_CHARS = 2000
_LIVE_CYCLES = 8


def watch(
    agent: Any,
    input: Any,
    config: "RunnableConfig | None" = None,
    *,
    thoughts: Thoughts = "shown",
    **kwargs: Any,
) -> dict[str, Any]:
    """`agent.invoke(input, config, **kwargs)`, with a live trace in a notebook or a terminal."""
    # Closed at once: a notebook keeps the traceback, and with it a stream that is still open.
    options = _stream_options(kwargs)
    with _view(thoughts) as view, closing(agent.stream(input, config, **options)) as parts:
        for part in parts:
            view.take(part)
    return view.result


async def awatch(
    agent: Any,
    input: Any,
    config: "RunnableConfig | None" = None,
    *,
    thoughts: Thoughts = "shown",
    **kwargs: Any,
) -> dict[str, Any]:
    """The async form of `watch`."""
    with _view(thoughts) as view:
        async with aclosing(agent.astream(input, config, **_stream_options(kwargs))) as parts:
            async for part in parts:
                view.take(part)
    return view.result


def _stream_options(given: dict[str, Any]) -> dict[str, Any]:
    return {**given, "stream_mode": ["values", "custom"], "version": "v2"}


class _View:
    def __init__(self, thoughts: Thoughts) -> None:
        self.result: dict[str, Any] = {}
        self._thoughts: Thoughts = thoughts
        self._steps: list[Any] = []

    def take(self, part: dict[str, Any]) -> None:
        data = part["data"]
        if part["type"] == "values":
            pauses = [*self.result.get("__interrupt__", ()), *part.get("interrupts", ())]
            self.result = {**data, **({"__interrupt__": pauses} if pauses else {})}
            self._steps = list(data.get("steps") or ())
        elif is_step(data):
            self._steps.append(data)

    def close(self, error: BaseException | None) -> None:
        raise NotImplementedError

    def _run(self) -> dict[str, Any]:
        if self.result.get("stop_reason"):
            return {**self.result, "steps": self._steps}
        so_far = {key: self.result.get(key) for key in ("messages", "__interrupt__")}
        return {**so_far, "steps": self._steps}


class _TerminalView(_View):
    def __init__(self, thoughts: Thoughts) -> None:
        super().__init__(thoughts)
        self.printer = StepPrinter(sys.stdout, thoughts=thoughts)

    def take(self, part: dict[str, Any]) -> None:
        super().take(part)
        # The answer waits for the end, as a later node may rewrite it.
        if part["type"] == "custom" and is_step(part["data"]) and part["data"]["type"] != "answer":
            self.printer.show(part["data"])

    def close(self, error: BaseException | None) -> None:
        trace = Trace(self._run(), thoughts=self._thoughts, error=error)
        for step in trace.steps:
            if step["type"] == "answer":
                self.printer.show(step)
        for row in pause_rows(trace.interrupts):
            self.printer.show_row(row)
        self.printer.show_summary(trace.summary())


class Frame(Trace):
    """A trace that still grows. It is sent again and again, so it holds only the latest text."""

    def __init__(
        self, run: Any, *, draft: str = "", status: str = "Running", **options: Any
    ) -> None:
        super().__init__(run, **options)
        self.draft = draft if len(draft) <= _DRAFT_CHARS else f"…{draft[-_DRAFT_CHARS:]}"
        self._unfinished = status

    def _status(self) -> str:
        return super()._status() if self.has_ended else self._unfinished

    @property
    def has_ended(self) -> bool:
        return bool(self.stop_reason or self.interrupts or self.error)

    def _outcome(self) -> list[Row]:
        # A draft may yet turn out to be a thought.
        is_shown = self.draft and self.answer is None and self.thoughts != "hidden"
        return super()._outcome() + ([Row("draft", "Draft", "note", self.draft)] * bool(is_shown))

    def _cycles(self) -> list[Cycle]:
        cycles = super()._cycles()
        older = [replace(cycle, rows=[]) for cycle in cycles[:-_LIVE_CYCLES]]
        return older + cycles[-_LIVE_CYCLES:]


@dataclass(frozen=True)
class _Output:
    """What a notebook is sent."""

    trace: Trace
    run: str
    is_running: bool

    def _repr_html_(self) -> str:
        made, trace = f"{time.time() * 1000:.3f}", self.trace._repr_html_()
        values = {"run": self.run, "is_running": self.is_running, "made": made, "trace": trace}
        return render("reactgraph.trace", "live.html", **values)

    def __repr__(self) -> str:
        return repr(self.trace)


class _NotebookView(_View):
    def __init__(self, thoughts: Thoughts) -> None:
        super().__init__(thoughts)
        self._draft, self._id = "", uuid4().hex
        self._output = sys.modules["IPython.display"].display(self._frame(), display_id=True)
        self._drawn_steps = 0
        self._next_frame = 0.0

    def take(self, part: dict[str, Any]) -> None:
        super().take(part)
        data = part["data"]
        kind = data.get("type") if part["type"] == "custom" and isinstance(data, dict) else None
        if kind == "withdraw":
            self._draft = ""
        elif kind == "answer_delta":
            self._draft = (self._draft + data["text"])[-_DRAFT_CHARS - 1 :]
        # After a node a long wait may follow, so what it added is drawn at once.
        is_urgent = part["type"] == "values" and len(self._steps) != self._drawn_steps
        if is_urgent or kind == "withdraw" or time.monotonic() >= self._next_frame:
            self._output.update(self._frame())
            self._drawn_steps = len(self._steps)
            is_start = not self._steps and not self._draft
            self._next_frame = 0 if is_start else time.monotonic() + _FRAME_SECONDS

    def close(self, error: BaseException | None) -> None:
        from langchain_core.exceptions import ModelError

        trace = Trace(self._run(), thoughts=self._thoughts, error=error)
        self._output.update(_Output(trace, self._id, is_running=False))
        if error and (isinstance(error, ModelError) or not isinstance(error, Exception)):
            without_traceback(error)

    def _frame(self) -> _Output:
        unfinished = f"Unfinished at {time.strftime('%H:%M')}"
        frame = Frame(self._run(), draft=self._draft, status=unfinished, thoughts=self._thoughts)
        return _Output(frame, self._id, is_running=not frame.has_ended)


@contextmanager
def _view(thoughts: Thoughts) -> Iterator[_View]:
    check_thoughts(thoughts)
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    view = _NotebookView(thoughts) if hasattr(shell, "kernel") else _TerminalView(thoughts)
    try:
        with view.printer.progress() if isinstance(view, _TerminalView) else nullcontext():
            yield view
    except BaseException as error:
        view.close(error)
        raise
    view.close(None)
