"""Words on the terminal. Standard output carries results, and standard error all else."""

import json
import logging
import select
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from reactgraph.cli.errors import CommandError, one_line

# Their remarks name no file, and our own warning about that file follows.
_PARSERS = ("pypdf", "trafilatura")


def _plain(text: str) -> str:
    from reactgraph.trace.terminal import plain_text

    return plain_text(text)


def say(text: str, *, end: str = "\n", file: IO[str] | None = None) -> None:
    """Tell the person something, on standard error. If nobody reads it, the work goes on."""
    with suppress(OSError):
        print(_plain(text), end=end, file=file or sys.stderr, flush=True)


@contextmanager
def printing() -> Iterator[None]:
    """Around code that writes to standard output, so that a failure names it."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        raise CommandError(f"Cannot write to standard output: {error.strerror}.") from error


def require_reader() -> None:
    """Fail now if standard output is a pipe whose reader has left."""
    with suppress(OSError, AttributeError):  # no descriptor, or no `poll`
        poll = select.poll()
        poll.register(sys.stdout.fileno(), select.POLLERR)
        if any(event & select.POLLERR for _, event in poll.poll(0)):
            raise CommandError("Cannot write to standard output: nobody reads it.")


def emit(text: str) -> None:
    """Print a result."""
    with printing():
        print(_plain(text))


def emit_answer(answer: str) -> None:
    """Markdown is rendered on a terminal, and left as written in a pipe."""
    from reactgraph.trace.terminal import print_answer

    with printing():
        print_answer(answer)


def emit_json(data: object) -> None:
    is_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    with printing():
        print(as_json(data) if is_utf8 else json.dumps(data, indent=2, default=str))


def as_json(data: object, indent: int | None = 2) -> str:
    """Exact and safe to show: every character that a terminal would hide or obey is escaped."""
    text = json.dumps(data, indent=indent, ensure_ascii=False, default=str)
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in text)


def emit_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """One line a row and nothing cut, so that `grep` and copying an id work."""
    from rich.cells import cell_len, set_cell_size

    lines = [[one_line(_plain(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    emit("\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines))


def shorten(text: str, length: int = 60) -> str:
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length - 3]}..."


def _warn(message: object, *_: Any, **__: Any) -> None:
    from reactgraph.redaction import Redactor

    say(f"Warning: {Redactor()(one_line(message))}")


class _WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # LangChain logs the error of a callback before it raises it.
        will_be_raised = getattr(sys.exception(), "ends_the_command", False)
        if not record.name.startswith(_PARSERS) and not will_be_raised:
            _warn(record.getMessage())


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning as one line, with no source code and no traceback."""
    handler = _WarningHandler(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warn
            yield
    finally:
        logging.root.removeHandler(handler)
