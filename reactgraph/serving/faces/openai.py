"""OpenAI's Chat Completions. The client holds the conversation, so nothing is saved."""

import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Literal

from fastapi import APIRouter, Request
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response

from reactgraph.serving.errors import invalid
from reactgraph.serving.gate import user_of
from reactgraph.serving.messages import message_of
from reactgraph.serving.pauses import cannot_ask
from reactgraph.serving.runs import Ending, Run
from reactgraph.serving.service import Service
from reactgraph.serving.sse import event_stream

_FINISH_REASONS = {None: "stop", "answered": "stop", "halted": "stop", "refused": "content_filter"}


class _Message(BaseModel):
    role: str
    content: str | list[dict[str, Any]]


class _Completion(BaseModel):
    """Settings such as `temperature` are the server's to choose. These would change the meaning."""

    messages: list[_Message] = Field(min_length=1)
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    n: Literal[1] | None = None
    tools: list[Any] | None = None
    response_format: dict[str, Any] | None = None


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")
    model = {"id": service.name, "object": "model", "created": 0, "owned_by": "reactgraph"}

    @router.get("/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": [model]})

    @router.get("/models/{name:path}")
    async def one_model() -> Response:
        return JSONResponse(model)

    @router.post("/chat/completions")
    async def complete(asked: _Completion, request: Request) -> Response:
        if asked.tools:
            raise invalid("tools: this agent has its own, and cannot call a client's.")
        if (asked.response_format or {}).get("type", "text") != "text":
            raise invalid("response_format: the form of the answer is set on the server.")
        if asked.messages[-1].role != "user":
            raise invalid("The last message must be the user's.")
        messages = [message_of(m.role, m.content, str(n)) for n, m in enumerate(asked.messages)]
        thread = await service.thread(user_of(request))
        agent = thread.agent.copy({"checkpointer": InMemorySaver()})
        thread = replace(thread, agent=agent, is_listed=False)
        run = await service.start(thread, messages, request=request)
        head = {"id": f"chatcmpl-{thread.id}", "created": int(time.time()), "model": service.name}
        if asked.stream:
            wants_usage = bool((asked.stream_options or {}).get("include_usage"))
            return event_stream(_chunks(run, head, wants_usage))
        return JSONResponse(await _whole(run, head))

    return router


async def _whole(run: Run, head: dict[str, Any]) -> dict[str, Any]:
    thoughts = [event["text"] async for event in run if event["type"] == "thought"]
    if (ending := run.ending).error:
        raise ending.error
    message = {
        "role": "assistant",
        "content": ending.answer or cannot_ask(ending.pauses, "this API"),
        **({"reasoning_content": "\n\n".join(thoughts)} if thoughts else {}),
    }
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(ending)}
    whole = {"object": "chat.completion", "choices": [choice], "usage": _usage(ending)}
    return head | whole | _extras(ending)


async def _chunks(
    run: Run, head: dict[str, Any], wants_usage: bool
) -> AsyncIterator[dict[str, Any] | str | None]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(finish_reason: str | None = None, **delta: str) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant", content="")
    gap = ""
    async for event in run:
        if event["type"] == "text":
            yield chunk(content=event["text"])
        elif event["type"] == "thought":
            yield chunk(reasoning_content=gap + event["text"])
            gap = "\n\n"
        elif event["type"] == "alive":
            yield None
    if (ending := run.ending).error:
        yield ending.error.body()
        return
    if ending.pauses:
        yield chunk(content=cannot_ask(ending.pauses, "this API"))
    yield chunk(_finish_reason(ending)) | _extras(ending)
    if wants_usage:
        yield head | {"choices": [], "usage": _usage(ending)}
    yield "[DONE]"


def _finish_reason(ending: Ending) -> str:
    return _FINISH_REASONS.get(ending.stop_reason, "length")


def _extras(ending: Ending) -> dict[str, Any]:
    # Under a key of our own, since Open WebUI reads "sources" in a form of its own.
    return {"reactgraph": {"stop_reason": ending.stop_reason, "sources": ending.sources}}


def _usage(ending: Ending) -> dict[str, Any]:
    read, written = ending.usage["input_tokens"], ending.usage["output_tokens"]
    return {
        "prompt_tokens": read,
        "completion_tokens": written,
        "total_tokens": read + written,
        "prompt_tokens_details": {"cached_tokens": ending.usage.get("cached_tokens", 0)},
    }
