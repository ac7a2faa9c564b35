"""One conversation at the terminal: run turns, answer their pauses, and show what came of them."""

import asyncio
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.types import ERROR
from langgraph.types import Command, Interrupt, StateSnapshot

from reactgraph import ThreadBusyError
from reactgraph.cli.agents.building import Graph
from reactgraph.cli.console import emit_answer, emit_json, say
from reactgraph.cli.errors import ANSWERED, PAUSED, STOPPED, CommandError, RefusedError, describe
from reactgraph.cli.loop import wait_for
from reactgraph.cli.options.run import OutputOptions
from reactgraph.cli.session.page import as_shown, save_page
from reactgraph.cli.session.pauses import Decider, NobodyToAskError, calls_in, describe_pause
from reactgraph.cli.session.recording import CommandRecorder
from reactgraph.cli.storage.database import Database
from reactgraph.cli.storage.thread_options import may_hold_secret
from reactgraph.trace import Trace
from reactgraph.trace.terminal import StepPrinter

_SECONDS_TO_NOTE = 2
_TAKEN_OVER = "Another command has gone on with this thread, so this one ran nothing more."


class _OnStart(BaseCallbackHandler):
    """A graph reports its start once it holds the thread, and before it saves anything."""

    raise_error = True

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_chain_start(self, *_: Any, parent_run_id: object = None, **__: Any) -> None:
        try:
            if parent_run_id is None:
                self._action()
        except Exception as error:
            vars(error)["ends_the_command"] = True  # so it is not shown as a warning too
            raise


@dataclass
class _Turn:
    """
    Attributes:
        question: None for a turn that is resumed.
        has_begun: The thread was free.
        is_saved: The thread's state is this turn's, and no longer the one before.
        result: Its last state, once it has ended. The thread may by then be another command's.
    """

    question: str | None
    printer: StepPrinter
    has_begun: bool = False
    is_saved: bool = False
    result: dict[str, Any] | None = None


