"""Turn results and errors into bounded observations."""

from typing import Any

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from reactgraph.graphs.messages import add_tags, last_reply, note, result_id
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.runtime.effects import Flow
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.stall import remember_cycle
from reactgraph.graphs.state import Outcome, plain
from reactgraph.graphs.tool_calls.journal import Journal


def observe(visit: Visit) -> Flow[None]:
    turn = visit.turn
    outcomes = yield from _outcomes(visit)
    turn.pop("journal_at", None)
    problem = turn.pop("problem", None)
    if not outcomes:
        visit.log(note("format_error", problem or ""))
        return
    reply = last_reply(visit.messages)
    assert reply is not None
    cycle = [
        (call, _observe(visit, call, reply, outcomes[str(call["id"])])) for call in reply.tool_calls
    ]
    visit.count(tool_calls=sum("seconds" in outcome for outcome in outcomes.values()))
    if problem is None:
        turn["cycles"] = remember_cycle(turn.get("cycles", []), cycle)


def _outcomes(visit: Visit) -> Flow[dict[str, Outcome]]:
    in_memory = visit.state.get("results", {})
    outcomes = {
        key: in_memory.get(key, saved) for key, saved in visit.turn.pop("outcomes", {}).items()
    }
    if lost := [key for key, outcome in outcomes.items() if "journalled" in outcome]:
        journal = Journal(visit)  # the process ended between `act` and here
        yield from journal.load()
        for key in lost:
            if end := journal.get(outcomes[key]["journalled"]):
                outcomes[key] = end["outcome"]
    return outcomes


def _observe(visit: Visit, call: ToolCall, reply: AIMessage, outcome: Outcome) -> str:
    status, text = outcome["status"], outcome["text"]
    if "omitted" in outcome:
        text = visit.fill("cut", text=text, omitted=outcome["omitted"])
    if status not in ("ok", "invalid"):
        text = visit.fill(f"status_{status}", text=text).strip()
    details: dict[str, Any] = {"seconds": outcome.get("seconds", 0)}
    if "edited" in outcome:
        text = visit.fill("edited", call=compact_json(outcome["edited"]), text=text)
        details["edited"] = outcome["edited"]
    if "simulated" in outcome:
        text = visit.fill("simulated", text=text)
        details["simulated"] = True
    if "artifact" in outcome:
        details["artifact"] = plain(outcome["artifact"])
    message = ToolMessage(
        text,
        id=result_id(call, reply),
        tool_call_id=call["id"],
        name=call["name"],
        status="success" if status == "ok" else "error",
        artifact=outcome.get("artifact"),
    )
    if "simulated" in outcome:
        add_tags(message, simulated=True)
    visit.log(message)
    visit.record(
        "observation", id=call["id"], name=call["name"], status=status, text=text, **details
    )
    return text
