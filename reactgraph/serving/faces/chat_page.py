"""The chat page. All its HTML is made here, where text is escaped, and its script only moves it."""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request
from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt
from pydantic import BaseModel
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response

from reactgraph.serving.errors import ServiceError
from reactgraph.serving.gate import user_of
from reactgraph.serving.messages import message_of
from reactgraph.serving.pauses import as_text, calls_in, questions_in, read_json, read_typed
from reactgraph.serving.runs import Run
from reactgraph.serving.service import Service
from reactgraph.serving.sse import event_stream
from reactgraph.serving.threads import Thread, list_threads
from reactgraph.trace import Thoughts, Trace, stylesheet
from reactgraph.trace.events import is_step
from reactgraph.trace.page import render
from reactgraph.trace.rows import counted, ending

_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_render = partial(render, "reactgraph.serving")


class _Decision(BaseModel):
    """`edits` are as typed, since JavaScript would round a long number."""

    type: Literal["approve", "reject"]
    message: str = ""
    edits: dict[str, str] = {}


class _Turn(BaseModel):
    """With neither a question nor replies, an unfinished turn goes on."""

    id: str = ""
    question: str = ""
    replies: dict[str, list[_Decision] | str] = {}


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def page(request: Request) -> Response:
        nonce = secrets.token_urlsafe()
        html = _render("chat.html", service=service, style=stylesheet(), nonce=nonce)
        headers = {"Content-Security-Policy": _POLICY.format(nonce), "Referrer-Policy": "origin"}
        # A browser sends no token with a page. The script has one, or asks for it.
        return HTMLResponse(html, 200 if user_of(request) else 401, _PRIVATE | headers)

    @router.get("/threads")
    async def threads(request: Request) -> Response:
        user = user_of(request)
        listed = await list_threads(await service.agent(user), user)
        return JSONResponse({"user": user, "threads": listed}, headers=_PRIVATE)

    @router.get("/thread")
    async def show(id: str, request: Request) -> Response:
        thread = await service.thread(user_of(request), id)
        pauses = (await thread.saved_state()).interrupts
        html = await asyncio.to_thread(_conversation, thread, pauses, service.thoughts)
        return HTMLResponse(html, headers=_PRIVATE)

    @router.post("/thread")
    async def take_turn(id: str, turn: _Turn, request: Request) -> Response:
        own_id = turn.id or secrets.token_hex()
        messages = [message_of("user", turn.question, own_id)] if turn.question.strip() else []
        replies = {key: partial(_reply, given) for key, given in turn.replies.items()}
        thread = await service.thread(user_of(request), id)
        run = await service.start(thread, messages, replies, request=request)
        return event_stream(_updates(run, service.thoughts))

    @router.get("/file")
    async def download(thread: str, call: str, request: Request) -> Response:
        state = await (await service.thread(user_of(request), thread)).saved_state()
        path = await asyncio.to_thread(_file_of, call, state.values["messages"])
        return FileResponse(path, filename=path.name, headers=_PRIVATE)

    return router


def _conversation(thread: Thread, pauses: Sequence[Interrupt], thoughts: Thoughts) -> str:
    return _render(
        "conversation.html",
        turns=Trace.of_thread(thread.agent, thread.config, thoughts=thoughts).turns(),
        pauses=pauses,
        calls_in=calls_in,
        questions_in=questions_in,
        as_text=as_text,
        counted=counted,
        ending=ending,
        saved_file=_saved_file,
    )


async def _updates(run: Run, thoughts: Thoughts) -> AsyncIterator[dict[str, Any] | None]:
    async for event in run:
        if event["type"] in ("draft", "withdraw"):
            yield event
        elif event["type"] == "alive":
            yield None
        elif is_step(event) and event is run.steps[-1]:  # or a later drawing will hold it too
            html = Trace(run.steps, thoughts=thoughts).to_fragment(steps_only=True)
            yield {"type": "steps", "html": html}
    yield {"type": "end", "error": run.ending.error and str(run.ending.error)}


def _reply(given: list[_Decision] | str, pause: Interrupt) -> Any:
    calls = calls_in(pause)
    if isinstance(given, str) and not calls:
        return read_typed(given, pause)
    if isinstance(given, str) or not calls or len(given) != len(calls):
        raise ValueError("Give one decision for each waiting call.")
    return {"decisions": [*map(_decision, given, calls)]}


def _decision(given: _Decision, call: Mapping[str, Any]) -> dict[str, Any]:
    if given.type == "reject" or not given.edits:
        return {"type": given.type, "message": given.message}
    args = call["args"]
    edits = {
        name: text if isinstance(args.get(name), str) else read_json(text, name)
        for name, text in given.edits.items()
    }
    return {"type": "edit", "edited_action": {"name": call["name"], "args": args | edits}}


def _saved_file(artifact: object) -> Path | None:
    match artifact:
        case {"type": "saved_file", "path": str(path), "sha256": str()}:
            return Path(path)
    return None


def _file_of(call_id: str, log: Sequence[BaseMessage]) -> Path:
    """The client names a call in its own thread, never a path, and gets only what that wrote."""
    made = (m for m in log if getattr(m, "tool_call_id", None) == call_id)
    artifact: Any = getattr(next(made, None), "artifact", None)
    if (path := _saved_file(artifact)) is None:
        raise ServiceError(404, "unknown_file", "This thread made no such file.")
    if path.is_file():
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == artifact["sha256"]:
                return path
    raise ServiceError(410, "file_changed", "That file has since been changed or deleted.")
