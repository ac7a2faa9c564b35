"""Judge progress inside an attempt: go on, nudge or stop."""

from itertools import takewhile

from reactgraph.graphs.messages import note
from reactgraph.graphs.model.conversing import prompt_tokens
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.stall import NUDGE_AT, STOP_AT, repeats
from reactgraph.graphs.state import STALLED, StopReason
from reactgraph.graphs.strategies import switch_mode

_MAX_FORMAT_ERRORS = 3


def reflect(visit: Visit) -> None:
    turn = visit.turn
    if (answer := _returned_directly(visit)) is not None:
        turn["answer"] = answer
        return
    times = repeats(turn.get("cycles", ()))
    reason = _stall(visit, times) or _exhausted(visit)
    if reason in STALLED and visit.setup.strategy == "react-cot-sc" and turn["mode"] == "react":
        switch_mode(visit, "cot-sc", f"ReAct ended with no answer ({reason}).")
    elif reason:
        turn["stop"] = reason
    elif times >= NUDGE_AT and not turn.get("nudged"):
        turn["nudged"] = True
        visit.log(note("nudge", visit.fill("nudge")))
        visit.record("nudge", text=visit.fill("nudge"))


def _returned_directly(visit: Visit) -> str | None:
    """The results of a cycle whose tools all have LangChain's `return_direct` set."""
    tools = visit.setup.toolbox.tools
    results = list(takewhile(lambda message: message.type == "tool", reversed(visit.messages)))
    if not results or visit.setup.response_format:
        return None
    for result in results:
        if (
            getattr(result, "status", "") != "success"
            or not tools[str(result.name)].tool.return_direct
        ):
            return None
    return "\n\n".join(result.text for result in reversed(results))


def _stall(visit: Visit, times: int) -> StopReason | None:
    if visit.turn.get("format_errors", 0) >= _MAX_FORMAT_ERRORS:
        return "format_errors"
    if times >= STOP_AT:
        return "loop"
    return (
        "max_iterations" if visit.turn["iteration"] >= visit.setup.budget.max_iterations else None
    )


def _exhausted(visit: Visit) -> StopReason | None:
    """Go on only if the budget covers the next step and a closing answer after it."""
    budget = visit.setup.budget
    is_metered = budget.max_total_tokens is not None or budget.max_cost is not None
    return visit.shortfall(prompt_tokens(visit) if is_metered else 0, calls=2)
