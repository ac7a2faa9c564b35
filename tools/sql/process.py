"""Start and call the program in `engine`."""

import os
import pickle
import subprocess
import sys
import weakref
from contextlib import suppress
from typing import Any, Literal

from reactgraph.tools.sql import engine
from reactgraph.tools.sql.base import READ_ONLY, TOO_LARGE, TOO_SLOW, QueryError

_LONGEST_ERROR = 600


class EngineProcess:
    """One call at a time. The process ends with `close`, with this object or with its parent."""

    def __init__(self, kind: Literal["sqlite", "duckdb"]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", engine.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._parent = os.getpid()
        self._finalizer = weakref.finalize(self, _end, self._process, self._parent)
        self._send((sys.path, kind))

    @property
    def is_running(self) -> bool:
        return self._parent == os.getpid() and self._process.poll() is None

    def close(self) -> None:
        self._finalizer()

    def call(self, method: str, *arguments: object, seconds: float = 0) -> Any:
        """Return the method's value, or raise QueryError. `seconds` is for its message."""
        assert self._process.stdout
        try:
            self._send((method, arguments))
            fault, value = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._process.wait()
            self.close()
            causes = {engine.EXIT_TOO_SLOW: "slow", engine.EXIT_TOO_LARGE: "large"}
            fault = causes.get(status, "error")
            value = f"The database engine stopped with status {status}"
        except BaseException:  # The reply that is on its way would answer the next call.
            self.close()
            raise
        if fault == "error":
            cause = value.partition("\n\nLINE ")[0].strip()[:_LONGEST_ERROR]
            raise QueryError(cause if cause.endswith((".", "?", "!")) else f"{cause}.")
        if fault:
            causes_in_words = {"write": READ_ONLY, "slow": TOO_SLOW, "large": TOO_LARGE}
            raise QueryError(causes_in_words[fault].format(seconds))
        return value

    def _send(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()


def _end(process: "subprocess.Popen[bytes]", parent: int) -> None:
    if parent == os.getpid():  # A forked child must leave its parent's process alone.
        process.kill()
        with suppress(OSError), process:  # closes the pipes, and waits
            pass
