"""Nothing follows from how a class is spelt, and a name is sent only as the provider takes it."""

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel

from support.agents import add
from support.dialects import DeepSeek, OpenAI, Said, Vllm
from support.providers import OpenAIServer, Reply


def test_a_model_is_not_taken_for_the_client_that_it_is_named_after():
    namesake = type("ChatOllama", (ScriptedModel,), {"__module__": "langchain_ollama.mine"})
    assert create_agent(namesake(["Hello."])).invoke("Hi")["answer"] == "Hello."


def test_a_model_does_not_get_the_prompt_rules_of_the_type_that_it_claims():
    class Claiming(ScriptedModel):
        @property
        def _llm_type(self):
            return "mistralai-chat"

    model = Claiming(["Hello."])
    create_agent(model).invoke({"messages": [HumanMessage("Hi"), SystemMessage("Be brief.")]})
    assert model.requests[0].messages[-1].text == "Be brief."


@pytest.mark.parametrize(
    "name", ["TransportError", "LengthFinishReasonError", "ContentFilterFinishReasonError"]
)
def test_an_error_is_not_taken_for_the_one_that_it_is_named_after(name):
    namesake = type(name, (Exception,), {})

    class Failing(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            raise namesake

    with OpenAI() as server, pytest.raises(namesake):
        create_agent(Failing(model="m", base_url=server.url, api_key="none")).invoke("Hi")


def test_a_subclass_by_any_name_keeps_its_reasoning():
    class Mine(ChatOpenAI):
        pass

    with OpenAIServer([Reply(calls=[("add", {"a": 1, "b": 2})], thinking="Add."), "3"]) as server:
        model = Mine(model="m", base_url=server.base_url, api_key="none")
        create_agent(model, [add]).invoke("1 + 2?")
    assert server.seen[1].messages[1]["reasoning_content"] == "Add."


@pytest.mark.parametrize("dialect", [OpenAI, DeepSeek, Vllm])
def test_a_speakers_name_is_sent_without_what_the_provider_refuses(dialect):
    with dialect(Said(call=("add", {"a": 1, "b": 2})), "3") as server:
        agent = create_agent(server.client(), [add], name="Stock clerk <night/day>")
        result = agent.invoke({"messages": [HumanMessage("1 + 2?", name="Zoë Li")]})
    names = [each["name"] for each in server.bodies[-1]["messages"] if "name" in each]
    assert names == ["Zoë_Li", "Stock_clerk__night_day_"]
    assert result["messages"][-1].name == "Stock clerk <night/day>"
