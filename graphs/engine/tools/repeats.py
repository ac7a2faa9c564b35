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
from reactgraph.graphs.messages import add_tags, outcome_in, tags_of, text_of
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
    key, latest = call_key(entry, args), _since_the_last_run(runtime, steps)

    def same(steps: list[Step]) -> list[Step]:
        made = (each for each in _made(state, steps) if each[1]["name"] == spec.name)
        return [step for step, call in made if call_key(entry, call["args"]) == key]

    # Most calls need no look at the whole turn.
    is_in_a_row = bool(same(latest))
    if not (is_in_a_row or spec.side_effect or state["turn"]["has_doubts"] or runtime.attempt > 1):
        return None
    earlier = same(steps)
    ran = [step for step in earlier if "reused" not in step]
    for step in ran:
        if is_uncertain(step) or (spec.side_effect and step["status"] == "ok"):
            return reused(runtime, step, _text(runtime, state, step), "reused")
    if spec.side_effect or is_deliberate or not ran:
        return None
    if earlier[-1]["attempt"] < runtime.attempt:
        return reused(runtime, ran[-1], _text(runtime, state, ran[-1]), "old_result")
    is_fresh = ran[-1]["attempt"] == runtime.attempt and ran[-1]["status"] == "ok"
    if is_fresh and is_in_a_row:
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


def _made(state: State, steps: list[Step]) -> list[tuple[Step, Mapping[str, Any]]]:
    """Each started call among `steps`, as the log has it: the trace's may be redacted or stale."""
    started = [s for s in steps if s["type"] == "observation" and s["status"] in _STARTED]
    wanted = {step["id"] for step in started}
    calls: dict[str | None, Mapping[str, Any]] = {}
    message: Any
    for message in reversed(state["messages"]):
        if wanted <= calls.keys():
            break
        if message.type == "tool" and (edited := outcome_in(message).get("edited")):
            calls[message.tool_call_id] = edited
        for call in message.tool_calls if message.type == "ai" else ():
            calls.setdefault(call["id"], call)
    actions = {step["id"]: step for step in steps if step["type"] == "action"}
    made = []
    for step in started:
        call = calls.get(step["id"])
        # Older formats kept an edit only in the trace, and middleware may remove a message.
        if call is None or ("edited" in step and "id" in call):
            call = step.get("edited") or actions.get(step["id"])
        made += [(step, call)] if call else []
    return made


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
    made = [(step, call) for step, call in _made(state, steps) if call["name"] != pager]
    again = [
        ToolCall(name=c["name"], args=c["args"], id=f"call_{uuid4().hex[:24]}", type="tool_call")
        for step, c in made
        if step["iteration"] == made[-1][0]["iteration"]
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
