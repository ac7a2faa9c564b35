"""The agent as it practises: no side effect happens unasked, and no call is made twice."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from reactgraph.evals.dataset import digest
from reactgraph.evals.log import as_plain
from reactgraph.files.writing import write_text
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.engine.tools.repeats import call_key
from reactgraph.graphs.engine.tools.results import explain_error
from reactgraph.redaction import Redactor


class Practice:
    def __init__(self, agent: Agent, allow: Iterable[str], folder: Path) -> None:
        self._agent = agent
        self._allowed = {allow} if isinstance(allow, str) else set(allow)
        self._guard = Guard(agent, self._allowed, folder)
        self._entries = agent.parts.toolbox.tools

    def remarks(self) -> list[str]:
        held = [
            n for n, e in self._entries.items() if e.spec.side_effect and n not in self._allowed
        ]
        remarks = {
            "These will not run, and the agent is told that they did (see --allow)": held,
            "These will really run, once for the same arguments": sorted(self._allowed),
        }
        return [f"{text}: {', '.join(names)}." for text, names in remarks.items() if names]

    def agent(self, **changes: Any) -> Agent:
        """Nobody is there to approve, so `Guard` alone decides on a tool with a side effect."""
        settings, entries = self._agent.settings, self._entries
        decided = {n for n, e in entries.items() if e.spec.side_effect or n in self._allowed}
        of_middleware = {t.name for m in settings.middleware for t in getattr(m, "tools", ())}
        rules = cast(Mapping[str, Any], settings.approve)

        def unasked(tool: Any) -> Any:
            if not isinstance(tool, BaseTool) or tool.name not in decided:
                return tool
            declared = {"needs_approval": False, "side_effect": entries[tool.name].spec.side_effect}
            return tool.model_copy(update={"metadata": {**(tool.metadata or {}), **declared}})

        offered = self._agent.parts.toolbox.offered
        kept = [m for m in settings.middleware if not isinstance(m, HumanInTheLoopMiddleware)]
        agent = self._agent.replace(
            tools=[unasked(t) for t in offered if getattr(t, "name", None) not in of_middleware],
            approve={name: rule for name, rule in rules.items() if name not in decided},
            middleware=[*kept, self._guard],
            checkpointer=None,
            interrupt_before=None,
            interrupt_after=None,
            cache=None,
            **changes,
        )
        agent = agent.with_config(self._agent.config)
        return agent.with_config(callbacks=[_InnerGuard(self._allowed)])


class Guard(AgentMiddleware[Any, Any, Any]):
    """The innermost middleware, so that it sees each call as it would run."""

    def __init__(self, agent: Agent, allowed: set[str], folder: Path) -> None:
        self.allowed = tuple(sorted(allowed))  # public, so that an agent's description holds it
        self._toolbox, self._fill = agent.parts.toolbox, agent.settings.prompts.fill
        self._redact = Redactor(agent.parts.secret_holders)
        self._versions = {tool["name"]: tool for tool in agent.describe()["tools"]}
        self._folder = folder / "calls"
        self._results: dict[str, Any] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        if request.tool is None:
            return handler(request)
        call = request.tool_call
        entry = self._toolbox.tools.get(request.tool.name) or self._toolbox.entry(request.tool)
        has_effect = entry.spec.side_effect
        if has_effect and entry.spec.name not in self.allowed:
            return ToolMessage(self._fill("learn_held_call"), tool_call_id=call["id"])
        if entry.spec.idempotent and not has_effect:
            return handler(request)
        # A side effect is not made again even by a later version of its tool.
        version = None if has_effect else self._versions.get(entry.spec.name)
        key = digest(call_key(entry, call["args"]), version)
        with self._locks[key]:
            if (earlier := self._results.get(key) or self._saved(key)) is not None:
                return _answering(earlier, str(call["id"]))
            if has_effect:  # in case this process does not live to see the outcome
                self._keep(key, self._failure("unknown", ""), save=True)
            try:
                output = handler(request)
            except GraphBubbleUp:
                raise
            except Exception as error:
                self._keep(key, self._failure("error", explain_error(error)), save=has_effect)
                raise
            # After a restart, a plain function that failed gets another try.
            self._keep(key, output, save=has_effect or getattr(output, "status", "") != "error")
            return output

    def _failure(self, status: str, text: str) -> ToolMessage:
        text = self._fill(f"status_{status}", text=text).strip()
        return ToolMessage(text, tool_call_id="", status="error")

    def _keep(self, key: str, output: Any, *, save: bool) -> None:
        self._results[key] = output
        if save and isinstance(output, ToolMessage):  # a `Command` cannot be saved
            fields = {name: getattr(output, name) for name in ("content", "status", "artifact")}
            text = json.dumps(self._redact.data(as_plain(fields)))
            write_text(self._folder / f"{key}.json", text)

    def _saved(self, key: str) -> ToolMessage | None:
        if not (path := self._folder / f"{key}.json").exists():
            return None
        return ToolMessage(**json.loads(path.read_bytes()), tool_call_id="")


def _answering(output: Any, call_id: str) -> Any:
    """An earlier output, as the result of this call."""
    if isinstance(output, ToolMessage):
        return output.model_copy(update={"tool_call_id": call_id, "id": None})
    if isinstance(output, list):
        return [_answering(each, call_id) for each in output]
    if isinstance(output, Command) and "messages" in (update := output.update or {}):
        messages = _answering(update["messages"], call_id)
        return replace(output, update={**update, "messages": messages})
    return output


class _InnerGuard(BaseCallbackHandler):
    """For the tools of an agent that is itself a tool, which no middleware of ours can reach."""

    raise_error = run_inline = True

    def __init__(self, allowed: set[str]) -> None:
        self._allowed = allowed

    def on_tool_start(
        self, serialized: dict[str, Any], *_: Any, metadata: Any = None, **__: Any
    ) -> None:
        declared = metadata or {}
        has_effect = declared.get("side_effect") or declared.get("needs_approval") is True
        if has_effect and serialized["name"] not in self._allowed:
            raise ToolException(f"{serialized['name']} has a side effect, and this is practice.")
