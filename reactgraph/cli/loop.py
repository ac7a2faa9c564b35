"""Async work runs on a daemon thread, so the main thread is always free to take Ctrl-C."""

import threading
from collections.abc import Awaitable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import TypeVar

from reactgraph.workers import in_loop

T = TypeVar("T")

# A tool can block the loop or resist cancellation. Finished steps are saved by then.
_SECONDS_TO_WIND_DOWN = 1


def wait_for(work: Awaitable[T]) -> T:
    """The result of `work`. Ctrl-C cancels it."""
    ended = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            ended.set()

    future = in_loop(watched())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        ended.wait(_SECONDS_TO_WIND_DOWN)
        raise


@contextmanager
def entered(manager: AbstractAsyncContextManager[T]) -> Iterator[T]:
    value = wait_for(manager.__aenter__())
    try:
        yield value
    finally:
        with suppress(TimeoutError):
            in_loop(manager.__aexit__(None, None, None)).result(_SECONDS_TO_WIND_DOWN)
