"""What a turn leaves behind: its sources, its ending, and what callbacks were told."""

import threading

from langchain.agents import AgentState
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, create_agent
from reactgraph.graphs.messages import outcome_in, tags_of
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, both_ways, steps

HERON = "The Heron cabin costs 86 EUR a night."


def search(query: str) -> str:
    return f"[cabins.md: Heron cabin] {HERON}\n\n[rules.txt] Dogs must be kept on a lead."


@both_ways
def test_sources_are_in_the_result_and_the_saved_state_at_no_further_call(run):
    model = ScriptedModel([call("search", query="Heron"), "It costs 86 EUR a night.", "Bye."])
    agent = create_agent(model, [search], checkpointer=InMemorySaver())
    result = run(agent, "What does the Heron cabin cost?", THREAD)
    [action] = steps(result, "action")
    source = {"tool_call_id": action["id"], "source": "cabins.md: Heron cabin", "text": HERON}
    assert result["sources"] == agent.get_state(THREAD).values["sources"] == [source]
    assert len(model.requests) == 2
    assert run(agent, "Thanks.", THREAD)["sources"] == []


def test_a_users_own_sources_key_stays_theirs():
    class Mine(AgentState):
        sources: list[str]

    agent = create_agent(ScriptedModel(["Hi."]), state_schema=Mine)
    assert agent.invoke({"messages": "Hello.", "sources": ["mine"]})["sources"] == ["mine"]


def test_a_turns_ending_and_decisions_outlast_its_steps():
    model = ScriptedModel([call("add", a=1, b=2), "So far.", "Hello."])
    agent = create_agent(
        model, [add], approve=["add"], budget=Budget(max_iterations=1), checkpointer=InMemorySaver()
    )
    agent.invoke("Add.", THREAD)
    agent.invoke(Command(resume=False), THREAD)
    tags = [tags_of(message) for message in agent.invoke("Hi.", THREAD)["messages"]]
    assert [each["outcome"] for each in tags if "outcome" in each] == [{"status": "rejected"}]
    assert [each["stop_reason"] for each in tags if "stop_reason" in each] == ["max_iterations"]


@both_ways
def test_callbacks_hear_of_a_timeout_as_an_error_and_of_no_late_success(run):
    heard, over, ended = [], threading.Event(), threading.Event()

    class Listener(BaseCallbackHandler):
        def on_tool_end(self, output, **kwargs):
            heard.append("end")

        def on_tool_error(self, error, **kwargs):
            heard.append(str(error))

    def hang() -> str:
        over.wait(20)
        threading.Timer(0.2, ended.set).start()
        return "Late."

    agent = create_agent(
        ScriptedModel([call("hang"), "No."]), [hang], budget=Budget(tool_timeout=1)
    )
    run(agent, "Go.", {"callbacks": [Listener()]})
    over.set()
    assert ended.wait(20) and heard == ["hang timed out after 1 s."]


def test_a_rejection_through_langchains_middleware_is_saved_as_one():
    review = HumanInTheLoopMiddleware({"add": True})
    model = ScriptedModel([call("add", a=1, b=2), "Not done."])
    agent = create_agent(model, [add], middleware=[review], checkpointer=InMemorySaver())
    agent.invoke("Add.", THREAD)
    result = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), THREAD)
    assert steps(result, "observation")[0]["status"] == "rejected"
    assert outcome_in(result["messages"][2]) == {"status": "rejected"}
