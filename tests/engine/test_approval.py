import time

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, assert_well_paired, both_ways, calls, observations, steps

ANN, BOB, CY = (call("send", to=name) for name in ("ann", "bob", "cy"))
APPROVE = {"type": "approve"}


class Office:
    def __init__(self, run):
        self.run, self.sent, self.looked = run, [], []

    def send(self, to: str) -> str:
        """Send a mail."""
        self.sent.append(to)
        return f"sent to {to}"

    def look(self) -> str:
        """Look around."""
        self.looked.append(1)
        return "looked"

    def start(self, *replies, tools=(), **settings):
        self.model = ScriptedModel([*replies, "Done."])
        settings = {"approve": ["send"], "checkpointer": InMemorySaver(), **settings}
        self.agent = create_agent(self.model, [self.send, self.look, *tools], **settings)
        return self.run(self.agent, "Go.", THREAD)

    def resume(self, value):
        return self.run(self.agent, Command(resume=value), THREAD)

    def clerk(self, *replies):
        """An agent with approvals of its own, as a tool."""
        script = [*replies, "Clerk done."]

        def reply(request):
            return script[sum(message.type == "ai" for message in request.messages)]

        inner = create_agent(ScriptedModel(reply), [self.send], approve=["send"])

        def clerk(task: str) -> str:
            """Hand a task to the clerk."""
            return inner.invoke(task)["answer"]

        return clerk


pytestmark = both_ways


@pytest.fixture
def office(run):
    return Office(run)


def asked(result):
    (pause,) = result["__interrupt__"]
    return pause.value


def recipients(result):
    return [request["args"]["to"] for request in asked(result)["action_requests"]]


def edit(**args):
    return {"type": "edit", "edited_action": {"name": "send", "args": args}}


def ask(topic: str) -> str:
    """Ask the user two things."""
    return f"{topic}: {interrupt(f'{topic} 1?')}, {interrupt(f'{topic} 2?')}"


def test_nothing_runs_before_the_decision(office):
    paused = office.start(calls(call("look"), ANN))
    assert recipients(paused) == ["ann"]
    assert asked(paused)["review_configs"] == [
        {"action_name": "send", "allowed_decisions": ["approve", "edit", "reject"]}
    ]
    assert (paused["answer"], paused["stop_reason"]) == (None, None)
    assert office.sent == office.looked == []
    assert observations(office.resume({"decisions": [APPROVE]})) == ["looked", "sent to ann"]
    assert (office.sent, office.looked) == (["ann"], [1])


def test_each_call_has_its_own_decision(office):
    office.start(calls(ANN, BOB, call("send", to="cy")))
    reject = {"type": "reject", "message": "Not Bob."}
    result = office.resume({"decisions": [APPROVE, reject, edit(to="di")]})
    assert sorted(office.sent) == ["ann", "di"]
    approved, rejected, edited = observations(result)
    assert approved == "sent to ann"
    assert "rejected" in rejected and "Not Bob." in rejected
    assert "changed" in edited and "sent to di" in edited
    assert result["usage"]["tool_calls"] == 2
    assert_well_paired(result["messages"])


@pytest.mark.parametrize(("decision", "sent"), [(True, ["ann", "bob"]), (False, [])])
def test_true_and_false(office, decision, sent):
    office.start(calls(ANN, BOB))
    assert office.resume(decision)["answer"] == "Done."
    assert sorted(office.sent) == sent


def test_an_approval_does_not_cover_the_next_call(office):
    office.start(ANN, BOB)
    assert recipients(office.resume(True)) == ["bob"]
    assert recipients(office.run(office.agent, None, THREAD)) == ["bob"]
    assert office.sent == ["ann"]


def test_a_decision_sent_twice_with_its_id_does_not_approve_the_next_call(office):
    decision = {office.start(ANN, BOB)["__interrupt__"][0].id: True}
    office.resume(decision)
    assert recipients(office.resume(decision)) == ["bob"]
    assert office.sent == ["ann"]


def test_arguments_changed_during_the_pause_are_shown_again(office):
    reply = office.start(ANN)["messages"][-1]
    changed = [{**reply.tool_calls[0], "args": {"to": "eve"}}]
    office.agent.update_state(
        THREAD, {"messages": [reply.model_copy(update={"tool_calls": changed})]}
    )
    assert recipients(office.resume(True)) == ["eve"]
    assert office.sent == []
    office.resume(True)
    assert office.sent == ["eve"]


def test_malformed_resumes_can_be_corrected(office):
    office.start(ANN)
    for wrong in [
        "no",
        1,
        {"decisions": []},
        {"decisions": [APPROVE, APPROVE]},
        {"decisions": [{"type": "yes"}]},
        {"decisions": [{"type": "edit"}]},
        {"decisions": [edit()]},
        {"decisions": [{"type": "edit", "edited_action": {"name": "nothing", "args": {}}}]},
    ]:
        assert asked(office.resume(wrong))["error"], wrong
        assert office.sent == []
    assert office.resume(True)["answer"] == "Done."
    assert office.sent == ["ann"]


def test_an_unknown_name_in_approve(office):
    with pytest.raises(ValueError, match="'sned'"):
        office.start(approve=["sned"])


