import threading

import pytest
from langchain_core.messages import AIMessage

from reactgraph import Budget, Prompts, Reflexion, Strategy, create_agent, simulated_action
from reactgraph.evaluators import grounded
from reactgraph.graphs.strategies.voting import majority
from reactgraph.testing import ScriptedModel, call

from support.agents import add, both_ways, invoke, steps
from support.local import Local

STRENGTHS = simulated_action("AnalyzeStrengths", "List a company's strengths.")


def said(*answers):
    return [f"Thought: Let me see.\nFinal Answer: {answer}" for answer in answers]


def build(strategy, replies, tools=(add,), **settings):
    model = ScriptedModel(replies)
    return model, create_agent(model, tools, strategy=strategy, **settings)


def chosen(result):
    return [step["name"] for step in steps(result, "strategy")]


def costly(text):
    usage = {"input_tokens": 70, "output_tokens": 60, "total_tokens": 130}
    return AIMessage(text, usage_metadata=usage)


@both_ways
def test_direct_is_one_call_with_no_tools(run):
    model, agent = build("direct", ["Paris"])
    assert run(agent, "Capital?")["answer"] == "Paris"
    [request] = model.requests
    assert "tools" not in request.options and "Add two numbers" not in request.text


@both_ways
def test_cot_keeps_the_thought_out_of_the_answer_and_shows_examples(run):
    example = "Q: 1 + 1?\nThought: One and one.\nFinal Answer: 2"
    model, agent = build("cot", said("4"), prompts=Prompts(examples=[example]))
    result = run(agent, "2 + 2?")
    assert (result["answer"], steps(result, "thought")[0]["text"]) == ("4", "Let me see.")
    [request] = model.requests
    assert example in request.text and "tools" not in request.options


@both_ways
def test_cot_sc_takes_the_majority_of_five_normalised_answers(run):
    _, agent = build("cot-sc", said("7", "$1,200.00", "7", "It is 1200.", "1200"))
    result = run(agent, "How much?")
    [vote] = steps(result, "vote")
    assert (vote["votes"], vote["samples"], result["usage"]["model_calls"]) == (3, 5, 5)
    assert "200" in result["answer"]
    assert [message.type for message in result["messages"]] == ["human", "ai"]


@pytest.mark.parametrize(
    ("one", "other", "votes"),
    [
        ("The Nile.", "nile", 2),
        ("１２", "12", 2),
        ("3 + 4 = 7", "7", 2),
        ("5", "-5", 1),
        ("1.5", "15", 1),
        ("C", "C++", 1),
        ("7 is prime", "7 is not prime", 1),
        ("5 March 2024", "5 April 2024", 1),
        ("3 million", "3 billion", 1),
        ("Alice, by 3 points", "Bob, by 3 points", 1),
    ],
)
def test_only_answers_that_agree_share_a_vote(one, other, votes):
    result = invoke(build(Strategy("cot-sc", samples=2), said(one, other))[1], "Q?")
    assert steps(result, "vote")[0]["votes"] == votes


def test_samples_run_side_by_side():
    everyone = threading.Barrier(5, timeout=10)

    def reply(request):
        everyone.wait()
        return said("4")[0]

    assert build("cot-sc", reply)[1].invoke("Q?")["answer"] == "4"


async def test_async_samples_run_side_by_side():
    started_at_end = []

    class Watched(ScriptedModel):
        async def _agenerate(self, *args, **kwargs):
            result = await super()._agenerate(*args, **kwargs)
            started_at_end.append(len(self.requests))
            return result

    await create_agent(Watched(said(*"44444"), delay=0.3), strategy="cot-sc").ainvoke("Q?")
    assert started_at_end == [5] * 5


@both_ways
def test_react_cot_sc_does_not_vote_when_react_answers(run):
    result = run(build("react-cot-sc", [call("add", a=2, b=2), "4"])[1], "Q?")
    assert (result["answer"], result["usage"]["model_calls"], chosen(result)) == ("4", 2, [])


@both_ways
def test_react_cot_sc_votes_when_react_ends_without_an_answer(run):
    replies = [call("add", a=1, b=1), call("add", a=1, b=2), *said(*"44455")]
    result = run(build("react-cot-sc", replies, budget=Budget(max_iterations=2))[1], "Q?")
    assert (result["answer"], result["stop_reason"]) == ("4", "answered")
    assert (chosen(result), result["usage"]["model_calls"]) == (["cot-sc"], 7)


