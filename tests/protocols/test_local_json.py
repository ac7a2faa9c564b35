"""The steps of a small local model. A script stands in for it, so this tests no skill."""

import json
from itertools import pairwise

import jsonschema
import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from reactgraph import Budget, Prompts, create_agent
from reactgraph.testing import call

from support.local import Local, changes, reads, replies


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    def parcel(parcel_id: str) -> str:
        """Look a parcel up."""
        ran.append(parcel_id)
        if parcel_id != "PK-71":
            raise ValueError(f"No parcel {parcel_id}")
        return "In transit, for kai@example.org"

    @tool
    def notify(to: str, minutes: int = Field(default=5, le=500)) -> str:
        """Send a reminder."""
        ran.append(to)
        return f"Receipt {len(ran)}"

    return [parcel, notify]


def run(tools, *script, question="Where is pk 71?", **settings):
    model = Local([*script, replies("Done")])
    return create_agent(model, tools, **settings).invoke(question), model.requests


def statuses(result):
    return [step["status"] for step in result["steps"] if step["type"] == "observation"]


def allows(request, step):
    schema = request.options["response_format"]["json_schema"]["schema"]
    return jsonschema.Draft202012Validator(schema).is_valid(json.loads(step.text))


def test_a_step_is_one_call_and_every_tool_and_reply_stay_open(tools):
    result, requests = run(tools, reads("parcel", parcel_id="PK-71"))
    assert (result["answer"], result["usage"]["model_calls"]) == ("Done", 2)
    for request in requests:
        assert allows(request, replies("Hello"))
        assert allows(request, reads("parcel", parcel_id="x"))
        assert allows(request, changes("notify", to="x", minutes=900))  # the tool checks ranges
        assert not allows(request, reads("parcel", parcel_id="x", colour="red"))
        assert not allows(request, reads("weather"))


def test_a_closing_step_can_only_reply(tools):
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"), budget=Budget(max_iterations=1))
    assert allows(requests[-1], replies("Hello"))
    assert not allows(requests[-1], reads("parcel", parcel_id="x"))


def test_prompts_only_grow_and_the_cached_prefix_holds_nothing_of_the_users(tools):
    model = Local([reads("parcel", parcel_id="PK-71"), replies("In transit"), replies("Bye")])
    agent = create_agent(model, tools, system_prompt="Serve Ada.", checkpointer=InMemorySaver())
    for question in ("Where is PK-71?", "Thanks"):
        agent.invoke(question, {"configurable": {"thread_id": "1"}})
    prompts = [[message.text for message in request.messages] for request in model.requests]
    for earlier, later in pairwise(prompts):
        assert later[: len(earlier)] == earlier
    fixed = model.requests[0].options["cache_prefix"]
    _, (other,) = run(tools[1:], question="Hello")
    assert prompts[0][:fixed] == [message.text for message in other.messages[:-1]]
    assert "Serve Ada." in prompts[0][fixed]


@pytest.mark.parametrize(("times", "is_repeated"), [(1, True), (40, False)])
def test_a_short_system_prompt_follows_each_observation(tools, times, is_repeated):
    rule = "Answer in one word. " * times
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"), system_prompt=rule)
    observation = requests[1].messages[-1].text
    assert "Where is pk 71?" in observation
    assert ("Answer in one word." in observation) is is_repeated


def test_own_examples_replace_ours(tools):
    _, (request,) = run(tools, prompts=Prompts(examples=["Question: Why?\nFinal Answer: So."]))
    assert "Question: Why?" in request.text
    assert "gallery" not in request.text


def test_a_reply_streams_without_its_step(tools):
    agent = create_agent(Local([replies('Say "hi"\nto Kai')]), tools)
    events = agent.stream("Hello", stream_mode="custom")
    assert "".join(e["text"] for e in events if e["type"] == "answer_delta") == 'Say "hi"\nto Kai'


def test_a_structured_answer_is_the_replys_text(tools):
    class Place(BaseModel):
        city: str

    result, (request, *_) = run(tools, replies({"city": "Oslo"}), response_format=Place)
    assert result["structured_response"] == Place(city="Oslo")
    assert not allows(request, replies("Oslo"))


