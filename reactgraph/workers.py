"""Daemon threads for work that may have to be abandoned.

The standard executors join their threads at exit, so one hung tool would keep the process alive.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_IDLE_SECONDS = 30


class _Workers:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        self.idle = threading.Semaphore(0)
        self.loop: asyncio.AbstractEventLoop | None = None
        self.loop_lock = threading.Lock()

    def serve(self) -> None:
        while True:
            try:
                self.run(*self.jobs.get(timeout=_IDLE_SECONDS))
            except Empty:
                if self.idle.acquire(blocking=False):
                    return

    def run(self, job: Callable[[], Any], future: Future[Any]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except (StopIteration, CancelledError) as error:  # no future can carry these
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)
        self.idle.release()


_workers = _Workers()
if hasattr(os, "register_at_fork"):  # a forked child has none of the parent's threads
    os.register_at_fork(after_in_child=lambda: _Workers.__init__(_workers))


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Start `function` at once, with the caller's context variables."""
    future: Future[T] = Future()
    context = copy_context()
    if not _workers.idle.acquire(blocking=False):
        threading.Thread(target=_workers.serve, name="reactgraph-worker", daemon=True).start()
    _workers.jobs.put((lambda: context.run(function), future))
    return future


def _spin(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(SystemExit, KeyboardInterrupt):  # one task's exit must not strand the rest
            loop.run_forever()


def in_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `coroutine` from sync code, even under a running loop such as Jupyter's.

    One loop serves every call, because async clients are tied to the loop that first used them.
    """
    with _workers.loop_lock:
        if _workers.loop is None:
            _workers.loop = asyncio.new_event_loop()
            threading.Thread(
                target=_spin, args=(_workers.loop,), name="reactgraph-loop", daemon=True
            ).start()
    return asyncio.run_coroutine_threadsafe(coroutine, _workers.loop)
