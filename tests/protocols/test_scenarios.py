"""The same scenarios under each protocol, through the real clients."""

import asyncio
import re
import threading

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, create_agent

from support.agents import THREAD, add, assert_well_paired, both_ways, lookup, observations, steps
from support.providers import (
    OpenAIServer,
    Reply,
    Step,
    answer,
    astream,
    each_protocol,
    each_provider,
    plain_and_streamed,
    stream,
    text_of,
    use,
    write,
)

pytestmark = each_protocol

BET = "I bet 100 EUR that it rains in Athens today; if I won, how many USD is that?"


def bookmaker(seen):
    """Decides from what it was just sent, and from nothing else."""
    if BET in seen.news:
        return use("get_weather", "I need the weather.", city="Athens")
    if "Athens: rain" in seen.news:
        return use("convert_currency", "The bet is won.", amount=100, source="EUR", target="USD")
    if won := re.search(r"[\d.]+ USD", seen.news):
        return answer(f"You won {won[0]}.")
    return answer("You lost.") if "Athens: sun" in seen.news else None


@plain_and_streamed
@each_provider
def test_currency_is_converted_if_it_rains(run, provider, protocol):
    settle_bet(run, provider, protocol, "rain", "You won 108.0 USD.", [(100, "EUR", "USD")])


def test_currency_is_not_converted_if_it_is_sunny(protocol):
    settle_bet(stream, OpenAIServer, protocol, "sun", "You lost.", [])


def settle_bet(run, provider, protocol, sky, said, conversions):
    converted = []

    def get_weather(city: str) -> str:
        """Today's weather."""
        return f"{city}: {sky}"

    async def convert_currency(amount: float, source: str, target: str) -> str:
        """Convert money."""
        converted.append((amount, source, target))
        return f"{amount * 1.08:.1f} {target}"

    with provider(bookmaker) as server:
        tools = [get_weather, convert_currency]
        result = run(create_agent(server.client(), tools, protocol=protocol), BET)
    assert (result["answer"], result["stop_reason"], converted) == (said, "answered", conversions)
    assert [seen.protocol for seen in server.seen] == [protocol] * (2 + len(conversions))
    assert result["usage"]["model_calls"] == len(server.seen)
    assert steps(result, "thought")[0]["text"] == "I need the weather."
    assert result["messages"][1].tool_calls[0]["args"] == {"city": "Athens"}
    assert result["messages"][-1].text == said
    assert_well_paired(result["messages"])


@both_ways
def test_calls_of_one_reply_run_side_by_side(run, protocol):
    all_there = threading.Barrier(3, timeout=10)

    def meet(name: str) -> str:
        """Wait for the others."""
        all_there.wait()
        return f"{name} came"

    async def join(name: str) -> str:
        """Wait for the others."""
        return await asyncio.to_thread(meet, name)

    calls = [("meet", {"name": "a"}), ("join", {"name": "b"}), ("meet", {"name": "c"})]
    with OpenAIServer([Step("All at once.", calls), answer("Met.")]) as server:
        result = run(create_agent(server.client(), [meet, join], protocol=protocol), "Meet.")
    assert observations(result) == ["a came", "b came", "c came"]
    assert re.findall(r"\w came", server.seen[1].news) == observations(result)


@both_ways
def test_tool_error_goes_back_to_the_model(run, protocol):
    def divide(a: int, b: int) -> float:
        """Divide."""
        return a / b

    script = [use("divide", a=1, b=0), use("divide", a=1, b=2), answer("0.5")]
    with OpenAIServer(script) as server:
        result = run(create_agent(server.client(), [divide], protocol=protocol), "Divide.")
    assert "ZeroDivisionError" in server.seen[1].news
    assert [step["status"] for step in steps(result, "observation")] == ["error", "ok"]
    assert (result["messages"][2].status, result["answer"]) == ("error", "0.5")


@pytest.mark.parametrize("tools", [[], [add]], ids=["no tools", "unused tool"])
def test_question_that_needs_no_tool_costs_one_call(protocol, tools):
    with OpenAIServer([answer("Hello.")]) as server:
        result = create_agent(server.client(), tools, protocol=protocol).invoke("Hi")
    assert (result["answer"], len(server.seen), len(result["messages"])) == ("Hello.", 1, 2)
    assert not steps(result, "model_call")[0].get("estimated")


