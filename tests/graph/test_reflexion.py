import asyncio
import threading

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from reactgraph import Budget, Reflexion, Verdict, create_agent
from reactgraph.evaluators import Judge, PythonTests
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, assert_well_paired, both_ways, invoke, lookup, steps

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def is_right(attempt):
    return Verdict(attempt.answer == "right", f"evidence against {attempt.answer}")


def build(replies, evaluator=is_right, attempts=3, tools=(add, lookup), **settings):
    model = ScriptedModel(replies)
    return model, create_agent(model, tools, reflexion=Reflexion(evaluator, attempts), **settings)


def purposes(result):
    return [step["purpose"] for step in steps(result, "model_call")]


@both_ways
def test_a_first_pass_costs_no_extra_call(run):
    model, agent = build(["right"])
    result = run(agent, "Q?")
    assert (result["answer"], result["stop_reason"]) == ("right", "answered")
    assert len(model.requests) == result["usage"]["model_calls"] == 1


@both_ways
def test_the_attempt_and_the_evidence_reach_the_critique(run):
    code = "```python\ndef first(items):\n    return items[0]\n```"
    fixed = "```python\ndef first(items):\n    return items[0] if items else None\n```"
    tests = PythonTests("def test_empty():\n    assert first([]) is None")
    model, agent = build([call("lookup", query="lists"), code, "Guard line 2.", fixed], tests)
    result = run(agent, "Write first().")
    for part in ("Write first().", "found lists", code, "test_empty failed: IndexError", "line 2"):
        assert part in model.requests[2].text
    assert purposes(result) == ["step", "step", "critique", "step"]
    assert result["answer"] == result["messages"][-1].text == fixed
    assert_well_paired(result["messages"])


@both_ways
@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_fresh_attempt_gets_the_question_and_the_last_three_critiques(run, protocol):
    failures = [text for n in range(4) for text in (f"Final Answer: draft{n}", f"critique{n}")]
    model, agent = build(
        [*failures, "Final Answer: right"], lambda a: a.answer == "right", 5, protocol=protocol
    )
    assert run(agent, "The question?")["answer"] == "right"
    prompt = model.requests[-1].text
    assert "The question?" in prompt and "draft" not in prompt
    assert [f"critique{n}" in prompt for n in range(4)] == [False, True, True, True]


@both_ways
def test_the_evaluator_sees_only_its_own_attempt(run):
    seen = []
    replies = [call("lookup", query="old"), "wrong", "critique", "right"]
    run(build(replies, lambda attempt: seen.append(attempt) or is_right(attempt))[1], "Q?")
    assert [(each.number, each.question) for each in seen] == [(1, "Q?"), (2, "Q?")]
    assert [any(m.type == "tool" for m in each.messages) for each in seen] == [True, False]


@both_ways
@pytest.mark.parametrize(
    ("scores", "best"),
    [((0.2, 0.9, 0.5), "b"), ((None, None, None), "c"), ((0, None, None), "a"), ((1, 1, 0), "b")],
)
def test_the_best_attempt_is_returned_when_none_passes(run, scores, best):
    _, agent = build(["a", "x", "b", "x", "c"], lambda a: Verdict(False, "", scores[a.number - 1]))
    result = run(agent, "Q?")
    assert (result["answer"], result["stop_reason"]) == (best, "max_attempts")
    assert result["messages"][-1].text == best
    assert result["usage"]["model_calls"] == 5


@both_ways
def test_a_stalled_attempt_is_criticised_and_the_next_has_its_own_iterations(run):
    replies = [
        call("add", a=1, b=1),
        call("add", a=1, b=2),
        "critique",
        call("add", a=1, b=3),
        "right",
    ]
    model, agent = build(replies, budget=Budget(max_iterations=2))
    assert run(agent, "Q?")["stop_reason"] == "answered"
    assert "the limit on steps was reached" in model.requests[2].text


async def crash_later(attempt):
    raise KeyError("oops")


@both_ways
@pytest.mark.parametrize(
    "evaluator",
    [lambda a: 1 / 0, crash_later, lambda a: None, lambda a: "wrong", lambda a: Verdict("no")],
)
def test_a_broken_evaluator_is_never_a_pass(run, evaluator):
    result = run(build(["right"], evaluator, 1)[1], "Q?")
    assert (result["answer"], result["stop_reason"]) == ("right", "max_attempts")
    assert "the evaluator failed" in steps(result, "verdict")[0]["text"]


@both_ways
def test_an_async_evaluator(run):
    async def evaluator(attempt):
        await asyncio.sleep(0)
        return is_right(attempt)

    assert run(build(["wrong", "critique", "right"], evaluator)[1], "Q?")["answer"] == "right"


