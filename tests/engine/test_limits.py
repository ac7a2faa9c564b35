"""Whatever comes in, the work stays bounded, and nested agents stay inside the outer limits."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.types import Command

from reactgraph import Budget, ProviderError, agent_as_tool, create_agent
from reactgraph.graphs.engine.tools.jobs import MOST_CALLS_AT_ONCE
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import Trace

from support.agents import THREAD, add, both_ways, calls, lookup, observations

USED = {"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000}
USED["input_token_details"] = {"cache_read": 800}


def billed(reply):
    message = AIMessage(reply) if isinstance(reply, str) else reply
    return message.model_copy(update={"usage_metadata": USED})


@both_ways
@pytest.mark.parametrize(("limit", "count"), [(2, 8), (None, MOST_CALLS_AT_ONCE + 20)])
def test_only_so_many_calls_run_at_once(run, limit, count):
    running, seen = set(), []

    def fetch(number: int) -> None:
        running.add(number)
        seen.append(len(running))
        time.sleep(0.05)
        running.remove(number)

    model = ScriptedModel([calls(*(call("fetch", number=n) for n in range(count))), "Done."])
    run(create_agent(model, [fetch]), "Go.", {"max_concurrency": limit})
    assert len(seen) == count and 1 < max(seen) <= (limit or MOST_CALLS_AT_ONCE)


@both_ways
def test_an_inner_agent_spends_from_the_outer_budget(run):
    numbers = map(str, itertools.count())
    inner = ScriptedModel(lambda _: billed(call("lookup", query=next(numbers))))
    outer = ScriptedModel(lambda _: billed(call("reader", question=next(numbers))))
    reader = agent_as_tool(create_agent(inner, [lookup]), "reader", "Reads.")
    result = run(create_agent(outer, [reader], budget=Budget(max_total_tokens=6000)), "Go.")
    assert result["stop_reason"] == "token_budget" and inner.requests
    assert result["usage"]["model_calls"] == len(inner.requests) + len(outer.requests) <= 6


def test_an_inner_agent_that_timed_out_starts_nothing_more():
    may_go_on, ended, inner = threading.Event(), threading.Event(), ScriptedModel(["Late."])

    def delegate() -> str:
        may_go_on.wait(20)
        try:
            return create_agent(inner).invoke("Go.")["answer"]
        finally:
            ended.set()

    model = ScriptedModel([call("delegate"), "Too slow."])
    create_agent(model, [delegate], budget=Budget(tool_timeout=0.1)).invoke("Go.")
    may_go_on.set()
    assert ended.wait(20) and inner.requests == []


def test_each_call_counts_once_across_pauses_and_turns():
    script = [billed(call("add", a=1, b=2)), billed("3")]
    clerk = agent_as_tool(
        create_agent(ScriptedModel(script), [add], approve=["add"]), "clerk", "Adds."
    )
    model = ScriptedModel([billed(call("clerk", question="1 + 2?")), billed("3"), billed("Bye.")])
    agent = create_agent(model, [clerk], checkpointer=InMemorySaver())
    agent.invoke("Add.", THREAD)
    assert agent.invoke(Command(resume=True), THREAD)["usage"]["model_calls"] == 4
    result = agent.invoke({"messages": "Thanks.", "thread_usage": USED}, THREAD)
    assert (result["usage"]["input_tokens"], result["usage"]["cached_tokens"]) == (900, 800)
    assert (result["thread_usage"]["model_calls"], result["thread_usage"]["input_tokens"]) == (
        5,
        4500,
    )


def test_a_budget_function_is_asked_once_a_turn():
    numbers = itertools.count()
    model = ScriptedModel(lambda _: call("add", a=next(numbers), b=0))
    agent = create_agent(
        model,
        [add],
        approve=["add"],
        budget=lambda runtime: Budget(runtime.context["steps"]),
        checkpointer=InMemorySaver(),
    )
    for steps in (1, 3):
        result = agent.invoke("Count.", THREAD, context={"steps": steps})
        while "__interrupt__" in result:  # with no context, as from another request
            result = agent.invoke(Command(resume=True), THREAD)
        assert (result["stop_reason"], result["usage"]["tool_calls"]) == ("max_iterations", steps)


@both_ways
def test_a_silent_model_ends_the_run_with_what_it_had_spent(run):
    model = ScriptedModel(
        [billed(call("add", a=1, b=2)), lambda _: setattr(model, "delay", 30) or "Late."]
    )
    with pytest.raises(ProviderError, match="model_timeout") as failure:
        run(create_agent(model, [add], budget=Budget(model_timeout=1)), "Go.")
    assert failure.value.usage["input_tokens"] == 900
    assert observations({"steps": failure.value.steps}) == ["3"]


@pytest.mark.parametrize("way", ["close", "ctrl-c"])
@pytest.mark.parametrize("where", ["model", "tool"])
def test_a_sync_stream_ends_without_waiting_for_slow_work(way, where):
    began, over, ended = threading.Event(), threading.Event(), []

    def slow() -> str:
        began.set()
        get_stream_writer()({"type": "tick"})
        if way == "ctrl-c":
            os.kill(os.getpid(), signal.SIGINT)
        ended.append(over.wait(30))
        return "Late."

    model = ScriptedModel([call("slow") if where == "tool" else lambda _: slow(), "Back."])
    agent = create_agent(model, [slow], checkpointer=InMemorySaver())
    expected = pytest.raises(KeyboardInterrupt) if way == "ctrl-c" else nullcontext()
    with expected, closing(agent.stream("Go.", THREAD, stream_mode="custom")) as chunks:
        next(event for event in chunks if event["type"] == "tick" and way == "close")
    assert began.is_set() and ended == []
    over.set()
    result = agent.invoke(None, THREAD)
    assert (result["answer"], observations(result)) == ("Back.", ["Late."] * (where == "tool"))


def test_closing_a_stream_does_not_wait_in_another_thread_either():
    with ThreadPoolExecutor() as pool:
        pool.submit(
            test_a_sync_stream_ends_without_waiting_for_slow_work, "close", "model"
        ).result()


def test_a_reply_from_the_models_own_cache_has_no_token_counts():
    agent = create_agent(ScriptedModel(["Hello."], cache=InMemoryCache()))
    assert [agent.invoke("Hi.")["answer"] for _ in range(2)] == ["Hello.", "Hello."]


def test_secrets_reach_no_prompt_thread_or_page_and_ordinary_words_stay(monkeypatch):
    def fetch() -> str:
        raise OSError("https://x.test/?k=rk-5f1c%2F9e27b04d by sql://app:hunter@db, on created_at")

    model = ScriptedModel([call("fetch"), "Busy."])
    agent = create_agent(model, [fetch], checkpointer=(saver := InMemorySaver()))
    monkeypatch.setenv("RATES_API_KEY", "rk-5f1c/9e27b04d")
    monkeypatch.setenv("SORT_KEY", "created_at")
    page = Trace(agent.invoke("Go.", THREAD)).to_html()
    for text in (model.requests[1].text, page, str(saver.writes)):
        assert "created_at" in text and "9e27b04d" not in text and "hunter" not in text
