"""Record a run through LangChain's callbacks."""

import json
import os
import threading
from collections.abc import Iterable, Mapping
from datetime import date
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, ensure_config
from langgraph.errors import GraphInterrupt
from pydantic import ValidationError

from reactgraph.files.writing import write_text
from reactgraph.graphs.compiled.bridge import TimeLimitError
from reactgraph.graphs.engine.tools.results import explain_error
from reactgraph.graphs.messages import question_index
from reactgraph.graphs.providers.connection import current as current_listener
from reactgraph.graphs.providers.endings import reply_in
from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.runtime import Run
from reactgraph.graphs.state import plain
from reactgraph.graphs.toolbox import Toolbox, ToolLike
from reactgraph.models import load_model
from reactgraph.models.adopt import adopt
from reactgraph.trace.recording.capture import (
    definition_of,
    failure_of,
    input_data,
    keep_output,
    keep_reply,
    messages_data,
    reply_data,
    traits_of,
)
from reactgraph.trace.recording.concealing import Concealer, Hide, rules_in_force
from reactgraph.trace.recording.tape import (
    FORMAT,
    VERSION,
    ModelCall,
    Tape,
    ToolCall,
    prompt_lines,
    stand_in,
    without_repeats,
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
        info = ModelInfo(adopt(load_model(model) if isinstance(model, str) else model))
        box = Toolbox(tools)
        self._tools = {t.name: box.entry(t) for t in box.offered if not isinstance(t, dict)}
        entries = self._tools.values()
        self._secret_holders = [info.client, *(entry.tool for entry in entries)]
        self._rules: dict[Hide, None] = {}
        self._input_rules: dict[Hide, None] = {}
        self._tape = Tape(
            format=FORMAT,
            version=VERSION,
            question=question,
            settings=dict(settings or {}),
            model=traits_of(info),
            tools=list(map(definition_of, entries)),
        )
        self.settings = self._tape.settings
        self._lock = threading.RLock()
        self._calls: dict[UUID, ModelCall | ToolCall] = {}
        self._parents: dict[UUID, UUID | None] = {}
        self._open: set[UUID] = set()
        self._nodes: set[UUID] = set()
        self._call_ids: dict[UUID, str | None] = {}
        self._lines: dict[str, str] = {}  # each prompt repeats the last, so they share their text
        self._first_question: str | None = None
        self._has_history = self._knows_rules = self._is_hosted = self._has_failed = False

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what has been recorded so far. A run that failed can be saved too."""
        with self._lock:
            calls = list(self._calls.values())
            given = self._tape.question
            tape = self._tape.model_copy(
                update={
                    "question": self._first_question if given is None else given,
                    "settings": plain(self.settings),
                    "model_calls": [*without_repeats(c for c in calls if isinstance(c, ModelCall))],
                    "tool_calls": [c for c in calls if isinstance(c, ToolCall)],
                }
            )
            conceal = Concealer(self._rules, self._secret_holders)
            data = conceal(tape.model_dump(exclude_defaults=True))
            self._conceal_input(data)
        write_text(path, json.dumps(data, ensure_ascii=False, indent=1) + "\n")

    def _conceal_input(self, data: dict[str, Any]) -> None:
        """The agent redacts its own input, but a host graph has seen the original."""
        if not self._knows_rules:  # the agent made no call, perhaps since a rule blocked the input
            if self._is_hosted or (self._has_failed and not self._has_history):
                data["inputs"] = data["model_calls"] = []
            if not data.get("model_calls"):
                data["question"] = self._first_question
        elif self._input_rules:
            conceal = Concealer(self._input_rules)
            data["question"] = conceal(data.get("question"))
            data["inputs"] = [e if "resume" in e else conceal(e) for e in data.get("inputs", ())]
            for call in data.get("model_calls", ()):
                call["prompt"] = conceal(call["prompt"])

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
            if not any(tag.startswith("graph:step:") for tag in tags or ()):
                return
            self._nodes.add(run_id)
            turn = inputs.get("turn") if isinstance(inputs, dict) else None
            if isinstance(turn, dict) and turn.get("status") == "reasoning":
                self._is_hosted |= len(self._ancestors(run_id)) > 1
                self._keep_date(turn.get("date"))
                self._keep_history(inputs["messages"])

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        pauses = error.args[0] if isinstance(error, GraphInterrupt) and error.args else ()
        asked = (each.value for each in pauses if isinstance(each.value, dict))
        with self._lock:
            self._has_failed |= self._parents.get(run_id) is None
            for request in (each for value in asked for each in value.get("action_requests", ())):
                if all(tool.name != request["name"] for tool in self._tape.tools):
                    # A middleware's tool, which a replay might approve where this run did not.
                    self._tape.tools.append(stand_in(request["name"]))
                for tool in self._tape.tools:
                    if tool.asks_for is not None and tool.name == request["name"]:
                        tool.asks_for.append(self._tools[tool.name].with_defaults(request["args"]))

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
            prompt = [self._lines.setdefault(line, line) for line in prompt_lines(messages[0])]
            self._begin(run_id, parent_run_id, call := ModelCall(prompt=[*prompt], seed=seed))
        if listener := current_listener():
            listener.on_settled = partial(keep_reply, call)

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
        with self._lock:
            self._call_ids[run_id] = kwargs.get("tool_call_id")
            self._begin(run_id, parent_run_id, call)

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if isinstance(call := self._end(run_id), ToolCall):
            keep_output(call, output, self._call_ids[run_id])

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if not isinstance(call := self._end(run_id), ToolCall):
            return
        if isinstance(error, GraphInterrupt) and error.args and error.args[0]:
            call.ending, call.content = "interrupt", plain(error.args[0][0].value)
        elif isinstance(error, Exception) and not isinstance(error, TimeLimitError):
            call.ending, call.content = "error", explain_error(error)
            call.error = None if isinstance(error, ValidationError) else failure_of(error)

    def _begin(self, run_id: UUID, parent: UUID | None, call: ModelCall | ToolCall) -> None:
        with self._lock:
            self._parents[run_id] = parent
            # A tool's result stands for all that happened inside it.
            if self._call_ids.keys().isdisjoint(self._ancestors(run_id)):
                self._knows_rules |= Run.of(ensure_config()) is not None
                self._rules |= dict.fromkeys(rules_in_force())
                self._input_rules |= dict.fromkeys(rules_in_force(for_input=True))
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

    def _keep_history(self, messages: list[BaseMessage]) -> None:
        """The messages as the agent first has them: redacted, and not yet edited by a hook."""
        if not self._has_history and self._tape.inputs:
            # A thread's earlier turns are part of the first prompt, so they go in the first input.
            self._has_history = True
            self._tape.inputs[0].pop("resume", None)
            self._tape.inputs[0]["messages"] = messages_data(messages)
            if (index := question_index(messages)) >= 0:
                self._first_question = str(messages[index].text)

    def _keep_date(self, day: str | None) -> None:
        if day and day not in self._tape.dates:
            self._tape.dates.append(day)
