"""Read whatever a tool returned or raised as text, images, an artifact and state updates."""

import ast
from dataclasses import replace
from typing import Any, NotRequired, cast

from langchain_core.messages import ToolMessage, convert_to_messages
from langchain_core.tools import ToolException
from langgraph.types import Command
from pydantic import ValidationError

from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import CallStatus, Outcome, plain
from reactgraph.graphs.toolbox.content import BYTES_LITERALS, NOTHING, Block, as_blocks, size_of
from reactgraph.graphs.toolbox.records import LONGEST_RESULT_CHARS
from reactgraph.prompts import Prompts

_EXTRAS = ("additional_kwargs", "response_metadata")


class Result(Outcome):
    """All that came of a call, as the journal holds it."""

    text: str
    omitted: NotRequired[int]
    images: NotRequired[list[Block]]
    artifact: NotRequired[Any]
    # The message's `additional_kwargs` and `response_metadata`.
    extras: NotRequired[dict[str, Any]]
    # The text stands as it is, with none of our words about its status.
    verbatim: NotRequired[bool]
    # The fields of each `Command`. In their messages, None stands for this result.
    commands: NotRequired[list[dict[str, Any]]]


def result_of(runtime: Runtime, status: CallStatus, text: str, *, whole: bool = False) -> Result:
    """Secrets go here, before anything is saved or streamed."""
    text = runtime.run.redact(text)
    if status != "ok" and runtime.run.hide:  # `PIIMiddleware` lets an exception pass
        text = runtime.run.hide(text)
    limit = len(text) if whole else max(LONGEST_RESULT_CHARS, runtime.observation_chars)
    result = Result(status=status, text=plain(text[:limit]))
    if len(text) > limit:
        result["omitted"] = len(text) - limit
    return result


def read_output(runtime: Runtime, output: object, call_id: str, *, whole: bool) -> Result:
    """`whole` is for a result that is the answer."""
    message, commands = None, []
    for item in output if isinstance(output, list) else [output]:
        if isinstance(item, Command):
            item, found = _without_result(item, call_id)
            commands.append({"update": item.update, "goto": item.goto, "graph": item.graph})
            message = found or message
        elif isinstance(item, ToolMessage):
            message = item
    if message is not None:
        status: CallStatus = "error" if message.status == "error" else "ok"
        text, images = _read(runtime, message.content)
        result = result_of(runtime, status, text, whole=whole)
        if images:
            result["images"] = images
        if message.artifact is not None:
            result["artifact"] = runtime.run.redact.data(message.artifact)
        if extras := {name: value for name in _EXTRAS if (value := getattr(message, name))}:
            result["extras"] = runtime.run.redact.data(plain(extras))
    else:
        text = runtime.fill("empty_result") if commands or output is None else str(output)
        result = result_of(runtime, "ok", text, whole=whole)
    if commands:
        result["commands"] = commands
    return result


def _without_result(command: Command[Any], call_id: str) -> tuple[Command[Any], ToolMessage | None]:
    if not isinstance(command.update, dict) or "messages" not in command.update:
        return command, None
    given = command.update["messages"]
    messages = convert_to_messages(given if isinstance(given, list) else [given])
    own = (m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call_id)
    found = next(own, None)
    rest = [None if message is found else message for message in messages]
    return replace(command, update={**command.update, "messages": rest}), found


def as_message(result: Result, name: str, call_id: str, prompts: Prompts) -> ToolMessage:
    """The result as the model reads it."""
    status, text = result["status"], result["text"]
    if "omitted" in result:
        text = prompts.fill("cut", text=text, omitted=result["omitted"])
    if "verbatim" not in result:
        if status not in ("ok", "invalid"):
            text = prompts.fill(f"status_{status}", text=text).strip()
        if "edited" in result:
            text = prompts.fill("edited", call=compact_json(result["edited"]), text=text)
        if "simulated" in result:
            text = prompts.fill("simulated", text=text)
    images = result.get("images")
    return ToolMessage(
        [{"type": "text", "text": text}, *images] if images else text,
        tool_call_id=call_id,
        name=result["edited"]["name"] if "edited" in result and "verbatim" in result else name,
        status="success" if status == "ok" else "error",
        artifact=result.get("artifact"),
        **result.get("extras", {}),
    )


def outcome_of(result: Result) -> Outcome:
    return cast(Outcome, {k: v for k, v in result.items() if k in Outcome.__annotations__})


def _read(runtime: Runtime, content: str | list[Any]) -> tuple[str, list[Block]]:
    if isinstance(content, str):
        return _text(runtime, content), []
    blocks = as_blocks(content)
    images = [block for block in blocks if block["type"] == "image"]
    text = "\n".join(
        block["text"] if "text" in block else runtime.fill("binary_result", size=size_of(block))
        for block in blocks
        if block["type"] != "image"
    )
    if not text.strip():  # which some providers refuse
        text = "\n".join(["[image]"] * len(images)) or runtime.fill("empty_result")
    return text, images


def _text(runtime: Runtime, content: str) -> str:
    """LangChain has already turned `None` and bytes into text, in ways that mislead a model."""
    if content == NOTHING or not content.strip():
        return runtime.fill("empty_result")
    if content.startswith(BYTES_LITERALS) and (data := _bytes_in(content)):
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = "\0"
        return runtime.fill("binary_result", size=len(data)) if "\0" in text else text
    return content


def _bytes_in(literal: str) -> bytes | None:
    try:
        data = ast.literal_eval(literal.removeprefix("bytearray"))
    except (ValueError, SyntaxError):
        return None
    return data if isinstance(data, bytes) else None


def explain_error(error: BaseException) -> str:
    if isinstance(error, ValidationError):
        return "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, ToolException) and text:
        return text
    return f"{type(error).__name__}: {text}".removesuffix(": ")
