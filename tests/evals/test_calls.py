import pytest
from langchain.agents import create_agent as create_langchain_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import agent_as_tool, create_agent
from reactgraph.evals import evaluate, load_examples
from reactgraph.testing import ScriptedModel, call

from support.agents import add, lookup

LOOKUP, ADD = call("lookup", query="a, (b)"), call("add", a=1, b=2)


def judged(agent, **row):
    (result,) = evaluate(agent, [{"question": "Q", **row}]).results
    assert result.scores["calls"] == (not result.call_problems)
    return " ".join(result.call_problems)


def acting(*replies, **settings):
    return create_agent(ScriptedModel([*replies, "Done."]), [add, lookup], **settings)


@pytest.mark.parametrize(
    ("row", "problems"),
    [
        ({"must_call": "add; lookup", "must_not_call": "add(a=5)"}, ""),
        ({"must_call": 'lookup(query="a, (b)"), add(b="2")', "must_not_call": "*"}, ""),
        ({"must_call": '[{"name": "add", "args": {"a": 1}}, "lookup"]'}, ""),
        ({"Expected Tools": "['add']"}, ""),
        ({"must_call": "add(a=2)"}, "Did not call add(a=2)."),
        ({"must_call": ["add", "add(a=1)"]}, "Did not call add."),
        ({"must_not_call": "Add."}, "Called add(a=1, b=2), which is forbidden."),
        (
            {"must_call": "lookup", "must_not_call": "*"},
            "Called add(a=1, b=2), which is forbidden.",
        ),
    ],
)
def test_a_row_demands_and_forbids_calls(row, problems):
    assert judged(acting(LOOKUP, ADD), **row) == problems


def test_a_forbidden_call_is_caught_wherever_it_is_asked_for():
    inner = agent_as_tool(acting(ADD), "clerk", "Adds.")
    paying = AIMessage("", tool_calls=[{**ADD.tool_calls[0], "id": "1"}])
    agents = [
        acting(ADD, approve=["add"], checkpointer=InMemorySaver()),
        create_agent(ScriptedModel([call("clerk", question="Q"), "Done."]), [inner]),
        create_langchain_agent(ScriptedModel([paying, "Done."]), [add]),
    ]
    assert all("Called add" in judged(agent, must_not_call="add") for agent in agents)
    assert "unknown" in judged(lambda question: "Done.", must_not_call="add")


def test_calls_and_answers_are_scored_on_the_rows_that_have_them():
    rows = [
        {"question": "A", "answer": "Done", "must_not_call": "add"},
        {"question": "B", "answer": "", "must_not_call": "add"},
        {"question": "C", "answer": "Done", "must_not_call": ""},
    ]
    report = evaluate(acting(ADD, "Done.", "Done."), rows, scorers="exact")
    scores = [result.scores for result in report.results]
    assert scores == [{"exact": 1, "calls": 0}, {"calls": 1}, {"exact": 1}]
    assert [result.outcome for result in report.results] == ["wrong", "right", "right"]
    assert "calls, on 2" in report.to_table() and "which is forbidden" in report.to_html()


@pytest.mark.parametrize("cell", ["add(1, 2)", "add(a=", '[{"tool": "add"}]', "add & lookup"])
def test_calls_that_cannot_be_read_are_named(cell):
    with pytest.raises(ValueError, match="row 1: cannot read the calls"):
        load_examples([{"question": "Q", "must_call": cell}])
