"""One run at a time on a thread. Two would each save their own future, and one would vanish.

The locks are those of the operating system or the database, so a dead process holds none.
"""

import asyncio
import hashlib
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import filelock

from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.invocation import Invocation

Release = Callable[[], None]

# Long enough for a run that is only winding down.
_PATIENCE_SECONDS = 2
_BRIEF_SECONDS = 0.2
_POLL_SECONDS = 0.02

_holders: dict[tuple[object, int], Invocation] = {}
_databases: dict[str, "_AdvisoryLocks"] = {}


def _forget_the_parents() -> None:
    _holders.clear()
    _databases.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)


class ThreadBusyError(RuntimeError):
    """Another run is at work on this thread. Nothing was saved, so try again when it has ended."""


async def lock_thread(
    saver: Any, thread_id: str, namespace: str, invocation: Invocation, *, may_wait: bool
) -> None:
    """`may_wait` is false for an answer that names no pause, as it could meet a later one."""
    digest = hashlib.sha256(f"{thread_id}\0{namespace}".encode(errors="replace")).digest()
    number = int.from_bytes(digest[:8], signed=True)
    database, try_lock = await _database_of(saver)
    key, began = (database, number), time.monotonic()
    while True:
        holder = _holders.setdefault(key, invocation)
        if holder is invocation:
            invocation.release = partial(_release, key, None)
            if try_lock is None or await bridge.call(
                partial(_take, try_lock, key, invocation), None
            ):
                return
            invocation.release = None
            del _holders[key]
        elif holder.running_tools and (may_wait or holder.is_stopped):
            began = time.monotonic()  # its result is worth waiting for, and has a time limit
        if time.monotonic() - began > (_PATIENCE_SECONDS if may_wait else _BRIEF_SECONDS):
            raise ThreadBusyError(
                f"Another run is at work on thread {thread_id!r}. Try again when it has ended."
            )
        await bridge.sleep(_POLL_SECONDS)


def _take(try_lock: Callable[[int], Release | None], key: Any, invocation: Invocation) -> bool:
    if (unlock := try_lock(key[1])) is None:
        return False
    if not invocation.keep_until_stopped(partial(_release, key, unlock)):
        unlock()  # the run was cancelled meanwhile
    invocation.is_exclusive = True
    return True


def _release(key: Any, unlock: Release | None) -> None:
    try:
        if unlock:
            unlock()
    finally:
        _holders.pop(key, None)


async def _database_of(saver: Any) -> tuple[object, Callable[[int], Release | None] | None]:
    """What names the saver's storage, and how to lock a thread there against other processes."""
    connection = getattr(saver, "conn", None)
    package = next(
        (n for k in type(connection).__mro__ if (n := k.__module__.split(".")[0]) in _PACKAGES), ""
    )
    if package in ("sqlite3", "aiosqlite"):
        if path := await _sqlite_path(saver, package):
            return path, partial(_lock_file, path)
    elif package and (settings := _postgres_settings(connection)):
        name = repr(settings)
        return name, _databases.setdefault(name, _AdvisoryLocks(*settings)).try_lock
    # LangGraph copies a saver, and the copies share their storage.
    return id(getattr(saver, "storage", connection or saver)), None


_PACKAGES = ("sqlite3", "aiosqlite", "psycopg", "psycopg_pool")


async def _sqlite_path(saver: Any, package: str) -> str:
    query = "PRAGMA database_list"
    if package == "sqlite3":
        with saver.lock:
            return str(saver.conn.execute(query).fetchone()[2])
    if bridge.is_sync():  # the connection belongs to a loop in another thread
        return str(asyncio.run_coroutine_threadsafe(_async_path(saver), saver.loop).result())
    return await _async_path(saver)


async def _async_path(saver: Any) -> str:
    await saver.setup()
    return str(next(iter(await saver.conn.execute_fetchall("PRAGMA database_list")))[2])


def _lock_file(database: str, number: int) -> Release | None:
    path = Path(f"{database}-{number & (2**64 - 1):016x}.lock")
    lock = filelock.FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        return None

    def unlock() -> None:
        with suppress(OSError):  # while it is held, so that nobody locks a file that is gone
            path.unlink()
        lock.release()

    return unlock


def _postgres_settings(connection: Any) -> tuple[str, dict[str, Any]] | None:
    if hasattr(connection, "info"):
        return connection.info.dsn, {"password": connection.info.password}
    address, options = connection.conninfo, connection.kwargs or {}
    if callable(address) or callable(options):
        return None
    return address, {k: v for k, v in options.items() if isinstance(v, str) or k == "port"}


class _AdvisoryLocks:
    """PostgreSQL's locks for all threads of one database, on one connection of our own.

    It stays inside a transaction, so that a pooler keeps it on one session.
    """

    def __init__(self, address: str, options: dict[str, Any]) -> None:
        self._address, self._options = address, options
        self._connection: Any = None
        self._held = 0
        self._guard = threading.Lock()

    def try_lock(self, number: int) -> Release | None:
        import psycopg

        with self._guard:
            if self._connection is None or self._connection.closed:
                self._connection = psycopg.connect(self._address, **self._options)
            self._held += 1
        is_taken = False
        try:
            query = "SELECT pg_try_advisory_lock(%s)"
            is_taken = self._connection.execute(query, [number], prepare=False).fetchone()[0]
        finally:
            if not is_taken:
                self._unlock(None)
        return partial(self._unlock, number) if is_taken else None

    def _unlock(self, number: int | None) -> None:
        import psycopg

        with self._guard:
            self._held -= 1
            with suppress(psycopg.Error):  # a lost connection holds no lock
                if number is not None:
                    self._connection.execute(
                        "SELECT pg_advisory_unlock(%s)", [number], prepare=False
                    )
            if not self._held:
                self._connection.close()
