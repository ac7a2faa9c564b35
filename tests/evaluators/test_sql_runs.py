import sqlite3
from contextlib import closing

import pytest

from reactgraph import Attempt
from reactgraph.evaluators import SqlRuns

QUERY = "SELECT name, price FROM fruit"
ROWS = [("fig", 0.3), ("pear", 2)]


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(
            "CREATE TABLE fruit(name text, price real);"
            "INSERT INTO fruit VALUES ('pear', 2), ('fig', 0.1 + 0.2);"
        )
    return path


def judge(database, answer, *args, **kwargs):
    return SqlRuns(database, *args, **kwargs)(Attempt("List the fruit.", answer))


@pytest.mark.parametrize(
    "answer",
    [
        QUERY,
        f"Select them so:\n```sql\n{QUERY};\n```\nGives:\n```\npear\n```",
        f"```sql {QUERY}```",
        f"Use `{QUERY}` for that.",
        f"The query is: {QUERY};\nThis lists them.",
        f"with f as ({QUERY})\n\nselect * from f",
    ],
)
def test_the_query_is_taken_out_of_the_answer(database, answer):
    assert judge(database, answer, ROWS).passed


def test_an_error_comes_with_the_schema(database):
    verdict = judge(database, "SELECT cost FROM fruit")
    assert (verdict.passed, verdict.score) == (False, 0)
    assert "no such column: cost" in verdict.feedback
    assert "fruit(name text, price real)" in verdict.feedback
    assert "Perhaps" not in verdict.feedback
    assert "Perhaps you meant price." in judge(database, "SELECT unit_price FROM fruit").feedback


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (f"{QUERY} WHERE price > 1", "Missing: ('fig', 0.3)"),
        (f"{QUERY} UNION ALL {QUERY}", "Not expected: ('pear', 2.0)"),
        ("SELECT name FROM fruit", "Its columns are (name); expected 2"),
        (QUERY, "wrong order"),
        ("There are two.", "no SQL query"),
    ],
)
def test_feedback_says_how_the_rows_differ(database, answer, said):
    verdict = judge(database, answer, ROWS, ordered=True)
    assert not verdict.passed and verdict.score < 1
    assert said in verdict.feedback


def test_no_rows_can_be_expected(database):
    assert judge(database, QUERY).passed
    assert not judge(database, QUERY, []).passed
    assert judge(database, f"{QUERY} WHERE 0", []).passed


@pytest.mark.parametrize("answer", ["DELETE FROM fruit", f"{QUERY}; DROP TABLE fruit"])
def test_nothing_is_written(database, answer):
    assert not judge(database, answer).passed
    assert judge(database, QUERY, ROWS).passed


def test_wrong_settings_fail_at_once(database, tmp_path):
    with pytest.raises(ValueError, match="No such SQLite file"):
        SqlRuns(tmp_path / "missing.db")
    with pytest.raises(TypeError, match="list of rows"):
        SqlRuns(database, ["fig"])


def test_a_result_that_is_cut_never_passes_as_the_expected_one(database, monkeypatch):
    monkeypatch.setattr("reactgraph.evaluators.sql_runs._MAX_ROWS", 0)
    assert not judge(database, f"{QUERY} ORDER BY name", ROWS[:1]).passed


def test_a_csv_file_is_a_database(tmp_path):
    (tmp_path / "fruit.csv").write_text("name;price\npear;2\nfig;0,3")
    assert judge(tmp_path / "fruit.csv", QUERY, ROWS).passed
