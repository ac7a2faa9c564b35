"""Which calls do not run because the turn has made them already, and how a model insists.

A side effect does not run again after a success or an unknown outcome. An idempotent tool always
runs. Any other runs, except after an unknown outcome, straight after its own success, or when a
later attempt first asks for it.
"""

import json
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from reactgraph.graphs.engine.model.pairing import with_calls
from reactgraph.graphs.engine.tools.results import Result
from reactgraph.graphs.messages import add_tags, tags_of, text_of
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State
from reactgraph.graphs.steps import Step
from reactgraph.graphs.toolbox import Entry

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


def reused(runtime: Runtime, earlier: Mapping[str, Any], text: str, why: str) -> Result:
    text = runtime.fill(why, text=text, tool=runtime.parts.toolbox.run_again.name)
    return Result(status=earlier["status"], text=text, verbatim=True, reused=True)


def earlier_result(
    runtime: Runtime, state: State, entry: Entry, args: Mapping[str, Any], is_deliberate: bool
) -> Result | None:
    """What the model gets in place of a second run, or None if the call is to run."""
    spec, steps = entry.spec, state["steps"]
    if spec.idempotent and not spec.side_effect:
        return None
    latest = _since_the_last_run(runtime, steps)
    # Most calls need no look at the whole turn.
    has_doubts = state["turn"]["has_doubts"]
    if not (spec.side_effect or has_doubts or runtime.attempt > 1):
        steps = latest
    key = call_key(entry, args)
    if not (earlier := _observations_of(entry, key, steps)):
        return None
    if steps is latest:
        earlier = _observations_of(entry, key, state["steps"])
    ran = [step for step in earlier if "reused" not in step]
    for step in ran:
        if is_uncertain(step) or (spec.side_effect and step["status"] == "ok"):
            return reused(runtime, step, _text(runtime, state, step), "reused")
    if spec.side_effect or is_deliberate or not ran:
        return None
    if earlier[-1]["attempt"] < runtime.attempt:
        return reused(runtime, ran[-1], _text(runtime, state, ran[-1]), "old_result")
    is_fresh = ran[-1]["attempt"] == runtime.attempt and ran[-1]["status"] == "ok"
    if is_fresh and _observations_of(entry, key, latest):
        return reused(runtime, ran[-1], _text(runtime, state, ran[-1]), "just_made")
    return None


def _since_the_last_run(runtime: Runtime, steps: list[Step]) -> list[Step]:
    """The steps from the latest reply of this attempt that had a tool of the user's run."""
    iteration, pager = None, runtime.parts.pager
    for at in range(len(steps) - 1, -1, -1):
        step = steps[at]
        if step["attempt"] != runtime.attempt or iteration not in (None, step["iteration"]):
            return steps[at + 1 :]
        has_run = step["type"] == "observation" and step["status"] in _STARTED
        if has_run and "reused" not in step and step["name"] != pager:
            iteration = step["iteration"]
    return steps[:]


def _observations_of(entry: Entry, key: str, steps: list[Step]) -> list[Step]:
    actions: dict[str | None, Mapping[str, Any]] = {}
    found = []
    for step in steps:
        if step["type"] == "action":
            actions[step["id"]] = step
        elif step["type"] == "observation" and step["status"] in _STARTED:
            call = step.get("edited") or actions.get(step["id"], {})
            if call.get("name") == entry.spec.name and call_key(entry, call["args"]) == key:
                found.append(step)
    return found


def _text(runtime: Runtime, state: State, step: Step) -> str:
    if "message" not in step:  # of format 1
        return step["text"]
    message = next((m for m in reversed(state["messages"]) if m.id == step["message"]), None)
    return text_of(message) if message else runtime.fill("result_removed")


def with_repeats_spelt_out(runtime: Runtime, state: State, reply: BaseMessage) -> BaseMessage:
    """`run_again` becomes the calls that it stands for, so that every guard sees them."""
    name, pager = runtime.parts.toolbox.run_again.name, runtime.parts.pager
    if not isinstance(reply, AIMessage):
        return reply
    invalid = tags_of(reply).get("invalid", ())
    asked = [
        call for call in reply.tool_calls if call["name"] == name and call["id"] not in invalid
    ]
    steps = _since_the_last_run(runtime, state["steps"]) if asked else []
    made = {s["id"] for s in steps if s["type"] == "observation" and s["status"] in _STARTED}
    actions = [s for s in steps if s["type"] == "action" and s["id"] in made and s["name"] != pager]
    again = [
        ToolCall(name=s["name"], args=s["args"], id=f"call_{uuid4().hex[:24]}", type="tool_call")
        for s in actions
        if s["iteration"] == actions[-1]["iteration"]
    ]
    if not again:
        return reply
    again[0]["id"] = asked[0]["id"]  # which the provider may have signed
    wanted = [(call["name"], call["args"]) for call in again]
    others = (
        c for c in reply.tool_calls if c not in asked and (c["name"], c["args"]) not in wanted
    )
    reply = with_calls(reply, [*again, *others])
    add_tags(reply, again={call["id"]: name for call in again})
    return reply
