"""The state and the arguments of LangChain's `create_agent` keep their meaning."""

import operator
from dataclasses import dataclass
from typing import Annotated

import langchain.agents
import pytest
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel
from typing_extensions import TypedDict

from reactgraph import Budget, Reflexion, agent_as_tool, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, assert_well_paired, calls, lookup, observations, steps
from support.providers import AnthropicServer, OpenAIServer, answer

CACHED = {"type": "ephemeral"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}


class Basket(langchain.agents.AgentState):
    items: Annotated[list[str], operator.add]


def put(item: str, runtime: ToolRuntime) -> Command:
    """Put an item in the basket."""
    messages = [ToolMessage("Put.", tool_call_id=runtime.tool_call_id), ("user", f"See {item}.")]
    return Command(update={"items": [item], "messages": messages})


def count(runtime: ToolRuntime) -> int:
    """Count the basket."""
    return len(runtime.state["items"])


def test_input_and_updates_reach_later_tools_and_the_result_through_a_crash():
    crashes = [KeyboardInterrupt()]

    def crash() -> None:
        if crashes:
            raise crashes.pop()

    step = calls(call("put", item="b"), call("put", item="c"), call("crash"))
    model = ScriptedModel([step, call("count"), "Done."])
    agent = create_agent(
        model, [put, count, crash], state_schema=Basket, checkpointer=InMemorySaver()
    )
    with pytest.raises(KeyboardInterrupt):
        agent.invoke({"messages": "Shop.", "items": ["a"]}, THREAD)
    result = agent.invoke(None, THREAD)
    assert (result["items"], observations(result)[-1]) == (["a", "b", "c"], "3")
    assert "See b." in model.requests[1].text
    assert_well_paired(result["messages"])


def test_state_that_nothing_declares_is_pointed_out():
    agent = create_agent(ScriptedModel([call("put", item="b"), "Done."]), [put])
    with pytest.warns(UserWarning, match="'plan'"):
        result = agent.invoke({"messages": "Shop.", "plan": "gold"})
    assert "items" in steps(result, "notice")[0]["text"]


def test_a_key_that_our_state_uses_is_refused():
    with pytest.raises(ValueError, match="'answer'"):
        create_agent(ScriptedModel([]), state_schema=TypedDict("Quiz", {"answer": int}))


@pytest.mark.parametrize("carries_history", [True, False])
def test_a_handoff_keeps_the_result_of_a_call_beside_it(carries_history):
    def to_billing(runtime: ToolRuntime) -> Command:
        """Hand over."""
        earlier = runtime.state["messages"] if carries_history else []
        messages = [*earlier, ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="billing", graph=Command.PARENT, update={"messages": messages})

    desk = ScriptedModel([calls(call("to_billing"), call("lookup", query="R-7"))])
    billing = ScriptedModel(["Billing here."])
    host = StateGraph(MessagesState).add_node("desk", create_agent(desk, [to_billing, lookup]))
    host.add_node("billing", create_agent(billing)).add_edge(START, "desk")
    result = host.compile().invoke({"messages": [("user", "Help.")]})
    assert billing.requests[0].text.count("found R-7") == 1
    assert_well_paired(result["messages"])


def test_cache_marks_extras_and_a_providers_tools_are_sent():
    system = SystemMessage([{"type": "text", "text": "The handbook.", "cache_control": CACHED}])
    bound = {**SEARCH, "name": "bound_search"}
    with AnthropicServer([answer("Done.")]) as server:
        tools = [tool(extras={"cache_control": CACHED})(add), SEARCH]
        create_agent(server.client().bind(tools=[bound]), tools, system_prompt=system).invoke("Hi.")
    body = server.seen[0].body
    assert body["system"][0] == system.content[0] and body["tools"][0]["cache_control"] == CACHED
    assert [each["name"] for each in body["tools"]] == ["add", "web_search", "bound_search"]


def test_a_providers_tool_is_refused_where_it_cannot_be_sent():
    with pytest.raises(ValueError, match="web_search"):
        create_agent(ScriptedModel([]), [SEARCH], protocol="text")


def test_a_direct_result_is_whole_and_messages_carry_the_agents_name():
    export = tool("export", return_direct=True, description="Export.")(lambda: "row\n" * 9000)
    result = create_agent(ScriptedModel([call("export")]), [export], name="clerk").invoke("Go.")
    assert result["answer"] == result["messages"][-1].text == "row\n" * 9000
    assert result["messages"][1].name == "clerk"