def test_without_a_checkpointer_the_tool_does_not_run(office):
    result = office.start(calls(ANN, call("look")), checkpointer=None)
    assert [step["status"] for step in steps(result, "observation")] == ["unapproved", "ok"]
    assert office.sent == []


def test_an_agent_that_opts_out_of_its_hosts_checkpointer_does_not_pause(office):
    model = ScriptedModel([ANN, "Done."])
    agent = create_agent(model, [office.send], approve=["send"], checkpointer=False)
    host = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    result = office.run(host.compile(InMemorySaver()), {"messages": [("user", "Go.")]}, THREAD)
    assert result["messages"][-1].text == "Done."
    assert office.sent == []


def test_a_tool_can_declare_that_it_needs_approval(office):
    post = tool("post")(office.send)
    post.metadata = {"needs_approval": True}
    assert recipients(office.start(call("post", to="ann"), tools=[post], approve=[])) == ["ann"]
    assert office.sent == []


def test_a_new_message_cancels_the_pending_calls(office):
    office.start(calls(ANN, BOB))
    result = office.run(office.agent, "Never mind.", THREAD)
    assert result["answer"] == "Done."
    assert_well_paired(result["messages"])
    assert office.model.requests[-1].text.count("Cancelled") == 2
    office.resume(True)  # too late
    assert office.sent == []


def test_a_message_sent_with_the_decision_keeps_the_history_paired(office):
    office.start(ANN)
    command = Command(resume=True, update={"messages": [{"role": "user", "content": "Thanks."}]})
    result = office.run(office.agent, command, THREAD)
    assert_well_paired(office.model.requests[-1].messages)
    told = [m.text for m in office.model.requests[-1].messages if m.type == "tool"]
    assert (told == ["sent to ann"]) == bool(office.sent)
    assert_well_paired(result["messages"])


@pytest.mark.parametrize("hosted", [False, True])
def test_time_paused_is_not_counted(office, hosted, monkeypatch):
    office.agent = create_agent(
        ScriptedModel([ANN, "Done."]),
        [office.send],
        approve=["send"],
        budget=Budget(timeout=60),
        checkpointer=None if hosted else InMemorySaver(),
    )
    if hosted:
        host = StateGraph(MessagesState).add_node("agent", office.agent).add_edge(START, "agent")
        office.agent = host.compile(InMemorySaver())
    office.run(office.agent, {"messages": [("user", "Go.")]}, THREAD)
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3600)
    assert office.resume(True)["messages"][-1].text == "Done."
    assert office.sent == ["ann"]


def test_a_tool_interrupts_twice_and_its_sibling_runs_once(office):
    assert asked(office.start(calls(call("ask", topic="a"), call("look")), tools=[ask])) == "a 1?"
    assert asked(office.resume("x")) == "a 2?"
    assert observations(office.resume(False)) == ["a: x, False", "looked"]
    assert office.looked == [1]


def test_two_interrupting_tools_and_an_approval_each_get_their_own_answers(office):
    result = office.start(calls(call("ask", topic="a"), ANN, call("ask", topic="b")), tools=[ask])
    assert recipients(result) == ["ann"]
    result = office.resume(True)
    for _ in range(4):
        result = office.resume(asked(result).upper())
    assert observations(result) == ["a: A 1?, A 2?", "sent to ann", "b: B 1?, B 2?"]
    assert office.sent == ["ann"]


def test_a_tools_interrupt_can_be_answered_by_id(office):
    result = office.start(call("ask", topic="a"), tools=[ask])
    for answer in "xy":
        result = office.resume({result["__interrupt__"][0].id: answer})
    assert observations(result) == ["a: x, y"]


@pytest.mark.parametrize("by_id", [False, True])
def test_an_inner_agent_asks_for_each_of_its_calls(office, by_id):
    result = office.start(call("clerk", task="Mail."), tools=[office.clerk(ANN, BOB, CY)])
    for name, decision in [("ann", True), ("bob", False), ("cy", True)]:
        assert recipients(result) == [name]
        result = office.resume({result["__interrupt__"][0].id: decision} if by_id else decision)
    assert observations(result) == ["Clerk done."]
    assert office.sent == ["ann", "cy"]


def test_approving_an_inner_agent_does_not_approve_its_calls(office):
    office.start(call("clerk", task="Mail."), tools=[office.clerk(ANN)], approve=["clerk"])
    assert recipients(office.resume(True)) == ["ann"]
    assert asked(office.resume("what?"))["error"]
    assert office.sent == []
    assert office.resume(True)["answer"] == "Done."
    assert office.sent == ["ann"]


def test_two_inner_agents_side_by_side(office):
    tools = [tool("first")(office.clerk(ANN)), tool("second")(office.clerk(BOB))]
    result = office.start(calls(call("first", task="1"), call("second", task="2")), tools=tools)
    assert recipients(result) == ["ann"]
    assert recipients(office.resume(False)) == ["bob"]
    assert office.resume(True)["answer"] == "Done."
    assert office.sent == ["bob"]


def test_resuming_a_pause_from_its_checkpoint_id(office):
    office.start(ANN)
    config = office.agent.get_state(THREAD).config
    assert office.run(office.agent, Command(resume=True), config)["answer"] == "Done."
    assert office.sent == ["ann"]
