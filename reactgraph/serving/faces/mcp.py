"""MCP: the agent as one tool, over HTTP or standard input and output."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import Context
from functools import partial
from itertools import count
from typing import Any
from uuid import uuid4

from langgraph.types import Interrupt
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from reactgraph.serving.errors import for_client, invalid
from reactgraph.serving.gate import MAX_REQUEST_BYTES, user_of
from reactgraph.serving.messages import message_of
from reactgraph.serving.pauses import calls_in, cannot_ask, questions_in, read_typed
from reactgraph.serving.runs import Ending, Run
from reactgraph.serving.service import Service
from reactgraph.serving.threads import Replies
from reactgraph.trace.rows import call_text, first_line, plain_text

_Context = ServerRequestContext[Any, Any]
_Result = types.CallToolResult | types.InputRequiredResult

_TOOL = "ask"
_CONFIRM: dict[str, Any] = {"type": "object", "properties": {}}
_REPLY = {"type": "object", "properties": {"reply": {"type": "string"}}, "required": ["reply"]}


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", title="Arguments")

    question: str = Field(pattern=r"\S")
    thread: str = Field("", description="From an earlier result, to go on with that conversation.")


class _Output(BaseModel):
    model_config = ConfigDict(title="Result")

    answer: str
    sources: list[dict[str, Any]]
    stop_reason: str
    thread: str


def _server(service: Service, own_user: str = "") -> Server[Any]:
    tool = types.Tool(
        name=_TOOL,
        description=service.description or f"Ask {service.name}, an agent with tools of its own.",
        input_schema=_Arguments.model_json_schema(),
        output_schema=_Output.model_json_schema(),
    )

    async def list_tools(context: _Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool])

    async def call_tool(context: _Context, params: types.CallToolRequestParams) -> _Result:
        try:
            user = own_user if context.request is None else user_of(context.request)
            return await _ask(service, user, context, params)
        except Exception as error:
            said = types.TextContent(text=str(for_client(error)))
            return types.CallToolResult(content=[said], is_error=True)

    return Server(service.name, on_list_tools=list_tools, on_call_tool=call_tool)


async def _ask(
    service: Service, user: str, context: _Context, params: types.CallToolRequestParams
) -> _Result:
    if params.name != _TOOL:
        raise invalid(f"The only tool is {_TOOL}.")
    try:
        asked = _Arguments.model_validate(params.arguments or {})
    except ValidationError as error:
        raise invalid("; ".join(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
    # The state that a client echoes is only a thread's id, so any worker can take the reply.
    named = params.request_state or asked.thread or None
    thread = await service.thread(user, named)
    if named:
        await thread.saved_state()
    messages = [] if params.request_state else [message_of("user", asked.question, uuid4().hex)]
    replies = _replies(params.input_responses or {})
    progress = count(1)
    while True:
        run = await service.start(thread, messages, replies, request=context.request)
        await _report(run, context, progress)
        if (ending := run.ending).error:
            raise ending.error
        if not (ending.pauses and _can_elicit(context)):
            return _result(ending, thread.id)
        forms = _forms(ending.pauses)
        if context.protocol_version not in HANDSHAKE_PROTOCOL_VERSIONS:
            requests: Any = {key: types.ElicitRequest(params=form) for key, form in forms.items()}
            return types.InputRequiredResult(input_requests=requests, request_state=thread.id)
        elicit = partial(context.session.elicit_form, related_request_id=context.request_id)
        responses = {key: await elicit(f.message, f.requested_schema) for key, f in forms.items()}
        messages, replies = [], _replies(responses)


async def _report(run: Run, context: _Context, progress: Iterator[int]) -> None:
    try:
        async for event in run:
            if event["type"] in ("thought", "action", "alive"):
                text = call_text(event) if event["type"] == "action" else event.get("text", "")
                said = plain_text(first_line(text, 200)) or None
                await context.session.report_progress(next(progress), None, said)
    finally:
        run.stop()


def _can_elicit(context: _Context) -> bool:
    elicitation = getattr(context.session.client_capabilities, "elicitation", None)
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def _forms(pauses: Sequence[Interrupt]) -> dict[str, types.ElicitRequestFormParams]:
    return {
        f"{pause.id}/{number}": types.ElicitRequestFormParams(
            message=question, requested_schema=_CONFIRM if calls_in(pause) else _REPLY
        )
        for pause in pauses
        for number, question in enumerate(questions_in(pause))
    }


def _replies(responses: Mapping[str, Any]) -> Replies:
    def accepted(key: str) -> bool:
        return getattr(responses.get(key), "action", None) == "accept"

    def read(pause: Interrupt) -> Any:
        if calls := calls_in(pause):
            return [accepted(f"{pause.id}/{number}") for number in range(len(calls))]
        if not accepted(key := f"{pause.id}/0"):
            raise ValueError("A tool's question got no reply, so there is no answer.")
        return read_typed(str((responses[key].content or {}).get("reply", "")), pause)

    return {key.partition("/")[0]: read for key in responses}


def _result(ending: Ending, thread_id: str) -> types.CallToolResult:
    output = _Output(
        answer=ending.answer or cannot_ask(ending.pauses, "this client"),
        sources=ending.sources,
        stop_reason=ending.stop_reason or "paused",
        thread=thread_id,
    )
    # Many clients show their model the text alone.
    notes = [f"Source: {name}" for name in dict.fromkeys(s["source"] for s in ending.sources)]
    notes += [f"Stop reason: {output.stop_reason}"] * (output.stop_reason != "answered")
    texts = [output.answer, "\n".join([*notes, f"Thread: {thread_id}"])]
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts],
        structured_content=output.model_dump(),
    )


async def serve_stdio(service: Service, user: str) -> None:
    """Whoever started the process is `user`, and needs no token."""
    server = _server(service, user)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


class Endpoint:
    """Starts at its first request, because an app that is mounted gets no lifespan events."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._task: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        yield
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _keep_sessions(self) -> None:
        async with self._sessions.run():
            self._is_ready.set()
            await asyncio.Event().wait()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._task is None or self._task.done():
            self._sessions = StreamableHTTPSessionManager(
                _server(self._service), max_request_body_size=MAX_REQUEST_BYTES
            )
            self._is_ready = asyncio.Event()
            self._task = asyncio.create_task(self._keep_sessions(), context=Context())
        await self._is_ready.wait()
        # So that a session serves only the person who opened it.
        owner = AccessToken(token="", client_id=user_of(Request(scope)), scopes=[])
        await self._sessions.handle_request(
            {**scope, "user": AuthenticatedUser(owner)}, receive, send
        )
