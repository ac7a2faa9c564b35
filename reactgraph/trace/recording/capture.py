"""Turn the objects of a run into the plain data of a recording."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, messages_to_dict
from langgraph.types import Command

from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.state import plain
from reactgraph.trace.recording.tape import (
    Failure,
    ModelCall,
    Traits,
)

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
    )


def scalars(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    return {k: v for k, v in (metadata or {}).items() if isinstance(v, str | int | float)}


def input_data(given: Any) -> dict[str, Any]:
    if isinstance(given, Command):
        return {"resume": plain(given.resume)}
    messages = given.get("messages") if isinstance(given, dict) else None
    if isinstance(messages, list) and all(isinstance(each, BaseMessage) for each in messages):
        return {"messages": plain(messages_to_dict(messages))}
    return {}


def reply_data(message: BaseMessage) -> dict[str, Any]:
    data = plain(
        {name: value for name in sorted(_REPLY_FIELDS) if (value := getattr(message, name))}
    )
    data.get("response_metadata", {}).pop("headers", None)
    return {"content": "", **data}


def failure_of(error: Exception) -> Failure:
    status, code = getattr(error, "status_code", None), getattr(error, "code", None)
    known = (
        kind.__name__ for kind in type(error).__mro__ if kind.__module__ == exceptions.__name__
    )
    return Failure(
        name=type(error).__name__,
        message=str(error),
        base=next(known, ""),
        status_code=status if isinstance(status, int) else None,
        code=None if code is None else str(code),
    )


def without_repeats(calls: Sequence[ModelCall]) -> list[ModelCall]:
    shortened, last = [], list[str]()
    for call in calls:
        shared = len(os.path.commonprefix([last, call.prompt]))  # noqa: RUF071 - lists, not paths
        shortened.append(call.model_copy(update={"shared": shared, "prompt": call.prompt[shared:]}))
        last = call.prompt
    return shortened
