import errno
import json
import os
from pathlib import Path

import pytest
from langchain_core.exceptions import ModelAuthenticationError

from reactgraph.cli.agents import building
from reactgraph.cli.app import run
from reactgraph.testing import ScriptedModel, call


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("quiz.csv").write_text("Question;Answer\nTwo and two?;4\nThree and three?;6\n")
    model = ScriptedModel(lambda _: "Final Answer: 4")
    monkeypatch.setattr(building, "load_model", lambda *_, **__: model)
    return model


@pytest.fixture
def command(model, capsys):
    def command(arguments="", start="quiz.csv --model scripted:a --tools calculator"):
        status = run(f"eval {start} {arguments}".split())
        return status, *capsys.readouterr()

    return command


def test_compares_strategies_and_protocols(command):
    status, out, _ = command("--strategy react,cot --protocol native,text --json --html o/a.html")
    summary = json.loads(out)["summary"]
    assert status == 0
    assert list(summary) == ["react/native", "react/text", "cot/native", "cot/text"]
    assert summary["react/text"]["scores"]["exact"]["mean"] == 0.5
    assert Path("o/a.html").read_text().count('<details class="rg-trace') == 8


def test_resumes_refuses_and_restarts(command, model):
    command("--protocol text --limit 1")
    status, out, err = command("--protocol text")
    assert (status, len(model.requests)) == (0, 2)
    assert "50.0% (9% to 91%)" in out
    assert "Resuming: 1 of 2" in err
    status, _, err = command("--protocol text --max-iterations 3")
    assert (status, len(model.requests)) == (2, 2)
    assert "max_iterations was 10 and is now 3" in err
    saved = Path("quiz.results.jsonl").read_text()
    assert command("--max-iterations 3 --restart")[0] == 0
    assert Path("quiz.results.1.jsonl").read_text() == saved


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--scorer bleu", "no scorer 'bleu'"),
        ("--scorer tests", "quiz.csv, line 2"),
        ("--strategy react,guess", "No strategy 'guess'"),
        ("--concurrency 0", "--concurrency must be at least 1"),
        ("--html quiz.csv", "different files"),
        ("--html .", "is a folder"),
        ("--min-score 80", "--min-score takes"),
        ("--min-score bleu=0.5", "the scores are exact, f1"),
        ("--against gone.jsonl", "gone.jsonl: No such file"),
        ("--answer-column truth", "no column 'truth'"),
    ],
)
def test_wrong_usage_calls_no_model(command, model, arguments, message):
    status, out, err = command(arguments)
    assert (status, out, model.requests) == (2, "", [])
    assert message in err


def test_own_scorer_may_print_and_may_not_change(command):
    source = "def kind(answer, example):\n    print('hm')\n    return example.answer == '6'\n"
    Path("mine.py").write_text(source)
    _, out, _ = command("--scorer mine.py:kind --json")
    assert [each["scores"] for each in json.loads(out)["results"]] == [{"kind": 0}, {"kind": 1}]
    Path("mine.py").write_text(source.replace("6", "4"))
    assert "checksum of mine.py" in command("--scorer mine.py:kind")[2]


@pytest.mark.parametrize(("allow", "status"), [("", "unapproved"), ("--allow calculator", "ok")])
def test_guarded_tools_run_only_if_allowed(command, model, allow, status):
    model.replies = [call("calculator", expression="2+2"), "4"]
    _, out, err = command(f"--approve calculator --limit 1 --json {allow}")
    steps = json.loads(out)["results"][0]["steps"]
    assert [step["status"] for step in steps if step["type"] == "observation"] == [status]
    assert ("--allow calculator" in err) == (not allow)


def test_fails_when_every_question_does(command, model):
    model.replies = [RuntimeError("down")]
    status, _, err = command()
    assert status == 1
    assert "2 of 2 failed" in err


def test_no_password_is_saved(command):
    assert command("--base-url http://me:secret@127.0.0.1/v1?key=secret --html a.html")[0] == 0
    assert "secret" not in Path("quiz.results.jsonl").read_text() + Path("a.html").read_text()


