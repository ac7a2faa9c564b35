"""Get approvals, then run the calls side by side, each at most once."""

from functools import partial

from langchain_core.messages import ToolCall, ToolMessage

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.messages import add_tags, last_cycle, question_of, result_id
from reactgraph.graphs.model.transcript import transcript
from reactgraph.graphs.node import Runtime, Update, node
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.state import State
from reactgraph.graphs.tokens import estimate_text
from reactgraph.graphs.tool_calls.commands import commands_of
from reactgraph.graphs.tool_calls.jobs import MOST_CALLS_AT_ONCE, run_jobs
from reactgraph.graphs.tool_calls.journal import Journal
from reactgraph.graphs.tool_calls.plan import make_plan
from reactgraph.graphs.tool_calls.results import Result, as_message, outcome_of, result_of
from reactgraph.graphs.tool_calls.running import Workbench
from reactgraph.prompts import CANCELLED_CALL


@node
async def act(state: State, runtime: Runtime) -> Update:
    """Add a result to `messages` for each call of the last reply that has none."""
    settings, turn = runtime.settings, state["turn"]
    reply, answered = last_cycle(state["messages"])
    if reply is None:
        return {}
    calls = [call for call in reply.tool_calls if _is_open(call, answered, state)]
    journal = await Journal.open(runtime, turn["journal_at"])
    bench = Workbench(runtime, state, settings.toolbox, settings.middleware, journal)
    plan = await make_plan(bench, reply, calls)
    results = await run_jobs(bench, plan.jobs)
    if plan.simulated:
        results |= await _simulate_all(state, runtime, plan.simulated)
    results = plan.with_twins(bench, results)

    messages = []
    for call in calls:
        result = results[str(call["id"])]
        messages.append(
            message := as_message(result, call["name"], str(call["id"]), runtime.prompts)
        )
        message.id = result_id(call, reply)
        if "simulated" in result:
            add_tags(message, simulated=True)
    ordered = {str(call["id"]): results[str(call["id"])] for call in calls}
    outcomes = {call_id: outcome_of(result) for call_id, result in ordered.items()}
    return {
        "messages": messages,
        "turn": {"outcomes": turn["outcomes"] | outcomes},
        "commands": commands_of(runtime, reply, messages, ordered.values(), settings.schemas.keys),
    }


def _is_open(call: ToolCall, answered: dict[str, ToolMessage], state: State) -> bool:
    """A hook may have answered a call. A message sent along with its approval has not."""
    result = answered.get(str(call["id"]))
    return result is None or (
        result.content == CANCELLED_CALL and bool(state["turn"]["journal_at"])
    )


async def _simulate_all(state: State, runtime: Runtime, calls: list[Call]) -> dict[str, Result]:
    steps = [step for step in runtime.trace(state) if step["attempt"] == runtime.attempt]
    work = {
        "question": question_of(state["messages"]),
        "attempt": transcript(steps, runtime.prompts),
    }

    async def simulate(call: Call) -> tuple[str, Result]:
        description = runtime.settings.toolbox.tools[call.name].spec.description
        prompt = runtime.fill(
            "simulate",
            name=call.name,
            description=description,
            args=compact_json(call.args),
            **work,
        )
        try:
            runtime.meter.require(estimate_text(prompt), calls=len(calls))  # they run side by side
            text = await runtime.settings.reasoner.ask(runtime, state, "simulation", prompt)
            result = result_of(runtime, "ok", text)
        except OutOfBudget as error:
            result = Result(status="error", text=runtime.fill(f"reason_{error.reason}"))
        return str(call.id), {**result, "simulated": True}

    at_once = runtime.config.get("max_concurrency") or MOST_CALLS_AT_ONCE
    return dict(await bridge.together([partial(simulate, call) for call in calls], at_once=at_once))
