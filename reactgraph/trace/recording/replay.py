"""Stand-ins for the model and the tools of a recorded run."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from langchain_core import exceptions
from langchain_core.messages import AIMessage, ToolMessage, messages_from_dict
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, interrupt

from reactgraph.graphs.runtime.bridge import TimeLimitError
from reactgraph.graphs.state import plain
from reactgraph.testing import Request, ScriptedModel
from reactgraph.trace.recording.tape import (
    Failure,
    Tape,
    ToolCall,
    call_line,
    prompt_lines,
    read_tape,
)

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CHARS_BEFORE = 40
_CHARS_AFTER = 120


# The graph reports a tool's ordinary exceptions to the model, and lets this kind through.
class ReplayError(GraphBubbleUp):
    """The run asked for something that the recording does not hold."""


class Recording:
    """A saved run. Each call of `model()` or `tools()` starts again from its beginning."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self.question = tape.question
        self.settings = tape.settings

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Raises `ValueError` for a file that is not a recording. Nothing in the file is run."""
        return cls(read_tape(Path(path)))

    def model(self, *, strict: bool = True) -> ScriptedModel:
        """A model that gives the recorded reply to each recorded prompt.

        With `strict=False` a changed prompt gets the next reply, instead of raising.
        """
        traits = self._tape.model
        return _ReplayedModel(
            _Replies(self._tape, strict).answer,
            llm_type=traits.llm_type,
            model_name=traits.name,
            profile=traits.profile or None,
            temperature=traits.temperature,
            max_tokens=traits.max_tokens,
            binds_tools=traits.binds_tools,
            max_retries=int(traits.retries_itself),
        )

    def tools(self) -> list[BaseTool]:
        """Tools with the recorded schemas, which give the recorded results and do nothing."""
        results = _Results(self._tape.tool_calls)
        return [
            _ReplayedTool(
                name=tool.name,
                description=tool.description,
                args_schema=tool.parameters,
                metadata=dict(tool.metadata),
                find=results.find,
            )
            for tool in self._tape.tools
        ]

    def inputs(self) -> list[Any]:
        """What the agent was invoked with, in order: messages, and answers to its pauses."""
        return [
            Command(resume=given["resume"])
            if "resume" in given
            else {"messages": messages_from_dict(given["messages"])}
            if "messages" in given
            else None
            for given in self._tape.inputs
        ]


class _ReplayedModel(ScriptedModel):
    llm_type: str
    model_name: str | None
    temperature: float | None
    max_tokens: int | None
    binds_tools: bool
    max_retries: int

    def __init__(self, answer: Callable[[Request], AIMessage], **traits: Any) -> None:
        super().__init__(answer, **traits)

    @property
    def _llm_type(self) -> str:
        return self.llm_type

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        if not self.binds_tools:
            raise NotImplementedError
        return super().bind_tools(tools, **kwargs)


class _Replies:
    """Calls are found by their prompt, because those made side by side come in any order."""

    def __init__(self, tape: Tape, strict: bool) -> None:
        self._calls, self._dates, self._strict = tape.model_calls, tape.dates, strict
        self._lock = threading.Lock()
        self._waiting: dict[int, list[str]] = {}
        prompt: list[str] = []
        for index, call in enumerate(self._calls):
            self._waiting[index] = prompt = prompt[: call.shared] + call.prompt

    def answer(self, request: Request) -> AIMessage:
        with self._lock:
            index = self._find(prompt_lines(request.messages), request.options.get("seed"))
            del self._waiting[index]
        call = self._calls[index]
        if call.reply is not None:
            return AIMessage(**call.reply)
        raise _rebuilt(call.error) if call.error else TimeLimitError()

    def _find(self, prompt: list[str], seed: int | None) -> int:
        if not self._waiting:
            made = len(self._calls)
            raise ReplayError(
                f"The replay diverged at model call {made + 1}: the recording has only {made}.\n"
                f"  got: {prompt[-1][:_CHARS_AFTER]!r}"
            )
        same = [
            index
            for index, recorded in self._waiting.items()
            if len(recorded) == len(prompt) and all(map(self._is_same, recorded, prompt))
        ]
        if same:
            return next((index for index in same if self._calls[index].seed == seed), same[0])
        index, recorded = next(iter(self._waiting.items()))
        if not self._strict:
            return index
        number, expected, got = next(
            (number, expected, got)
            for number, (expected, got) in enumerate(zip_longest(recorded, prompt, fillvalue=""), 1)
            if not self._is_same(expected, got)
        )
        raise ReplayError(
            f"The replay diverged at model call {index + 1}, in message {number} of the prompt.\n"
            + _contrast(expected, self._backdated(expected, got))
        )

    def _is_same(self, expected: str, got: str) -> bool:
        return expected == got or expected == self._backdated(expected, got)

    def _backdated(self, expected: str, got: str) -> str:
        """`got`, with the day of the recording wherever the recorded text has that day."""

        def restore(match: re.Match[str]) -> str:
            then = expected[match.start() : match.end()]
            return then if then in self._dates else match[0]

        return _DATE.sub(restore, got)


class _Results:
    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self._count = len(calls)
        self._waiting = dict(enumerate(calls))
        self._lock = threading.Lock()

    def find(self, name: str, args: dict[str, Any]) -> ToolCall:
        got = call_line(name, args)
        with self._lock:
            for index, call in self._waiting.items():
                if (call.name, call.args) == (name, args):
                    return self._waiting.pop(index)
            if not self._waiting:
                raise ReplayError(
                    f"The replay diverged at tool call {self._count + 1}: the recording has only "
                    f"{self._count}.\n  got: {got[:_CHARS_AFTER]!r}"
                )
            index, call = next(iter(self._waiting.items()))
        raise ReplayError(
            f"The replay diverged at tool call {index + 1} ({name}).\n"
            + _contrast(call_line(call.name, call.args), got)
        )


class _ReplayedTool(BaseTool):
    find: Callable[[str, dict[str, Any]], ToolCall]

    def _run(self, /, **args: Any) -> ToolMessage:
        call = self.find(self.name, plain(args))
        if call.ending == "timeout":
            raise TimeLimitError
        while call.ending == "interrupt":  # it returns each earlier answer, and then raises
            interrupt(call.content)
        return ToolMessage(
            "" if call.content is None else call.content,
            artifact=call.artifact,
            status=call.ending,
            tool_call_id="",
        )


def _contrast(expected: str, got: str) -> str:
    differs = len(os.path.commonprefix([expected, got]))  # noqa: RUF071 - text, not paths
    start, end = max(differs - _CHARS_BEFORE, 0), differs + _CHARS_AFTER

    def excerpt(text: str) -> str:
        shown = "…" * (start > 0) + text[start:end] + "…" * (len(text) > end)
        return repr(shown) if text else "no such message"

    return f"  expected: {excerpt(expected)}\n  got:      {excerpt(got)}"


def _rebuilt(failure: Failure) -> Exception:
    """An exception that the graph classifies as it did the original, and retries at once."""
    base = getattr(exceptions, failure.base, None)
    is_known = isinstance(base, type) and issubclass(base, exceptions.ModelError)
    attributes = {
        "status_code": failure.status_code,
        "code": failure.code,
        "response": SimpleNamespace(headers={"retry-after": "0"}),
    }
    kind: Any = type(failure.name, (base if is_known else Exception,), attributes)  # type: ignore[arg-type]
    error: Exception = kind.__new__(kind)
    error.args = (failure.message,)
    return error