def ask_person(attempt):
    return Verdict(**interrupt(attempt.answer))


async def ask_person_async(attempt):
    return ask_person(attempt)


@both_ways
@pytest.mark.parametrize("evaluator", [ask_person, ask_person_async])
def test_a_person_grades_each_attempt(run, evaluator):
    model, agent = build(["one", "critique", "two"], evaluator, checkpointer=InMemorySaver())
    paused = run(agent, "Q?", THREAD)
    assert (paused["__interrupt__"][0].value, paused["answer"]) == ("one", None)
    paused = run(agent, Command(resume={"passed": False, "feedback": "too curt"}), THREAD)
    assert paused["__interrupt__"][0].value == "two"
    assert "too curt" in model.requests[1].text
    result = run(agent, Command(resume={"passed": True}), THREAD)
    assert (result["answer"], len(model.requests)) == ("two", 3)


@both_ways
def test_a_retry_gets_the_result_of_an_approved_call_and_does_not_repeat_it(run):
    sent = []

    def send(to: str) -> str:
        """Send a letter."""
        sent.append(to)
        return "sent"

    same = AIMessage("", tool_calls=[{"name": "send", "args": {"to": "Ada"}, "id": "same"}])
    replies = [same, "wrong", "critique", same, "right"]
    _, agent = build(replies, tools=[send], approve=["send"], checkpointer=InMemorySaver())
    run(agent, "Q?", THREAD)
    result = run(agent, APPROVE, THREAD)
    assert (result["answer"], sent) == ("right", ["Ada"])
    assert [step.get("reused") for step in steps(result, "observation")] == [None, True]


@both_ways
@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"max_total_tokens": 2500}, "token_budget"),
        ({"max_cost": 0.0025, "prices": {"input": 1, "output": 1}}, "cost_budget"),
    ],
)
def test_one_budget_covers_every_attempt(run, limit, reason):
    usage = {"input_tokens": 300, "output_tokens": 100, "total_tokens": 400}
    _, agent = build(
        lambda request: AIMessage("wrong", usage_metadata=usage),
        attempts=50,
        budget=Budget(**limit),
    )
    result = run(agent, "Q?")
    assert (result["answer"], result["stop_reason"]) == ("wrong", reason)
    assert "critique" in purposes(result)
    assert 400 * len(purposes(result)) <= 2500


@both_ways
def test_no_critique_is_written_unless_the_retry_can_be_paid_for(run):
    usage = {"input_tokens": 650, "output_tokens": 50, "total_tokens": 700}
    _, agent = build(
        [AIMessage("wrong", usage_metadata=usage)], budget=Budget(max_total_tokens=1000)
    )
    result = run(agent, "Q?")
    assert (result["stop_reason"], purposes(result)) == ("token_budget", ["step"])


@both_ways
def test_the_time_limit_covers_the_evaluator(run):
    release = threading.Event()
    _, agent = build(["draft"], lambda attempt: release.wait(20), budget=Budget(timeout=0.5))
    try:
        assert run(agent, "Q?")["stop_reason"] == "timeout"
    finally:
        release.set()


@both_ways
def test_a_later_turn_starts_at_the_first_attempt(run):
    _, agent = build(["wrong", "critique", "right"] * 2, attempts=2, checkpointer=InMemorySaver())
    run(agent, "First?", THREAD)
    result = run(agent, "Second?", THREAD)
    assert (result["answer"], result["usage"]["model_calls"]) == ("right", 3)


@both_ways
def test_a_judge_gets_the_rubric_and_is_paid_for(run):
    judge = ScriptedModel(["It names no source.\nFAIL", "Good.\nPASS"])
    model, agent = build(["one", "critique", "two"], Judge("Names a source.", judge))
    result = run(agent, "Q?")
    assert "Names a source." in judge.requests[0].text
    assert "It names no source." in model.requests[1].text
    assert purposes(result) == ["step", "judge", "critique", "step", "judge"]
    assert result["usage"]["model_calls"] == 5


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ("Fine.\n**PASS**", True),
        ("Verdict: pass.", True),
        ("回答正确。\n结论：PASS", True),
        ("PASS\nIt is fine.", True),
        ("It does not PASS", False),
        ("PASS would be wrong here, as it names no source.", False),
        ("I cannot tell.", False),
        ("", False),
    ],
)
def test_only_a_clear_pass_from_a_judge_counts(reply, passed):
    result = invoke(build(["answer", reply], Judge("Is right."), 1)[1], "Q?")
    assert steps(result, "verdict")[0]["passed"] is passed


def test_wrong_settings_are_refused():
    with pytest.raises(TypeError, match="must be a function"):
        Reflexion("grounded")
    with pytest.raises(ValueError, match="max_attempts"):
        Reflexion(is_right, max_attempts=0)
