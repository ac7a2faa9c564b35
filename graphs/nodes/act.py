"""Get approvals, then run the calls side by side, each at most once."""

from typing import Any

from langchain_core.messages import BaseMessage

from reactgraph.graphs.compiled.internals import namespace_of, saver_of
from reactgraph.graphs.engine.tools.commands import commands_of
from reactgraph.graphs.engine.tools.jobs import run_jobs
from reactgraph.graphs.engine.tools.plan import make_plan
from reactgraph.graphs.engine.tools.repeats import is_uncertain, reused
from reactgraph.graphs.engine.tools.results import as_message, outcome_of
from reactgraph.graphs.engine.tools.simulation import simulate
from reactgraph.graphs.journal import Journal
from reactgraph.graphs.messages import add_tags, last_cycle, result_id
from reactgraph.graphs.node import node
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, Update
from reactgraph.prompts import CANCELLED_CALL


@node
async def act(state: State, runtime: Runtime) -> Update:
    """Add a result to `messages` for each call of the last reply that has none."""
    turn, (reply, answered) = state["turn"], last_cycle(state["messages"])
    if reply is None:
        return {}
    # A hook may have answered a call. A message sent along with its approval has not.
    calls = [
        call
        for call in reply.tool_calls
        if (given := answered.get(str(call["id"]))) is None
        or (given.content == CANCELLED_CALL and turn["journal_at"])
    ]
    if saver_of(runtime.config):
        runtime.journal = await _open_journal(runtime, turn["journal_at"])
    plan = await make_plan(runtime, state, reply, calls)
    results = plan.settled | await run_jobs(runtime, state, plan.jobs)
    if plan.simulated:
        results |= await simulate(runtime, state, plan.simulated)
    for twin, first in plan.twins.items():
        result = results[plan.twins.get(first, first)]
        text = as_message(result, "", first, runtime.prompts).text
        results[twin] = reused(runtime, result, text, "reused")

    messages: list[BaseMessage] = []
    commands: list[dict[str, Any]] = []
    outcomes, has_doubts = dict(turn["outcomes"]), turn["has_doubts"]
    for call in calls:
        result = results[call_id := str(call["id"])]
        messages.append(message := as_message(result, call["name"], call_id, runtime.prompts))
        message.id, outcomes[call_id] = result_id(call, reply), outcome_of(result)
        commands += result.get("commands", ())
        # A message has a status of its own. Any more is saved with it, as steps last one turn.
        outcome = {key: value for key, value in outcomes[call_id].items() if key != "seconds"}
        if outcome not in ({"status": "ok"}, {"status": "error"}):
            add_tags(message, outcome=outcome)
            has_doubts = has_doubts or is_uncertain(outcome)
    return {
        "messages": messages,
        "turn": {"outcomes": outcomes, "has_doubts": has_doubts},
        "commands": commands_of(runtime, reply, messages, commands) if commands else [],
    }


async def _open_journal(runtime: Runtime, decided_at: str | None) -> Journal:
    run, info = runtime.run, runtime.graph.execution_info
    checkpoint_id = decided_at or (info.checkpoint_id if info else None)
    journal = Journal(runtime.config, namespace_of(runtime.config), checkpoint_id)
    # Calls that this run has only just decided, alone on the thread, can have no entries.
    is_new, run.decided_at = run.trusts_journal and decided_at == run.decided_at, ""
    return journal if is_new else await journal.load()
