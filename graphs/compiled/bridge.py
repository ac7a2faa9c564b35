"""Run the same `async def` code in sync and async runs.

A sync run has no event loop: `run_sync` steps the coroutine, and the functions here block in
place of suspending. So graph code awaits only these, and never `asyncio` itself.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from reactgraph.workers import in_loop, in_thread

T = TypeVar("T")

# Gives the seconds that are left, or None for no limit. It may raise to end a wait at once.
Limit = Callable[[], float | None]

_POLL_SECONDS = 0.1
_IS_SYNC = ContextVar("reactgraph_is_sync", default=False)
_tasks: set[asyncio.Future[Any]] = set()  # the loop itself keeps only weak references


class TimeLimitError(Exception):
    """We stopped waiting. Not `TimeoutError`, which a tool may raise for its own reasons."""


def is_sync() -> bool:
    return _IS_SYNC.get()


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    token = _IS_SYNC.set(True)
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        _IS_SYNC.reset(token)
    coroutine.close()
    raise RuntimeError("Graph code awaited something other than the bridge in a sync run.")


async def run_async(awaitable: Awaitable[T]) -> T:
    _IS_SYNC.set(False)  # a task may have inherited the context of a sync run
    return await awaitable


async def call(
    blocking: Callable[[], T] | None,
    awaitable: Callable[[], Coroutine[Any, Any, T]] | None,
    limit: Limit | None = None,
) -> T:
    """Run the form that suits this run, or the only one given, until `limit` is reached."""
    if limit is not None:
        _patience(limit)
    if is_sync():
        if blocking is not None and limit is None:
            return blocking()
        assert blocking or awaitable
        return _block(in_thread(blocking) if blocking else in_loop(awaitable()), limit)  # type: ignore[misc]
    if awaitable is not None and limit is None:
        return await awaitable()
    assert blocking or awaitable
    task: asyncio.Future[T] = (
        _start(awaitable()) if awaitable else asyncio.wrap_future(in_thread(blocking))  # type: ignore[arg-type]
    )
    try:
        # `wait_for` would go on waiting for a task that resists being cancelled.
        while not task.done():
            await asyncio.wait([task], timeout=_patience(limit))
    finally:
        task.cancel()
    return task.result()


async def sleep(seconds: float, check: Callable[[], object] = lambda: None) -> None:
    """`check` is called now and then, and may raise."""
    end = time.monotonic() + seconds
    while (left := min(end - time.monotonic(), _POLL_SECONDS)) > 0:
        await call(partial(time.sleep, left), partial(asyncio.sleep, left))
        check()


async def together(
    jobs: Sequence[Callable[[], Coroutine[Any, Any, T]]],
    *,
    at_once: int,
    detach: Callable[[], None] | None = None,
) -> list[T]:
    """Run `jobs` side by side. Every job ends before the failure of one is raised.

    If the caller is interrupted, no further job starts. With `detach`, which raises once the caller
    has left, those in progress go on without it.
    """
    if len(jobs) <= 1 and not detach:
        return [await job() for job in jobs]
    waiting = list(enumerate(jobs))[::-1]
    results: list[Any] = [None] * len(jobs)
    errors: dict[int, BaseException] = {}

    async def work() -> None:
        with suppress(IndexError):
            while True:
                position, job = waiting.pop()
                try:
                    results[position] = await job()
                except asyncio.CancelledError:
                    raise
                except BaseException as error:
                    errors[position] = error

    count = min(at_once, len(jobs))
    try:
        if is_sync():
            for future in [in_thread(lambda: run_sync(work())) for _ in range(count)]:
                _block(future, detach)
        else:
            workers = asyncio.gather(*(_start(work()) for _ in range(count)))
            workers.add_done_callback(_forget)
            await (asyncio.shield(workers) if detach else workers)
    finally:
        waiting.clear()
    if errors:
        raise errors[min(errors)]
    return results


def _patience(limit: Limit | None) -> float | None:
    """How long to wait before looking at the limit again."""
    if limit is None:
        return None
    left = limit()
    if left is not None and left <= 0:
        raise TimeLimitError
    return _POLL_SECONDS if left is None else min(left, _POLL_SECONDS)


def _block(future: Future[T], limit: Limit | None) -> T:
    try:
        while not future.done():
            seconds = _patience(limit)
            with suppress(TimeoutError):
                future.exception(seconds)
    finally:
        future.cancel()
    return future.result()


def _start(coroutine: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
    task = asyncio.ensure_future(coroutine)
    _tasks.add(task)
    task.add_done_callback(_forget)
    return task


def _forget(task: asyncio.Future[Any]) -> None:
    _tasks.discard(task)
    if not task.cancelled():
        task.exception()  # or asyncio would log the failure of a task that we abandoned
