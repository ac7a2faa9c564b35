"""One model turn, read as actions, an answer or a format error."""

from typing import Any

from langchain_core.messages import AIMessage

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.engine.model.reply import record_thoughts
from reactgraph.graphs.engine.model.step import next_step
from reactgraph.graphs.messages import last_cycle, question_of, tags_of
from reactgraph.graphs.node import applied, merged, node
from reactgraph.graphs.reflexion.lessons import recall, user_of
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, Status, TurnUpdate, Update
from reactgraph.graphs.strategies.modes import record_choice, switch_mode
from reactgraph.graphs.strategies.sampling import vote


@node
async def reason(state: State, runtime: Runtime) -> Update:
    """Ask the model for its next step."""
    turn, settings = state["turn"], runtime.settings
    if turn["iteration"] >= runtime.meter.budget.max_iterations:  # sent back here past `reflect`
        return {"turn": {"status": "max_iterations"}}
    update = await _lessons(state, runtime) if settings.reflexion else {}
    runtime.iteration += 1
    try:
        think = _sample if turn["mode"] == "cot-sc" else next_step
        reply = await think(runtime, applied(state, update) if update else state)
    except OutOfBudget as error:
        stop: TurnUpdate = {"status": error.reason, "iteration": runtime.iteration, "drafted": 0}
        return merged(update, {"turn": stop})
    update = merged(
        update, reply, {"turn": {"status": "reasoning", "iteration": runtime.iteration}}
    )
    if info := runtime.graph.execution_info:
        update["turn"]["journal_at"] = runtime.run.decided_at = info.checkpoint_id
    if runtime.parts.middleware.hooks[
        "after_model"
    ]:  # they may change the reply, so it is read later
        return update
    return merged(update, read_reply({**state, "messages": update["messages"]}, runtime))  # type: ignore[typeddict-item]


async def _lessons(state: State, runtime: Runtime) -> Update:
    if state["steps"]:
        return {}
    user = user_of(runtime)  # saved, because LangGraph forgets the context on a resume
    lessons = await recall(runtime, user, question_of(state["messages"]))
    return {"messages": lessons, "turn": {"user": user}}


async def _sample(runtime: Runtime, state: State) -> Update:
    """The reply that most samples agree on, or after a weak vote the first step of ReAct."""
    strategy = runtime.parts.strategy
    reply, votes, samples = await vote(runtime, state, strategy.samples)
    if strategy.name != "cot-sc-react" or votes >= samples / 2:
        return reply
    why = f"The majority was only {votes} of {samples}."
    switch: Update = {"turn": switch_mode(runtime, state, "react", why)}
    runtime.iteration = 1
    return merged(switch, await next_step(runtime, applied(state, switch)))


def read_reply(state: State, runtime: Runtime) -> Update:
    """Trace the model's last reply, and say what comes next."""
    reply, results = last_cycle(state["messages"])
    if reply is None:
        return {"turn": {"status": "halted"}}
    tags, status = tags_of(reply), _status(reply, set(results))
    if runtime.parts.strategy.name == "auto" and status in ("acting", "answered"):
        choice = "react" if status == "acting" else "cot" if "thought" in tags else "direct"
        record_choice(runtime, state, choice, is_checked=runtime.settings.reflexion is not None)
    record_thoughts(runtime, reply)
    for call in reply.tool_calls:
        entry = runtime.parts.toolbox.tools.get(call["name"])
        flags: Any = {"simulated": True} if entry and entry.simulated else {}
        if call["id"] != tags.get("answer_call"):
            runtime.record("action", id=call["id"], name=call["name"], args=call["args"], **flags)
    if "problem" in tags:
        runtime.record("format_error", text=tags["problem"], reply=str(reply.text))
    is_wasted = "problem" in tags or 0 < len(reply.tool_calls) == len(tags.get("invalid", ()))
    stall = state["turn"]["stall"]
    errors = stall["format_errors"] + 1 if is_wasted else 0
    return {"turn": {"status": status, "stall": {**stall, "format_errors": errors}}}


def _status(reply: AIMessage, answered: set[str]) -> Status:
    tags = tags_of(reply)
    if "refused" in tags:
        return "refused"
    if "problem" in tags:
        return "unreadable"
    is_done = "answer_call" in tags and all(call["id"] in answered for call in reply.tool_calls)
    return "acting" if reply.tool_calls and not is_done else "answered"
