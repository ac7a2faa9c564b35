"""The trace of a turn, or of a whole thread."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import IO, Any

from pydantic_core import to_jsonable_python

from reactgraph.redaction import Redactor
from reactgraph.trace import page
from reactgraph.trace.cycles import Cycle, cycles_of
from reactgraph.trace.events import Thoughts, check_thoughts, is_pause, is_step, without_thoughts
from reactgraph.trace.rows import Row, Tone, counted, duration, ending, pause_rows, spending, total
from reactgraph.trace.terminal import StepPrinter

_INTERRUPTED = "The run was stopped before it ended."
_NEVER_RAN = ("rejected", "unapproved", "invalid", "skipped")


class Trace:
    """One turn of an agent, to print, show in a notebook, or save as HTML or JSON.

    Args:
        run: A result, its `steps`, the events of a stream, `agent.get_state(config)`, a
            `ProviderError`, or what `to_dict()` gave.
        thoughts: "hidden" removes them, so that no view holds them.
        question: The title. By default it is read from the result's messages.
        error: What ended the run, if it raised. `KeyboardInterrupt` counts.
        all_turns: Show the thread's earlier turns too, as its messages tell them.
    """

    def __init__(
        self,
        run: Mapping[str, Any] | Iterable[Any] | Any,
        *,
        thoughts: Thoughts = "shown",
        question: str | None = None,
        error: BaseException | str | None = None,
        all_turns: bool = False,
    ) -> None:
        # Imported here, so that a command can use this package without waiting for LangChain.
        from reactgraph.trace.history import last_question, turns_in

        check_thoughts(thoughts)
        result = _as_result(run)
        messages = result.get("messages") or ()
        steps = [dict(step) for step in result["steps"] or () if is_step(step)]
        last: dict[str, Any] = next(
            (step for step in reversed(steps) if step["type"] == "answer"), {}
        )
        if thoughts == "hidden":
            steps = [public for step in steps if (public := without_thoughts(step))]
        self.thoughts: Thoughts = thoughts
        self.steps = steps
        self.question = last_question(messages) if question is None else question
        self.answer: str | None = result.get("answer", last.get("text"))
        self.stop_reason: str | None = result.get("stop_reason", last.get("stop_reason"))
        self.error = _error_text(result.get("error") if error is None else error)
        self.usage: dict[str, Any] = dict(result.get("usage") or _usage(steps))
        self.seconds: float | None = last.get("seconds")
        pauses = result.get("__interrupt__") or result.get("interrupts") or ()
        self.interrupts: list[Any] = [getattr(pause, "value", pause) for pause in pauses]
        self._thread_usage: Mapping[str, Any] = result.get("thread_usage") or {}
        self._earlier: list[Trace] = [
            _EarlierTurn(its_steps, thoughts=thoughts, question=its_question)
            for its_question, its_steps in (turns_in(messages)[:-1] if all_turns else ())
        ]

    def to_dict(self) -> dict[str, Any]:
        """`answer`, `stop_reason`, `usage` and `steps` as JSON data; `interrupts` and `error`."""
        data = {
            "answer": self.answer,
            "stop_reason": self.stop_reason,
            "usage": dict(self.usage),
            "steps": [dict(step) for step in self.steps],
        }
        if self.interrupts:
            data["interrupts"] = to_jsonable_python(self.interrupts, fallback=repr)
        if self.error:
            data["error"] = self.error
        return data

    def to_html(self) -> str:
        """One page that needs no other file."""
        first = [*self._earlier, self][0]
        return page.page(first.question or "Trace", self.to_fragment())

    def to_fragment(self) -> str:
        """The trace as HTML, for a page that includes `stylesheet()`."""
        turns = [turn._layout() for turn in (*self._earlier, self)]
        return page.fragment(turns, collapsed=self.thoughts == "collapsed")

    def print(self, file: IO[str] | None = None) -> None:
        """Print to standard output, or to `file`."""
        for turn in self._earlier:
            turn.print(file)
            print(file=file)
        printer = StepPrinter(file or sys.stdout, thoughts=self.thoughts)
        rows = [Row("question", "Question", "note", self.question)] if self.question else []
        rows += [row for cycle in self._cycles() for row in cycle.rows]
        for row in rows + self._outcome():
            printer.show_row(row)
        printer.show_summary(self.summary())
        if printer.failure:
            raise printer.failure

    def summary(self) -> list[str]:
        """How the run ended and what it spent, as short phrases."""
        estimated = any(step.get("estimated") for step in self.steps)
        phrases = [
            self._status(),
            *([] if self.seconds is None else [duration(self.seconds)]),
            counted(self.usage["model_calls"], "model call"),
            counted(self.usage["tool_calls"], "tool call"),
            *spending({**self.usage, "estimated": estimated}),
        ]
        if self._thread_usage.get("model_calls", 0) > self.usage["model_calls"]:
            spent = spending({**self._thread_usage, "estimated": estimated})
            phrases.append(f"whole thread: {', '.join(spent)}")
        return phrases

    def _status(self) -> str:
        if self.error:
            return "Interrupted" if self.error == _INTERRUPTED else "Failed"
        if self.stop_reason:
            return ending(self.stop_reason)
        return "Paused" if self.interrupts else "Unfinished"

    def _tone(self) -> Tone:
        if self.error:
            return "warning" if self.error == _INTERRUPTED else "bad"
        return "good" if self.stop_reason == "answered" else "warning"

    def _cycles(self) -> list[Cycle]:
        return cycles_of(self.steps)

    def _outcome(self) -> list[Row]:
        """What the run waits for or died of. An answer is among the steps."""
        label = "Stopped" if self.error == _INTERRUPTED else "Error"
        failure = [Row("error", label, self._tone(), self.error)] if self.error else []
        return pause_rows(self.interrupts) + failure

    def _layout(self) -> page.Turn:
        cycles = self._cycles()
        answers = [row for cycle in cycles for row in cycle.rows if row.kind == "answer"]
        work = [replace(c, rows=[row for row in c.rows if row.kind != "answer"]) for c in cycles]
        title = self.question or "Trace"
        return page.Turn(title, self.summary(), self._tone(), answers + self._outcome(), work)

    def _repr_html_(self) -> str:
        return f"<style>{page.stylesheet()}</style>\n{self.to_fragment()}"

    def __repr__(self) -> str:
        return f"<Trace: {', '.join(self.summary())}>"


class _EarlierTurn(Trace):
    """Messages do not say how a turn ended or what it spent, so neither does this."""

    def summary(self) -> list[str]:
        return ["Earlier turn"]

    def _tone(self) -> Tone:
        return "note"


def _as_result(run: Any) -> Mapping[str, Any]:
    if isinstance(run, BaseException):
        done = {name: getattr(run, name, None) for name in ("steps", "usage")}
        return {**done, "error": run}
    if hasattr(run, "interrupts"):  # a state snapshot, or the output of `version="v2"`
        values = run.value if hasattr(run, "value") else run.values
        return {"steps": [], **values, "interrupts": run.interrupts}
    if isinstance(run, Mapping):
        if "steps" not in run:
            raise ValueError(f'A result needs "steps" to be traced; this one has {list(run)}.')
        return run
    if isinstance(run, str | bytes) or not isinstance(run, Iterable):
        raise TypeError(f"Trace takes an agent's result or its steps, not {type(run).__name__}.")
    steps: list[Any] = []
    pauses: dict[Any, Any] = {}
    for event in run:
        if is_pause(event):
            pauses[event.get("id")] = event["value"]
        elif is_step(event):
            steps.append(event)
            pauses.clear()  # the run went on
    return {"steps": steps, "interrupts": list(pauses.values())}


def _error_text(error: BaseException | str | None) -> str | None:
    if isinstance(error, Exception):
        error = f"{type(error).__name__}: {error}".removesuffix(": ")
    elif isinstance(error, BaseException):  # Ctrl-C, a cancelled task or an exit
        return _INTERRUPTED
    return Redactor()(str(error)) if error else None


def _usage(steps: list[dict[str, Any]]) -> dict[str, Any]:
    calls = [step for step in steps if step["type"] == "model_call"]
    ran = [
        step
        for step in steps
        if step["type"] == "observation"
        and step.get("status") not in _NEVER_RAN
        and not (step.get("simulated") or step.get("reused"))
    ]
    return {"model_calls": len(calls), "tool_calls": len(ran), **total(calls)}