@both_ways
@pytest.mark.parametrize(
    ("samples", "backs_off"), [("44412", False), ("4412", False), ("44123", True), ("123", True)]
)
def test_cot_sc_react_acts_only_when_the_majority_is_under_half(run, samples, backs_off):
    replies = [*said(*samples), call("add", a=4, b=5), "9"]
    result = run(build(Strategy("cot-sc-react", len(samples)), replies)[1], "Q?")
    assert (result["answer"], chosen(result)) == (("9", ["react"]) if backs_off else ("4", []))
    assert result["usage"]["model_calls"] == len(samples) + 2 * backs_off


@both_ways
def test_fewer_samples_are_drawn_on_a_small_budget(run):
    budget = Budget(max_total_tokens=500)
    _, agent = build(Strategy("cot-sc", 20), lambda request: costly(*said("4")), budget=budget)
    result = run(agent, "Q?")
    assert result["answer"] == "4"
    assert 1 < steps(result, "vote")[0]["samples"] == result["usage"]["model_calls"]
    assert result["usage"]["input_tokens"] + result["usage"]["output_tokens"] <= 500


@both_ways
def test_one_budget_covers_the_samples_of_every_attempt(run):
    _, agent = build(
        "cot-sc",
        lambda request: costly(*said("4")),
        budget=Budget(max_total_tokens=1800),
        reflexion=Reflexion(lambda attempt: False, max_attempts=9),
    )
    result = run(agent, "Q?")
    assert (result["answer"], result["stop_reason"]) == ("4", "token_budget")
    assert len(steps(result, "vote")) > 1
    assert result["usage"]["input_tokens"] + result["usage"]["output_tokens"] <= 1800


@both_ways
@pytest.mark.parametrize(
    ("replies", "reflexion", "name"),
    [
        (["4"], None, "direct"),
        (said("4"), None, "cot"),
        ([call("add", a=2, b=2), "4"], None, "react"),
        (["5", "critique", "4"], Reflexion(lambda attempt: attempt.answer == "4"), "reflexion"),
    ],
)
def test_auto_records_its_choice_and_spends_no_call_on_it(run, replies, reflexion, name):
    model, agent = build("auto", replies, reflexion=reflexion)
    result = run(agent, "Q?")
    assert (result["answer"], chosen(result)) == ("4", [name])
    assert result["usage"]["model_calls"] == len(replies)
    assert "cheapest way" in model.requests[0].text


@both_ways
def test_a_simulated_action_is_marked_paid_for_and_no_evidence(run):
    replies = ["Action: AnalyzeStrengths[Acme]", "It has 73 shops.", "Final Answer: 73 shops"]
    model, agent = build(
        "react", replies, [STRENGTHS], protocol="text", reflexion=Reflexion(grounded, 1)
    )
    result = run(agent, "Assess Acme.")
    assert "List a company's strengths." in model.requests[1].text
    assert steps(result, "action")[0]["simulated"] and steps(result, "observation")[0]["simulated"]
    [message] = [each for each in result["messages"] if each.type == "tool"]
    assert "Simulated" in message.text and "73 shops" in message.text
    assert result["usage"]["model_calls"] == 3
    assert steps(result, "verdict")[0]["support"] == [{"claim": "73", "source": None}]


@both_ways
def test_a_simulated_action_is_not_run_past_the_budget(run):
    usage = {"input_tokens": 900, "output_tokens": 60, "total_tokens": 960}
    reply = call("AnalyzeStrengths", data="Acme").model_copy(update={"usage_metadata": usage})
    model, agent = build("react", [reply], [STRENGTHS], budget=Budget(max_total_tokens=1000))
    assert (run(agent, "Q?")["stop_reason"], len(model.requests)) == ("token_budget", 1)


def test_wrong_settings_are_refused():
    with pytest.raises(ValueError, match="cot-sc"):
        build("tree", [])
    with pytest.raises(ValueError, match="samples"):
        Strategy("cot-sc", samples=0)


def test_the_local_model_cannot_end_a_chain_of_thought_without_its_answer():
    model = Local(["Thought: 6 + 7\nFinal Answer: 13"])
    create_agent(model, strategy="cot").invoke("6 + 7?")
    assert '"Thought:" text "\\n" "Final Answer:" text' in model.requests[0].options["grammar"]
    other = ScriptedModel(["Final Answer: 13"])
    create_agent(other, strategy="cot").invoke("6 + 7?")
    assert "grammar" not in other.requests[0].options


def test_a_tied_vote_goes_to_the_number_that_most_samples_give():
    assert majority(["He has 4 left", "She makes 18 a day", "It earns her 18"]) == (1, 1)
