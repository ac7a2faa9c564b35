"""Server-sent events."""

import json
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import StreamingResponse


def event_stream(events: AsyncIterator[dict[str, Any] | str | None]) -> StreamingResponse:
    """A string is sent as it is, and None only keeps the connection open."""

    async def lines() -> AsyncIterator[str]:
        async for event in events:
            data = event if isinstance(event, str) else json.dumps(event, default=str)
            yield ": alive\n\n" if event is None else f"data: {data}\n\n"

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(lines(), media_type="text/event-stream", headers=headers)
