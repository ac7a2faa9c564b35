import json
import shutil
import threading
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import ProviderError, create_agent
from reactgraph.evals import Report, ResumeError, evaluate, load_examples
from reactgraph.testing import ScriptedModel, call

from support.agents import add
from support.traces import step

ROWS = [{"question": f"Say {number}", "answer": number} for number in range(6)]
FIXTURE = Path(__file__).parents[1] / "fixtures" / "eval-results-v1.jsonl"


class Echo:
    """Answers rightly, but raises `error` at one question."""

    def __init__(self, fails_at=None, error=None):
        self.asked, self.fails_at, self.error = [], fails_at, error

    def __call__(self, question):
        self.asked.append(number := int(question.split()[-1]))
        if number == self.fails_at:
            raise self.error
        return number


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.jsonl"


def test_an_agent_is_scored_and_metered():
    model = ScriptedModel([call("add", a=0, b=0), "0", "wrong"])
    agent = create_agent(model, [add], checkpointer=InMemorySaver())
    summary = evaluate(agent, ROWS, limit=2).summary["agent"]
    assert summary["scores"]["exact"]["mean"] == 0.5
    assert summary["stop_reasons"] == {"answered": 2}
    assert (summary["total"]["model_calls"], summary["total"]["tool_calls"]) == (3, 1)
    assert summary["total"]["cost"] is None
    assert "Say 0" not in model.requests[-1].text


def test_a_paused_agent_has_no_answer():
    model = ScriptedModel([call("add", a=0, b=0)])
    agent = create_agent(model, [add], approve=["add"], checkpointer=InMemorySaver())
    report = evaluate(agent, ROWS, limit=1)
    assert (report.results[0].stop_reason, report.results[0].scores["exact"]) == ("paused", 0)
    assert "Ended: paused" in report.to_html()


def test_an_interrupted_run_resumes_past_a_torn_line(path):
    with pytest.raises(KeyboardInterrupt):
        evaluate(Echo(3, KeyboardInterrupt()), ROWS, results=path)
    path.write_bytes(path.read_bytes()[:-20])
    report = evaluate(again := Echo(), ROWS, results=path)
    assert again.asked == [2, 3, 4, 5]
    assert Report.load(path).to_dict() == report.to_dict()


