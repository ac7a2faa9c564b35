"""Turn the objects of a run into the plain data of a recording."""

import builtins
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages, messages_to_dict
from langchain_core.tools import ToolException
from langgraph.types import Command

from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.state import plain
from reactgraph.graphs.toolbox import Entry
from reactgraph.trace.recording.tape import Failure, ModelCall, ToolCall, ToolDefinition, Traits

# The exceptions that a replay can raise again, by their names in a recording.
KNOWN_ERRORS: dict[str, type[Exception]] = {
    kind.__name__: kind
    for kind in (*vars(builtins).values(), *vars(exceptions).values(), ToolException)
    if isinstance(kind, type) and issubclass(kind, Exception)
    if kind is not ExceptionGroup  # which cannot be made empty
}
_REPLY_FIELDS = {
    "content",
    "tool_calls",
    "invalid_tool_calls",
    "additional_kwargs",
    "response_metadata",
    "usage_metadata",
}


def traits_of(info: ModelInfo) -> Traits:
    model, name = info.client, info.name
    binder = getattr(type(model), "bind_tools", BaseChatModel.bind_tools)
    return Traits(
        llm_type=getattr(model, "_llm_type", ""),
        name=Path(name).name if name and Path(name).is_absolute() else name,
        profile=plain(info.profile),
        temperature=getattr(model, "temperature", None),
        max_tokens=getattr(model, "max_tokens", None),
        binds_tools=binder is not BaseChatModel.bind_tools,
        retries_itself=not info.retries,
        retries=info.retries,
    )


def definition_of(entry: Entry) -> ToolDefinition:
    metadata = entry.tool.metadata or {}
    return ToolDefinition(
        name=entry.spec.name,
        description=entry.spec.description,
        parameters=dict(entry.spec.parameters),
        metadata={k: v for k, v in metadata.items() if isinstance(v, str | int | float)},
        return_direct=entry.tool.return_direct,
        asks_for=[] if callable(metadata.get("needs_approval")) else None,
    )


def input_data(given: Any) -> dict[str, Any]:
    if isinstance(given, Command):
        return {"resume": plain(given.resume)}
    try:
        listed = given["messages"]
        messages = convert_to_messages(listed if isinstance(listed, list) else [listed])
    except (TypeError, KeyError, ValueError, NotImplementedError):  # a host's input of its own
        return {}
    state = {key: value for key, value in given.items() if key != "messages"}
    return {"messages": messages_data(messages), **({"state": plain(state)} if state else {})}


def messages_data(messages: list[BaseMessage]) -> list[Any]:
    return plain(messages_to_dict(messages))  # type: ignore[no-any-return]


def keep_output(call: ToolCall, output: Any, call_id: str | None) -> None:
    result: BaseMessage | None = None
    call.ending = "success"
    for item in output if isinstance(output, list) else [output]:
        if isinstance(item, ToolMessage):
            result = item
        elif isinstance(item, Command):
            update = item.update
            if isinstance(update, Mapping) and "messages" in update:
                given = update["messages"]
                messages = convert_to_messages(given if isinstance(given, list) else [given])
                own = (m for m in messages if getattr(m, "tool_call_id", "") == call_id)
                result = next(own, result)
                listed = [None if m is result else messages_data([m])[0] for m in messages]
                update = {**update, "messages": listed}
            call.commands.append(plain({"update": update, "goto": item.goto, "graph": item.graph}))
    if isinstance(result, ToolMessage):
        call.ending, call.content = result.status, plain(result.content)
        call.artifact = plain(result.artifact)
    elif not call.commands:
        call.content = str(output)


def keep_reply(call: ModelCall, reply: BaseMessage | Exception) -> None:
    """As the graph read it. The client takes a stream that broke off for a whole reply."""
    if isinstance(reply, BaseMessage):
        call.reply, call.error = reply_data(reply), None
    else:
        call.reply, call.error = None, failure_of(exceptions.ModelConnectionError(str(reply)))


def reply_data(message: BaseMessage) -> dict[str, Any]:
    data = plain(
        {name: value for name in sorted(_REPLY_FIELDS) if (value := getattr(message, name))}
    )
    data.get("response_metadata", {}).pop("headers", None)
    return {"content": "", **data}


def failure_of(error: Exception) -> Failure:
    status, code = getattr(error, "status_code", None), getattr(error, "code", None)
    known = (kind.__name__ for kind in type(error).__mro__ if kind in KNOWN_ERRORS.values())
    return Failure(
        name=type(error).__name__,
        message=str(error),
        base=next(known, ""),
        status_code=status if isinstance(status, int) else None,
        code=None if code is None else str(code),
    )