@dataclass
class Session:
    """
    Attributes:
        thread: None for a run that is not saved.
        db: `--db`, as it was typed.
        remember: Saves the options with the thread.
        way_on: How to go on after a failure, where that is not by another command.
    """

    agent: Graph
    config: RunnableConfig
    output: OutputOptions
    decider: Decider
    thread: str | None = None
    db: str | None = None
    database: Database | None = None
    remember: Callable[[], None] | None = None
    recorder: CommandRecorder | None = None
    page_has_all_turns: bool = False
    way_on: str | None = None
    has_run: bool = False

    def state(self) -> StateSnapshot:
        return wait_for(self.agent.aget_state(self.config))

    def is_unfinished(self) -> bool:
        values = self.state().values
        return bool(values.get("messages")) and not values.get("stop_reason")

    def command(self, *words: str, flag: str | None = None) -> str:
        """A command line for this thread, ready to paste. The id is the value of `flag`, if any."""
        thread = self.thread or ""
        place = ["--db", "URL" if may_hold_secret(self.db) else self.db] if self.db else []
        if not flag and thread.startswith("-"):
            return shlex.join(["reactgraph", *words, *place, "--", thread])
        return shlex.join(["reactgraph", *words, *filter(None, [flag]), thread, *place])

    def ask(self, question: str) -> int:
        """Run a turn, show its result, and return the exit status."""
        return self.play(self._answering_pauses(question), question)

    def resume(self) -> int:
        return self.play(self._answering_pauses(None), None)

    def play(self, inputs: Iterable[Any], question: str | None) -> int:
        """Run the agent on each of the inputs of one turn, and show what came of it."""
        printer = StepPrinter(sys.stderr, thoughts=self.output.thought_view, answer=False)
        turn = _Turn(question, printer, is_saved=question is None)
        try:
            for given in inputs:
                self._advance(turn, given)
                if turn.result:
                    break
        except ThreadBusyError as error:
            raise RefusedError(describe(error)) from error
        except KeyboardInterrupt as error:
            self._save_failure(turn, error)
            self._note_interruption(turn, error)
            say(f"\nInterrupted.{self._way_on(turn)}")
            raise
        except RefusedError:
            raise
        except Exception as error:
            cause = (self.database and self.database.explain(error)) or describe(error)
            self._save_failure(turn, CommandError(cause))
            raise CommandError(f"{cause.rstrip('.')}.{self._way_on(turn)}") from error
        return self._show_result(turn)

    def _answering_pauses(self, question: str | None) -> Iterator[Any]:
        if question is not None or not self.state().interrupts:
            yield question
        while pauses := self.state().interrupts:
            try:
                answers = self.decider.decide(pauses)
            except NobodyToAskError:
                self._explain(pauses)
                return
            yield Command(resume=answers)
        raise RefusedError(_TAKEN_OVER)  # the turn has neither ended nor paused

    def _advance(self, turn: _Turn, given: Any) -> None:
        """Run until the end or the next pause, and show the steps."""
        callbacks = [_OnStart(lambda: self._begin(turn, given)), *filter(None, [self.recorder])]
        config: RunnableConfig = {**self.config, "callbacks": callbacks}

        async def stream() -> None:
            run: Any = self.agent.astream(given, config, stream_mode=["custom", "values"])
            async with aclosing(run):
                async for mode, event in run:
                    turn.is_saved = self.has_run = True
                    if mode == "values":
                        turn.result = event if event.get("stop_reason") else None
                    elif not self.output.quiet:
                        turn.printer.show(event)

        progress = nullcontext() if self.output.quiet else turn.printer.progress()
        with progress, redirect_stdout(sys.stderr):  # what a tool prints is no part of the answer
            wait_for(stream())

    def _begin(self, turn: _Turn, given: Any) -> None:
        """Every change starts here, so a command that finds the thread busy makes none."""
        if isinstance(given, Command) and self.thread:  # a paused thread is not held
            waiting = {pause.id for pause in self.state().interrupts}
            if not waiting.issuperset(given.resume or ()):
                raise RefusedError(_TAKEN_OVER)
        if turn.has_begun:
            return
        turn.has_begun = True
        # A run that is killed leaves this page, and a full disk shows before the model is paid.
        if self.output.html and not _is_device(self.output.html):
            save_page(Trace([], question=turn.question), self.output)
        if self.remember:
            self.remember()
        if turn.question is not None and self.is_unfinished():
            say("The last question was left unfinished. Its waiting calls are cancelled.")

    def _show_result(self, turn: _Turn) -> int:
        trace = self._trace(turn)
        if trace.stop_reason and (trace.stop_reason != "answered" or not self.output.quiet):
            turn.printer.show_summary(trace.summary())
        try:
            if self.output.html:
                save_page(self._page(turn), self.output)
        finally:  # if either fails, the other still has the answer
            if self.output.json:
                emit_json(trace.to_dict())
            elif trace.answer is not None:
                emit_answer(trace.answer)
        return {None: PAUSED, "answered": ANSWERED}.get(trace.stop_reason, STOPPED)

    def _save_failure(self, turn: _Turn, error: BaseException) -> None:
        if not self.output.html:
            return
        trace = Trace([], question=turn.question, error=as_shown(error))
        with suppress(Exception):  # the first error is the one to report
            trace = self._page(turn, error) if turn.is_saved else trace
        with suppress(OSError):
            save_page(trace, self.output)

    def _note_interruption(self, turn: _Turn, error: KeyboardInterrupt) -> None:
        """LangGraph saves the error of a run that failed, but nothing for one that is cancelled."""

        async def note() -> None:
            state = await self.agent.aget_state(self.config)
            saver: Any = self.agent.checkpointer
            for task in () if state.interrupts else state.tasks:
                await saver.aput_writes(state.config, [(ERROR, error)], task.id)

        if self.thread and turn.has_begun:
            with suppress(Exception):  # the thread then shows as unfinished
                wait_for(asyncio.wait_for(note(), _SECONDS_TO_NOTE))

    def _trace(self, turn: _Turn) -> Trace:
        return Trace(turn.result or self.state(), thoughts=self.output.thought_view)

    def _page(self, turn: _Turn, error: BaseException | None = None) -> Trace:
        options: Any = {"thoughts": self.output.thought_view, "error": error and as_shown(error)}
        if self.page_has_all_turns:
            return Trace.of_thread(self.agent, self.config, **options)
        return Trace(turn.result or self.state(), **options)

    def _way_on(self, turn: _Turn) -> str:
        if not (self.thread and turn.is_saved):
            return ""
        return f" To go on: {self.way_on or self.command('threads', 'resume')}"

    def _explain(self, pauses: Sequence[Interrupt]) -> None:
        for pause in pauses:
            say(describe_pause(pause))
        if not self.thread:
            raise CommandError(
                "A tool needs a reply, and there is no terminal. Pass --thread ID to reply later."
            )
        names = dict.fromkeys(call["name"] for pause in pauses for call in calls_in(pause))
        flags = f"--allow {','.join(names)} or --reject" if names else "--reply TEXT"
        where = ", before the --" if self.thread.startswith("-") else ""
        say(f"Paused. To go on: {self.command('threads', 'resume')}")
        say(f"With no terminal, add {flags}{where}.")


def _is_device(file: str) -> bool:
    path = Path(file).expanduser()
    return path.exists() and not path.is_file()
