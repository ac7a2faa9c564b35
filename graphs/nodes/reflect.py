"""Judge progress inside an attempt: go on, nudge or stop."""

import zlib
from collections.abc import Mapping, Sequence

from langchain_core.messages import AIMessage, ToolMessage

from reactgraph.graphs.engine.model.prompt import read_log, tokens_since
from reactgraph.graphs.messages import last_cycle, note, outcome_in, tags_of, text_of
from reactgraph.graphs.node import node_before_hooks
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import STALLED, State, StopReason, TurnUpdate, Update, afresh
from reactgraph.graphs.strategies.modes import switch_mode

_MAX_FORMAT_ERRORS = 3
_LONGEST_PERIOD = 6
_NUDGE_AT, _STOP_AT = 2, 3

Results = Mapping[str, ToolMessage]


@node_before_hooks
async def reflect(state: State, runtime: Runtime) -> Update:
    """Set the turn's status to a stop reason, or leave it at "reasoning"."""
    turn, (reply, results) = state["turn"], last_cycle(state["messages"])
    if reply is not None and _has_answered(runtime, reply, results):
        return {"turn": {"status": "answered"}}
    stall = turn["stall"].copy()
    if reply is not None and not stall["format_errors"]:
        stall["cycles"] = _with_cycle(runtime, stall["cycles"], reply, results)
    times = _rounds(stall["cycles"])
    reason = _stop_reason(state, runtime, times)
    if (
        reason in STALLED
        and runtime.parts.strategy.name == "react-cot-sc"
        and turn["mode"] == "react"
    ):
        why = f"ReAct ended with no answer ({reason})."
        return {"turn": switch_mode(runtime, state, "cot-sc", why)}
    if reason:
        return {"turn": {"status": reason}}
    changes, view = TurnUpdate(stall=stall), turn["prompt"]["view"]
    if may_poll := _may_poll(runtime, results, is_repeat=times >= _NUDGE_AT):
        view = (
            view if "repeating" in view else afresh({**view, "repeating": True}, state["messages"])
        )
    if view is not turn["prompt"]["view"]:
        changes["prompt"] = {"view": view, "size": None}
    if times < _NUDGE_AT or stall["nudged"]:
        return {"turn": changes}
    advice = runtime.fill("nudge_to_poll", tool=runtime.parts.toolbox.run_again.name)
    text = f"{runtime.fill('nudge')} {advice if may_poll else ''}".strip()
    stall["nudged"] = True
    runtime.record("nudge", text=text)
    return {"messages": [note("nudge", text)], "turn": changes}


def _has_answered(runtime: Runtime, reply: AIMessage, results: Results) -> bool:
    """Through a `ToolStrategy`, or through tools that all have LangChain's `return_direct` set."""
    if "answer_call" in tags_of(reply):
        return True
    tools = runtime.parts.toolbox.tools
    for each in results.values():
        if each.status != "success" or each.name not in tools:
            return False
        if not tools[each.name].tool.return_direct:
            return False
    return bool(results) and not runtime.parts.format


def _may_poll(runtime: Runtime, results: Results, *, is_repeat: bool) -> bool:
    """A call that may run again was held back, or gave the same result."""
    tools = runtime.parts.toolbox.tools
    for each in results.values():
        may_run_again = each.name in tools and not tools[each.name].spec.side_effect
        if may_run_again and (is_repeat or "reused" in outcome_in(each)):
            return True
    return False


def _with_cycle(
    runtime: Runtime, cycles: list[int], reply: AIMessage, results: Results
) -> list[int]:
    """Add a fingerprint of the cycle, blind to case, spacing and order. It ends in the calls'."""
    calls, made, has_run = [], [], False
    for call in reply.tool_calls:
        if (result := results.get(str(call["id"]))) is not None:
            has_run = has_run or "reused" not in outcome_in(result)
            calls.append(f"{call['name']}{sorted(call['args'].items())}")
            made.append(calls[-1] + text_of(result)[: runtime.observation_chars])
    if has_run and "again" in tags_of(reply):  # a deliberate repeat is no loop
        return []
    asked = _checksum(calls) & 0xFFFF
    is_held_back = not has_run and cycles and cycles[-1] & 0xFFFF == asked  # so nothing is new
    fingerprint = cycles[-1] if is_held_back else _checksum(made) << 16 | asked
    # Every checkpoint holds these. A new cycle ends any loop that began further back.
    rounds = _STOP_AT if fingerprint in cycles[-_LONGEST_PERIOD:] else 1
    return [*cycles, fingerprint][-_LONGEST_PERIOD * rounds :]


def _checksum(texts: list[str]) -> int:
    squeezed = ["".join(text.casefold().split()) for text in texts]
    return zlib.crc32("\0".join(sorted(squeezed)).encode(errors="replace"))


def _rounds(cycles: Sequence[int]) -> int:
    """How often the latest run of cycles has occurred back to back: 2 for A-A and for A-B-A-B."""
    if not cycles or cycles.count(cycles[-1]) == 1:
        return 1
    for times in (_STOP_AT, _NUDGE_AT):
        for period in range(1, len(cycles) // times + 1):
            if list(cycles[-period * times :]) == list(cycles[-period:]) * times:
                return times
    return 1


def _stop_reason(state: State, runtime: Runtime, times: int) -> StopReason | None:
    turn, meter, tokens = state["turn"], runtime.meter, None
    if turn["stall"]["format_errors"] >= _MAX_FORMAT_ERRORS:
        return "format_errors"
    if times >= _STOP_AT:
        return "loop"
    if turn["iteration"] >= meter.budget.max_iterations:
        return "max_iterations"
    # Go on only if the budget covers the next step and a closing answer after it.
    if meter.is_metered:
        view, size = turn["prompt"]["view"], turn["prompt"]["size"]
        tokens = tokens_since(size, state["messages"], runtime.observation_chars) or read_log(
            runtime, state
        ).tokens(runtime.parts.bound(view, turn["mode"]).overhead(view))
    return meter.shortfall(tokens or 0, calls=2)
