import pytest
from langchain_core.exceptions import ModelAuthenticationError

from reactgraph import ProviderError, Verdict, create_agent
from reactgraph.evals import Report, evaluate
from reactgraph.evaluators import Judge, PythonTests, grounded
from reactgraph.testing import ScriptedModel, call

from support.agents import add

ROWS = [{"question": "Can I get a refund?", "answer": "You can get a refund."}]
DENIAL = "You can not get a refund."


def test_a_judge_fails_the_opposite_answer_and_says_why():
    model, long = (
        ScriptedModel("It denies <the> refund.\nFAIL"),
        f"{'a ' * 4000}{DENIAL}{' b' * 4000}",
    )
    report = evaluate(lambda _: long, ROWS, scorers=Judge("It is true, and kind.", model))
    assert (report.results[0].scores, report.results[0].outcome) == ({"judge": 0}, "wrong")
    for part in ("It is true, and kind.", "A right answer is: You can get a refund.", DENIAL):
        assert part in model.requests[0].text
    assert "It denies &lt;the&gt; refund." in report.to_html()
    assert report.summary["agent"]["judging"]["model_calls"] == 1


def test_one_model_judges_every_agent_and_is_not_charged_to_them():
    first = ScriptedModel(lambda request: "PASS" if "Rubric:" in request.text else "Yes.")
    agents = {"a": create_agent(first), "b": create_agent(ScriptedModel("Yes."))}
    report = evaluate(agents, ROWS, scorers=["judge", "judge:Kind.", "judge:Short."])
    assert report.results[1].scores == {"judge": 1, "judge_2": 1, "judge_3": 1}
    assert (len(first.requests), report.summary["a"]["total"]["model_calls"]) == (7, 1)


def test_a_judge_with_no_verdict_is_an_error_and_is_asked_again(tmp_path):
    judge, agent = ScriptedModel(["Hard to say.", "PASS"]), create_agent(ScriptedModel("Yes."))
    arguments = {"scorers": Judge("Kind.", judge), "results": tmp_path / "r.jsonl"}
    assert "neither PASS nor FAIL" in evaluate(agent, ROWS, **arguments).results[0].error
    assert evaluate(agent, ROWS, **arguments).results[0].outcome == "right"


def test_saved_answers_are_judged_again_only_under_a_new_rubric(tmp_path):
    judge, path = ScriptedModel(["Kind. PASS", "Long. FAIL"]), tmp_path / "r.jsonl"
    agent, reasons = create_agent(ScriptedModel("Yes.")), []
    for rubric in ("Kind.", "Kind.", "Short."):
        evaluate(agent, ROWS, scorers=Judge(rubric, judge), results=path)
        reasons.append(Report.load(path).results[0].verdicts["judge"]["reason"])
    assert reasons == ["Kind. PASS", "Kind. PASS", "Long. FAIL"]
    assert Report.load(path).settings["rubrics"] == {"judge": "Short."}


def test_a_judge_whose_key_is_refused_ends_the_run_and_the_answer_is_saved(tmp_path):
    judge = Judge("Kind.", ScriptedModel(ModelAuthenticationError("no")))
    with pytest.raises(ProviderError):
        evaluate(lambda _: "Yes.", ROWS * 2, scorers=judge, results=tmp_path / "r.jsonl")
    assert [each.answer for each in Report.load(tmp_path / "r.jsonl").results] == ["Yes."]


def test_a_judge_needs_a_model_and_a_rubric_or_an_answer():
    with pytest.raises(ValueError, match="needs a model"):
        evaluate(lambda _: "", ROWS, scorers="judge:Kind.")
    with pytest.raises(ValueError, match="row 1: there is no 'answer'"):
        evaluate(create_agent(ScriptedModel([])), [{"question": "Q"}], scorers="judge")


@pytest.mark.parametrize(
    ("verdict", "score", "outcome"),
    [
        (Verdict(True, score=0.2), 0.2, "right"),
        (Verdict(False, score=1), 1, "wrong"),
        (Verdict(False), 0, "wrong"),
        (Verdict("no", score=1), 0, "error"),
    ],
)
def test_a_verdict_keeps_both_its_score_and_its_word(verdict, score, outcome):
    (result,) = evaluate(lambda _: "", ROWS, scorers={"own": lambda a, e: verdict}).results
    assert (result.scores["own"], result.outcome) == (score, outcome)


def test_any_evaluator_of_reflexion_is_a_scorer():
    async def used_a_tool(attempt):
        return [message.type for message in attempt.messages] == ["human", "ai", "tool", "ai"]

    agent = create_agent(ScriptedModel([call("add", a=20, b=22), "42, or 77"]), [add])
    scorers = [grounded, "grounded", used_a_tool]
    (result,) = evaluate(agent, [{"question": "Sum?"}], scorers=scorers).results
    assert result.scores == {"grounded": 0.5, "used_a_tool": 1}
    assert "77" in result.verdicts["grounded"]["reason"]


def test_other_tests_do_not_get_the_old_scores(tmp_path):
    def score(tests):
        arguments = {"scorers": {"tests": PythonTests(tests)}, "results": tmp_path / "r.jsonl"}
        return evaluate(lambda _: "def f(): return 1", ROWS, **arguments).results[0].scores["tests"]

    assert (score("assert f() == 1"), score("assert f() == 2")) == (1, 0)
