"""Turn results and errors into bounded observations."""

from typing import Any

from reactgraph.graphs.messages import last_cycle, note, tags_of, text_of
from reactgraph.graphs.node import Runtime, Update, node_before_hooks
from reactgraph.graphs.stall import remember_cycle
from reactgraph.graphs.state import Outcome, State


@node_before_hooks
async def observe(state: State, runtime: Runtime) -> Update:
    """Trace each result as it now stands in `messages`, or tell the model why it was unreadable."""
    turn, limit = state["turn"], runtime.meter.budget.max_observation_chars
    reply, results = last_cycle(state["messages"])
    tags = tags_of(reply) if reply else {}
    ready: dict[str, Any] = {"status": "reasoning", "journal_at": None, "outcomes": {}}
    if "problem" in tags:
        return {"messages": [note("format_error", tags["problem"])], "turn": ready}
    cycle = []
    for call in reply.tool_calls if reply else ():
        message = results.get(str(call["id"]))
        if message is None or call["id"] == tags.get("answer_call"):
            continue
        outcome = turn["outcomes"].get(str(call["id"]), Outcome(status="skipped"))
        text = text_of(message)
        details = {"seconds": 0, **outcome, **({"limit": limit} if len(text) > limit else {})}
        runtime.invocation.results[message.id] = message
        runtime.record(
            "observation", id=call["id"], name=call["name"], message=message.id, **details
        )
        cycle.append((call, text[:limit]))
    runtime.meter.count_tool_calls(sum("seconds" in each for each in turn["outcomes"].values()))
    if not turn["stall"]["format_errors"]:
        ready["stall"] = {**turn["stall"], "cycles": remember_cycle(turn["stall"]["cycles"], cycle)}
    return {"turn": ready}
