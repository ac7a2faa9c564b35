"""`usage["cost"]` and `max_cost` cover all that a provider bills."""

import pytest
from genai_prices import Usage, calc_price
from langchain_core.messages import AIMessage

from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import add

USED = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "rain"}}


class Named(ScriptedModel):
    model_name: str


def cost(name, content="Hello.", budget=None, **metadata):
    reply = AIMessage(content, usage_metadata=USED, response_metadata=metadata)
    agent = create_agent(Named([reply], model_name=name), budget=budget or Budget())
    return agent.invoke("Hello.")["usage"]["cost"]


@pytest.mark.parametrize("tier", ["priority", "flex"])
def test_the_service_tier_that_answered_sets_the_price(tier):
    usage = Usage(input_tokens=1000, output_tokens=100)
    listed = calc_price(usage, "gpt-5", price_context={"service_tier": tier}).total_price
    assert cost("gpt-5", service_tier=tier) == pytest.approx(float(listed))
    assert cost("gpt-5", service_tier=tier) != cost("gpt-5")


def test_a_providers_own_searches_are_billed_as_counted_or_as_streamed():
    name, counted = "claude-haiku-4-5", {"server_tool_use": {"web_search_requests": 2}}
    streamed = [SEARCH, {**SEARCH, "id": "t"}, {"type": "text", "text": "It rains."}]
    assert cost(name, usage=counted) == pytest.approx(0.0215)
    assert cost(name, streamed, model_provider="anthropic") == pytest.approx(0.0215)
    free_tokens = Budget(prices={"input": 0, "output": 0})
    assert cost(name, budget=free_tokens, usage=counted) == pytest.approx(0.02)


def test_searches_use_up_max_cost():
    reply = call("add", a=1, b=2)
    reply.usage_metadata = USED
    reply.response_metadata = {"usage": {"server_tool_use": {"web_search_requests": 11}}}
    model = Named([reply], model_name="claude-haiku-4-5", repeat=True)
    result = create_agent(model, [add], budget=Budget(max_cost=0.1)).invoke("Search.")
    assert (result["stop_reason"], len(model.requests)) == ("cost_budget", 1)
