"""AG-UI, made from the trace's events. Raw messages would show the agent's notes to itself."""

from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from typing import Any
from uuid import uuid4

from ag_ui import core as ui
from fastapi import APIRouter, Request
from langchain_core.messages import BaseMessage
from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python
from starlette.responses import Response

from reactgraph.serving.errors import invalid
from reactgraph.serving.gate import user_of
from reactgraph.serving.messages import ROLES, message_of
from reactgraph.serving.pauses import as_text, calls_in, checked, questions_in, schema_of
from reactgraph.serving.runs import Ending, Event, Run
from reactgraph.serving.service import Service
from reactgraph.serving.sse import event_stream

_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "editedArgs": {"type": "object"}},
    "required": ["approved"],
}


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/agent")
    async def run_agent(given: ui.RunAgentInput, request: Request) -> Response:
        if isinstance(given.forwarded_props, Mapping) and given.forwarded_props.get("command"):
            raise invalid("Answer an interrupt in `resume`, by its id, and not in forwardedProps.")
        messages = [_message(m) for m in given.messages if m.role in ROLES and m.content]
        replies = {
            each.interrupt_id: None if each.status == "cancelled" else partial(_reply, each)
            for each in given.resume or ()
        }
        thread = await service.thread(user_of(request), given.thread_id)
        run = await service.start(thread, messages, replies, request=request)
        return event_stream(
            each and each.model_dump_json(by_alias=True, exclude_none=True)
            async for each in _events(run, given)
        )

    return router


def _message(message: Any) -> BaseMessage:
    given = message.content
    content = given if isinstance(given, str) else [_part(each) for each in given]
    return message_of(message.role, content, message.id)


def _part(part: Any) -> dict[str, Any]:
    if isinstance(part, ui.ImagePart) and isinstance(source := part.source, ui.DataSource):
        url = f"data:{source.mime_type};base64,{source.value}"
        return {"type": "image_url", "image_url": {"url": url}}
    return dict(part.model_dump())


def _reply(entry: ui.ResumeEntry, pause: Interrupt) -> Any:
    calls = calls_in(pause)
    match entry.payload, calls:
        case _, []:
            return checked(entry.payload, pause)
        case {"approved": True, "editedArgs": dict(args)}, [call]:
            return {"type": "edit", "edited_action": {"name": call["name"], "args": args}}
        case {"approved": True, "editedArgs": dict()}, _:
            raise ValueError('To edit one of several calls, send {"decisions": [...]}.')
        case (({"approved": bool(decision)} | bool(decision)), _):
            return decision
        case {"decisions": list()}, _:
            return entry.payload
    raise ValueError('The payload must be {"approved": true or false}, or {"decisions": [...]}.')


async def _events(run: Run, given: ui.RunAgentInput) -> AsyncIterator[Any]:
    ids: dict[str, Any] = {"thread_id": given.thread_id, "run_id": given.run_id}
    yield ui.RunStartedEvent(**ids)
    if unused := [name for name in ("tools", "context", "state") if getattr(given, name)]:
        yield ui.CustomEvent(name="unused", value=unused)
    answer_id = None
    async for event in run:
        if event["type"] == "alive":
            yield None
        elif event["type"] == "text":
            if answer_id is None:
                answer_id = uuid4().hex
                yield ui.TextMessageStartEvent(message_id=answer_id, role="assistant")
            yield ui.TextMessageContentEvent(message_id=answer_id, delta=event["text"])
        for each in _step_events(event):
            yield each
    if answer_id:
        yield ui.TextMessageEndEvent(message_id=answer_id)
    if error := run.ending.error:
        yield ui.RunErrorEvent(message=str(error), code=error.code)
    else:
        yield ui.RunFinishedEvent(**ids, **_outcome(run.ending))


def _step_events(step: Event) -> Iterator[ui.BaseEvent]:
    if step["type"] == "thought":
        own = uuid4().hex
        yield ui.ReasoningStartEvent(message_id=own)
        yield ui.ReasoningMessageStartEvent(message_id=own, role="reasoning")
        yield ui.ReasoningMessageContentEvent(message_id=own, delta=step["text"])
        yield ui.ReasoningMessageEndEvent(message_id=own)
        yield ui.ReasoningEndEvent(message_id=own)
    elif step["type"] == "action":
        yield ui.ToolCallStartEvent(tool_call_id=step["id"], tool_call_name=step["name"])
        yield ui.ToolCallArgsEvent(tool_call_id=step["id"], delta=as_text(step["args"]))
        yield ui.ToolCallEndEvent(tool_call_id=step["id"])
    elif step["type"] == "observation":
        yield ui.ToolCallResultEvent(
            message_id=uuid4().hex,
            tool_call_id=step["id"],
            content=step["text"],
            metadata={"status": step["status"]},
        )


def _outcome(ending: Ending) -> dict[str, Any]:
    read, written = ending.usage["input_tokens"], ending.usage["output_tokens"]
    usage = [ui.TokenUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)]
    if not ending.pauses:
        result = {key: getattr(ending, key) for key in ("answer", "stop_reason", "sources")}
        return {"usage": usage, "result": result, "outcome": ui.RunFinishedSuccessOutcome()}
    interrupts = [
        ui.Interrupt(
            id=pause.id,
            reason="confirmation" if calls_in(pause) else "input_required",
            message="\n".join(questions_in(pause)),
            response_schema=_APPROVAL if calls_in(pause) else schema_of(pause),
            metadata={"value": to_jsonable_python(pause.value, fallback=repr)},
        )
        for pause in ending.pauses
    ]
    return {"usage": usage, "outcome": ui.RunFinishedInterruptOutcome(interrupts=interrupts)}
