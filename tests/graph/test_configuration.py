"""Wrong configuration raises in `create_agent`, and names the cause."""

from functools import partial

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import SystemMessage

from reactgraph import Budget, Prompts, create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Calculator

from support.agents import add, observations


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"model": None}, "model must be"),
        ({"model": ScriptedModel}, "model must be"),
        ({"tools": add}, "list"),
        ({"tools": "calculator"}, "list"),
        ({"tools": ["calculator"]}, "'calculator'"),
        ({"tools": [Calculator]}, r"Calculator\(\.\.\.\)"),
        ({"tools": [lambda: 1]}, "named function"),
        ({"tools": [partial(lambda a: a, 1)]}, "named function"),
        ({"tools": [add, add]}, "Two tools are named 'add'"),
        ({"approve": ["ad"]}, "'ad', but the tools are: add"),
        ({"protocol": "xml"}, "native, text, json"),
        ({"strategy": "guess"}, "guess"),
        ({"budget": 5}, "budget must be a Budget"),
        ({"budget": Budget(max_cost=1)}, "prices"),
        ({"prompts": "en"}, "prompts must be"),
        ({"reflexion": True}, "Reflexion"),
        ({"response_format": dict}, "Pydantic"),
        ({"system_prompt": 5}, "system_prompt"),
        ({"checkpointer": "threads.db"}, "checkpointer"),
    ],
)
def test_wrong_setting(settings, told):
    with pytest.raises((TypeError, ValueError), match=told):
        create_agent(**{"model": ScriptedModel([]), "tools": [add], **settings})


@pytest.mark.parametrize("value", [0, -1, 2.5, "3", True, None])
def test_wrong_cap(value):
    with pytest.raises(ValueError, match="max_iterations must be a whole number above 0"):
        Budget(max_iterations=value)


def test_wrong_prompts():
    with pytest.raises(ValueError, match="zh-Hans"):
        Prompts(language="tlh")
    with pytest.raises(TypeError, match="examples"):
        Prompts(examples=[{"question": "?"}])


def test_model_without_tool_calling_gets_text_and_cannot_have_native():
    model = FakeListChatModel(responses=["Action: add[1, 2]", "Final Answer: 3"])
    assert observations(create_agent(model, [add]).invoke("1+2?")) == ["3"]
    with pytest.raises(ValueError, match='protocol="text"'):
        create_agent(model, [add], protocol="native")


@pytest.mark.parametrize("has_tools", [True, False])
def test_auto_follows_the_models_profile(has_tools):
    model = ScriptedModel(["Hello."], profile={"tool_calling": has_tools})
    create_agent(model, [add]).invoke("Hi")
    assert ("tools" in model.requests[0].options) == has_tools


def test_system_message_and_a_bare_function_will_do():
    def shout(text):
        return text.upper()

    model = ScriptedModel([call("shout", text="hi"), "Done."])
    agent = create_agent(model, [shout], system_prompt=SystemMessage("Be loud."), name="crier")
    assert (observations(agent.invoke("Go.")), agent.name) == (["HI"], "crier")
    assert model.requests[0].text.startswith("Be loud.")
