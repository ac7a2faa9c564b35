"""Record a run through LangChain's callbacks."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from reactgraph.files.writing import write_text
from reactgraph.graphs.messages import question_index
from reactgraph.graphs.model.endings import reply_in
from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.runtime.invocation import Invocation
from reactgraph.graphs.state import plain
from reactgraph.graphs.tool_calls.results import explain_error
from reactgraph.graphs.tool_calls.toolbox import Toolbox, ToolLike
from reactgraph.models import load_model
from reactgraph.redaction import Redactor, map_strings
from reactgraph.trace.recording.capture import (
    failure_of,
    input_data,
    reply_data,
    scalars,
    traits_of,
    without_repeats,
)
from reactgraph.trace.recording.tape import (
    FORMAT,
    VERSION,
    ModelCall,
    Tape,
    ToolCall,
    ToolDefinition,
    prompt_lines,
)


class Recorder(BaseCallbackHandler):
    """Pass it as `config={"callbacks": [recorder]}` to one run or several, then `save` it.

    Args:
        model, tools: Those given to `create_agent`. Callbacks do not describe them.
        question: By default, the first question asked.
        settings: Plain data to keep in the file, such as what is needed to rebuild the agent.
            It becomes the `settings` attribute, which can be changed until `save`.
    """

    run_inline = True

    def __init__(
        self,
        model: Runnable[Any, Any] | str,
        tools: Iterable[ToolLike] = (),
        *,
        question: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        info = ModelInfo(load_model(model) if isinstance(model, str) else model)
        entries = Toolbox(tools, ()).tools.values()
        self._secret_holders = [info.client, *(entry.tool for entry in entries)]
        self.settings: dict[str, Any] = dict(settings or {})
        self._hide: Callable[[str], str] | None = None
        self._tape = Tape(
            format=FORMAT,
            version=VERSION,
            question=question,
            model=traits_of(info),
            tools=[
                ToolDefinition(
                    name=entry.spec.name,
                    description=entry.spec.description,
                    parameters=dict(entry.spec.parameters),
                    metadata=scalars(entry.tool.metadata),
                )
                for entry in entries
            ],
        )
        self._lock = threading.RLock()
        self._calls: dict[UUID, ModelCall | ToolCall] = {}
        self._parents: dict[UUID, UUID | None] = {}
        self._open: set[UUID] = set()
        self._nodes: set[UUID] = set()
        self._has_history = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what has been recorded so far. A run that failed can be saved too."""
        with self._lock:
            calls = list(self._calls.values())
            tape = self._tape.model_copy(
                update={
                    "settings": plain(self.settings),
                    "model_calls": without_repeats([c for c in calls if isinstance(c, ModelCall)]),
                    "tool_calls": [c for c in calls if isinstance(c, ToolCall)],
                }
            )
            data = Redactor(self._secret_holders).data(tape.model_dump(exclude_defaults=True))
        data = map_strings(self._hide, data) if self._hide else data
        write_text(path, json.dumps(data, ensure_ascii=False, indent=1) + "\n")

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        with self._lock:
            self._parents[run_id] = parent_run_id
            if parent_run_id is None:
                self._tape.inputs.append(input_data(inputs))
            if any(tag.startswith("graph:step:") for tag in tags or ()):
                self._nodes.add(run_id)
            if kwargs.get("name") == "reason" and isinstance(inputs, dict) and "turn" in inputs:
                self._keep_date(inputs["turn"].get("date"))
                if not self._has_history:
                    self._keep_history(inputs["messages"])

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        with self._lock:
            # The node gave up on these, so a late result was never seen.
            self._open -= {each for each in self._open if run_id in self._ancestors(each)}

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **kwargs: Any,
    ) -> None:
        seed = (kwargs.get("invocation_params") or {}).get("seed")
        with self._lock:
            self._keep_date(str(ensure_config()["configurable"].get("today") or date.today()))
            self._forget_absorbed_errors(parent_run_id)
            self._begin(
                run_id, parent_run_id, ModelCall(prompt=prompt_lines(messages[0]), seed=seed)
            )

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(call := self._end(run_id), ModelCall):
            generation: Any = response.generations[0][0]
            call.reply = reply_data(generation.message)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(call := self._end(run_id), ModelCall) and isinstance(error, Exception):
            if reply := reply_in(error):
                call.reply = reply_data(reply)
            else:
                call.error = failure_of(error)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        call = ToolCall(name=serialized["name"], args=plain(inputs or {}))
        self._begin(run_id, parent_run_id, call)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if not isinstance(call := self._end(run_id), ToolCall):
            return
        if isinstance(output, Command):
            messages = output.update.get("messages", ()) if isinstance(output.update, dict) else ()
            output = next((each for each in messages if isinstance(each, ToolMessage)), "")
        if isinstance(output, ToolMessage):
            call.ending, call.content = output.status, plain(output.content)
            call.artifact = plain(output.artifact)
        else:
            call.ending, call.content = "success", str(output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if not isinstance(call := self._end(run_id), ToolCall):
            return
        if isinstance(error, GraphInterrupt) and error.args and error.args[0]:
            call.ending, call.content = "interrupt", plain(error.args[0][0].value)
        elif isinstance(error, Exception):
            call.ending, call.content = "error", explain_error(error)

    def _begin(self, run_id: UUID, parent: UUID | None, call: ModelCall | ToolCall) -> None:
        with self._lock:
            self._parents[run_id] = parent
            if (invocation := Invocation.of(ensure_config())) and invocation.hide:
                self._hide = invocation.hide
            # What happens inside a tool is not replayed: its result stands for all of it.
            if not any(each in self._calls for each in self._ancestors(run_id)):
                self._calls[run_id] = call
                self._open.add(run_id)

    def _end(self, run_id: UUID) -> ModelCall | ToolCall | None:
        with self._lock:
            is_open = run_id in self._open
            self._open.discard(run_id)
            return self._calls[run_id] if is_open else None

    def _ancestors(self, run_id: UUID) -> list[UUID]:
        parent = self._parents.get(run_id)
        return [parent, *self._ancestors(parent)] if parent else []

    def _forget_absorbed_errors(self, parent: UUID | None) -> None:
        """`with_retry` and `with_fallbacks` try again without the graph hearing of the error."""
        if parent is not None and parent not in self._nodes:
            for run_id, call in list(self._calls.items()):
                if self._parents[run_id] == parent and getattr(call, "error", None):
                    del self._calls[run_id]

    def _keep_history(self, messages: Sequence[BaseMessage]) -> None:
        """A thread's earlier turns are part of the first prompt, so they go in the first input."""
        self._has_history = True
        if self._tape.inputs:
            self._tape.inputs[0] = input_data({"messages": messages})
        if self._tape.question is None and (index := question_index(messages)) >= 0:
            self._tape.question = str(messages[index].text)

    def _keep_date(self, day: str | None) -> None:
        if day and day not in self._tape.dates:
            self._tape.dates.append(day)
