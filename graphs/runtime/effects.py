"""Write a node once and run it sync or async.

A node is a generator (a `Flow`) that yields whatever has to wait. `drive` and `adrive` do the
waiting, and send the result or the exception back in.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

from reactgraph.workers import in_loop, in_thread

T = TypeVar("T")


class TimeLimitError(Exception):
    """We stopped waiting. Not `TimeoutError`, which a tool may raise for its own reasons."""


@dataclass(slots=True)
class _Wait:
    blocking: Callable[[], Any] | None
    awaitable: Callable[[], Coroutine[Any, Any, Any]] | None
    seconds: float | None

    def run(self) -> Any:
        if self.blocking is None:
            assert self.awaitable is not None
            future = in_loop(self.awaitable())
        elif self.seconds is None:
            return self.blocking()
        else:
            future = in_thread(self.blocking)
        try:
            future.exception(self.seconds)
        except TimeoutError:
            raise TimeLimitError from None
        finally:
            future.cancel()
        return future.result()

    async def arun(self) -> Any:
        task: asyncio.Future[Any]
        if self.awaitable is None:
            assert self.blocking is not None
            task = asyncio.wrap_future(in_thread(self.blocking))
        elif self.seconds is None:
            return await self.awaitable()
        else:
            task = asyncio.ensure_future(self.awaitable())
        try:
            # `wait_for` would go on waiting for a task that resists being cancelled.
            done, _ = await asyncio.wait([task], timeout=self.seconds)
        finally:
            task.cancel()
        if not done:
            raise TimeLimitError
        return task.result()


@dataclass(slots=True)
class _Together:
    flows: "Sequence[Flow[Any]]"

    def run(self) -> list[Any]:
        futures = [in_thread(partial(drive, flow)) for flow in self.flows]
        for future in futures:
            future.exception()  # let every sibling finish before one's failure is raised
        return [future.result() for future in futures]

    async def arun(self) -> list[Any]:
        results = await asyncio.gather(*map(adrive, self.flows), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return results


Flow: TypeAlias = Generator[_Wait | _Together, Any, T]


def wait(
    blocking: Callable[[], T] | None,
    awaitable: Callable[[], Coroutine[Any, Any, T]] | None,
    seconds: float | None = None,
) -> Flow[T]:
    """Run the form that suits the caller, or the only one given, for at most `seconds`."""
    if seconds is not None and seconds <= 0:
        raise TimeLimitError
    result: T = yield _Wait(blocking, awaitable, seconds)
    return result


def sleep(seconds: float) -> Flow[None]:
    yield from wait(partial(time.sleep, seconds), partial(asyncio.sleep, seconds))


def together(flows: Sequence[Flow[T]]) -> Flow[list[T]]:
    """Run `flows` side by side. Results keep their order."""
    if len(flows) == 1:
        return [(yield from flows[0])]
    results: list[T] = yield _Together(flows)
    return results


def drive(flow: Flow[T]) -> T:
    advance: Callable[[Any], _Wait | _Together] = flow.send
    outcome: Any = None
    while True:
        try:
            effect = advance(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            advance, outcome = flow.send, effect.run()
        except BaseException as error:
            advance, outcome = flow.throw, error


async def adrive(flow: Flow[T]) -> T:
    advance: Callable[[Any], _Wait | _Together] = flow.send
    outcome: Any = None
    while True:
        try:
            effect = advance(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            advance, outcome = flow.send, await effect.arun()
        except BaseException as error:
            advance, outcome = flow.throw, error
