"""Recordings of runs with middleware, further state and host graphs."""

import json
from contextlib import suppress

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolRetryMiddleware,
    before_model,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace.recording import Recorder, Recording, ReplayError

from support.agents import THREAD, add, both_ways, observations
from support.recordings import Shopping, StatusError, essence

EMAIL, ADDRESS = "mara@example.com", "192.0.2.41"


def test_a_password_in_the_system_prompt_is_left_out_and_the_run_still_replays(
    record, replay, path
):
    settings = {"system_prompt": "The shop is at postgresql://shop:Zq81mm@db.example/shop."}
    first = record(ScriptedModel(["Yes."]), **settings)
    assert "Zq81mm" not in path.read_text()
    assert essence(replay(**settings)) == essence(first)


@both_ways
@pytest.mark.parametrize("strategy", ["redact", "mask", "hash"])
def test_redacted_input_reaches_no_recording(record, replay, path, strategy, run):
    settings = {"middleware": [PIIMiddleware("email", strategy=strategy)]}
    inputs = [f"I am {EMAIL}.", f"Write to {EMAIL}."]
    first = record(ScriptedModel(["Hello.", "Done."]), inputs=inputs, run=run, **settings)
    assert EMAIL not in path.read_text()
    assert essence(replay(**settings)) == essence(first)


def test_nor_does_it_come_in_by_a_host_graph_or_the_given_question(path):
    model = ScriptedModel(["Hello.", "Done."])
    recorder = Recorder(model, question=f"I am {EMAIL}.")
    host = StateGraph(MessagesState).add_edge(START, "agent")
    host = host.add_node("agent", create_agent(model, middleware=[PIIMiddleware("email")]))
    for _ in range(2):
        given = {"messages": [HumanMessage(f"I am {EMAIL}.")]}
        host.compile().invoke(given, {"callbacks": [recorder]})
    recorder.save(path)
    assert EMAIL not in path.read_text()
    assert Recording.load(path).question == "I am [REDACTED_EMAIL]."
    assert len(Recording.load(path).inputs()) == 2


@pytest.mark.parametrize("strategy", ["redact", "block"])
def test_nor_by_a_host_s_own_state_or_model_call(path, strategy):
    class Ticket(MessagesState):
        sender: str

    class Renamed(PIIMiddleware):
        name = "privacy"

    def run(model, given, config=None):
        def triage(state):
            return {"sender": model.invoke(state["messages"]).text}

        host = StateGraph(Ticket).add_sequence([triage]).add_edge(START, "triage")
        agent = create_agent(model, middleware=[Renamed("email", strategy=strategy)])
        host.add_node("agent", agent).add_edge("triage", "agent")
        return host.compile().invoke(given, config)["messages"][-1].text

    model = ScriptedModel(["Urgent.", "Hello."])
    recorder = Recorder(model, question=f"I am {EMAIL}.")
    with suppress(PIIDetectionError):
        run(
            model,
            {"messages": [HumanMessage(f"I am {EMAIL}.")], "sender": EMAIL},
            {"callbacks": [recorder]},
        )
    recorder.save(path)
    assert EMAIL not in path.read_text()
    saved = Recording.load(path)
    assert strategy == "block" or run(saved.model(), *saved.inputs()) == "Hello."


@both_ways
@pytest.mark.parametrize("protocol", ["native", "json"])
def test_redacted_replies_and_results_reach_no_recording(record, replay, path, protocol, run):
    @tool(response_format="content_and_artifact")
    def owner():
        """Who it is."""
        return f"Mail:\n{EMAIL}", {EMAIL: [ADDRESS]}

    def broken():
        raise OSError(f"{ADDRESS} is down")

    answer = f"Ask:\n{EMAIL} at\n{ADDRESS}"
    replies = [call("owner"), call("broken"), answer]
    if protocol == "json":
        actions = [{"action": {"tool": name, "args": {}}} for name in ("owner", "broken")]
        replies = [json.dumps({"thought": "Go.", **s}) for s in (*actions, {"answer": answer})]
    rules = [
        PIIMiddleware(kind, apply_to_output=True, apply_to_tool_results=True)
        for kind in ("email", "ip")
    ]
    settings = {"middleware": rules, "protocol": protocol, "system_prompt": "I am bot@example.org."}
    first = record(ScriptedModel(replies), [owner, broken], run=run, **settings)
    assert first["answer"] == "Ask:\n[REDACTED_EMAIL] at\n[REDACTED_IP]"
    assert EMAIL not in path.read_text() and ADDRESS not in path.read_text()
    again = replay(run, **settings)
    assert (again["answer"], observations(again)) == (first["answer"], observations(first))


def test_a_blocked_reply_reaches_no_recording(record, path):
    rule = PIIMiddleware("email", strategy="block", apply_to_output=True)
    with pytest.raises(Exception, match="email"):
        record(ScriptedModel([f"Ask {EMAIL}."]), middleware=[rule])
    assert "Ask " in path.read_text() and EMAIL not in path.read_text()


