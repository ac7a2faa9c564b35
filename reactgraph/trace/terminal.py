"""The terminal view."""

import errno
import sys
from collections.abc import Sequence
from typing import IO, Any

from rich.console import Console
from rich.text import Text

from reactgraph.progress import Progress
from reactgraph.trace.events import Thoughts, check_thoughts, is_pause, is_step, without_thoughts
from reactgraph.trace.row_maker import RowMaker
from reactgraph.trace.rows import Row, first_line, image_in, pause_rows, plain_text

__all__ = ["StepPrinter", "plain_text", "print_answer"]

_LABEL_WIDTH = 12
_WIDEST = 120
_OBSERVATION_LINES = 6
_INNER_MARGIN = "  │ "
_COLOURS = {
    "thought": "magenta",
    "action": "cyan",
    "result": "blue",
    "good": "green",
    "warning": "yellow",
    "bad": "red",
    "note": "default",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")  # Rich would end the process


def print_answer(answer: str, file: IO[str] | None = None) -> None:
    """Print an answer: with its Markdown rendered on a terminal, and as written anywhere else."""
    file = file or sys.stdout
    console = _Console(file=file, force_jupyter=False)
    lines = _rendered(answer, console, min(console.width, _WIDEST)) if file.isatty() else None
    if lines is None:
        print(plain_text(answer), file=file, flush=True)
    for line in lines or ():
        _write(console, line)


class StepPrinter:
    """Prints the events of `agent.stream(..., stream_mode="custom")` as they come.

    If the file is closed or full, the printer falls silent, so that the run is not lost.

    Args:
        file: Standard error unless given. Colour is used only on a terminal.
        thoughts: "collapsed" cuts each thought to one line.
        answer: False leaves out the answer and pauses, for a caller that shows those itself.
    """

    def __init__(
        self, file: IO[str] | None = None, *, thoughts: Thoughts = "shown", answer: bool = True
    ) -> None:
        check_thoughts(thoughts)
        self._console = _Console(file=file or sys.stderr, force_jupyter=False)
        self._thoughts = thoughts
        self._answer = answer
        self._rows = RowMaker()
        self._attempt = 1
        self._progress: Progress | None = None
        self._running: dict[str, None] = {}
        self.failure: OSError | None = None

    def progress(self) -> Progress:
        """Enter it around a run: a long wait for the model or a tool is told on standard error."""
        self._progress = Progress(self._waiting_for())
        return self._progress

    def show(self, event: Any) -> None:
        """Print a step or a pause. Drafts and a tool's own events are passed over."""
        if is_pause(event) and self._answer:
            for waiting in pause_rows([event["value"]]):
                self.show_row(waiting)
        if not is_step(event):
            return
        step = without_thoughts(event) if self._thoughts == "hidden" else event
        for row in self._rows.add(step) if step else ():
            if self._answer or row.kind != "answer":
                self.show_row(row)
        if event["type"] == "action":
            self._running[first_line(plain_text(event.get("name")), 40)] = None
        elif event["type"] in ("observation", "answer"):
            self._running.clear()  # the calls of a step end together
        if self._progress:
            self._progress.restart(self._waiting_for())

    def _waiting_for(self) -> str:
        return f"Waiting for {', '.join(self._running) or 'the model'}"

    def show_row(self, row: Row) -> None:
        if row.attempt > self._attempt:
            self._write(Text(f"\nAttempt {row.attempt}", "bold"))
        if row.kind not in ("pause", "error"):
            self._attempt = row.attempt
        self._show_within("", row)

    def _show_within(self, margin: str, row: Row) -> None:
        width = max(min(self._console.width, _WIDEST) - _LABEL_WIDTH - len(margin), 20)
        lines = self._body(row, width)
        if row.facts:
            facts = f"({plain_text(' · '.join(row.facts))})"
            is_block = row.kind == "answer" and len(lines) > 1  # it may end in a table or code
            if not is_block and lines[-1].cell_len + 2 + len(facts) <= width:
                lines[-1].append(f"  {facts}", "dim")
            else:
                lines += self._wrap(facts, width, "dim")
        # Every further line is indented, so that no text can pass for a step of its own.
        label = first_line(plain_text(row.label), 40).ljust(_LABEL_WIDTH - 1) + " "
        for line in lines:
            self._write(Text.assemble((margin, "dim"), (label, f"bold {_COLOURS[row.tone]}"), line))
            label = " " * _LABEL_WIDTH
        for inner in row.inner:
            self._show_within(margin + _INNER_MARGIN, inner)

    def show_summary(self, facts: Sequence[str]) -> None:
        self._write(Text(plain_text(" · ".join(facts)).replace("\n", " "), "dim"))

    def _body(self, row: Row, width: int) -> list[Text]:
        def thought(text: str) -> list[Text]:
            short = self._thoughts == "collapsed"
            return self._wrap(
                first_line(plain_text(text), width) if short else text, width, "italic"
            )

        if row.kind == "answer":
            before = thought(f"Before it was rewritten: {row.aside}") if row.aside else []
            lines = _rendered(row.text, self._console, width) or self._wrap(row.text, width)
            return lines + before
        if row.sources:
            return self._sources(row, width)
        lines = thought(row.text) if row.is_thought else self._wrap(row.text, width)
        if row.kind in ("observation", "summary") and len(lines) > _OBSERVATION_LINES + 1:
            more = len(lines) - _OBSERVATION_LINES
            lines = [*lines[:_OBSERVATION_LINES], Text(f"… {more:,} more lines", "dim")]
        if image_in(row.artifact):
            lines.append(Text("[image]", "dim"))
        return lines + (thought(row.aside) if row.aside else [])

    def _sources(self, row: Row, width: int) -> list[Text]:
        lines = []
        for number, source in enumerate(row.sources, 1):
            lines += self._wrap(f"{number}. {source.name}", width)
            if passage := first_line(plain_text(source.passage), 2 * (width - 10)):
                lines += [Text("   ") + line for line in self._wrap(passage, width - 3, "dim")]
        return lines

    def _wrap(self, text: str, width: int, style: str = "") -> list[Text]:
        styled = Text.assemble((plain_text(text).strip("\n"), style))
        lines = list(styled.wrap(self._console, width, tab_size=4))
        for line in lines:
            line.rstrip()
        return lines

    def _write(self, line: Text) -> None:
        try:
            if not self.failure:
                _write(self._console, line)
        except OSError as error:
            self.failure = error


def _rendered(answer: str, console: Console, width: int) -> list[Text] | None:
    from reactgraph.trace.markdown import to_lines  # slow to import

    return to_lines(answer, console, width)


def _write(console: Console, line: Text) -> None:
    line.rstrip()
    encoding = console.encoding
    if not encoding.startswith("utf"):
        line.plain = line.plain.translate(_ASCII_MARKS).encode(encoding, "replace").decode(encoding)
    console.print(line, soft_wrap=True)


_ASCII_MARKS = str.maketrans("→←·…•▌│", "><|~*||")
