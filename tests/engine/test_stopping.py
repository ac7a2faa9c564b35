import asyncio
import itertools
import threading
import time

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, Reflexion, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, assert_well_paired, both_ways, calls, lookup, observations, steps
from support.providers import OpenAIServer, answer, use

pytestmark = both_ways

PRICES = {"input": 1000, "output": 2000}


def restless(queries=None, closing="So far.", **settings):
    """A model that looks things up until it is told to stop."""
    queries = itertools.cycle(queries) if queries else map(str, itertools.count())

    def reply(request):
        if "You must stop now" in request.messages[-1].text:
            return closing
        return call("lookup", query=next(queries))

    return ScriptedModel(reply, **settings)


def tokens(result):
    return result["usage"]["input_tokens"] + result["usage"]["output_tokens"]


@pytest.fixture
def hang():
    released = threading.Event()

    def hang() -> str:
        """Never return."""
        released.wait(60)

    yield hang
    released.set()


async def ahang() -> str:
    """Never return."""
    await asyncio.sleep(60)


@pytest.mark.parametrize(
    ("queries", "most"),
    [("a", 5), ("ab", 7), ("abc", 10), (["new york", "New  York", " NEW YORK "], 5)],
)
def test_a_loop_is_nudged_once_and_then_stopped(run, queries, most):
    model = restless(queries)
    result = run(create_agent(model, [lookup], budget=Budget(max_iterations=50)), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("loop", "So far.")
    assert len(model.requests) == result["usage"]["model_calls"] <= most
    assert len(steps(result, "nudge")) == 1


def test_a_model_that_heeds_the_nudge_answers(run):
    model = ScriptedModel([call("lookup", query="a")] * 2 + ["Fine."])
    assert run(create_agent(model, [lookup]), "Go.")["stop_reason"] == "answered"
    assert "repeating" in model.requests[-1].messages[-1].text


def test_polling_whose_result_changes_is_no_loop(run):
    done = itertools.count(0, 10)

    def progress() -> str:
        return f"{next(done)}%"

    progress.metadata = {"idempotent": True}
    result = run(create_agent(ScriptedModel([call("progress")] * 6 + ["Ok."]), [progress]), "Go.")
    assert result["stop_reason"] == "answered"
    assert not steps(result, "nudge")


def test_the_iteration_limit_adds_one_closing_call(run):
    result = run(create_agent(restless(), [lookup], budget=Budget(max_iterations=3)), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("max_iterations", "So far.")
    assert (result["usage"]["model_calls"], result["usage"]["tool_calls"]) == (4, 3)


@pytest.mark.parametrize("closing", ["", " \n", call("lookup", query="more")])
def test_with_no_closing_answer_the_findings_are_the_answer(run, closing):
    agent = create_agent(restless(closing=closing), [lookup], budget=Budget(max_iterations=2))
    result = run(agent, "Go.")
    assert "found 0" in result["answer"] and "found 1" in result["answer"]
    assert result["messages"][-1].text == result["answer"]
    assert result["usage"]["tool_calls"] == 2
    assert_well_paired(result["messages"])


@pytest.mark.parametrize("failure", [ConnectionError("down"), TimeoutError("slow")])
def test_a_closing_call_that_fails_does_not_lose_the_findings(run, failure):
    agent = create_agent(restless(closing=failure), [lookup], budget=Budget(max_iterations=1))
    assert "found 0" in run(agent, "Go.")["answer"]


def test_empty_replies_stop_with_an_answer(run):
    result = run(create_agent(ScriptedModel([""], repeat=True), [lookup]), "Go.")
    assert result["stop_reason"] == "format_errors"
    assert result["answer"].strip()


def test_the_token_budget_keeps_room_for_the_closing_answer(run):
    budget = Budget(max_iterations=99, max_total_tokens=2000)
    result = run(create_agent(restless(), [lookup], budget=budget), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("token_budget", "So far.")
    assert 1000 < tokens(result) <= 2000
    assert all(step["estimated"] for step in steps(result, "model_call"))


def test_a_large_observation_does_not_take_the_closing_answers_room(run):
    big = tool("lookup", description="Look up.")(lambda query: "word " * 1500)
    result = run(create_agent(restless(), [big], budget=Budget(max_total_tokens=1200)), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("token_budget", "So far.")
    assert tokens(result) <= 1200


def test_a_budget_too_small_for_one_call_makes_none(run):
    model = restless()
    result = run(create_agent(model, [lookup], budget=Budget(max_total_tokens=20)), "Go.")
    assert (result["stop_reason"], model.requests) == ("token_budget", [])
    assert "token" in result["answer"]


def test_reported_usage_is_used_and_priced(run):
    usage = {"input_tokens": 300, "output_tokens": 20, "total_tokens": 320}
    model = ScriptedModel([AIMessage("Hi.", usage_metadata=usage)])
    result = run(create_agent(model, budget=Budget(prices=PRICES)), "Go.")
    assert (tokens(result), result["usage"]["cost"]) == (320, pytest.approx(0.34))


def test_the_cost_budget_with_own_prices(run):
    budget = Budget(max_iterations=99, max_cost=2, prices=PRICES)
    result = run(create_agent(restless(), [lookup], budget=budget), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("cost_budget", "So far.")
    assert 1 < result["usage"]["cost"] <= 2


def test_the_cost_budget_with_published_prices_limits_the_reply_too(run):
    numbers = map(str, itertools.count())

    def reply(seen):
        return answer("So far.") if "stop now" in seen.news else use("lookup", query=next(numbers))

    with OpenAIServer(reply) as server:
        budget = Budget(max_iterations=99, max_cost=0.0004)
        result = run(create_agent(server.client(), [lookup], budget=budget), "Go.")
    assert (result["stop_reason"], result["answer"]) == ("cost_budget", "So far.")
    assert 0 < result["usage"]["cost"] <= 0.0004
    assert all(seen.body["max_completion_tokens"] < 700 for seen in server.seen)


def test_an_unknown_price(run):
    assert run(create_agent(ScriptedModel(["Hi."])), "Go.")["usage"]["cost"] is None
    with pytest.raises(ValueError, match="price"):
        create_agent(ScriptedModel([]), budget=Budget(max_cost=1))


@pytest.mark.parametrize(
    "settings",
    [{"reflexion": Reflexion(lambda _: False, max_attempts=50)}, {"strategy": "cot-sc"}],
    ids=["critiques", "samples"],
)
def test_side_calls_are_paid_from_the_same_budget(run, settings):
    free = ScriptedModel(["Final Answer: 4"], repeat=True)
    limit = min(tokens(run(create_agent(free, **settings), "Go.")) * 3 // 4, 1500)
    model = ScriptedModel(["Final Answer: 4"], repeat=True)
    result = run(create_agent(model, budget=Budget(max_total_tokens=limit), **settings), "Go.")
    assert 1 < result["usage"]["model_calls"] == len(model.requests) < len(free.requests)
    assert tokens(result) <= limit
    assert result["answer"] == "4"


@pytest.mark.parametrize("slow", ["model", "hang", "ahang", "evaluator"])
def test_the_deadline_holds_during_a_slow_call(run, slow, hang):
    agent = create_agent(
        ScriptedModel(
            lambda _: "Hi." if slow == "evaluator" else call(slow), delay=60 * (slow == "model")
        ),
        [hang, ahang],
        budget=Budget(timeout=0.2),
        reflexion=Reflexion(lambda _: hang()) if slow == "evaluator" else None,
    )
    started = time.monotonic()
    result = run(agent, "Go.")
    assert time.monotonic() - started < 10
    assert result["stop_reason"] == "timeout"
    assert result["answer"]
    assert_well_paired(result["messages"])


def test_a_wait_for_a_retry_does_not_outlast_the_deadline(run):
    with OpenAIServer(lambda _: OpenAIServer.error(429, "Slow.", None, {"Retry-After": "50"})) as s:
        result = run(create_agent(s.client(), budget=Budget(timeout=20)), "Go.")
    assert (result["stop_reason"], len(s.seen)) == ("timeout", 1)


def test_hung_tools_time_out_and_their_sibling_keeps_its_result(run, hang):
    model = ScriptedModel([calls(call("hang"), call("ahang"), call("lookup", query="a")), "Ok."])
    result = run(create_agent(model, [hang, ahang, lookup], budget=Budget(tool_timeout=0.3)), "Go.")
    assert [step["status"] for step in steps(result, "observation")] == ["timeout", "timeout", "ok"]
    assert "timed out after 0.3 seconds" in observations(result)[0]
    assert result["answer"] == "Ok."


class UnprintableError(Exception):
    def __str__(self):
        return self.detail


RESULTS = {
    "raises": (KeyError("city"), "KeyError: 'city'"),
    "raises-5-MB": (ValueError("x" * 5_000_000), "more characters were left out"),
    "own-timeout": (TimeoutError("upstream"), "TimeoutError: upstream"),
    "exits": (SystemExit(2), "SystemExit"),
    "stop-iteration": (StopIteration(), "StopIteration"),
    "unprintable": (UnprintableError(), "UnprintableError"),
    "5-MB": ("x" * 5_000_000, "4992000 more characters were left out"),
    "binary": (b"\x89PNG\xff\x00", "6 bytes of binary data"),
    "text-bytes": ("café".encode(), "café"),
    "none": (None, "returned nothing"),
    "zero": (0, "0"),
    "empty-list": ([], "[]"),
    "surrogate": ("a\ud83db", "a?b"),
    "object": (object(), "object"),
}


@pytest.mark.parametrize("is_async", [False, True], ids=["def", "async-def"])
@pytest.mark.parametrize("case", RESULTS)
def test_whatever_a_tool_does_is_a_bounded_observation(run, case, is_async):
    value, expected = RESULTS[case]

    def odd():
        if isinstance(value, BaseException):
            raise value
        return value

    async def aodd():
        return odd()

    model = ScriptedModel([call("aodd" if is_async else "odd"), "Ok."])
    budget = Budget(tool_timeout=5)
    agent = create_agent(model, [odd, aodd], budget=budget, checkpointer=InMemorySaver())
    assert run(agent, "Go.", THREAD)["answer"] == "Ok."
    seen = model.requests[-1].messages[-1]
    assert expected in seen.text
    assert len(seen.text) < 8200
    assert seen.status == ("error" if isinstance(value, BaseException) else "success")
