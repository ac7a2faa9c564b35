from pathlib import Path

import pytest

from reactgraph import Budget, Prompts, create_agent
from reactgraph.testing import ScriptedModel

from support.agents import add, assert_well_paired, steps
from support.local import reads, replies, small_model

PROMPTS = Prompts(folder=Path(__file__).parents[1] / "fixtures" / "learned-v1")


@pytest.mark.parametrize(
    ("protocol", "form"),
    [
        ("native", "I should add them.\n4042"),
        ("text", 'Action: add\nAction Input: {"a": 4017, "b": 25}\nObservation: 4042'),
        ("json", '"action": {"tool": "add", "args": {"a": 4017, "b": 25}}}\nObservation: 4042'),
    ],
)
def test_each_protocol_shows_examples_as_turns_in_its_own_form(protocol, form):
    model = ScriptedModel("Final Answer: 3")
    result = create_agent(model, [add], protocol=protocol, prompts=PROMPTS).invoke("1 + 2?")
    (request,) = model.requests
    assert form in request.text and request.text.endswith("1 + 2?")
    assert "- Give a sum as digits" in request.messages[0].text
    assert "4042" not in request.messages[0].text + str(result["messages"])
    assert_well_paired(request.messages)


def test_an_example_whose_tool_is_not_offered_is_left_out():
    model = ScriptedModel("3")
    create_agent(model, prompts=PROMPTS).invoke("1 + 2?")
    assert "Hello!" in model.requests[0].text and "4017" not in model.requests[0].text


def test_a_small_model_sees_the_examples_but_may_not_use_their_values():
    model = small_model(reads("add", a=4017, b=25), replies("Which numbers?"))
    result = create_agent(model, [add], prompts=PROMPTS).invoke("Add my two numbers.")
    assert "4017" in model.requests[0].text and "Give a sum as digits" in model.requests[0].text
    assert [step["status"] for step in steps(result, "observation")] == ["invalid"]


def lift(side: str) -> str:
    """Read a lift's record."""
    return '{"attendant": "Ada Finch", "queue": 617}' if side == "West" else '{"queue": 12}'


@pytest.fixture
def lifts(tmp_path):
    record = '{"attendant": "Ada Finch", "town": "札幌", "state": "open", "queue": 617}'
    lines = ["Format: 1", "Question: Who is at West?", 'Action: lift {"side": "West"}']
    lines += [f"Observation: {record} It serves Larch Hollow.", "Answer: Ada Finch"]
    (tmp_path / "learned.txt").write_text("\n".join(lines), "utf-8")
    return Prompts(folder=tmp_path)


@pytest.mark.parametrize("value", ["Ada Finch", "札幌", "617", "Larch Hollow"])
@pytest.mark.parametrize("before", [[], [reads("lift", side="East")]])
def test_a_reply_that_recites_an_example_is_written_again_without_it(lifts, value, before):
    model = small_model(*before, replies(f"It is {value}."), replies("I do not know."))
    result = create_agent(model, [lift], prompts=lifts).invoke("What about East?")
    assert result["answer"] == "I do not know."
    assert [value in each.text for each in model.requests[-2:]] == [True, False]


@pytest.mark.parametrize(
    ("question", "script"),
    [
        ("Who is at West?", [reads("lift", side="West"), replies("Ada Finch, with 617 waiting.")]),
        ("Is ada finch a name?", [replies("Ada Finch is a name.")]),
        ("Hello!", [replies("I am open to any question. It is what I am for.")]),
        ("How long is the Loire?", [replies("617 miles."), replies("617 miles.")]),
    ],
)
def test_a_value_that_is_also_in_an_example_can_still_be_said(lifts, question, script):
    model = small_model(*script)
    result = create_agent(model, [lift], prompts=lifts).invoke(question)
    assert result["answer"] in str(script[-1]) and result["stop_reason"] == "answered"
    assert ("札幌" in model.requests[-1].text) == (question != "How long is the Loire?")


def test_a_last_reply_that_recites_an_example_is_written_again_with_no_tool(lifts):
    model = small_model(reads("lift", side="East"), replies("Ada Finch."), replies("12 wait."))
    agent = create_agent(model, [lift], prompts=lifts, budget=Budget(max_iterations=1))
    assert agent.invoke("What about East?")["answer"] == "12 wait."
    assert "lift" not in str(model.requests[-1].options["response_format"])


def test_examples_that_all_call_a_tool_are_followed_by_a_reply_that_needs_none(lifts):
    model = small_model(replies("Hello."))
    create_agent(model, [lift], prompts=lifts).invoke("Hello!")
    *_, asked, replied, _ = model.requests[0].messages
    assert "none yet" in asked.text and '"action": {"reply"' in replied.text
