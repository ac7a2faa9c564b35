"""Turn what the model said, under any protocol, into a standard message in the log."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolCall

from reactgraph.graphs.messages import add_tags
from reactgraph.graphs.model.conversing import Said
from reactgraph.graphs.protocols.parser.inventions import without_inventions
from reactgraph.graphs.protocols.step import Problem
from reactgraph.graphs.protocols.thinking import with_text, without_call_blocks
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import plain

_QUOTED_CHARS = 2000


def log_calls(visit: Visit, said: Said) -> list[ToolCall]:
    """Log a reply that calls tools. Each call gets an id that is unique in the thread."""
    taken = {
        call["id"]
        for m in visit.messages
        if m.type == "ai"
        for call in getattr(m, "tool_calls")  # noqa: B009
    }
    calls: list[ToolCall] = []
    for call in said.step.calls:
        call_id = call.id if call.id and call.id not in taken else f"call_{uuid4().hex[:24]}"
        taken.add(call_id)
        calls.append(ToolCall(name=call.name, args=plain(call.args), id=call_id, type="tool_call"))
    reply = said.reply
    if not reply.tool_calls or without_inventions(reply.text) != reply.text:
        content = with_text(reply, said.step.thought)
    elif calls == reply.tool_calls and not reply.invalid_tool_calls:
        content = reply.content
    else:
        content = without_call_blocks(reply)
    _log(visit, reply, content, calls)
    return calls


def log_answer(visit: Visit, said: Said) -> None:
    reply, answer = said.reply, said.step.answer or ""
    content = reply.content if reply.text == answer else with_text(reply, answer)
    _log(visit, reply, content, [], **({"thought": said.step.thought} if said.step.thought else {}))


def log_unreadable(visit: Visit, said: Said) -> str:
    """Log a reply that could not be used, and return the part of it that is kept."""
    text = without_inventions(said.reply.text)[:_QUOTED_CHARS].strip() or visit.fill("no_reply")
    _log(visit, said.reply, with_text(said.reply, text), [], kind="unreadable")
    return text


def describe(visit: Visit, problem: Problem) -> str:
    """What was wrong with a step, and which tools exist."""
    text = visit.fill(f"problem_{problem.kind}", detail=problem.detail)
    if problem.kind == "bad_answer":
        return text
    names = ", ".join(visit.setup.toolbox.tools) if visit.turn["mode"] == "react" else ""
    return visit.fill(
        "format_error" if names else "format_error_no_tools", problem=text, tools=names
    )


def _log(visit: Visit, reply: AIMessage, content: Any, calls: list[ToolCall], **tags: Any) -> None:
    # The reply's id is kept so that clients can match it with the tokens they were streamed,
    # unless a server repeats ids: in the log, a known id would replace the earlier message.
    is_new = all(message.id != reply.id for message in visit.messages)
    extras = {
        key: value
        for key, value in reply.additional_kwargs.items()
        if key not in ("tool_calls", "function_call", "parsed")
    }
    message = reply.model_copy(
        update={
            "id": reply.id if is_new else None,
            "content": content,
            "tool_calls": calls,
            "invalid_tool_calls": [],
            "additional_kwargs": extras,
        }
    )
    if tags:
        add_tags(message, **tags)
    visit.log(message)
