"""Turn results and errors into bounded observations."""

from typing import Any

from reactgraph.graphs.messages import last_cycle, note, outcome_in, tags_of, text_of
from reactgraph.graphs.node import node_before_hooks
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, TurnUpdate, Update, no_usage


@node_before_hooks
async def observe(state: State, runtime: Runtime) -> Update:
    """Trace each result as it now stands in `messages`, or tell the model why it was unreadable."""
    turn, limit = state["turn"], runtime.observation_chars
    reply, results = last_cycle(state["messages"])
    tags = tags_of(reply) if reply else {}
    ready: TurnUpdate = {"status": "reasoning", "journal_at": None, "outcomes": {}}
    if "problem" in tags:
        return {"messages": [note("format_error", tags["problem"])], "turn": ready}
    for call in reply.tool_calls if reply else ():
        message = results.get(str(call["id"]))
        if message is None or call["id"] == tags.get("answer_call"):
            continue
        outcome = turn["outcomes"].get(str(call["id"])) or outcome_in(message)
        details: Any = {"status": "skipped", "seconds": 0, **outcome}
        if len(text_of(message)) > limit:
            details["limit"] = limit
        runtime.run.results[message.id] = message
        runtime.record(
            "observation", id=call["id"], name=call["name"], message=message.id, **details
        )
    if started := len([each for each in turn["outcomes"].values() if "seconds" in each]):
        runtime.meter.add({**no_usage(), "tool_calls": started})
    return {"turn": ready}
