import pytest

from reactgraph.evals import load_examples

SAVED_AS = {
    "a.jsonl": b'{"question": "Caf\xc3\xa9?", "answer": 4}\n\n{"Question": "B?", "ANSWER": "x"}\n',
    "a.json": b'{"data": [{"input": "Caf\\u00e9?", "target": 4}, {"input": "B?", "target": "x"}]}',
    "a.csv": "My quiz;\r\n;\r\nQuestion;Expected Answer\r\nCafé?;4\r\n;\r\nB?;x\r\n".encode(
        "cp1252"
    ),
    "a.tsv": "question\tanswer\nCafé?\t4\nB?\tx\n".encode("utf-16"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED_AS[name])
    rows = [(each.id, each.question, each.answer) for each in load_examples(tmp_path / name)]
    assert rows == [("1", "Café?", "4"), ("2", "B?", "x")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no questions"),
        ("question,answer\nA?,1\n\n,2\n", "line 4: the question is empty"),
        ("frage,antwort\nA?,1\n", "line 2: there is no 'question' among: frage, antwort"),
        ("id,question,answer\n7,A?,1\n7,B?,2\n", "line 3: the id '7' is already used .*line 2"),
        ('{"question": "A?", "answer": {"a": 1}}', "line 1: 'answer' must be text"),
        ('{"question": "A?", "answer": 1}\n{"question": ', "line 2: not valid JSON"),
    ],
)
def test_a_bad_row_is_named(text, message, tmp_path):
    (tmp_path / "rows.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_examples(tmp_path / "rows.txt")


def test_zero_and_alternatives_are_answers():
    rows = [{"id": 0, "question": "A?", "answer": 0}, {"question": "B?", "answers": ["x", "y"]}]
    assert [(e.id, e.answers) for e in load_examples(rows)] == [("0", ("0",)), ("2", ("x", "y"))]


@pytest.mark.parametrize("truth", ["ground_truth", "Ground Truth", "groundTruth", "gold-answer"])
def test_an_earlier_systems_answer_is_not_the_right_one(truth, caplog):
    rows = [
        {"question": "A?", "answer": "Sydney", truth: "Canberra"},
        {"question": "B?", "answer": "Sydney"},
    ]
    assert [each.answers for each in load_examples(rows)] == [("Canberra",), ()]
    (message,) = caplog.messages
    assert "is read from 'g" in message and "not 'answer'" in message


def test_an_empty_column_of_right_answers_is_not_made_up_for():
    assert not load_examples([{"question": "A?", "answer": "x", "ground_truth": ""}])[0].answers


@pytest.mark.parametrize("names", [("answer", "reference"), ("expected", "ground_truth")])
def test_columns_that_could_both_be_right_must_be_told_apart(names):
    rows = [{"question": "A?", names[0]: "x", names[1]: "y"}]
    with pytest.raises(ValueError, match=f"'{names[1]}'.*--answer-column"):
        load_examples(rows)
    assert load_examples(rows, answer_column=names[1].upper())[0].answer == "y"
    assert load_examples([{"question": "A?", **dict.fromkeys(names, "x")}])[0].answer == "x"


def test_columns_can_be_named():
    rows = [{"instruction": "Translate.", "input": "Hund", "Lösung": "dog"}]
    with pytest.raises(ValueError, match="--question-column"):
        load_examples(rows)
    (example,) = load_examples(rows, question_column="input", answer_column="Lösung")
    assert (example.question, example.answer) == ("Hund", "dog")
    with pytest.raises(ValueError, match="no column 'Frage' among: instruction"):
        load_examples(rows, question_column="Frage")
