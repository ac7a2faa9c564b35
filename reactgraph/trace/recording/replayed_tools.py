"""Tools that give their recorded results, and do nothing."""

import threading
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from operator import contains
from typing import Any

from langchain_core.messages import ToolMessage, messages_from_dict
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.types import Command, interrupt

from reactgraph.graphs.compiled.bridge import TimeLimitError
from reactgraph.graphs.state import plain
from reactgraph.trace.recording.matching import (
    CHARS_AFTER,
    ReplayError,
    as_concealed,
    contrast,
    rebuilt,
)
from reactgraph.trace.recording.tape import (
    ToolCall,
    ToolDefinition,
    call_line,
)


class Results:
    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self._count = len(calls)
        self._waiting = dict(enumerate(calls))
        self._lock = threading.Lock()

    def find(self, name: str, args: dict[str, Any]) -> ToolCall:
        concealed = as_concealed(args)
        got = call_line(name, concealed)
        with self._lock:
            for index, call in self._waiting.items():
                if call.name == name and call.args in (args, concealed):
                    return self._waiting.pop(index)
            if not self._waiting:
                raise ReplayError(
                    f"The replay diverged at tool call {self._count + 1}: the recording has only "
                    f"{self._count}.\n  got: {got[:CHARS_AFTER]!r}"
                )
            index, call = next(iter(self._waiting.items()))
        raise ReplayError(
            f"The replay diverged at tool call {index + 1} ({name}).\n"
            + contrast(call_line(call.name, call.args), got)
        )


class ReplayedTool(BaseTool):
    find: Callable[[str, dict[str, Any]], ToolCall]
    call_id: str | None = None

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        # `_run` is not told the call's id, which a result inside a `Command` must have.
        call_id = input.get("id") if isinstance(input, dict) else None
        return BaseTool.invoke(
            self.model_copy(update={"call_id": call_id}), input, config, **kwargs
        )

    def _run(self, /, **args: Any) -> Any:
        call = self.find(self.name, plain(args))
        if call.ending == "timeout":
            raise TimeLimitError
        while call.ending == "interrupt":  # it returns each earlier answer, and then raises
            interrupt(call.content)
        if call.error:
            raise rebuilt(call.error)
        result = ToolMessage(
            "" if call.content is None else call.content,
            artifact=call.artifact,
            status=call.ending,
            tool_call_id=self.call_id or "",
        )
        outputs: list[Any] = [_command(fields, result) for fields in call.commands]
        is_inside = any(None in _listed(fields) for fields in call.commands)
        if not outputs or (call.content is not None and not is_inside):
            outputs.append(result)
        return outputs[0] if len(outputs) == 1 else outputs


def _listed(command: dict[str, Any]) -> list[Any]:
    update = command.get("update")
    return list(update.get("messages", ())) if isinstance(update, dict) else []


def _command(fields: dict[str, Any], result: ToolMessage) -> Command[Any]:
    update = deepcopy(fields.get("update"))
    if listed := _listed(fields):
        messages = [messages_from_dict([each])[0] if each else result for each in listed]
        update = {**(update or {}), "messages": messages}
    return Command(update=update, goto=fields.get("goto", ()), graph=fields.get("graph"))


def metadata_of(tool: ToolDefinition) -> dict[str, Any]:
    if tool.asks_for is None:
        return dict(tool.metadata)
    return {**tool.metadata, "needs_approval": partial(contains, tool.asks_for)}