def test_a_failure_scores_zero_and_is_retried(path):
    report = evaluate(Echo(1, RuntimeError("down")), ROWS, results=path)
    assert report.summary["agent"]["stop_reasons"] == {"answered": 5, "error": 1}
    assert report.summary["agent"]["scores"]["exact"]["mean"] == pytest.approx(5 / 6)
    assert report.results[1].error == "RuntimeError: down"
    assert evaluate(again := Echo(), ROWS, results=path).summary["agent"]["errors"] == 0
    assert again.asked == [1]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_refused_key_ends_the_run(concurrency):
    with pytest.raises(ProviderError):
        evaluate(Echo(0, ProviderError("no", "bad_key")), ROWS, concurrency=concurrency)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"model": "b"}}, "model was 'a' and is now 'b'"),
        ({"scorers": "numeric"}, "scorers was"),
        ({"seed": 1}, "seed was None"),
        ({"examples": [{"question": "Say 0", "answer": 9}]}, "question 1 has changed"),
    ],
)
def test_other_settings_are_refused(path, change, message):
    arguments = {"examples": ROWS, "results": path, "settings": {"model": "a"}, "limit": 1}
    evaluate(Echo(), **arguments)
    saved = path.read_bytes()
    with pytest.raises(ResumeError, match=message):
        evaluate(Echo(), **{**arguments, **change})
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "not a results file"),
        ('{"question": "A?"}\n', "not a results file"),
        ('{"format": "reactgraph-eval", "version": 2, "settings": {}}\n', "version 2"),
        ('{"format": "reactgraph-eval", "version": 1, "settings": {}}\n{}\n', "line 2"),
    ],
)
def test_other_files_are_left_alone(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        evaluate(Echo(), ROWS, results=path)
    assert path.read_text() == text


def test_a_version_1_file_resumes(path):
    shutil.copy(FIXTURE, path)
    report = evaluate(again := Echo(), ROWS, results=path, limit=3)
    assert again.asked == [2]
    assert [result.answer for result in report.results] == ["0", "seven", "2"]
    assert "rg-is-observation" in report.to_html()


def test_a_seed_picks_a_sample_that_a_higher_limit_extends():
    evaluate(few := Echo(), ROWS, seed=1, limit=3)
    evaluate(more := Echo(), ROWS, seed=1)
    assert few.asked == more.asked[:3] != [0, 1, 2]
    assert sorted(more.asked) == list(range(6))


def test_questions_run_side_by_side_and_are_reported_in_order():
    together = threading.Barrier(3, timeout=10)
    report = evaluate(lambda question: (together.wait(), question[-1])[1], ROWS, concurrency=3)
    assert [result.answer for result in report.results] == list("012345")


def test_a_bad_row_beyond_the_limit_is_found_before_any_call():
    with pytest.raises(ValueError, match="row 7: there is no 'answer'"):
        evaluate(agent := Echo(), [*ROWS, {"question": "Say 7"}], limit=1)
    assert not agent.asked


def test_own_scorers():
    def half(answer, example):
        return {"0": 0.5, "1": 7}[example.answer]

    first, second = evaluate(Echo(), ROWS, scorers=[half, "exact"], limit=2).results
    assert first.scores == {"half": 0.5, "exact": 1}
    assert second.scores == {"half": 0, "exact": 1}
    assert "from 0 to 1, not 7" in second.error
    with pytest.raises(TypeError, match=r"\(answer, example\)"):
        evaluate(Echo(), ROWS, scorers=lambda answer, example, more: True)
    (result,) = evaluate(Echo(), ROWS, scorers=lambda answer: answer == "0", limit=1).results
    assert "take (answer, example)" in result.error


def test_text_stays_text():
    odd = "<script>x</script>\x1b[2J\ud800"
    rows = [{"id": odd, "question": odd, "answer": odd}]
    report = evaluate({odd: lambda _: odd}, rows, scorers={odd: "exact"}, settings={odd: odd})
    assert "<script" not in report.to_html(odd)
    assert b"\x1b" not in (report.to_table() + report.to_html()).encode()
    assert json.loads(json.dumps(report.to_dict()))["results"][0]["answer"] == odd


def test_a_failed_question_keeps_what_it_did_and_spent(path):
    error = ProviderError("No credit at postgresql://me:Zq81mmT4w@db/x", "quota")
    error.steps = [step("observation", name="stock", status="error", text="17 on the shelf")]
    error.usage = {
        "model_calls": 1,
        "tool_calls": 1,
        "input_tokens": 9,
        "output_tokens": 2,
        "cost": 0.5,
    }
    with pytest.raises(ProviderError):
        evaluate(Echo(0, error), ROWS, results=path)
    report = Report.load(path)
    summary = report.summary["agent"]
    assert (summary["total"]["cost"], summary["errors"], summary["tool_errors"]) == (0.5, 1, 1)
    assert "17 on the shelf" in report.to_html() and "Zq81mmT4w" not in path.read_text()


def test_old_answers_are_scored_again(path):
    path.write_text(FIXTURE.read_text().replace('"answer": "0"', '"answer": "-0"'))
    assert Report.load(path).results[0].scores == {"exact": 0, "f1": pytest.approx(2 / 3)}
    assert evaluate(again := Echo(), ROWS, results=path, limit=2).results[0].scores["exact"] == 0
    assert not again.asked
    assert json.loads(path.read_text().splitlines()[1])["scores"]["exact"] == 0


def test_old_answers_are_scored_against_the_right_column(path):
    rows = [{"question": "Say 0", "answer": 7, "ground_truth": 0}]
    evaluate(Echo(), load_examples(rows, answer_column="answer"), results=path)
    assert evaluate(again := Echo(), rows, results=path).results[0].outcome == "right"
    assert not again.asked


def test_a_scorer_runs_again_only_when_it_has_changed(path):
    judged = []

    def judge(mark):
        return {"judge": lambda answer, example: judged.append(answer) or mark}

    marks = [
        evaluate(agent, ROWS, scorers=judge(mark), results=path, limit=1).results[0].scores["judge"]
        for agent in [Echo()]
        for mark in (0.25, 0.25, 0.75)
    ]
    assert (marks, judged) == ([0.25, 0.25, 0.75], ["0", "0"])


def test_a_changed_function_does_not_get_the_old_scores(path):
    def prompted(prompt):
        return lambda question: prompt + question

    evaluate(prompted("Be quick."), ROWS, results=path)
    evaluate(prompted("Be quick."), ROWS, results=path)
    for changed in (prompted("Be careful."), lambda question: question):
        with pytest.raises(ResumeError, match="Changed: function"):
            evaluate(changed, ROWS, results=path)
