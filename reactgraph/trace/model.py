"""The trace of a turn, or of a whole thread."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any, Self

from pydantic_core import to_jsonable_python

from reactgraph.trace import page
from reactgraph.trace.cycles import Cycle, cycles_of
from reactgraph.trace.events import Thoughts, check_thoughts, is_pause, is_step, without_thoughts
from reactgraph.trace.failures import INTERRUPTED, error_text, saved_error
from reactgraph.trace.rows import Row, Tone, counted, duration, ending, pause_rows, spending, total
from reactgraph.trace.terminal import StepPrinter

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

_ENDINGS = "__endings__"
_ON_TOP = ("answer", "sources")
_NEVER_RAN = ("rejected", "unapproved", "invalid", "skipped", "cancelled")


class Trace:
    """One turn of an agent, to print, show in a notebook, or save as HTML or JSON.

    Args:
        run: A result, its `steps`, the events of a stream, `agent.get_state(config)`, a
            `ProviderError`, or what `to_dict()` gave.
        thoughts: "hidden" removes them, so that no view holds them.
        question: The title. By default it is read from the result's messages.
        error: What ended the run, if it raised. `KeyboardInterrupt` counts.
        all_turns: Show the thread's earlier turns too, as its messages tell them. They do not
            say why a turn failed: `Trace.of_thread` does.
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
        from reactgraph.trace.history import exchanges_in, last_question, last_words

        check_thoughts(thoughts)
        result = _as_result(run)
        messages = result.get("messages") or ()
        steps = [dict(step) for step in result["steps"] or () if is_step(step)]
        last: dict[str, Any] = next(
            (step for step in reversed(steps) if step["type"] == "answer"), {}
        )
        self.answer: str | None = result.get("answer", last.get("text"))
        self.stop_reason: str | None = result.get("stop_reason", last.get("stop_reason"))
        self.sources: list[dict[str, Any]] = list(result.get("sources", last.get("sources")) or ())
        if last and self.answer is not None:
            # A node after `finish` may have rewritten the answer, or only its message.
            if self.answer == last.get("text") and self.stop_reason != "halted":
                self.answer = last_words(messages) or self.answer
            if self.answer != last.get("text"):
                last |= {"text": str(self.answer), "answer": last.get("text")}
        if last and (self.sources or "sources" in last):
            last["sources"] = self.sources
        if thoughts == "hidden":
            steps = [public for step in steps if (public := without_thoughts(step))]
        self.thoughts: Thoughts = thoughts
        self.steps = steps
        self.question = last_question(messages) if question is None else question
        self.error = error_text(result.get("error") if error is None else error)
        self.usage: dict[str, Any] = dict(result.get("usage") or _usage(steps))
        self.seconds: float | None = last.get("seconds")
        pauses = result.get("__interrupt__") or result.get("interrupts") or ()
        self.interrupts: list[Any] = [getattr(pause, "value", pause) for pause in pauses]
        self._thread_usage: Mapping[str, Any] = result.get("thread_usage") or {}
        endings = result.get(_ENDINGS, {})
        self._earlier: list[Trace] = [
            _EarlierTurn(
                each.as_result() | endings.get(each.question.id, {}),
                str(each.question.text),
                thoughts,
            )
            for each in (exchanges_in(messages)[:-1] if all_turns else ())
        ]

    @classmethod
    def of_thread(
        cls,
        agent: Any,
        config: "RunnableConfig",
        *,
        thoughts: Thoughts = "shown",
        error: BaseException | str | None = None,
    ) -> Self:
        """Every turn of a saved thread, each with its stop reason or error, and its spending.

        In async code, call it through `asyncio.to_thread`.
        """
        from reactgraph.trace.endings import endings_before

        state = agent.get_state(config)
        run = {**_as_result(state), _ENDINGS: endings_before(agent, state)}
        return cls(run, thoughts=thoughts, error=error, all_turns=True)

    def turns(self) -> list["Trace"]:
        """The earlier turns, if they were asked for, and then this one."""
        return [*self._earlier, self]

    def to_dict(self) -> dict[str, Any]:
        """`answer`, `sources`, `stop_reason`, `usage` and `steps`; `interrupts` and `error`."""
        data = {
            "answer": self.answer,
            "sources": [dict(source) for source in self.sources],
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
        return page.page(self.turns()[0].question or "Trace", self.to_fragment())

    def to_fragment(self, *, steps_only: bool = False) -> str:
        """The trace as HTML, for a page that includes `stylesheet()`.

        `steps_only` is for a page that shows the question, the answer and the pauses itself.
        """
        turns = [turn._layout() for turn in ([self] if steps_only else self.turns())]
        return page.fragment(turns, collapsed=self.thoughts == "collapsed", steps_only=steps_only)

    def source_targets(self) -> list[str | None]:
        """For each source, the id of its passage in `to_fragment(steps_only=True)`."""
        return page.source_targets(self._layout(), collapsed=self.thoughts == "collapsed")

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
            return "Interrupted" if self.error == INTERRUPTED else "Failed"
        if self.stop_reason:
            return ending(self.stop_reason)
        return "Paused" if self.interrupts else "Unfinished"

    def _tone(self) -> Tone:
        if self.error:
            return "warning" if self.error == INTERRUPTED else "bad"
        return "good" if self.stop_reason == "answered" else "warning"

    def _cycles(self) -> list[Cycle]:
        return cycles_of(self.steps)

    def _outcome(self) -> list[Row]:
        """What the run waits for or died of. An answer is among the steps."""
        label = "Stopped" if self.error == INTERRUPTED else "Error"
        failure = [Row("error", label, self._tone(), self.error)] if self.error else []
        return pause_rows(self.interrupts) + failure

    def _layout(self) -> page.Turn:
        cycles = self._cycles()
        answers = [row for cycle in cycles for row in cycle.rows if row.kind in _ON_TOP]
        work = [replace(c, rows=[r for r in c.rows if r.kind not in _ON_TOP]) for c in cycles]
        title = self.question or "Trace"
        return page.Turn(title, self.summary(), self._tone(), answers + self._outcome(), work)

    def _repr_html_(self) -> str:
        return f"<style>{page.stylesheet()}</style>\n{self.to_fragment()}"

    def __repr__(self) -> str:
        return f"<Trace: {', '.join(self.summary())}>"


class _EarlierTurn(Trace):
    """It is read from messages, which do not say what it spent."""

    def __init__(self, result: Mapping[str, Any], question: str, thoughts: Thoughts) -> None:
        steps, answer = list(result["steps"]), result["answer"]
        if answer is not None:
            last = steps[-1] if steps else {"attempt": 1, "iteration": 1}
            if last.get("type") == "answer":
                steps.pop()
            else:  # a tool's result, or a structured answer
                last = {"attempt": last["attempt"], "iteration": last["iteration"], "text": answer}
            steps.append({**last, "type": "answer", "stop_reason": result["stop_reason"]})
        super().__init__({**result, "steps": steps}, thoughts=thoughts, question=question)
        self._knows_usage = bool(result.get("usage"))

    def summary(self) -> list[str]:
        return super().summary() if self._knows_usage else [self._status()]

    def _status(self) -> str:
        return "Left while paused" if self.interrupts else super()._status()

    def _outcome(self) -> list[Row]:
        return [
            replace(row, label="Waited") if row.label == "Waiting" else row
            for row in super()._outcome()
        ]


def _as_result(run: Any) -> Mapping[str, Any]:
    if isinstance(run, BaseException):
        done = {name: getattr(run, name, None) for name in ("steps", "usage")}
        return {**done, "error": run}
    if hasattr(run, "interrupts"):  # a state snapshot, or the output of `version="v2"`
        values = run.value if hasattr(run, "value") else run.values
        errors = (task.error for task in getattr(run, "tasks", ()) if task.error)
        error = None if run.interrupts else next(map(saved_error, errors), None)
        return {"steps": [], **values, "interrupts": run.interrupts, "error": error}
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
