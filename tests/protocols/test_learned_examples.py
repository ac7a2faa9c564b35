from pathlib import Path

import pytest

from reactgraph import Prompts, create_agent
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
