"""A plain line now and then, so that long work does not look like a hang, even in a log."""

import sys
import threading
import time
from contextlib import suppress
from typing import IO, Self

QUIET_SECONDS = 30.0


class Progress:
    """While its `with` block runs, says what is going on after each `QUIET_SECONDS` of silence.

    Args:
        what: Such as "Loading the model". It may be changed at any time, and "" says nothing.
        has_bar: The work draws a bar of its own on a terminal, so no line is written there.
    """

    def __init__(self, what: str, file: IO[str] | None = None, *, has_bar: bool = False) -> None:
        self._file, self._has_bar = file or sys.stderr, has_bar
        self._ended = threading.Event()
        self.restart(what)

    def restart(self, what: str) -> None:
        """Something was shown, and other work begins."""
        self.what = what
        self._began = self._spoke = time.monotonic()

    def __enter__(self) -> Self:
        if self._file and not (self._has_bar and self._file.isatty()):
            threading.Thread(target=self._report, name="reactgraph-progress", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def _report(self) -> None:
        with suppress(OSError, ValueError):  # if nobody reads the file, the work goes on
            while not self._ended.wait(self._spoke + QUIET_SECONDS - time.monotonic()):
                if (now := time.monotonic()) - self._spoke >= QUIET_SECONDS:
                    self._spoke = now
                    if self.what:
                        self._file.write(f"{self.what} ({now - self._began:,.0f} s)\n")
                        self._file.flush()
