"""The recording file."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from pydantic import BaseModel, ValidationError

from reactgraph.files.text import read_text

FORMAT = "reactgraph-recording"
VERSION = 2


class Traits(BaseModel):
    """What the graph reads from a model to choose a protocol, price calls and sample."""

    llm_type: str
    name: str | None = None
    profile: dict[str, Any] = {}
    temperature: float | None = None
    max_tokens: int | None = None
    binds_tools: bool = True
    retries_itself: bool = False
    retries: int | None = None  # how often the graph tries a failed call again


class ToolDefinition(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any]
    metadata: dict[str, Any] = {}
    return_direct: bool = False
    # Where a function decides on approval: the arguments for which it asked.
    asks_for: list[dict[str, Any]] | None = None


def stand_in(name: str) -> ToolDefinition:
    """It runs in place of a tool that the agent was not given directly, such as a middleware's."""
    schema = {"type": "object", "properties": {}}
    return ToolDefinition(
        name=name, description="", parameters=schema, metadata={"stands_in": True}
    )


class Failure(BaseModel):
    name: str
    message: str
    base: str = ""  # the nearest of LangChain's or Python's exceptions
    status_code: int | None = None
    code: str | None = None


class ModelCall(BaseModel):
    """With neither a reply nor an error, the agent stopped waiting."""

    # Prompts grow by appending, so each holds only what follows the part shared with the last.
    # A number stands for a message that the file has already, counted from the first.
    shared: int = 0
    prompt: list[str | int]
    seed: int | None = None
    reply: dict[str, Any] | None = None
    error: Failure | None = None


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any]
    ending: Literal["success", "error", "timeout", "interrupt"] = "timeout"
    content: Any = None
    artifact: Any = None
    error: Failure | None = None  # what it raised, which middleware may act on
    # The fields of each `Command`. In their messages, None stands for this result.
    commands: list[dict[str, Any]] = []


class Tape(BaseModel):
    format: str
    version: int
    question: str | None = None
    settings: dict[str, Any] = {}
    dates: list[str] = []
    inputs: list[dict[str, Any]] = []
    model: Traits
    tools: list[ToolDefinition] = []
    model_calls: list[ModelCall] = []
    tool_calls: list[ToolCall] = []


def read_tape(path: Path) -> Tape:
    try:
        data = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not a recording: it is not JSON ({error}).") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'{path} is not a recording: it lacks "format": "{FORMAT}".')
    if isinstance(data.get("version"), int) and data["version"] > VERSION:
        raise ValueError(f"{path} was saved by a newer reactgraph. Upgrade to replay it.")
    try:
        tape = Tape.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{path} is a damaged recording: {place}: {first['msg']}.") from None
    try:
        tape.model_calls = list(_expanded(tape.model_calls))
    except IndexError:
        raise ValueError(f"{path} is a damaged recording: a prompt lacks a message.") from None
    return tape


def without_repeats(calls: Iterable[ModelCall]) -> Iterator[ModelCall]:
    last: list[Any] = []
    numbers: dict[str | int, int] = {}
    for call in calls:
        shared = len(os.path.commonprefix([last, call.prompt]))  # noqa: RUF071 - lists, not paths
        rest = []
        for line in call.prompt[shared:]:
            rest.append(numbers.get(line, line))
            numbers.setdefault(line, len(numbers))
        yield call.model_copy(update={"shared": shared, "prompt": rest})
        last = call.prompt


def _expanded(calls: Iterable[ModelCall]) -> Iterator[ModelCall]:
    prompt: list[str] = []
    lines: list[str] = []
    for call in calls:
        prompt = prompt[: call.shared]
        for line in call.prompt:
            if isinstance(line, str):
                lines.append(line)
            prompt.append(line if isinstance(line, str) else lines[line])
        yield call.model_copy(update={"shared": 0, "prompt": prompt})


def prompt_lines(messages: Sequence[BaseMessage]) -> list[str]:
    """A prompt as text to compare, one entry a message. Ids differ from run to run."""
    return [
        f"{message.type}: {message.text}"
        + "".join(
            f"\n{call_line(c['name'], c['args'])}" for c in getattr(message, "tool_calls", ())
        )
        for message in messages
    ]


def call_line(name: str, args: object) -> str:
    return f"{name}({json.dumps(args, ensure_ascii=False, sort_keys=True, default=repr)})"
