"""The ASGI app."""

from collections.abc import Callable, Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from reactgraph.serving.errors import ServiceError, for_client, invalid
from reactgraph.serving.faces import ag_ui, chat_page, mcp, openai
from reactgraph.serving.gate import MAX_REQUEST_BYTES, Gate, SignIn, by_token
from reactgraph.serving.service import Service
from reactgraph.serving.threads import Graph
from reactgraph.trace import Thoughts


def create_app(
    agent: Graph | Callable[[str], Graph],
    sign_in: Mapping[str, str] | SignIn,
    *,
    name: str = "reactgraph",
    description: str = "",
    thoughts: Thoughts = "shown",
    runs_at_once: int | None = None,
) -> FastAPI:
    """Serve a chat page at `/`, OpenAI's API at `/v1`, MCP at `/mcp` and AG-UI at `/agent`.

    Args:
        agent: Or a function that builds one for a person's name. Threads last in its async
            checkpointer and store, or else in memory.
        sign_in: Each person's token by name, or a function from the request to a name or None.
        name, description: What clients are told of the agent.
        thoughts: "hidden" keeps them from every client.
        runs_at_once: Further runs wait in a bounded queue.
    """
    service = Service(
        agent, name=name, description=description, thoughts=thoughts, runs_at_once=runs_at_once
    )
    endpoint = mcp.Endpoint(service)
    app = FastAPI(openapi_url=None, max_body_size=MAX_REQUEST_BYTES, lifespan=endpoint.lifespan)
    app.add_middleware(Gate, sign_in=sign_in if callable(sign_in) else by_token(sign_in))
    for kind in (ServiceError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refuse)
    for face in (chat_page, openai, ag_ui):
        app.include_router(face.routes(service))
    app.add_route("/mcp", endpoint)  # type: ignore[arg-type]
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = invalid(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")
    elif isinstance(error, HTTPException):
        error = ServiceError(error.status_code, "invalid_request", str(error.detail))
    return for_client(error).response()
