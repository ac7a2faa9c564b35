"""A decision belongs to the pause that it was given for."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from reactgraph import agent_as_tool, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Trace

from support.agents import THREAD, both_ways, calls

QUESTION = {"messages": [("user", "Pay.")]}


def build(place, paid):
    def pay(amount: int) -> str:
        paid.append(amount)
        return "Paid."

    def close() -> str:
        return pay(5000) if interrupt("Close it?") is True else "Kept."

    small, large = call("pay", amount=5), call("pay", amount=5000)
    script = [calls(small, call("close"))] if place == "sibling" else [small, large]
    saver = InMemorySaver()
    own = saver if place in ("own", "sibling") else None
    agent = create_agent(
        ScriptedModel([*script, "Done."]), [pay, close], approve=["pay"], checkpointer=own
    )
    if place == "host":
        return StateGraph(MessagesState).add_node("a", agent).add_edge(START, "a").compile(saver)
    if place == "tool":
        outer = ScriptedModel([call("clerk", question="Pay."), "Done."])
        return create_agent(outer, [agent_as_tool(agent, "clerk", "Pays.")], checkpointer=saver)
    return agent


@both_ways
@pytest.mark.parametrize("place", ["own", "sibling", "tool", "host"])
@pytest.mark.parametrize("first", ["by id", "bare"])
def test_a_used_approval_never_answers_the_next_pause(run, place, first):
    agent = build(place, paid := [])
    [pause] = run(agent, QUESTION, THREAD)["__interrupt__"]
    by_id = Command(resume={pause.id: True})
    [second] = run(agent, by_id if first == "by id" else Command(resume=True), THREAD)[
        "__interrupt__"
    ]
    for stale in (by_id, None):
        assert run(agent, stale, THREAD)["__interrupt__"] == [second]
    assert paid == [5]
    assert run(agent, Command(resume={second.id: True}), THREAD)["messages"][-1].text == "Done."
    assert paid == [5, 5000]


def test_the_custom_stream_shows_a_pause_that_can_be_answered_at_once():
    agent, events = build("own", paid := []), []
    for event in agent.stream(QUESTION, THREAD, stream_mode="custom"):
        events.append(event)
        if event["type"] == "pause":
            agent.invoke(Command(resume={event["id"]: True}), THREAD)
    assert paid == [5] and Trace(events).to_dict()["interrupts"]


@pytest.mark.parametrize("made_up_id", ["do-not-render-1", "plain"])
def test_a_front_ends_placeholder_does_not_make_a_call_look_done(made_up_id):
    agent = build("own", paid := [])
    [pending] = agent.invoke(QUESTION, THREAD)["messages"][-1].tool_calls
    made_up = {
        "type": "tool",
        "id": made_up_id,
        "tool_call_id": pending["id"],
        "content": "Handled.",
    }
    messages = agent.invoke({"messages": [made_up, ("user", "Is it paid?")]}, THREAD)["messages"]
    assert messages[2].text.startswith("Cancelled") and "Handled." not in str(messages)
    assert paid == []
