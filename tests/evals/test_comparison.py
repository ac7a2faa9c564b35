import pytest

from reactgraph import create_agent
from reactgraph.evals import compare, evaluate
from reactgraph.testing import ScriptedModel, call

from support.agents import add, lookup

ROWS = [{"question": str(number), "answer": number} for number in range(40)]


def missing(*numbers):
    return lambda question: "no idea" if int(question) in numbers else question


def test_two_agents_are_paired_question_by_question():
    report = evaluate({"old": missing(*range(12)), "new": missing(0, 39)}, ROWS)
    (comparison,) = report.comparisons
    assert comparison["fixed"] == [str(id) for id in range(2, 13)]
    assert comparison["broke"] == ["40"]
    # With one more gain and loss: 10/42, give or take 1.96 * sqrt((14/42 - (10/42)**2) / 42).
    expected = {"difference": 0.25, "low": 0.0790, "high": 0.3972}
    assert comparison["scores"]["exact"] == pytest.approx(expected, abs=1e-4)
    for view in (report.to_table(), report.to_html()):
        assert "+25.0 points (95% interval +7.9 to +39.7): better" in view
    assert "40. 39  39 -> no idea" in report.to_table()


def test_files_are_paired_by_question_and_not_by_position(tmp_path, caplog):
    evaluate(missing(3), ROWS[:10], results=tmp_path / "a.jsonl")
    evaluate(missing(), ROWS[19:1:-1], results=tmp_path / "b.jsonl")
    report = compare(tmp_path / "a.jsonl", tmp_path / "b.jsonl")
    (comparison,) = report.comparisons
    assert (comparison["questions"], comparison["fixed"], comparison["broke"]) == (8, ["17"], [])
    assert "could be chance" in report.to_table()
    assert caplog.messages == ["Only 8 questions are in both runs, of 10 before and 18 after."]


def test_a_scorer_that_changed_is_not_compared(caplog):
    before, after = (
        evaluate(missing(), ROWS, scorers={"exact": "exact", "mine": scorer})
        for scorer in (lambda answer, example: 0, lambda answer, example: 1)
    )
    (comparison,) = compare(before, after).comparisons
    assert (list(comparison["scores"]), comparison["fixed"]) == (["exact"], [])
    assert "mine" in caplog.text


def test_runs_with_nothing_in_common_are_refused():
    with pytest.raises(ValueError, match="share no question"):
        compare(evaluate(missing(), ROWS[:2]), evaluate(missing(), ROWS[2:4]))


def test_a_fall_in_partial_credit_is_explained_row_by_row():
    rows = [{"question": name, "answer": "one two three four"} for name in "abc"]
    later = {"a": "one two", "b": "one two three", "c": "one"}
    report = compare(evaluate(lambda _: "one two three", rows), evaluate(later.get, rows))
    (comparison,) = report.comparisons
    assert (comparison["broke"], comparison["moved"]) == ([], ["3", "1"])
    assert "3. c  one two three -> one" in report.to_table()
    assert "0 rose and 2 fell" in report.to_html()


@pytest.mark.parametrize("is_older", [False, True])
def test_a_row_is_not_fixed_by_editing_its_calls(is_older):
    def run(calls):
        agent = create_agent(ScriptedModel([call("add", a=1, b=1), "2"]), [add, lookup])
        return evaluate(agent, [{"question": "1 + 1?", "answer": 2, "must_call": calls}])

    before = run("lookup")
    if is_older:
        before.results[0].criteria.clear()
    report = compare(before, run("add"))
    (comparison,) = report.comparisons
    assert (comparison["fixed"], list(comparison["scores"])) == ([], ["exact", "f1"])
    assert "The score calls is left out for 1 row edited between the runs: 1." in report.to_html()


def test_the_page_has_the_warnings_and_a_setting_that_was_unset():
    before = evaluate(missing(), ROWS[:3], settings={"system_prompt": None})
    page = compare(before, evaluate(missing(), ROWS[:2], settings={"system_prompt": 7})).to_html()
    assert "Only 2 questions are in both runs" in page
    assert "system_prompt</th><td>not set</td><td>7</td>" in page
