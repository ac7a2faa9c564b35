import json
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import create_agent
from reactgraph.evals import Report, compare, evaluate, load_examples
from reactgraph.evals.intervals import interval
from reactgraph.evaluators import Judge
from reactgraph.testing import ScriptedModel, call

from support.agents import add

FIXTURE = Path(__file__).parents[1] / "fixtures" / "eval-results-v1-conversations.jsonl"
TURNS = [
    "I am Ada.",
    {"question": "1 + 2?", "answer": "3", "must_call": "add(a=1)"},
    {"question": "Who am I?", "answer": "Ada"},
]
HISTORY = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hello."}]


def said(request):
    return [message.text.split("\n")[-1] for message in request.messages[1:]]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()])
def test_each_turn_is_asked_in_order_and_checked(checkpointer):
    model = ScriptedModel(["Hello.", call("add", a=1, b=2), "4", "Ada"])
    report = evaluate(create_agent(model, [add], checkpointer=checkpointer), [{"turns": TURNS}])
    (result,) = report.results
    assert said(model.requests[-1]) == ["I am Ada.", "Hello.", "1 + 2?", "", "3", "4", "Who am I?"]
    assert [turn.scores.get("exact") for turn in result.turns] == [None, 0, 1]
    assert (result.scores, result.outcome) == ({"exact": 0, "f1": 0, "calls": 1}, "wrong")
    assert (result.usage["model_calls"], report.summary["agent"]["questions"]) == (4, 1)
    assert "2 of 3: 1 + 2?" in report.to_html()


@pytest.mark.parametrize(
    "history", [HISTORY, json.dumps(HISTORY), str(HISTORY), [["I am Ada.", "Hello."]]]
)
def test_a_history_reaches_the_agent_and_the_judge(history):
    model, rows = ScriptedModel(["Ada", "PASS"]), [{"History": history, "question": "Who am I?"}]
    evaluate(create_agent(model), rows, scorers=Judge("It has the name."))
    assert said(model.requests[0]) == ["I am Ada.", "Hello.", "Who am I?"]
    assert "user: I am Ada.\nassistant: Hello.\nuser: Who am I?" in model.requests[1].text


def test_rows_of_a_table_share_a_conversation(tmp_path):
    text = "conversation,question,answer\na,I am Ada.,\n,Two?,2\na,Who am I?,Ada\nb,Three?,3\n"
    (tmp_path / "rows.csv").write_text(text)
    rows = load_examples(tmp_path / "rows.csv")
    asked = {row.id: [turn.question for turn in row.turns] for row in rows}
    assert asked == {"1": ["I am Ada.", "Who am I?"], "2": ["Two?"], "4": ["Three?"]}


def test_the_rows_own_answer_is_that_of_the_last_turn():
    for row in ({"turns": ["A", "B"]}, {"history": ["A"], "question": "B"}):
        (example,) = load_examples([{**row, "answer": "b"}])
        assert [(turn.question, turn.answer) for turn in example.turns] == [("A", ""), ("B", "b")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"history": "User: hello"}, "row 1: cannot read 'history'"),
        ({"history": [{"role": "bot", "text": "x"}]}, "row 1: cannot read 'history'"),
        ({"turns": '["a", '}, "'turns' is not a JSON list"),
        ({"history": HISTORY}, "the function 'agent' takes one question"),
    ],
)
def test_context_is_never_left_out_in_silence(row, message):
    with pytest.raises(ValueError, match=message):
        evaluate(lambda _: "", [{"question": "Q", "answer": "A", **row}])


def test_a_failed_turn_ends_its_conversation_which_is_asked_again(tmp_path):
    model = ScriptedModel(
        ["Hello.", RuntimeError("down"), "Hi.", call("add", a=1, b=2), "3", "Ada"]
    )
    agent, arguments = create_agent(model, [add]), {"results": tmp_path / "r.jsonl"}
    (result,) = evaluate(agent, [{"turns": TURNS}], **arguments).results
    assert [turn.stop_reason for turn in result.turns] == ["answered", "error", "unasked"]
    assert "down" in result.error and set(result.scores.values()) == {0}
    for _ in range(2):
        report = evaluate(agent, [{"turns": TURNS}], **arguments)
        assert report.results[0].outcome == "right"
    assert Report.load(tmp_path / "r.jsonl").to_dict() == report.to_dict()


def test_repeats_count_a_row_once(tmp_path):
    rows = [{"question": letter, "answer": "yes"} for letter in "abcd"]
    model = ScriptedModel(["yes", "yes", "yes", "no", "yes", "yes", "no", "no"])
    agent, path = create_agent(model), tmp_path / "r.jsonl"
    once = evaluate(agent, rows, results=path)
    report = evaluate(agent, rows, results=path, repeats=2)
    summary = report.summary["agent"]
    low, high = interval([1, 1, 0.5, 0])
    assert summary["scores"]["exact"] == {"mean": 0.625, "low": low, "high": high, "questions": 4}
    assert (summary["always_right"]["mean"], len(Report.load(path).results)) == (0.5, 8)
    assert "Right all 2 times" in report.to_table()
    (comparison,) = compare(once, report).comparisons
    assert (comparison["questions"], comparison["broke"]) == (4, ["3"])
    assert comparison["scores"]["exact"]["difference"] == -0.125


def test_a_saved_file_of_conversations_and_repeats_opens_whole():
    report = Report.load(FIXTURE)
    assert [(each.repeat, each.outcome) for each in report.results] == [(1, "right"), (2, "wrong")]
    assert report.results[1].turns[1].verdicts["judge"]["reason"] == "Wrong name. FAIL"
    assert (report.results[0].history, report.unfinished) == (HISTORY, None)
