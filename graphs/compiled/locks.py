"""One run at a time on a thread. Two would each save their own future, and one would vanish.

The locks are those of the operating system or the database, so a dead process holds none.
"""

import asyncio
import copy
import hashlib
import inspect
import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any

import aiosqlite
import filelock

from reactgraph.graphs import journal
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.runtime import Run

# How to release a lock; and, if it can be lost, how to see that it is still held.
Lock = tuple[Callable[[], None], Callable[[], bool] | None]
TryLock = Callable[[int], Lock | None]

# Long enough for a run that is only winding down.
_PATIENCE_SECONDS = 2
_BRIEF_SECONDS = 0.2
_POLL_SECONDS = 0.02

_holders: dict[tuple[object, int], Run] = {}
_databases: dict[str, Any] = {}


def _forget_the_parents() -> None:
    _holders.clear()
    while _databases:
        _databases.popitem()[1].disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_the_parents)


class ThreadBusyError(RuntimeError):
    """Another run is at work on this thread, or may be. Try again when it has ended."""


async def lock_thread(saver: Any, thread: tuple[str, str], run: Run, *, may_wait: bool) -> Any:
    """The saver for the run to use. `thread` is an id and a namespace.

    `may_wait` is false for an answer that names no pause, as it could meet a later one.
    """
    digest = hashlib.sha256("\0".join(thread).encode(errors="replace")).digest()
    database, try_lock = await _database_of(saver)
    key, began = (database, int.from_bytes(digest[:8], signed=True)), time.monotonic()
    while True:
        holder = _holders.setdefault(key, run)
        if holder is run:
            run.release = partial(_release, key, None)
            if try_lock is None or await bridge.call(partial(_take, try_lock, key, run), None):
                return _guarded(saver, run.require_lock) if run.require_lock else saver
            run.release = None
            del _holders[key]
        elif holder.running_tools and (may_wait or holder.is_stopped):
            began = time.monotonic()  # its result is worth waiting for, and has a time limit
        if time.monotonic() - began > (_PATIENCE_SECONDS if may_wait else _BRIEF_SECONDS):
            raise ThreadBusyError(
                f"Another run is at work on thread {thread[0]!r}. Try again when it has ended."
            )
        await bridge.sleep(_POLL_SECONDS)


@contextmanager
def holding(saver: Any, thread_id: object) -> Iterator[None]:
    """Keep every run off a thread, as to delete it. Raises `ThreadBusyError` if one is on it."""
    run = Run()
    try:
        bridge.run_sync(lock_thread(saver, (str(thread_id), ""), run, may_wait=False))
        yield
    finally:
        run.stop()


def _take(try_lock: TryLock, key: Any, run: Run) -> bool:
    if (lock := try_lock(key[1])) is None:
        return False
    unlock, is_held = lock
    if not run.keep_until_stopped(partial(_release, key, unlock)):
        unlock()  # the run was cancelled meanwhile
    run.is_exclusive, run.require_lock = True, partial(_require, is_held) if is_held else None
    return True


def _require(is_held: Callable[[], bool]) -> None:
    if not is_held():
        raise ThreadBusyError(
            "This run lost its connection to the database, and with it the thread's lock, so "
            "another may have taken over. It saved and did nothing more. Resume the thread."
        )


def _release(key: Any, unlock: Callable[[], None] | None) -> None:
    try:
        if unlock:
            unlock()
    finally:
        _holders.pop(key, None)


def _guarded(saver: Any, require_lock: Callable[[], None]) -> Any:
    """A copy that saves only under the lock. A tool's result is worth keeping even without it."""

    def is_result(args: Any) -> bool:
        return isinstance(args[1], list) and all(each[0] == journal.CHANNEL for each in args[1])

    def checked(save: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_result(args):
            require_lock()
        return save(*args, **kwargs)

    async def achecked(save: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_result(args):
            await bridge.run_async(bridge.call(require_lock, None))
        return await save(*args, **kwargs)

    guarded = copy.copy(saver)
    for name in ("put", "put_writes"):
        setattr(guarded, name, _like(getattr(saver, name), checked))
        setattr(guarded, f"a{name}", _like(getattr(saver, f"a{name}"), achecked))
    return guarded


def _like(save: Any, wrapper: Any) -> Any:
    return update_wrapper(partial(wrapper, save), save)  # LangGraph reads the signature


async def _database_of(saver: Any) -> tuple[object, TryLock | None]:
    """What names the saver's storage, and how to lock a thread there against other processes."""
    connection = getattr(saver, "conn", None)
    if isinstance(connection, sqlite3.Connection | aiosqlite.Connection):
        if path := await _sqlite_path(saver):
            return path, partial(_lock_file, path)
    elif settings := await _postgres_settings(connection):
        from reactgraph.graphs.compiled.postgres import AdvisoryLocks  # psycopg is optional

        name = repr(settings)
        return name, _databases.setdefault(name, AdvisoryLocks(*settings)).try_lock
    # LangGraph copies a saver, and the copies share their storage.
    return id(getattr(saver, "storage", connection or saver)), None


async def _sqlite_path(saver: Any) -> str:
    async def ask() -> str:
        await saver.setup()
        return str(next(iter(await saver.conn.execute_fetchall("PRAGMA database_list")))[2])

    if isinstance(saver.conn, sqlite3.Connection):
        with saver.lock:
            return str(saver.conn.execute("PRAGMA database_list").fetchone()[2])
    if bridge.is_sync():  # the connection belongs to a loop in another thread
        return asyncio.run_coroutine_threadsafe(ask(), saver.loop).result()
    return await ask()


def _lock_file(database: str, number: int) -> Lock | None:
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

    return unlock, None


async def _postgres_settings(connection: Any) -> tuple[str, dict[str, Any]] | None:
    psycopg, pools = sys.modules.get("psycopg"), sys.modules.get("psycopg_pool")
    if psycopg and isinstance(connection, psycopg.BaseConnection):
        return connection.info.dsn, {"password": connection.info.password}
    if not (pools and isinstance(connection, pools.ConnectionPool | pools.AsyncConnectionPool)):
        return None
    address, options = await _current(connection.conninfo), await _current(connection.kwargs) or {}
    return address, {k: v for k, v in options.items() if isinstance(v, str) or k == "port"}


async def _current(setting: Any) -> Any:
    """A pool may take a function, for credentials that change."""
    if inspect.iscoroutinefunction(setting):
        return await bridge.call(None, setting)
    return await bridge.call(setting, None) if callable(setting) else setting
