"""The open graph: our nodes wired by hand, beside a user's own."""

import runpy
from pathlib import Path

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from reactgraph import Budget, Reflexion, create_agent, graph
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Trace

from support.agents import THREAD, add, both_ways, observations
from support.recordings import essence

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_graph.py"))
LOOK = call("account", name="Acme")


def test_a_redacted_result_stays_redacted_through_a_pause_and_a_second_turn(tmp_path):
    model = ScriptedModel([LOOK, call("add", a=1, b=2), "Done.", LOOK, "Again."])
    settings = graph.Settings(model, [EXAMPLE["account"], add], approve=["add"])
    seen = []

    def run(given, **options):
        with SqliteSaver.from_conn_string(str(tmp_path / "t.db")) as saver:
            agent = EXAMPLE["build"](settings).compile(saver)
            seen.extend(agent.stream(given, THREAD, stream_mode="custom", **options))
            return agent.get_state(THREAD)

    assert run("Go.", interrupt_before=["observe"]).next == ("observe",)
    assert run(None).interrupts
    first, second = run(Command(resume=True)), run("Once more.")
    assert observations(first.values) == ["Acme pays with the card 9010.", "3"]
    assert observations(second.values) == ["Acme pays with the card 9010."]
    assert second.values["usage"]["model_calls"] == 2
    shown = [*(each.text for each in model.requests), Trace(first).to_html(), str(seen)]
    assert "9010" in str(seen) and not any("5678" in text for text in shown)


@both_ways
def test_the_budget_ends_a_hand_wired_graph(run):
    model = ScriptedModel([call("add", a=n, b=1) for n in range(8)] + ["So far."])
    settings = graph.Settings(model, [add], budget=Budget(max_iterations=8))
    chain = EXAMPLE["build"](settings).compile() | (lambda result: result)
    result = run(chain, "Count.")
    assert (result["stop_reason"], result["answer"]) == ("max_iterations", "So far.")


def test_the_builder_compiles_again_with_a_node_added():
    saver, audited = InMemorySaver(), []
    first = create_agent(
        ScriptedModel([call("add", a=1, b=2), "3", "Hi."]), [add], checkpointer=saver
    )
    first.invoke("Add.", THREAD)
    builder = first.builder.add_node("audit", lambda state: audited.append(state["answer"]))
    result = builder.add_edge("finish", "audit").compile(saver).invoke("Hello.", THREAD)
    assert (audited, result["usage"]["model_calls"], observations(result)) == (["Hi."], 1, [])
    assert len(result["messages"]) == 6


def test_a_node_that_routes_to_finish_halts_the_run():
    builder = graph.ReActGraph(graph.Settings(ScriptedModel([call("add", a=1, b=2)]), [add]))
    result = (
        builder.add_sequence([graph.reason, graph.finish])
        .add_edge(START, "reason")
        .compile()
        .invoke("Go.")
    )
    assert result["stop_reason"] == "halted" and "stopped" in result["answer"]


def test_our_nodes_in_a_plain_graph_name_the_subclass():
    plain = StateGraph(graph.State).add_node(graph.reason).add_edge(START, "reason").compile()
    with pytest.raises(TypeError, match="ReActGraph"):
        plain.invoke({"messages": [("user", "Hi.")]})


@pytest.mark.parametrize(
    ("settings", "node"),
    [
        ({"reflexion": Reflexion(bool)}, "reflexion"),
        ({"middleware": [ModelCallLimitMiddleware(run_limit=1)]}, "before_model"),
    ],
)
def test_settings_that_the_wiring_would_ignore_are_refused(settings, node):
    with pytest.raises(ValueError, match=node):
        EXAMPLE["build"](graph.Settings(ScriptedModel([]), **settings)).compile()


def adding(**settings):
    model = ScriptedModel([call("add", a=1, b=2), call("add", a=3, b=4), "7"], repeat=True)
    return create_agent(model, [add], **settings)


@pytest.mark.parametrize("after", ["reason", "act", "reflect", "finish"])
def test_an_inserted_node_that_returns_its_state_changes_nothing(after):
    first, visits = adding(), []
    builder = first.builder.insert_node("audit", lambda s: visits.append(1) or s, after=after)
    result = builder.compile(InMemorySaver()).invoke("Add.", THREAD)
    assert len(visits) == {"reason": 3, "finish": 1}.get(after, 2)
    assert "audit" not in first.builder.nodes and "audit" not in first.get_graph().nodes
    assert essence(result) == essence(first.invoke("Add."))


def test_a_doubled_cycle_is_refused_and_a_side_branch_or_a_join_is_not():
    def builder(*edges):
        graph = adding().builder.add_node("a", lambda _: None).add_node("b", lambda _: None)
        for edge in edges:
            graph.add_edge(*edge)
        return graph

    with pytest.raises(ValueError, match="insert_node"):
        builder(("act", "a"), ("a", "observe")).compile()
    with pytest.raises(ValueError, match="'reason' leads on in two ways"):
        builder(("reason", "a"), ("a", "act")).compile()
    assert observations(builder(("act", "a")).compile().invoke("Add.")) == ["3", "7"]
    joined = builder(("act", "a"), ("act", "b"), (["a", "b"], "observe"))
    joined.edges.remove(("act", "observe"))
    assert observations(joined.compile().invoke("Add.")) == ["3", "7"]


def test_replace_keeps_the_wiring_and_leaves_the_first_agent():
    visits = []
    first = adding().builder.insert_node("audit", visits.append, after="act").compile()
    result = first.replace(model=ScriptedModel([call("add", a=5, b=5), "10"])).invoke("Add.")
    assert (result["answer"], len(visits), first.invoke("Add.")["answer"]) == ("10", 1, "7")
    assert "reflexion" in adding().replace(reflexion=Reflexion(bool)).nodes


@both_ways
@pytest.mark.parametrize(("after", "made"), [("reason", 0), ("act", 1), ("reflect", 1)])
def test_an_inserted_node_can_stop_the_run(run, after, made):
    builder = adding().builder.insert_node("guard", lambda _: Command(goto="finish"), after=after)
    result = run(builder.compile(), "Add.")
    assert (result["stop_reason"], result["usage"]["model_calls"]) == ("halted", 1)
    assert sum(message.type == "tool" for message in result["messages"]) == made


def test_a_branch_that_names_no_ends_is_refused_and_ways_of_two_lengths_may_join():
    with pytest.raises(ValueError, match="path map"):
        adding().builder.add_conditional_edges("act", lambda _: "reflect").compile()
    builder = adding().builder
    for name in "abcj":
        builder.add_node(name, lambda _: None)
    builder.edges.remove(("act", "observe"))
    for edge in [("act", "a"), ("act", "b"), ("b", "c"), (["a", "c"], "j"), ("j", "observe")]:
        builder.add_edge(*edge)
    assert observations(builder.compile().invoke("Add.")) == ["3", "7"]
