"""Which calls do not run because the turn has made them already.

A side effect does not run again after a success or an unknown outcome. An idempotent tool always
runs. Any other runs, except after an unknown outcome, or when a later attempt first asks for it.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from reactgraph.graphs.messages import text_of
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Step
from reactgraph.graphs.tool_calls.results import Result
from reactgraph.graphs.tool_calls.toolbox import Entry

_STARTED = ("ok", "error", "timeout", "unknown")


def call_key(entry: Entry, args: Mapping[str, Any]) -> str:
    """Blind to the order of keys, to defaults spelt out, and to 5 against 5.0 or "5"."""
    return json.dumps([entry.spec.name, _canonical(entry.with_defaults(args))], sort_keys=True)


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if value is None or isinstance(value, bool) else str(value)


def is_uncertain(outcome: Mapping[str, Any]) -> bool:
    return outcome["status"] in ("timeout", "unknown") or "uncertain" in outcome


def reused(runtime: NodeRuntime, earlier: Mapping[str, Any], text: str, why: str) -> Result:
    text = runtime.fill(why, text=text)
    return Result(status=earlier["status"], text=text, verbatim=True, reused=True)


class Repeats:
    def __init__(self, runtime: NodeRuntime, state: State) -> None:
        self._runtime, self._state = runtime, state
        self._by_tool: dict[str, dict[str, list[Step]]] = {}

    def earlier_result(self, entry: Entry, args: Mapping[str, Any]) -> Result | None:
        """What the model gets in place of a second run, or None if the call is to run."""
        spec, attempt = entry.spec, self._runtime.attempt
        if not spec.side_effect and (spec.idempotent or (attempt == 1 and not self._has_doubts)):
            return None
        earlier = self._made(entry).get(call_key(entry, args), [])
        ran = [step for step in earlier if "reused" not in step]
        for step in ran:
            if is_uncertain(step) or (spec.side_effect and step["status"] == "ok"):
                return reused(self._runtime, step, self._text(step), "reused")
        if ran and not spec.side_effect and earlier[-1]["attempt"] < attempt:
            return reused(self._runtime, ran[-1], self._text(ran[-1]), "old_result")
        return None

    @cached_property
    def _observations(self) -> list[Step]:
        return [step for step in self._state["steps"] if step["type"] == "observation"]

    @cached_property
    def _has_doubts(self) -> bool:
        return any(map(is_uncertain, self._observations))

    def _made(self, entry: Entry) -> dict[str, list[Step]]:
        name = entry.spec.name
        if name not in self._by_tool:
            actions = {s["id"]: s for s in self._state["steps"] if s["type"] == "action"}
            made = defaultdict(list)
            for step in self._observations:
                call = step.get("edited") or actions.get(step["id"], {})
                if call.get("name") == name and step["status"] in _STARTED:
                    made[call_key(entry, call["args"])].append(step)
            self._by_tool[name] = made
        return self._by_tool[name]

    def _text(self, step: Step) -> str:
        if "message" not in step:  # of format 1
            return str(step["text"])
        found = (m for m in reversed(self._state["messages"]) if m.id == step["message"])
        message = next(found, None)
        return text_of(message) if message else self._runtime.fill("result_removed")