def test_a_fallbacks_reply_costs_the_fallbacks_price():
    prices = {"cheap": {"input": 0, "output": 0}, "dear": {"input": 1e6, "output": 0}}
    down = OpenAIServer(lambda _: OpenAIServer.error(400, "No."))
    with down, OpenAIServer([answer("Done.")]) as spare:
        model = down.client(model="cheap").with_fallbacks([spare.client(model="dear")])
        usage = create_agent(model, budget=Budget(prices=prices)).invoke("Hi.")["usage"]
    assert usage["cost"] == usage["input_tokens"] > 0


@pytest.mark.parametrize(
    ("rule", "pauses"),
    [
        (True, True),
        (False, False),
        (lambda args: args["a"] > 1, False),
        (lambda args: args["a"] == 1, True),
        (lambda args: args["nope"], True),
    ],
)
def test_approve_takes_a_rule_for_each_tool(rule, pauses):
    model = ScriptedModel([call("add", a=1, b=2), "3"])
    agent = create_agent(model, [add], approve={"add": rule}, checkpointer=InMemorySaver())
    assert ("__interrupt__" in agent.invoke("Add.", THREAD)) == pauses


class City(BaseModel):
    name: str


@dataclass
class Town:
    name: str


class Village(TypedDict):
    name: str


OSLO = '{"name": "Oslo"}'


@pytest.mark.parametrize(
    ("form", "replies", "expected"),
    [
        (Town, ["{}", OSLO], Town("Oslo")),
        (Village, [OSLO], {"name": "Oslo"}),
        (City.model_json_schema(), ["{}", OSLO], {"name": "Oslo"}),
        (ProviderStrategy(City), [OSLO], City(name="Oslo")),
        (ToolStrategy(City), [call("City"), call("City", name="Oslo")], City(name="Oslo")),
        (ToolStrategy(City | Town), [call("Town", name="Oslo")], Town("Oslo")),
    ],
    ids=["dataclass", "TypedDict", "schema", "provider", "tool", "union"],
)
def test_each_form_of_response_format_is_read_and_saved(form, replies, expected):
    model = ScriptedModel(replies)
    agent = create_agent(model, response_format=form, checkpointer=InMemorySaver())
    result = agent.invoke("Where?", THREAD)
    assert (
        result["structured_response"]
        == agent.get_state(THREAD).values["structured_response"]
        == expected
    )
    assert result["answer"] == OSLO
    options = model.requests[0].options
    assert (options.get("tool_choice") == "any") == isinstance(form, ToolStrategy)
    assert ("response_format" in options) == isinstance(form, ProviderStrategy)


def test_a_langchain_agent_is_a_tool_on_the_outer_budget():
    inner = agent_as_tool(langchain.agents.create_agent(ScriptedModel(["391"])), "sums", "Sums.")
    result = create_agent(ScriptedModel([call("sums", question="17*23?"), "Ok."]), [inner]).invoke(
        "Go."
    )
    assert (observations(result), result["usage"]["model_calls"]) == (["391"], 3)


def test_langchains_node_names_are_breakpoints():
    model = ScriptedModel([call("add", a=1, b=2)])
    agent = create_agent(model, [add], interrupt_before=["tools"], checkpointer=InMemorySaver())
    agent.invoke("Add.", THREAD)
    assert agent.get_state(THREAD).next == ("act",)


def chat(agent):
    return [
        m.text
        for m, _ in agent.stream("Go.", stream_mode="messages")
        if m.type != "tool" and m.text
    ]


def test_the_messages_stream_holds_no_nudge_or_critique():
    again = call("add", a=1, b=1)
    model = ScriptedModel([again, again, "", "Eleven.", "I miscounted.", "Twelve."])
    agent = create_agent(model, [add], reflexion=Reflexion(lambda attempt: attempt.number == 2))
    assert chat(agent) == ["Eleven.", "Twelve."]


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("text", "Final Answer: one two three four"),
        ("json", '{"thought": "", "action": {"answer": "one two three four"}}'),
    ],
)
def test_a_written_answer_is_streamed_as_it_comes(protocol, reply):
    pieces = chat(create_agent(ScriptedModel([reply]), [add], protocol=protocol))
    assert "".join(pieces) == "one two three four" and len(pieces) > 2
