"""One model turn, read as actions, an answer or a format error."""

from datetime import date

from reactgraph.graphs.messages import last_reply, tags_of
from reactgraph.graphs.model.calling import OutOfBudgetError
from reactgraph.graphs.model.conversing import Said, converse, record_thoughts
from reactgraph.graphs.model.replies import describe, log_answer, log_calls, log_unreadable
from reactgraph.graphs.reflexion.lessons import recall
from reactgraph.graphs.runtime.effects import Flow
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import THREAD_FORMAT, Outcome
from reactgraph.graphs.strategies import record_choice, switch_mode, vote


def reason(visit: Visit) -> Flow[None]:
    turn = visit.turn
    if not turn:
        _begin_turn(visit)
        yield from recall(visit)
    turn["iteration"] += 1
    try:
        said = yield from _think(visit)
    except OutOfBudgetError as error:
        turn["stop"] = error.reason
        return
    record_choice(visit, said)
    record_thoughts(visit, said)
    step = said.step
    if said.refusal is not None:
        turn["stop"], turn["answer"] = "refused", said.refusal
    elif step.answer is not None:
        log_answer(visit, said)
        turn["answer"], turn["structured"] = step.answer, said.structured
    elif step.problem is not None:
        turn["problem"] = describe(visit, step.problem)
        visit.record("format_error", text=turn["problem"], reply=log_unreadable(visit, said))
    else:
        _plan(visit, said)
    turn["format_errors"] = turn.get("format_errors", 0) + 1 if "problem" in turn else 0


def _begin_turn(visit: Visit) -> None:
    if not visit.messages:
        raise ValueError('There is no question. Pass a string, or {"messages": [...]}.')
    previous = last_reply(visit.messages)
    visit.turn.update(
        {
            "format": THREAD_FORMAT,
            "date": str(visit.config["configurable"].get("today") or date.today()),
            "mode": visit.setup.first_mode,
            # Going on from the last turn's view keeps caches and thinking signatures valid.
            "view": tags_of(previous).get("view", {}) if previous else {},
            "attempt": 1,
            "iteration": 0,
        }
    )
    if visit.setup.speaker.pricing.known:
        visit.usage = {**visit.usage, "cost": 0.0}
        visit.update["usage"] = visit.usage


def _think(visit: Visit) -> Flow[Said]:
    if visit.turn["mode"] == "cot-sc":
        said, votes, samples = yield from vote(visit)
        if visit.setup.strategy != "cot-sc-react" or votes >= samples / 2:
            return said
        switch_mode(visit, "react", f"The majority was only {votes} of {samples}.")
        visit.turn["iteration"] = 1
    return (yield from converse(visit, "step"))


def _plan(visit: Visit, said: Said) -> None:
    tools, calls = visit.setup.toolbox.tools, log_calls(visit, said)
    for call in calls:
        is_simulated = call["name"] in tools and tools[call["name"]].simulated
        flags = {"simulated": True} if is_simulated else {}
        visit.record("action", id=call["id"], name=call["name"], args=call["args"], **flags)
    if visit.runtime.execution_info:
        visit.turn["journal_at"] = visit.runtime.execution_info.checkpoint_id
    if said.invalid:
        visit.turn["outcomes"] = {
            str(calls[position]["id"]): Outcome(status="invalid", text=describe(visit, problem))
            for position, problem in said.invalid.items()
        }
    if len(said.invalid) == len(calls):
        visit.turn["problem"] = ""  # told through each call's result
