"""The graph, the ways to run it, and LangChain's tool interface."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, both_ways, calls, observations, steps
from support.providers import each_way


def counter(request):
    """Adds one to the last result, until it has the number that the question ends with."""
    last = request.messages[-1]
    reached = int(last.text) if last.type == "tool" else 0
    wanted = int(request.messages[1].text.split()[-1])
    return f"Reached {reached}." if reached == wanted else call("add", a=reached, b=1)


def test_graph_has_five_nodes_and_real_choices():
    agent = create_agent(ScriptedModel([]), [add])
    assert isinstance(agent, CompiledStateGraph)
    drawn = agent.get_graph()
    assert {(edge.source, edge.target, edge.conditional) for edge in drawn.edges} == {
        ("__start__", "reason", False),
        ("reason", "act", True),
        ("reason", "observe", True),
        ("reason", "finish", True),
        ("act", "observe", False),
        ("observe", "reflect", False),
        ("reflect", "reason", True),
        ("reflect", "finish", True),
        ("finish", "__end__", False),
    }


def test_nodes_run_in_order():
    updates = create_agent(ScriptedModel(counter), [add]).stream("1", stream_mode="updates")
    visited = [node for update in updates for node in update]
    assert visited == ["reason", "act", "observe", "reflect", "reason", "finish"]


@each_way
@pytest.mark.parametrize("k", [0, 1, 3])
def test_k_dependent_calls_cost_k_plus_one_model_calls(run, k):
    model = ScriptedModel(counter)
    result = run(create_agent(model, [add]), str(k))
    assert result["answer"] == f"Reached {k}."
    assert len(model.requests) == result["usage"]["model_calls"] == k + 1
    assert result["usage"]["tool_calls"] == k


@both_ways
def test_result_has_the_documented_keys(run):
    result = run(create_agent(ScriptedModel(counter), [add]), "1")
    assert set(result) == {
        "messages",
        "answer",
        "sources",
        "stop_reason",
        "steps",
        "usage",
        "thread_usage",
    }


@each_way
def test_sync_and_async_tools_work_either_way(run):
    async def double(number: int) -> int:
        """Double a number."""
        await asyncio.sleep(0)
        return 2 * number

    model = ScriptedModel([calls(call("add", a=1, b=2), call("double", number=4)), "Done."])
    assert observations(run(create_agent(model, [add, double]), "Go.")) == ["3", "8"]


async def test_invoke_runs_an_async_tool_inside_a_running_loop():
    async def ping() -> str:
        """Ping."""
        return "pong"

    agent = create_agent(ScriptedModel([call("ping"), "Done."]), [ping])
    assert observations(agent.invoke("Go.")) == ["pong"]


@both_ways
def test_long_run_in_a_chain(run):
    prompt = ChatPromptTemplate([("user", "Count to {n}")])
    chain = prompt | create_agent(ScriptedModel(counter), [add]) | (lambda r: r["answer"])
    assert run(chain, {"n": 9}) == "Reached 9."


def test_batches_keep_runs_apart():
    agent, questions = create_agent(ScriptedModel(counter), [add]), ["9", "0", "3"]
    for results in (agent.batch(questions), asyncio.run(agent.abatch(questions))):
        assert [result["usage"]["tool_calls"] for result in results] == [9, 0, 3]


def test_long_run_as_a_node_of_another_graph():
    host = StateGraph(MessagesState).add_node("agent", create_agent(ScriptedModel(counter), [add]))
    result = host.add_edge(START, "agent").compile().invoke({"messages": [("user", "9")]})
    assert result["messages"][-1].text == "Reached 9."


@pytest.mark.parametrize(
    "given",
    [
        "Hi",
        HumanMessage("Hi"),
        [("user", "Hi")],
        {"messages": "Hi"},
        {"messages": [{"role": "user", "content": "Hi"}]},
    ],
)
def test_forms_of_input(given):
    result = create_agent(ScriptedModel(["Hello."])).invoke(given)
    assert [(m.type, m.text) for m in result["messages"]] == [("human", "Hi"), ("ai", "Hello.")]


@pytest.mark.parametrize("given", [{"input": "Hi"}, {"messages": []}])
def test_input_without_a_question_is_refused(given):
    with pytest.raises(ValueError, match="messages"):
        create_agent(ScriptedModel([])).invoke(given)


def test_each_turn_has_its_own_trace_usage_and_cap():
    model = ScriptedModel([call("add", a=1, b=2), "Closing.", "Hello."])
    agent = create_agent(
        model, [add], budget=Budget(max_iterations=1), checkpointer=InMemorySaver()
    )
    assert agent.invoke("Add.", THREAD)["stop_reason"] == "max_iterations"
    result = agent.invoke("Hi", THREAD)
    assert [step["type"] for step in result["steps"]] == ["model_call", "answer"]
    assert (result["stop_reason"], result["usage"]["tool_calls"]) == ("answered", 0)


def test_answer_at_the_last_iteration_is_no_stop():
    agent = create_agent(ScriptedModel(counter), [add], budget=Budget(max_iterations=3))
    assert agent.invoke("2")["stop_reason"] == "answered"


def test_readable_step_resets_the_count_of_format_errors():
    model = ScriptedModel(["", "", call("add", a=1, b=2), "", "", "3"])
    assert create_agent(model, [add]).invoke("Add.")["stop_reason"] == "answered"


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.events, self.parents = [], {}

    def on_chain_start(self, serialized, inputs, *, run_id, name=None, **kwargs):
        self.parents[run_id] = name

    def on_chat_model_start(self, serialized, messages, *, parent_run_id, **kwargs):
        self.events.append(("model", self.parents[parent_run_id]))

    def on_tool_start(self, serialized, text, *, parent_run_id, inputs, **kwargs):
        self.events.append((serialized["name"], self.parents[parent_run_id], inputs))

    def on_tool_end(self, output, **kwargs):
        self.events.append(output.text)


@each_way
def test_callbacks_see_each_call_once_under_its_node(run):
    recorder = Recorder()
    run(create_agent(ScriptedModel(counter), [add]), "1", {"callbacks": [recorder]})
    model = ("model", "reason")
    assert recorder.events == [model, ("add", "act", {"a": 0, "b": 1}), "1", model]


def test_messages_stream_has_the_answer_once():
    agent = create_agent(ScriptedModel(counter), [add])
    streamed = [message for message, _ in agent.stream("1", stream_mode="messages")]
    assert "".join(m.text for m in streamed if m.type != "tool") == "Reached 1."


@pytest.mark.parametrize("protocol", ["text", "json"])
def test_messages_stream_has_no_labels(protocol):
    agent = create_agent(ScriptedModel(["Thought: Easy.\nAnswer: Hello."]), protocol=protocol)
    assert "".join(m.text for m, _ in agent.stream("Hi", stream_mode="messages")) == "Hello."


@both_ways
def test_artifact_is_kept_and_not_sent(run):
    @tool(response_format="content_and_artifact")
    def table() -> tuple[str, dict]:
        """Fetch a table."""
        return "2 rows", {"rows": ["hidden", "too"]}

    model = ScriptedModel([call("table"), "Done."])
    result = run(create_agent(model, [table]), "Go.")
    assert result["messages"][2].artifact == {"rows": ["hidden", "too"]}
    assert steps(result, "observation")[0]["artifact"] == {"rows": ["hidden", "too"]}
    assert "hidden" not in model.requests[1].text


@dataclass
class Account:
    user: str


@both_ways
def test_injected_arguments_are_filled_and_not_offered(run):
    got = {}

    def inspect(
        topic: str,
        messages: Annotated[list, InjectedState("messages")],
        store: Annotated[BaseStore, InjectedStore()],
        call_id: Annotated[str, InjectedToolCallId],
        runtime: ToolRuntime[Account],
        config: RunnableConfig,
    ) -> str:
        """Look around."""
        got.update(question=messages[0].text, store=store, id=call_id, user=runtime.context.user)
        return config["configurable"]["colour"]

    model, store = ScriptedModel([call("inspect", topic="x"), "Done."]), InMemoryStore()
    agent = create_agent(model, [inspect], store=store, context_schema=Account)
    result = run(agent, "Go.", {"configurable": {"colour": "red"}}, context=Account("ann"))
    assert observations(result) == ["red"]
    call_id = steps(result, "action")[0]["id"]
    assert got == {"question": "Go.", "store": store, "id": call_id, "user": "ann"}
    [offered] = model.requests[0].options["tools"]
    assert list(offered["function"]["parameters"]["properties"]) == ["topic"]


def test_model_cannot_supply_an_injected_argument():
    def first(messages: Annotated[list, InjectedState("messages")]) -> str:
        """The first message."""
        return str(messages[0])

    model = ScriptedModel([call("first", messages=["forged"]), "Done."])
    assert "forged" not in observations(create_agent(model, [first]).invoke("Go."))[0]


def test_argument_of_the_wrong_type_is_explained():
    model = ScriptedModel([call("add", a="one", b=2), "Done."])
    [told] = observations(create_agent(model, [add]).invoke("Go."))
    assert "a:" in told and "integer" in told
