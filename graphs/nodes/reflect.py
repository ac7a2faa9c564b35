"""Judge progress inside an attempt: go on, nudge or stop."""

from reactgraph.graphs.messages import last_cycle, note, tags_of
from reactgraph.graphs.node import Runtime, Update, node_before_hooks
from reactgraph.graphs.stall import NUDGE_AT, STOP_AT, repeats
from reactgraph.graphs.state import STALLED, State, StopReason
from reactgraph.graphs.strategies.modes import switch_mode

_MAX_FORMAT_ERRORS = 3


@node_before_hooks
async def reflect(state: State, runtime: Runtime) -> Update:
    """Set the turn's status to a stop reason, or leave it at "reasoning"."""
    turn = state["turn"]
    if _has_answered(state, runtime):
        return {"turn": {"status": "answered"}}
    times = repeats(turn["stall"]["cycles"])
    reason = _stall(state, runtime, times) or _exhausted(state, runtime)
    backs_off = runtime.settings.strategy.name == "react-cot-sc" and turn["mode"] == "react"
    if reason in STALLED and backs_off:
        why = f"ReAct ended with no answer ({reason})."
        return {"turn": switch_mode(runtime, state, "cot-sc", why)}
    if reason:
        return {"turn": {"status": reason}}
    if times >= NUDGE_AT and not turn["stall"]["nudged"]:
        runtime.record("nudge", text=(text := runtime.fill("nudge")))
        return {
            "messages": [note("nudge", text)],
            "turn": {"stall": {**turn["stall"], "nudged": True}},
        }
    return {}


def _has_answered(state: State, runtime: Runtime) -> bool:
    """Through a `ToolStrategy`, or through tools that all have LangChain's `return_direct` set."""
    reply, results = last_cycle(state["messages"])
    if reply is not None and "answer_call" in tags_of(reply):
        return True
    tools = runtime.settings.toolbox.tools
    return (
        bool(results)
        and not runtime.settings.format
        and all(
            result.status == "success"
            and result.name in tools
            and tools[result.name].tool.return_direct
            for result in results.values()
        )
    )


def _stall(state: State, runtime: Runtime, times: int) -> StopReason | None:
    if state["turn"]["stall"]["format_errors"] >= _MAX_FORMAT_ERRORS:
        return "format_errors"
    if times >= STOP_AT:
        return "loop"
    return "max_iterations" if runtime.meter.is_last_iteration(state["turn"]["iteration"]) else None


def _exhausted(state: State, runtime: Runtime) -> StopReason | None:
    """Go on only if the budget covers the next step and a closing answer after it."""
    meter, reasoner = runtime.meter, runtime.settings.reasoner
    return meter.shortfall(
        reasoner.prompt_tokens(runtime, state) if meter.is_metered else 0, calls=2
    )
