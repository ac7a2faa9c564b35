"""PostgreSQL's advisory locks for all threads of one database, on one connection of our own."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg

# Or the server would end a session that only waits for a slow model.
_NO_TIMEOUTS = """SELECT set_config(name, '0', {}) FROM pg_settings WHERE name IN
    ('idle_session_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')"""


class AdvisoryLocks:
    def __init__(self, address: str, options: dict[str, Any]) -> None:
        # Without this limit, a server that has vanished would hold up every run for minutes.
        self._address, self._options = address, {"tcp_user_timeout": 30_000, **options}
        self._connection: Any = None
        self._held = 0
        self._guard = threading.Lock()

    def try_lock(self, number: int) -> tuple[Callable[[], None], Callable[[], bool]] | None:
        """How to release the lock, and how to see whether it is still held."""
        with self._guard:
            if self._connection is None or not _is_alive(self._connection):
                self._connection, self._held = self._connect(), 0
            connection = self._connection
            if _run(connection, f"SELECT pg_try_advisory_lock({number:d})"):
                self._held += 1
                return partial(self._unlock, connection, number), partial(_is_alive, connection)
            self._close_if_idle()
        return None

    def _connect(self) -> Any:
        connection = psycopg.connect(self._address, autocommit=True, **self._options)
        # A pooler keeps a client on one session only for the length of a transaction.
        is_pooled = _run(connection, "SELECT pg_backend_pid()") != connection.info.backend_pid
        if is_pooled:
            connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED", prepare=False)
        _run(connection, _NO_TIMEOUTS.format(is_pooled))
        return connection

    def _unlock(self, connection: Any, number: int) -> None:
        with self._guard:
            with suppress(psycopg.Error):  # a lost connection holds no lock
                _run(connection, f"SELECT pg_advisory_unlock({number:d})")
            if connection is self._connection:
                self._held -= 1
                self._close_if_idle()

    def _close_if_idle(self) -> None:
        if not self._held:
            self._connection.close()

    def disown(self) -> None:
        """In a forked child, whose copy of the socket would keep a dead parent's locks."""
        if self._connection is not None and not self._connection.closed:
            with open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self._connection.fileno())


def _run(connection: Any, query: str) -> Any:
    """With no parameters, since their portal would hold a snapshot, and so block new indexes."""
    return connection.execute(query, prepare=False).fetchone()[0]


def _is_alive(connection: Any) -> bool:
    """A session keeps its locks for as long as it lasts."""
    try:
        return bool(_run(connection, "SELECT true"))
    except psycopg.Error:
        connection.close()
        return False
