"""A recorded run, and the model that gives its replies."""

import json
import os
import re
import threading
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

from langchain_core.messages import AIMessage, messages_from_dict
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.types import Command

from reactgraph.graphs.compiled.bridge import TimeLimitError
from reactgraph.graphs.compiled.internals import names_its_pauses
from reactgraph.graphs.providers.base import OWN_RETRIES
from reactgraph.testing import Request, ScriptedModel
from reactgraph.trace.recording.matching import (
    CHARS_AFTER,
    ReplayError,
    as_concealed,
    contrast,
    rebuilt,
)
from reactgraph.trace.recording.replayed_tools import ReplayedTool, Results, metadata_of
from reactgraph.trace.recording.tape import (
    Tape,
    prompt_lines,
    read_tape,
    stand_in,
)

# A date, or the id that the graph gives a call which came with none.
_VARYING = re.compile(r"\d{4}-\d\d-\d\d|call_[0-9a-f]{24}")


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

    def model(self, *, strict: bool = True, repeat: bool = False) -> ScriptedModel:
        """A model that gives the recorded reply to each recorded prompt.

        With `strict=False` a changed prompt gets the next reply, instead of raising.
        With `repeat=True` a prompt may come any number of times.
        """
        traits = self._tape.model
        model = _ReplayedModel(
            _Replies(self._tape, strict, repeat).answer,
            llm_type=traits.llm_type,
            model_name=traits.name,
            temperature=traits.temperature,
            max_tokens=traits.max_tokens,
            binds_tools=traits.binds_tools,
        )
        # Set afterwards, since LangChain warns of the keys that are our own.
        retries = 0 if traits.retries_itself else traits.retries
        return model.model_copy(update={"profile": traits.profile or None, OWN_RETRIES: retries})

    def tools(self) -> list[BaseTool]:
        """Tools with the recorded schemas, which give the recorded results and do nothing.

        They also take the place of the tools that a middleware brought.
        """
        known = {tool.name: tool for tool in self._tape.tools}
        for call in self._tape.tool_calls:
            known.setdefault(call.name, stand_in(call.name))
        results = Results(self._tape.tool_calls)
        return [
            ReplayedTool(
                name=tool.name,
                description=tool.description,
                args_schema=tool.parameters,
                metadata=metadata_of(tool),
                return_direct=tool.return_direct,
                find=results.find,
            )
            for tool in known.values()
        ]

    def inputs(self) -> list[Any]:
        """What the agent was invoked with, in order: messages, and answers to its pauses."""
        return [
            Command(resume=_without_its_id(given["resume"]))
            if "resume" in given
            else {**given.get("state", {}), "messages": messages_from_dict(given["messages"])}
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

    def __init__(self, tape: Tape, strict: bool, repeat: bool) -> None:
        self._calls, self._dates = tape.model_calls, tape.dates
        self._strict, self._repeat = strict, repeat
        self._lock = threading.Lock()
        self._waiting = {i: list(map(str, call.prompt)) for i, call in enumerate(self._calls)}
        self._last: dict[str, Any] = {}

    def answer(self, request: Request) -> AIMessage:
        with self._lock:
            if not self._strict and (label := self._unrecorded_check(request)):
                return label
            index = self._find(prompt_lines(request.messages), request.options.get("seed"))
            prompt = self._waiting.pop(index)
            if self._repeat:
                self._waiting[index] = prompt  # at the back, so that equal prompts take turns
        call = self._calls[index]
        if call.reply is not None:
            self._last = call.reply
            return AIMessage(**call.reply)
        raise rebuilt(call.error) if call.error else TimeLimitError()

    def _unrecorded_check(self, request: Request) -> AIMessage | None:
        """Earlier releases kept a small model's labels with its step. The first label passes."""
        form = request.options.get("response_format")
        form = form.get("json_schema", {}) if isinstance(form, dict) else {}
        if form.get("name") != "check" or self._matches(prompt_lines(request.messages)):
            return None
        ((key, asked),) = form["schema"]["properties"].items()
        following = next((self._calls[index].reply for index in self._waiting), None) or {}
        if re.match(rf'\s*\{{\s*"{key}"', str(following.get("content"))):
            return None
        labels = asked.get("enum", [None])
        kept = self._last.get("response_metadata", {}).get("follow_up", {}).values()
        return AIMessage(json.dumps({key: next((x for x in kept if x in labels), labels[0])}))

    def _matches(self, prompt: list[str]) -> list[int]:
        return [
            index
            for index, recorded in self._waiting.items()
            if len(recorded) == len(prompt) and all(map(self._is_same, recorded, prompt))
        ]

    def _find(self, prompt: list[str], seed: int | None) -> int:
        if not self._waiting:
            made = len(self._calls)
            raise ReplayError(
                f"The replay diverged at model call {made + 1}: the recording has only {made}.\n"
                f"  got: {as_concealed(prompt[-1], for_input=True)[:CHARS_AFTER]!r}"
            )
        same = self._matches(prompt)
        if not same:
            same = self._matches(prompt := as_concealed(prompt, for_input=True))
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
            + contrast(expected, self._backdated(expected, got))
        )

    def _is_same(self, expected: str, got: str) -> bool:
        return expected == got or expected == self._backdated(expected, got)

    def _backdated(self, expected: str, got: str) -> str:
        """`got`, with the recording's day and call ids wherever the recorded text has them."""

        def restore(match: re.Match[str]) -> str:
            then = expected[match.start() : match.end()]
            is_id = then.startswith("call_") and _VARYING.fullmatch(then)
            return then if is_id or then in self._dates else match[0]

        return _VARYING.sub(restore, got)


def _without_its_id(resume: Any) -> Any:
    """A pause has a new id in each run."""
    return next(iter(resume.values())) if names_its_pauses(resume) and len(resume) == 1 else resume