@each_provider
def test_cap_gives_a_closing_answer(provider, protocol):
    script = [use("lookup", query="a"), use("lookup", query="b"), answer("a and b; c is missing.")]
    with provider(script) as server:
        budget = Budget(max_iterations=2)
        result = create_agent(server.client(), [lookup], protocol=protocol, budget=budget).invoke(
            "?"
        )
    assert (result["answer"], result["stop_reason"]) == ("a and b; c is missing.", "max_iterations")
    closing = server.seen[2]
    assert "found b" in closing.news and "still missing" in closing.news
    assert closing.body.get("tools") == server.seen[0].body.get("tools")


def test_call_in_the_closing_reply_does_not_run(protocol):
    with OpenAIServer([use("lookup", query="a"), use("lookup", query="b")]) as server:
        budget = Budget(max_iterations=1)
        result = create_agent(server.client(), [lookup], protocol=protocol, budget=budget).invoke(
            "?"
        )
    assert (observations(result), result["stop_reason"]) == (["found a"], "max_iterations")
    assert "found a" in result["answer"]
    assert_well_paired(result["messages"])


@each_provider
def test_each_prompt_extends_the_one_before(provider, protocol):
    script = [
        *(use("lookup", "I look.", query="é"), Reply(), answer("One.", "Enough.")),
        *(use("lookup", query="b"), use("add", a=1), use("add", a=1, b=2), answer("Two.")),
        answer("Three."),
    ]
    with provider(script) as server:
        settings = {"budget": Budget(max_iterations=3), "checkpointer": InMemorySaver()}
        agent = create_agent(server.client(), [lookup, add], protocol=protocol, **settings)
        for day in ("2031-01-01", "2031-01-02", "2031-01-03"):
            agent.invoke("Go.", {"configurable": {**THREAD["configurable"], "today": day}})
            assert day in server.seen[-1].text
    assert len(server.seen) == len(script)
    for before, after in zip(server.seen, server.seen[1:], strict=False):
        assert after.messages[: len(before.messages)] == before.messages
        assert (after.system, after.body.get("tools")) == (before.system, before.body.get("tools"))


def test_model_sees_its_own_step_as_it_wrote_it(protocol):
    step = use("lookup", "I look.", query="a")
    with OpenAIServer([step, answer("Done.")]) as server:
        create_agent(server.client(), [lookup], protocol=protocol).invoke("?")
    assert text_of(server.seen[1].messages[1]["content"]) == write(step, protocol).text


def standing_drafts(events):
    """What a listener shows after each event."""
    shown = ""
    for event in events:
        if event["type"] in ("answer_delta", "withdraw"):
            shown = shown + event["text"] if event["type"] == "answer_delta" else ""
        yield event["type"], shown


@pytest.mark.parametrize("run", [stream, astream])
@each_provider
def test_events_are_the_same_and_the_answer_comes_clean(run, provider, protocol):
    said = 'It is "3" 🎉,\nsaid the café \\ twice.'
    with provider([use("add", "I must add.", a=1, b=2), answer(said)]) as server:
        result = run(create_agent(server.client(), [add], protocol=protocol), "1+2?")
    events = result["events"]
    recorded = [event for event in events if event["type"] not in ("answer_delta", "withdraw")]
    assert recorded == result["steps"]
    kinds = ["model_call", "thought", "action", "observation", "model_call", "answer"]
    assert [event["type"] for event in recorded] == kinds
    drafts = list(standing_drafts(events))
    acted = drafts.index(("action", ""))
    assert all(said.startswith(shown) for _, shown in drafts[acted:])
    assert len({shown for _, shown in drafts[acted:]}) > 4
    assert drafts[-1] == ("answer", said)
    # Only a native thought cannot be told from an answer until the call arrives.
    assert (("withdraw", "") in drafts) == (protocol == "native")


def test_draft_of_a_filtered_answer_is_withdrawn(protocol):
    filtered = Reply(write(answer("Here is how to do it"), protocol).text, ending="filtered")
    with OpenAIServer([filtered]) as server:
        result = stream(create_agent(server.client(), [add], protocol=protocol), "?")
    drafts = list(standing_drafts(result["events"]))
    assert ("withdraw", "") in drafts
    assert drafts[-1] == ("answer", result["answer"])
    assert "Here is" not in result["answer"]