def test_a_local_model_with_tool_calling_is_native(tools):
    model = Local([call("parcel", parcel_id="PK-71"), "Done"], profile={"tool_calling": True})
    assert statuses(create_agent(model, tools).invoke("PK-71?")) == ["ok"]
    assert "response_format" not in model.requests[0].options


def test_an_invented_value_goes_back_once(tools, ran):
    result, requests = run(tools, *[reads("parcel", parcel_id="PK-99")] * 2)
    assert (statuses(result), ran) == (["invalid", "error"], ["PK-99"])
    assert "PK-99" in requests[1].messages[-1].text


@pytest.mark.parametrize("declared", [True, False])
def test_a_side_effect_never_runs_on_an_invented_identifier(tools, ran, declared):
    tools[1].metadata = {"side_effect": declared}
    guess = changes("notify", to="bob@example.org")
    if declared:
        guess.response_metadata.clear()
    right = changes("notify", to="kai@example.org")
    result, _ = run(tools, guess, guess, reads("parcel", parcel_id="PK-71"), right)
    assert statuses(result) == ["invalid", "invalid", "ok", "ok"]
    assert ran == ["PK-71", "kai@example.org"]


def test_a_converted_unit_gets_through(tools, ran):
    step = changes("notify", to="kai@example.org", minutes=120)
    run(tools, step, step, question="Remind kai@example.org in two hours")
    assert ran == ["kai@example.org"]


def test_a_change_is_not_repeated(tools, ran):
    step = changes("notify", to="kai@example.org")
    result, _ = run(tools, step, step, step, question="Remind kai@example.org")
    assert (statuses(result), len(ran)) == (["ok", "invalid", "invalid"], 1)


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_repeated_look_up_goes_back_once_so_polling_stays_possible(tools, idempotent):
    tools[0].metadata = {"idempotent": idempotent}
    result, _ = run(tools, *[reads("parcel", parcel_id="PK-71")] * 3)
    assert statuses(result) == ["ok", "invalid", "ok"]


def test_the_model_can_veto_its_own_call(tools, ran):
    step = changes("notify", told=False, to="kai@example.org")
    result, _ = run(tools, step, question="Who is kai@example.org?")
    assert (statuses(result), ran) == (["invalid"], [])


def test_the_veto_sees_what_was_said_and_no_observation(tools):
    tools[1].metadata = {"side_effect": True}
    _, requests = run(tools, reads("parcel", parcel_id="PK-71"), system_prompt="Serve Ada.")
    cases = requests[1].options["follow_up"]["cases"]
    assert cases["parcel"]["kind"] == "parcel: Look a parcel up."
    assert cases["notify"] == {
        "intent": "Tool: notify: Send a reminder.\nSystem: Serve Ada.\nUser: Where is pk 71?"
    }


def test_a_tool_that_keeps_failing_sits_one_step_out(tools):
    failing = reads("parcel", parcel_id="71")
    _, requests = run(tools, failing, failing)
    assert [allows(request, failing) for request in requests] == [True, True, False]


def test_a_small_context_gets_fewer_examples_and_the_default_gets_all(tools):
    def examples(**profile):
        model = Local([replies("Hi")], profile=profile)
        create_agent(model, tools).invoke("Hello")
        return [message.text for message in model.requests[0].messages[1:-1]]

    few = examples(max_input_tokens=2048)
    assert 0 < len(few) < len(examples())
    assert json.loads(few[-1])["action"] == "reply"
    assert examples(max_input_tokens=8192) == examples()


def test_a_reply_in_another_form_or_cut_off_is_still_read(tools, ran):
    cut_off = (
        '{"thought": "Hm.", "still_to_do": "look", "action": "parcel", "args": {"parcel_id": "PK'
    )
    result, _ = run(tools, cut_off, 'Thought: Look.\nAction: parcel(parcel_id="PK-71")')
    assert (result["answer"], ran) == ("Done", ["PK-71"])
