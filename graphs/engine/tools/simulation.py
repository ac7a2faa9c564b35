"""Have the model write the results of actions that have no code."""

from functools import partial

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.engine.model.transcript import seen_turn, transcript
from reactgraph.graphs.engine.model.wrapping import UnfinishedError, ask
from reactgraph.graphs.engine.tools.jobs import MOST_CALLS_AT_ONCE
from reactgraph.graphs.engine.tools.results import Result, result_of
from reactgraph.graphs.messages import estimate_text
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State


async def simulate(runtime: Runtime, state: State, calls: list[Call]) -> dict[str, Result]:
    question, steps = await seen_turn(runtime, state)
    work = {"question": question, "attempt": transcript(steps, runtime.prompts)}

    async def one(call: Call) -> tuple[str, Result]:
        description = runtime.parts.toolbox.tools[call.name].spec.description
        values = {"name": call.name, "description": description, "args": compact_json(call.args)}
        prompt = runtime.fill("simulate", **values, **work)
        try:
            runtime.meter.require(estimate_text(prompt), calls=len(calls))  # they run side by side
            result = result_of(runtime, "ok", await ask(runtime, state, "simulation", prompt))
        except OutOfBudget as error:
            result = Result(status="error", text=runtime.fill(f"reason_{error.reason}"))
        except UnfinishedError as error:
            result = Result(status="error", text=str(error))
        return str(call.id), {**result, "simulated": True}

    at_once = runtime.config.get("max_concurrency") or MOST_CALLS_AT_ONCE
    return dict(await bridge.together([partial(one, call) for call in calls], at_once=at_once))
