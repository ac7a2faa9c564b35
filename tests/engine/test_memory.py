"""What leaves the prompt is summed up, and stays within the model's reach."""

import re
from itertools import pairwise

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from reactgraph import Budget, ProviderError, create_agent
from reactgraph.graphs.messages import estimate_tokens
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, both_ways, calls, invoke, observations, steps

FACT = "My locker is 4471."
WINDOW = Budget(context_window=2000)


def is_summary(request):
    return request.messages[0].type == "human"


def talkative(request):
    if is_summary(request):
        return FACT if "4471" in request.text else "Small talk."
    return "Noted. " + "word " * 150


def talk(agent, run=invoke, turns=20):
    texts = [FACT, *(f"Turn {number}." for number in range(turns))]
    return [run(agent, {"messages": [("user", text)]}, THREAD) for text in texts]


@both_ways
def test_an_early_fact_outlives_the_window_at_one_call_for_many_turns(run):
    model = ScriptedModel(talkative)
    results = talk(create_agent(model, budget=WINDOW, checkpointer=InMemorySaver()), run)
    summaries = [step for result in results for step in steps(result, "summary")]
    assert 2 <= len(summaries) == sum(map(is_summary, model.requests)) <= 6
    assert FACT in model.requests[-1].text and "Turn 3." not in model.requests[-1].text
    assert results[-1]["thread_usage"]["model_calls"] == len(model.requests)
    assert sum("kind" not in str(m.additional_kwargs) for m in results[-1]["messages"]) == 42
    for earlier, later in pairwise(model.requests):
        if not is_summary(earlier) and not is_summary(later):
            assert later.text.startswith(earlier.text) and later.options == earlier.options


def test_a_small_model_sums_up_short_parts_without_its_own_replies():
    model = ScriptedModel(talkative)
    model.profile = {"small_model": True}
    agent = create_agent(model, budget=WINDOW, checkpointer=InMemorySaver())
    said = [FACT, *(f"Turn {number}. {'More. ' * 20}" for number in range(30))]
    turns = [each for text in said for each in (("user", text), ("ai", "Reply. " * 40))]
    (summary,) = steps(agent.invoke({"messages": [*turns, ("user", "Bye.")]}, THREAD), "summary")
    asked = [request.text for request in model.requests if is_summary(request)]
    assert len(asked) > 2 and not any("Reply." in text for text in asked)
    assert all(text.strip() in "".join(asked) for text in said[: summary["turns"]])
    assert FACT in model.requests[-1].text


def test_a_summary_lasts_when_a_host_keeps_only_the_messages():
    model = ScriptedModel(talkative)
    host = StateGraph(MessagesState).add_node("agent", create_agent(model, budget=WINDOW))
    talk(host.add_edge(START, "agent").compile(InMemorySaver()))
    assert FACT in model.requests[-1].text and sum(map(is_summary, model.requests)) <= 6


def test_when_summing_up_fails_both_are_told_and_the_model_can_search():
    def reply(request):
        if is_summary(request):
            return RuntimeError("down")
        last = request.messages[-1]
        if last.text.endswith("Which locker?"):
            return call("read_more", search="LOCKER number")
        return last.text if last.type == "tool" else talkative(request)

    model = ScriptedModel(reply)
    agent = create_agent(model, budget=WINDOW, checkpointer=InMemorySaver())
    notices = [step["text"] for result in talk(agent, turns=10) for step in steps(result, "notice")]
    assert "could not be summed up: down" in notices[0]
    assert (
        "could not be summed up" in model.requests[-1].text and FACT not in model.requests[-1].text
    )
    assert FACT in agent.invoke("Which locker?", THREAD)["answer"]


@pytest.mark.parametrize(("trigger", "is_in_time"), [(6, True), (18, False)])
def test_the_users_own_summaries_replace_ours_while_they_keep_the_prompt_small(trigger, is_in_time):
    model, theirs = ScriptedModel(talkative), ScriptedModel(lambda _: "They talked.")
    summarise = SummarizationMiddleware(theirs, trigger=("messages", trigger), keep=("messages", 2))
    results = talk(
        create_agent(model, budget=WINDOW, middleware=[summarise], checkpointer=InMemorySaver()),
        turns=12,
    )
    assert any(map(is_summary, model.requests)) != is_in_time
    assert "They talked." in model.requests[-1].text
    assert results[-1]["thread_usage"]["model_calls"] == len(model.requests) + len(theirs.requests)


def test_the_model_pages_through_a_cut_result_with_a_tool_that_joins_only_then():
    log = "".join(f"line {number}\n" for number in range(400))

    def read_on(request):
        place = re.search(r"message=(\d+) and start=(\d+)", request.messages[-1].text)
        return call("read_more", message=int(place[1]), start=int(place[2])) if place else "Read."

    def read_log() -> str:
        return log

    model = ScriptedModel([call("read_log"), *[read_on] * 9])
    result = create_agent(model, [read_log], budget=Budget(max_observation_chars=1000)).invoke(
        "Go."
    )
    assert "".join(text.partition("\n[Cut")[0] for text in observations(result)) == log
    assert [len(request.options["tools"]) for request in model.requests[:2]] == [1, 2]
    assert result["messages"][2].text == log


def overflowing(limit, then):
    def reply(request):
        is_long = (
            len(str([(m.content, getattr(m, "tool_calls", "")) for m in request.messages])) > limit
        )
        return ValueError("context_length_exceeded") if is_long else then(request)

    return ScriptedModel(reply)


@pytest.mark.parametrize("window", [4000, None], ids=["known window", "overflow errors"])
def test_an_overlong_question_is_refused_alone(window):
    model = overflowing(15_000, lambda request: FACT if is_summary(request) else "Noted.")
    agent = create_agent(model, budget=Budget(context_window=window), checkpointer=InMemorySaver())
    agent.invoke(FACT, THREAD)
    with pytest.raises(ProviderError, match="do not fit"):
        agent.invoke("word " * 50_000, THREAD)
    result = agent.invoke("Never mind.", THREAD)
    assert result["answer"] == "Noted." and "too long" in steps(result, "notice")[0]["text"]
    assert model.requests[-1].messages[1].text.endswith(FACT)
    assert any(len(request.text) > 15_000 for request in model.requests) == (window is None)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (call("echo", text="word " * 9000), "answered"),
        (calls(*(call("echo", text=f"{n}", times=4000) for n in range(60))), "answered"),
        (calls(*(call("echo", text=f"{n}", times=400) for n in range(300))), "context_window"),
    ],
    ids=["long arguments", "sixty results", "too many results"],
)
def test_a_step_that_overflows_the_window_still_ends_in_an_answer(step, reason):
    def echo(text: str, times: int = 0) -> str:
        return text * times

    model = overflowing(30_000, lambda r: "Done." if r.messages[-1].type == "tool" else step)
    result = create_agent(model, [echo]).invoke("Go.")
    assert result["stop_reason"] == reason and result["answer"]


def test_the_tool_that_reads_on_is_counted_before_the_prompt_is_fitted():
    class Local(ScriptedModel):  # any tool at all brings its long worked examples
        @property
        def _llm_type(self):
            return "reactgraph-local"

    model = Local("Fine.", repeat=True)
    agent = create_agent(model, budget=Budget(context_window=5000), checkpointer=InMemorySaver())
    turns = [("user", "Go on."), ("assistant", "word " * 100)] * 18
    for _ in range(3):
        agent.invoke({"messages": [*turns, ("user", "Thanks.")]}, THREAD)
    assert sum(map(is_summary, model.requests)) >= 2
    assert max(estimate_tokens(request.messages) for request in model.requests) < 5000
