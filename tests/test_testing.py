"""The public scripted model."""

import time

import pytest
from langchain_core.messages import AIMessage

from reactgraph.testing import ScriptedModel, call

from support.agents import add, both_ways


@both_ways
def test_each_kind_of_reply_in_order(run):
    script = ["one", AIMessage("two"), lambda request: request.text.upper(), OSError("down")]
    model = ScriptedModel(script)
    assert [run(model, question).text for question in "abc"] == ["one", "two", "C"]
    with pytest.raises(OSError, match="down"):
        run(model, "d")
    with pytest.raises(AssertionError, match="only 4 replies"):
        run(model, "e")
    assert [request.text for request in model.requests] == list("abcde")


def test_repeat_gives_a_new_message_each_time():
    model = ScriptedModel([AIMessage("a"), "b"], repeat=True)
    replies = [model.invoke("?") for _ in range(3)]
    assert [reply.text for reply in replies] == ["a", "b", "a"]
    assert replies[0].id != replies[2].id


@pytest.mark.parametrize("reply", ["Hello.", AIMessage("Hello.")])
def test_one_reply_needs_no_list(reply):
    assert ScriptedModel(reply).invoke("Hi").text == "Hello."


def test_one_function_answers_a_whole_batch():
    model = ScriptedModel(lambda request: request.text * 2)
    assert [reply.text for reply in model.batch(list("abc"))] == ["aa", "bb", "cc"]


def test_bound_tools_are_recorded():
    model = ScriptedModel([call("add", "I add.", a=1, name="x")])
    reply = model.bind_tools([add], tool_choice="auto").invoke("?")
    assert (reply.text, reply.tool_calls[0]["args"]) == ("I add.", {"a": 1, "name": "x"})
    options = model.requests[0].options
    assert (options["tools"][0]["function"]["name"], options["tool_choice"]) == ("add", "auto")


def test_stop_is_recorded():
    model = ScriptedModel(["Hello."])
    model.invoke("?", stop=["Observation:"])
    assert model.requests[0].options["stop"] == ["Observation:"]


def test_stream_adds_up_to_the_reply():
    reply = call("add", " Let  me\nadd. ", a=1, b=2)
    reply.usage_metadata = {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}
    first, *rest = ScriptedModel([reply]).stream("?")
    whole = first + rest
    assert len(rest) > 2
    [made] = whole.tool_calls
    assert (whole.text, made["name"], made["args"]) == (reply.text, "add", {"a": 1, "b": 2})
    assert made["id"]  # front ends show no streamed call without one
    assert whole.usage_metadata == reply.usage_metadata


@both_ways
def test_delay(run):
    started = time.monotonic()
    run(ScriptedModel(["Hello."], delay=0.05), "?")
    assert time.monotonic() - started >= 0.05
