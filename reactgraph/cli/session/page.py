"""The page of `--html`, which must never be that of an earlier run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reactgraph.cli.errors import RefusedError, describe
from reactgraph.cli.options.run import OutputOptions
from reactgraph.files.writing import write_text

if TYPE_CHECKING:
    from reactgraph.trace import Trace


def save_page(trace: "Trace", output: OutputOptions) -> None:
    if output.html:
        write_text(output.html, trace.to_html())


@contextmanager
def page_on_failure(output: OutputOptions, question: str | None = None) -> Iterator[None]:
    """For a command that dies before its turn begins, as in a download. A turn saves its own."""
    before = _version(output)
    try:
        yield
    except RefusedError:
        raise
    except BaseException as error:
        if output.html and _version(output) == before:
            with suppress(Exception):  # the first error is the one to report
                from reactgraph.trace import Trace

                save_page(Trace([], question=question, error=as_shown(error)), output)
        raise


def as_shown(error: BaseException) -> BaseException | str:
    """What `Trace` takes as `error`: the words on the terminal, or else the interruption."""
    return describe(error) if isinstance(error, Exception) else error


def _version(output: OutputOptions) -> tuple[int, int] | None:
    with suppress(OSError):
        if output.html:
            file = Path(output.html).expanduser().stat()
            return file.st_ino, file.st_mtime_ns
    return None
