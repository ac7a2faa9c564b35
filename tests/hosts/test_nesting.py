import asyncio
import threading

import pytest
from langchain.agents import create_agent as langchain_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, agent_as_tool, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, both_ways, calls, invoke, observations, steps

QUESTION = {"messages": [("user", "Ask the clerk")]}
both_hosts = pytest.mark.parametrize("host", [create_agent, langchain_agent], ids=["ours", "lc"])


def clerk(replies, tools=(add,), **settings):
    return agent_as_tool(create_agent(ScriptedModel(replies), tools, **settings), "clerk", "Works.")


def boss():
    asks = AIMessage("", tool_calls=[{"name": "clerk", "args": {"question": "Go"}, "id": "c1"}])
    return ScriptedModel([asks, lambda request: f"Heard: {request.messages[-1].text}"])


@pytest.fixture
def pay():
    def pay(to: str) -> str:
        paid.append(to)
        return f"paid {to}"

    paid = pay.paid = []
    return pay


@both_ways
@both_hosts
def test_the_outer_model_gets_the_answer_and_the_trace_is_the_artifact(run, host):
    result = run(host(boss(), [clerk([call("add", a=1, b=2), "It is 3"])]), QUESTION)
    assert [message.type for message in result["messages"]] == ["human", "ai", "tool", "ai"]
    assert result["messages"][-1].text == "Heard: It is 3"
    trace = result["messages"][2].artifact
    assert observations(trace) == ["3"]
    assert (trace["stop_reason"], trace["usage"]["model_calls"]) == ("answered", 2)


@both_ways
def test_a_stop_at_a_limit_is_said(run):
    tool = clerk([call("add", a=1, b=2), "So far 3"], budget=Budget(max_iterations=1))
    said = run(tool, {"question": "Go"})
    assert "stopped early (max_iterations)" in said
    assert said.endswith("So far 3")


@both_ways
@both_hosts
def test_inner_approvals_pause_the_outer_agent_one_by_one(run, host, pay):
    script = [call("pay", to="Ann"), call("pay", to="Bo"), call("pay", to="Cy"), "Two paid"]
    agent = host(boss(), [clerk(script, [pay], approve=["pay"])], checkpointer=InMemorySaver())
    result = run(agent, QUESTION, THREAD)
    for name, decision, before in [
        ("Ann", True, []),
        ("Bo", False, ["Ann"]),
        ("Cy", True, ["Ann"]),
    ]:
        [pause] = result["__interrupt__"]
        assert pause.value["action_requests"][0]["args"] == {"to": name}
        assert pay.paid == before
        result = run(agent, Command(resume=[decision]), THREAD)
    assert result["messages"][-1].text == "Heard: Two paid"
    assert pay.paid == ["Ann", "Cy"]


@both_ways
def test_two_inner_runs_side_by_side_each_get_their_own_decision(run, pay):
    def obey(request):
        last = request.messages[-1]
        return call("pay", to=last.text.split()[-1]) if last.type == "human" else last.text

    model = ScriptedModel([calls(*(call("clerk", question=n) for n in ("Ann", "Bo"))), "Done"])
    agent = create_agent(model, [clerk(obey, [pay], approve=["pay"])], checkpointer=InMemorySaver())
    result = run(agent, QUESTION, THREAD)
    for _ in range(2):
        [request] = result["__interrupt__"][0].value["action_requests"]
        result = run(agent, Command(resume=[request["args"]["to"] == "Bo"]), THREAD)
    assert pay.paid == ["Bo"]
    assert "rejected" in observations(result)[0]
    assert observations(result)[1] == "paid Bo"


@both_ways
def test_a_second_call_starts_a_new_inner_conversation(run):
    tool = clerk(lambda request: f"{sum(m.type == 'human' for m in request.messages)} question")
    model = ScriptedModel([call("clerk", question="A"), call("clerk", question="B"), "Done"])
    result = run(create_agent(model, [tool], checkpointer=InMemorySaver()), QUESTION, THREAD)
    assert observations(result) == ["1 question", "1 question"]


def test_an_approval_that_nobody_can_give_does_not_run(pay):
    tool = clerk([call("pay", to="Ann"), "Not paid"], [pay], approve=["pay"])
    assert create_agent(boss(), [tool]).invoke(QUESTION)["answer"] == "Heard: Not paid"
    tool = clerk([call("pay", to="Ann")], [pay], approve=["pay"], checkpointer=InMemorySaver())
    with pytest.raises(ToolException, match="waiting for a person"):
        tool.invoke({"question": "Go"}, THREAD)
    assert pay.paid == []


@both_ways
@pytest.mark.parametrize("subgraphs", [False, True])
def test_inner_events_stay_off_the_outer_stream(run, subgraphs):
    agent = create_agent(boss(), [clerk([call("add", a=1, b=2), "It is 3"])])
    options = {"stream_mode": "custom", "subgraphs": subgraphs, "version": "v2"}

    async def collect():
        return [part async for part in agent.astream(QUESTION, **options)]

    parts = agent.stream(QUESTION, **options) if run is invoke else asyncio.run(collect())
    events = {"steps": [part["data"] for part in parts]}
    assert "".join(event["text"] for event in steps(events, "answer_delta")) == "Heard: It is 3"
    assert [event["name"] for event in steps(events, "action")] == ["clerk"]
    assert len(steps(events, "answer")) == 1


@both_ways
def test_the_outer_tool_timeout_covers_the_inner_run(run):
    released = threading.Event()

    def hang() -> str:
        released.wait(30)
        return "late"

    agent = create_agent(
        boss(), [clerk([call("hang"), "Late"], [hang])], budget=Budget(tool_timeout=0.5)
    )
    result = run(agent, QUESTION)
    released.set()
    assert result["stop_reason"] == "answered"
    # The inner agent keeps time for a closing answer, unless the machine is too slow even for that.
    assert "late" not in result["answer"]
    assert "tim" in observations(result)[0]


@pytest.mark.parametrize(
    ("name", "description", "message"), [("the clerk", "Works.", "name"), ("clerk", " ", "descr")]
)
def test_a_wrong_name_or_description_is_refused(name, description, message):
    with pytest.raises(ValueError, match=message):
        agent_as_tool(create_agent(ScriptedModel([])), name, description)


def test_only_an_agent_will_do():
    with pytest.raises(TypeError, match="create_agent"):
        agent_as_tool(ScriptedModel([]), "clerk", "Works.")
