import json
from pathlib import Path

import pytest

from reactgraph.cli.agents import building
from reactgraph.cli.app import run

from support.pupil import ROWS, pupil

SHOP = """
def find(item: int):
    print("chatter")
    return f"Bin B{item}7"

def move(item: int):
    open("moved", "a").close()
"""


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("bins.json").write_text(json.dumps(ROWS))
    Path("shop.py").write_text(SHOP)
    model = pupil(tools=["find", "move"])
    monkeypatch.setattr(building, "load_model", lambda *_, **__: model)
    return model


@pytest.fixture
def command(model, capsys):
    def command(arguments="", start="learn bins.json --scorer exact"):
        status = run(f"{start} -m scripted:a --tools shop.py --approve move {arguments}".split())
        return status, *capsys.readouterr()

    return command


def test_it_says_its_estimate_stops_resumes_and_its_folder_is_used(command, model):
    status, out, _ = command("--estimate --prices 1,2")
    assert (status, model.requests) == (0, []) and not Path("learned.runs").exists()
    assert "4 to learn from" in out and "calls and $0." in out and "(see --allow): move." in out
    status, _, err = command("--max-calls 7")
    assert (status, len(model.requests)) == (3, 6) and "--max-calls" in err
    status, out, err = command("--json")
    outcome = json.loads(out)
    assert (status, outcome["helped"], outcome["examples"]) == (0, True, 4)
    assert outcome["usage"]["model_calls"] == len(model.requests)
    assert "--prompts learned" in err and not Path("moved").exists()
    assert "3 fixed and 0 broke" in Path("learned.runs/report.html").read_text()
    assert "100.0%" in command("--prompts learned --limit 1", start="eval bins.json")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--limit 5", "at least 9"),
        ("--out shop.py", "is a file"),
        ("--max-spend 1", "--prices"),
        ("--judge-model x", "needs --scorer judge"),
        ("--allow burn", "--allow names burn"),
    ],
)
def test_wrong_usage_calls_no_model(command, model, arguments, message):
    status, out, err = command(arguments)
    assert (status, out, model.requests) == (2, "", []) and message in err


def test_a_server_that_is_down_is_a_failure_and_not_a_finding(command, model):
    model.replies = [ConnectionError("down")]
    status, out, err = command()
    assert (status, out) == (1, "") and "to resume" in err
    assert "Error: Measuring the agent as it is: 3 of 3 runs failed" in err
