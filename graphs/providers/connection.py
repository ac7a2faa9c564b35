"""Hooks on a provider's HTTP client, which let us hang up on a call that is blocked in it.

They act only while one of our calls is in progress, so a client that is shared is not changed.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from reactgraph.graphs.providers.listener import Listener

_LISTENER: ContextVar[Listener | None] = ContextVar("reactgraph_listener", default=None)
current = _LISTENER.get


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def watch(http_client: Any) -> None:
    """`http_client` is from httpx or httpx2. Any other is left alone."""
    if not isinstance(hooks := getattr(http_client, "event_hooks", None), dict):
        return
    # An async call needs no time limit, since it can be cancelled.
    ours: dict[str, Any] = (
        {"response": _on_async_response}
        if hasattr(http_client, "aclose")
        else {"request": _on_request, "response": _on_response}
    )
    for event, hook in ours.items():
        if hook not in hooks[event]:
            hooks[event].append(hook)


def _on_request(request: Any) -> None:
    if listener := current():
        own = request.extensions.get("timeout", {})
        phases = ("connect", "write", "read", "pool")
        request.extensions["timeout"] = {each: listener.timeout(own.get(each)) for each in phases}


def _on_response(response: Any) -> None:
    if listener := current():
        listener.status, listener.headers = response.status_code, response.headers
        read = response.iter_bytes

        def iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            for data in read(*args, **kwargs):
                listener.on_bytes(len(data))
                yield data

        response.iter_bytes = iter_bytes


async def _on_async_response(response: Any) -> None:
    if listener := current():
        listener.status, listener.headers = response.status_code, response.headers
        read = response.aiter_bytes

        async def aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            async for data in read(*args, **kwargs):
                listener.on_bytes(len(data))
                yield data

        response.aiter_bytes = aiter_bytes