@pytest.mark.parametrize(
    "url", ["reader:s3cret@db/shop", "reader:s3/cret@db/shop", "db/shop?sslpassword=s3cret&user=me"]
)
def test_the_password_of_a_checks_database_is_in_no_output(command, monkeypatch, url):
    monkeypatch.setattr("reactgraph.evaluators.SqlRuns", lambda url: lambda attempt: True)
    check = f"--check sql:postgresql://{url} --html a.html --json"
    outputs = [command(check), command(check), command("--json")]
    assert [status for status, *_ in outputs] == [0, 0, 2]
    files = Path("quiz.results.jsonl").read_text() + Path("a.html").read_text()
    assert "cret" not in f"{outputs}{files}" and "db/shop" in files


def test_min_score_sets_the_exit_status(command):
    minimums = ["0.5", "50%", "0.9,exact=0.5,f1=0", "0.51", "f1=0.6"]
    runs = [command(f"--min-score {least}") for least in minimums]
    assert [status for status, *_ in runs] == [0, 0, 0, 1, 1]
    assert "50.0%" in runs[-1][1] and "react has f1 0.5, not 0.6" in runs[-1][2]


def test_a_run_is_compared_with_an_earlier_one(command, model):
    command()
    model.replies = ["6"]
    status, out, _ = command("--restart --against quiz.results.jsonl")
    assert status == 0 and "1. Two and two?  4 -> 6" in out
    asked = len(model.requests)
    _, out, _ = command("--against quiz.results.1.jsonl --json", start="quiz.results.jsonl")
    (comparison,) = json.loads(out)["comparisons"]
    assert (comparison["fixed"], comparison["broke"], len(model.requests)) == (["2"], ["1"], asked)
    assert "--limit has no use" in command("--limit 1", start="quiz.results.jsonl")[2]


def test_a_file_that_is_older_than_an_option_resumes(command, model):
    command("--limit 1")
    header, *lines = Path("quiz.results.jsonl").read_text().splitlines(keepends=True)
    older = json.loads(header)
    del older["fingerprints"], older["settings"]["samples"]
    Path("quiz.results.jsonl").write_text("".join([json.dumps(older) + "\n", *lines]))
    assert command("--samples 7")[0] == 2
    assert (command()[0], len(model.requests)) == (0, 2)


def test_ctrl_c_leaves_this_runs_page(command, model):
    Path("a.html").write_text("An earlier run.")
    model.replies, model.repeat = ["4", KeyboardInterrupt()], False
    assert command("--html a.html")[0] == 130
    page = Path("a.html").read_text()
    assert "unfinished: interrupted" in page and "Two and two?" in page


def test_a_full_disk_is_a_failure_that_names_its_file(command, model, monkeypatch):
    def fsync(descriptor):
        if len(model.requests) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    status, _, err = command()
    assert status == 1 and "quiz.results.jsonl: No space left" in err
    assert len(Path("quiz.results.jsonl").read_text().splitlines()) == 2


def test_an_unfinished_page_counts_its_results_and_keeps_its_comparison(command, model):
    command("--results old.jsonl")
    pages = []

    def stop(_):
        pages.append(Path("a.html").read_text())
        return KeyboardInterrupt()

    model.replies, model.requests = ["5", stop], []
    assert command("--against old.jsonl --html a.html --approve calculator")[0] == 130
    assert "quiz.csv: 0 of 2</h1>" in pages[0] and "or was killed" in pages[0]
    page = Path("a.html").read_text()
    assert "quiz.csv: 1 of 2</h1>" in page and "0 fixed and 1 broke" in page
    assert "calculator needs approval" in page
    assert "Unfinished: 1 of 2" in command(start="quiz.results.jsonl")[1]


def test_a_providers_error_is_no_heading(command, model):
    model.replies = [ModelAuthenticationError("Incorrect API key")]
    assert command("--html a.html")[0] == 1
    page = Path("a.html").read_text()
    assert "<h1>Evaluation of quiz.csv: 1 of 2</h1>" in page
    assert "Incorrect API key" in page.partition('role="status"')[2].partition("</div>")[0]


def test_a_rubric_keeps_its_commas_and_has_its_own_model(model, monkeypatch, capsys):
    judge = ScriptedModel(lambda _: "Fine. PASS")
    monkeypatch.setattr(building, "load_model", lambda spec, **_: {"j": judge}.get(spec, model))
    arguments = ["eval", "quiz.csv", "-m", "a", "--judge-model", "j", "--repeats", "2", "--json"]
    assert run([*arguments, "--scorer", "exact,judge:Short, like main.py"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [each["scores"] for each in results[1::2]] == [{"exact": 0, "judge": 1}] * 2
    assert "Short, like main.py" in judge.requests[0].text
