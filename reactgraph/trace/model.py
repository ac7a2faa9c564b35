"""The trace of one turn."""

import sys
from collections.abc import Iterable, Mapping
from typing import IO, Any

from pydantic_core import to_jsonable_python

from reactgraph.trace import page
from reactgraph.trace.events import Thoughts, check_thoughts, is_step, without_thoughts
from reactgraph.trace.rows import (
    Row,
    RowMaker,
    counted,
    duration,
    ending,
    pause_rows,
    spending,
    total,
)
from reactgraph.trace.terminal import StepPrinter


class Trace:
    """One turn of an agent, to print, show in a notebook, or save as HTML or JSON.

    Args:
        run: A result, its `steps`, the events of a stream, `agent.get_state(config)`, or what
            `to_dict()` gave.
        thoughts: "hidden" removes them, so that no view holds them.
        question: The title. By default it is read from the result's messages.
    """

    def __init__(
        self,
        run: Mapping[str, Any] | Iterable[Any] | Any,
        *,
        thoughts: Thoughts = "shown",
        question: str | None = None,
    ) -> None:
        check_thoughts(thoughts)
        result = _as_result(run)
        steps = [dict(step) for step in result["steps"] or () if is_step(step)]
        last: dict[str, Any] = next(
            (step for step in reversed(steps) if step["type"] == "answer"), {}
        )
        if thoughts == "hidden":
            steps = [public for step in steps if (public := without_thoughts(step))]
        self.thoughts: Thoughts = thoughts
        self.steps = steps
        self.question = _question(result) if question is None else question
        self.answer: str | None = result.get("answer", last.get("text"))
        self.stop_reason: str | None = result.get("stop_reason", last.get("stop_reason"))
        self.usage: dict[str, Any] = dict(result.get("usage") or _usage(steps))
        self.seconds: float | None = last.get("seconds")
        pauses = result.get("__interrupt__") or result.get("interrupts") or ()
        self.interrupts: list[Any] = [getattr(pause, "value", pause) for pause in pauses]

    def to_dict(self) -> dict[str, Any]:
        """`answer`, `stop_reason`, `usage` and `steps` as JSON data; `interrupts` if paused."""
        data = {
            "answer": self.answer,
            "stop_reason": self.stop_reason,
            "usage": dict(self.usage),
            "steps": [dict(step) for step in self.steps],
        }
        if self.interrupts:
            data["interrupts"] = to_jsonable_python(self.interrupts, fallback=repr)
        return data

    def to_html(self) -> str:
        """One page that needs no other file."""
        return page.page(self.question or "Trace", self.to_fragment())

    def to_fragment(self) -> str:
        """The trace as one element, for a page that includes `stylesheet()`."""
        tone = "good" if self.stop_reason == "answered" else "warning"
        title, collapsed = self.question or "Trace", self.thoughts == "collapsed"
        return page.fragment(title, self.summary(), tone, self._rows(), collapsed=collapsed)

    def print(self, file: IO[str] | None = None) -> None:
        """Print to standard output, or to `file`."""
        printer = StepPrinter(file or sys.stdout, thoughts=self.thoughts)
        question = [Row("question", "Question", "note", self.question)] if self.question else []
        for row in question + self._rows():
            printer.show_row(row)
        printer.show_summary(self.summary())

    def summary(self) -> list[str]:
        """How the run ended and what it spent, as short phrases."""
        unfinished = "Paused" if self.interrupts else "Unfinished"
        estimated = any(step.get("estimated") for step in self.steps)
        return [
            ending(self.stop_reason) if self.stop_reason else unfinished,
            *([] if self.seconds is None else [duration(self.seconds)]),
            counted(self.usage["model_calls"], "model call"),
            counted(self.usage["tool_calls"], "tool call"),
            *spending({**self.usage, "estimated": estimated}),
        ]

    def _rows(self) -> list[Row]:
        maker = RowMaker()
        rows = [row for step in self.steps if (row := maker.add(step))]
        return rows + pause_rows(self.interrupts)

    def _repr_html_(self) -> str:
        return f"<style>{page.stylesheet()}</style>\n{self.to_fragment()}"

    def __repr__(self) -> str:
        return f"<Trace: {', '.join(self.summary())}>"


def _as_result(run: Any) -> Mapping[str, Any]:
    if hasattr(run, "interrupts"):  # a state snapshot, or the output of `version="v2"`
        values = run.value if hasattr(run, "value") else run.values
        return {"steps": [], **values, "interrupts": run.interrupts}
    if isinstance(run, Mapping):
        if "steps" not in run:
            raise ValueError(f'A result needs "steps" to be traced; this one has {list(run)}.')
        return run
    if isinstance(run, str | bytes) or not isinstance(run, Iterable):
        raise TypeError(f"Trace takes an agent's result or its steps, not {type(run).__name__}.")
    return {"steps": list(run)}


def _question(result: Mapping[str, Any]) -> str | None:
    # Imported here, so that a command can use this package without waiting for LangChain.
    from langchain_core.messages import convert_to_messages

    from reactgraph.graphs.messages import question_index

    messages = convert_to_messages(result.get("messages") or ())
    index = question_index(messages)
    return str(messages[index].text) if index >= 0 else None


def _usage(steps: list[dict[str, Any]]) -> dict[str, Any]:
    calls = [step for step in steps if step["type"] == "model_call"]
    ran = [
        step
        for step in steps
        if step["type"] == "observation"
        and step.get("status") not in ("rejected", "unapproved", "invalid")
        and not step.get("simulated")
    ]
    return {"model_calls": len(calls), "tool_calls": len(ran), **total(calls)}
