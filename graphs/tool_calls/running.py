"""Run one tool call under its time limit, and bound whatever comes of it."""

import ast
import asyncio
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command
from pydantic import ValidationError

from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime.effects import Flow, TimeLimitError, wait
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import Outcome, Status, plain
from reactgraph.graphs.tool_calls.toolbox import Entry

IDEMPOTENCY_KEY = "idempotency_key"


def idempotency_key() -> str:
    """Inside a tool: a key that is unique to this call, and the same if it is ever run again."""
    try:
        return str(get_config()["configurable"][IDEMPOTENCY_KEY])
    except (RuntimeError, KeyError):
        raise RuntimeError("idempotency_key() works only in a tool that an agent runs.") from None


def run_tool(visit: Visit, call: Call, settings: Mapping[str, Any]) -> Flow[Outcome]:
    """`settings` are added to the `configurable` that the tool sees."""
    entry = visit.setup.toolbox.tools[call.name]
    limits = (visit.setup.budget.tool_timeout, visit.seconds_left(keeping_room=True))
    seconds = min((limit for limit in limits if limit is not None), default=None)
    if seconds is not None and seconds <= 0:
        return Outcome(status="error", text=visit.fill("no_time"))
    config = cast(
        RunnableConfig,
        {**visit.config, "configurable": {**visit.config["configurable"], **settings}},
    )
    started = time.monotonic()
    try:
        args = _with_injected(visit, entry, call, config)
        request = {"type": "tool_call", "name": call.name, "args": args, "id": call.id}
        result = yield from wait(
            partial(entry.tool.invoke, request, config) if entry.has_sync else None,
            partial(_ainvoke, entry, request, config) if entry.has_async else None,
            seconds,
        )
        outcome = _read_result(visit, result)
    except GraphBubbleUp:
        raise
    except TimeLimitError:
        outcome = Outcome(status="timeout", text=f"{seconds:.3g}")
    except (Exception, SystemExit) as error:
        outcome = bounded(visit, "error", explain_error(error))
    outcome["seconds"] = round(time.monotonic() - started, 3)
    return outcome


async def _ainvoke(entry: Entry, request: dict[str, Any], config: RunnableConfig) -> Any:
    try:
        return await entry.tool.ainvoke(request, config)
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ToolException(explain_error(error)) from error  # the tool's own, not ours


def _with_injected(visit: Visit, entry: Entry, call: Call, config: RunnableConfig) -> Any:
    wanted, runtime = entry.injected, visit.runtime
    # A model must not be able to supply an argument that is meant to be injected.
    args = {name: v for name, v in call.args.items() if name not in wanted.all_injected_keys}
    for name, field in wanted.state.items():
        args[name] = cast(dict[str, Any], visit.state)[field] if field else visit.state
    if wanted.store:
        if runtime.store is None:
            raise ToolException("This tool needs a store, and the agent has none.")
        args[wanted.store] = runtime.store
    if wanted.runtime:
        args[wanted.runtime] = ToolRuntime(
            state=cast(Any, visit.state),
            context=runtime.context,
            config=config,
            stream_writer=runtime.stream_writer,
            tool_call_id=call.id,
            store=runtime.store,
            tools=[each.tool for each in visit.setup.toolbox.tools.values()],
            execution_info=runtime.execution_info,
            server_info=runtime.server_info,
        )
    return args


def _read_result(visit: Visit, result: object) -> Outcome:
    if isinstance(result, Command):
        if result.graph == Command.PARENT:
            raise ParentCommand(result)
        messages = result.update.get("messages", ()) if isinstance(result.update, dict) else ()
        result = next((m for m in messages if isinstance(m, ToolMessage)), None)
    if not isinstance(result, ToolMessage):
        return bounded(visit, "ok", visit.fill("empty_result") if result is None else str(result))
    outcome = bounded(visit, "error" if result.status == "error" else "ok", _text(visit, result))
    if result.artifact is not None:
        outcome["artifact"] = result.artifact
    return outcome


def _text(visit: Visit, result: ToolMessage) -> str:
    """LangChain has already turned `None` and bytes into text, in ways that mislead a model."""
    content = result.content
    if not isinstance(content, str):
        blocks = (block if isinstance(block, str) else _block_text(block) for block in content)
        return "\n".join(blocks) if content else "[]"
    if content == "null" or not content.strip():
        return visit.fill("empty_result")
    if content.startswith(("b'", 'b"', "bytearray(b")) and (data := _bytes_in(content)):
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = "\0"
        return visit.fill("binary_result", size=len(data)) if "\0" in text else text
    return content


def _block_text(block: dict[str, Any]) -> str:
    if isinstance(block.get("text"), str):
        return str(block["text"])
    is_media = block.get("type") in ("image", "image_url", "audio", "video", "file")
    return f"[{block['type']}]" if is_media else compact_json(block)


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


def bounded(visit: Visit, status: Status, text: str) -> Outcome:
    """Cut here and not in `observe`, or the whole of a huge result would be saved on the way."""
    limit = visit.setup.budget.max_observation_chars
    text = visit.setup.speaker.redact(text)
    outcome = Outcome(status=status, text=plain(text[:limit]))
    if len(text) > limit:
        outcome["omitted"] = len(text) - limit
    return outcome
