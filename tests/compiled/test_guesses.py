"""No key of the application's and no depth of nesting takes a guarantee away."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import AgentMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, ThreadBusyError, agent_as_tool, create_agent
from reactgraph.graphs import state
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, both_ways


def test_an_assistant_id_keeps_the_lock_and_only_makes_saving_prompter():
    config, saved = {"configurable": {"thread_id": "1", "assistant_id": "support"}}, []

    def intrude() -> str:
        saved.extend(agent.get_state(config).values["messages"])
        with pytest.raises(ThreadBusyError):
            ThreadPoolExecutor(1).submit(agent.invoke, Command(resume=True), config).result()
        return "Refused."

    model = ScriptedModel([call("intrude"), "Done."])
    agent = create_agent(model, [intrude], checkpointer=InMemorySaver())
    result = agent.invoke("Go.", config, durability="async")
    assert (result["messages"][2].text, len(saved)) == ("Refused.", 2)


def test_a_users_own_recursion_limit_of_25_still_ends_by_the_budget():
    model = ScriptedModel(lambda request: call("add", a=len(request.messages), b=1))
    result = create_agent(model, [add]).invoke("Count.", {"recursion_limit": 25})
    assert (result["stop_reason"], result["usage"]["tool_calls"]) == ("max_iterations", 10)


def nested(agent, depth, **outermost):
    for level in range(depth):
        model = ScriptedModel([call("clerk", question="Do it."), "Done."])
        options = outermost if level == depth - 1 else {}
        agent = create_agent(model, [agent_as_tool(agent, "clerk", "Works.")], **options)
    return agent


@both_ways
@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize("depth", [2, 3])
def test_approvals_reach_an_agent_at_any_depth(run, depth, by_id):
    closed = []

    def close(number: int) -> str:
        closed.append(number)
        return "Closed."

    model = ScriptedModel([call("close", number=3), call("close", number=4), "Closed."])
    agent = nested(
        create_agent(model, [close], approve=["close"]), depth, checkpointer=InMemorySaver()
    )
    result = run(agent, "Close both.", THREAD)
    for number, decision in ((3, True), (4, False)):
        [pause] = result["__interrupt__"]
        assert pause.value["action_requests"][0]["args"] == {"number": number}
        result = run(agent, Command(resume={pause.id: decision} if by_id else decision), THREAD)
    assert (result["answer"], closed) == ("Done.", [3])


class RunsItItself(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        return request.tool.invoke(request.tool_call)

    async def awrap_tool_call(self, request, handler):
        return await request.tool.ainvoke(request.tool_call)


@both_ways
@pytest.mark.parametrize("middleware", [[], [RunsItItself()]], ids=["plain", "by middleware"])
def test_an_agent_two_levels_down_calls_no_model_after_the_deadline(run, middleware):
    asked = []

    def slow(request):
        asked.append(time.monotonic())
        return call("wait", number=len(asked))

    def wait(number: int) -> str:
        time.sleep(0.3)
        return str(number)

    inner = create_agent(ScriptedModel(slow), [wait], budget=Budget(max_iterations=15))
    agent = nested(inner, 2, budget=Budget(timeout=2), middleware=middleware)
    began = time.monotonic()
    run(agent, "Go.", THREAD)
    ended = time.monotonic()
    time.sleep(0.5)
    assert asked and max(asked) < min(ended, began + 2.2)


def test_stored_usage_opens_when_there_is_one_more_key(monkeypatch):
    agent = create_agent(ScriptedModel(["Hello."]), checkpointer=InMemorySaver())
    usage = agent.invoke("Hi.", THREAD)["usage"]
    assert agent.checkpointer.get(THREAD)["channel_values"]["usage"]["model_calls"] == 1
    monkeypatch.setitem(state._NO_USAGE, "searches", 0)
    assert agent.get_state(THREAD).values["usage"] == {**usage, "searches": 0}