@both_ways
def test_a_run_with_hooks_retries_approvals_and_middleware_s_tools_replays(record, replay, run):
    failures = [ConnectionResetError("reset")]

    def fetch():
        if failures:
            raise failures.pop()
        return "fetched"

    @before_model
    def remind(state, runtime):
        return {"messages": [HumanMessage("Be brief.")]}

    middleware = [
        remind,
        TodoListMiddleware(),
        ModelRetryMiddleware(initial_delay=0),
        ToolRetryMiddleware(retry_on=(ConnectionError,), initial_delay=0),
        HumanInTheLoopMiddleware({"add": True}),
    ]
    todos = [{"content": "Fetch", "status": "pending"}]
    plan = [call("write_todos", todos=todos), call("fetch"), call("add", a=1, b=2)]
    model = ScriptedModel([StatusError(503), *plan, "Three."])
    inputs = ["Q", Command(resume={"decisions": [{"type": "approve"}]})]
    first = record(model, [fetch, add], inputs, run=run, middleware=middleware)
    assert observations(first)[1:] == ["fetched", "3"]
    again = replay(run, middleware=middleware)
    assert essence(again) == essence(first) and again["todos"] == todos


@both_ways
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_middleware_s_tool_does_not_run_in_a_replay(record, replay, run, is_dynamic):
    wiped = []

    @tool
    def wipe(folder: str):
        """Empty a folder."""
        wiped.append(folder)
        return create_agent(ScriptedModel(["Emptied."])).invoke("Say so.")["answer"]

    class Static(AgentMiddleware):
        tools = (wipe,)

    class Dynamic(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[wipe]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=wipe))

        awrap_model_call, awrap_tool_call = wrap_model_call, wrap_tool_call

    middleware = [Dynamic() if is_dynamic else Static()]
    record(ScriptedModel([call("wipe", folder="old"), "Done."]), run=run, middleware=middleware)
    again = replay(run, middleware=middleware)
    assert (again["answer"], observations(again), wiped) == ("Done.", ["Emptied."], ["old"])


def test_nor_does_it_run_when_the_replay_approves_what_was_rejected(record, path):
    ran = []
    wipe = tool("wipe", description="Empty it.")(lambda: ran.append(1))
    settings = {
        "middleware": [type("M", (AgentMiddleware,), {"tools": [wipe]})()],
        "approve": ["wipe"],
    }
    record(ScriptedModel([call("wipe"), "No."]), inputs=["Q", Command(resume=False)], **settings)
    saved = Recording.load(path)
    agent = create_agent(saved.model(), saved.tools(), checkpointer=InMemorySaver(), **settings)
    agent.invoke("Q", THREAD)
    with pytest.raises(ReplayError):
        agent.invoke(Command(resume=True), THREAD)
    assert ran == []


@pytest.mark.parametrize("by_middleware", [False, True])
def test_summaries_replay(path, by_middleware):
    def converse(model, tools, config):
        summing = SummarizationMiddleware(model, trigger=("messages", 6), keep=("messages", 1))
        middleware = [summing] if by_middleware else []
        agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
        return [agent.invoke(f"Turn {n}. " + "Well. " * 300, config) for n in range(7)]

    def reply(request):
        if "tools" not in request.options:
            return "They talked."
        return "Fine." if request.messages[-1].type == "tool" else call("add", a=1, b=2)

    model = ScriptedModel(reply, profile={"max_input_tokens": 2500})
    recorder = Recorder(model, [add])
    first = converse(model, [add], {**THREAD, "callbacks": [recorder]})
    assert "They talked." in model.requests[-1].text
    recorder.save(path)
    saved = Recording.load(path)
    again = converse(saved.model(), saved.tools(), THREAD)
    assert list(map(essence, again)) == list(map(essence, first))


def test_reading_on_in_a_long_result_replays(record, replay):
    def book():
        return "filler " * 500 + "The key is under the mat."

    settings = {"budget": Budget(max_observation_chars=600)}
    model = ScriptedModel([call("book"), call("read_more", search="key"), "The mat."])
    first = record(model, [book], **settings)
    assert "under the mat" in observations(first)[1]
    assert essence(replay(**settings)) == essence(first)


@both_ways
def test_a_tool_s_state_update_and_further_input_replay(record, replay, run):
    @tool
    def take(item: str, runtime: ToolRuntime):
        """Take."""
        result = ToolMessage("Taken.", tool_call_id=runtime.tool_call_id)
        return Command(update={"basket": [item], "messages": [result, HumanMessage("And pay.")]})

    model, given = ScriptedModel([call("take", item="tea"), "Ok."]), {"messages": "Q", "shop": "A"}
    first = record(model, [take], [given], run=run, state_schema=Shopping)
    again = replay(run, state_schema=Shopping)
    assert essence(again) == essence(first)
    assert (again["shop"], again["basket"], observations(again)) == ("A", ["tea"], ["Taken."])


def test_a_handoff_to_the_host_graph_replays(path):
    @tool
    def transfer(runtime: ToolRuntime):
        """Hand over."""
        result = ToolMessage("Over.", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, goto="sales", update={"messages": [result]})

    def run(model, tools, config=None):
        host = StateGraph(MessagesState).add_edge(START, "agent")
        host.add_node("agent", create_agent(model, tools), destinations=("sales",))
        host.add_node("sales", lambda state: {"messages": [AIMessage("Sales here.")]})
        return [each.text for each in host.compile().invoke({"messages": "Q"}, config)["messages"]]

    model = ScriptedModel([call("transfer")])
    recorder = Recorder(model, [transfer])
    first = run(model, [transfer], {"callbacks": [recorder]})
    recorder.save(path)
    saved = Recording.load(path)
    assert run(saved.model(), saved.tools()) == first and first[-2:] == ["Over.", "Sales here."]
