import re
from pathlib import Path

import pytest
from langchain_core.tools import tool

from reactgraph import create_agent
from reactgraph.evals import learn
from reactgraph.testing import ScriptedModel, call

from support.pupil import ROWS, find


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def staff(item: int) -> str:
    """Find a member of staff."""
    raise ValueError("No such person.")


def label(item: int) -> str:
    """Read an item's label."""
    return "Rope"


def quitter(*route):
    """Makes one call that works for each entry, by the first tool on offer. An error ends it."""

    def reply(request):
        tools = {each["function"]["name"] for each in request.options.get("tools", ())}
        if not tools:
            return "- Try harder."
        at = max(at for at, each in enumerate(request.messages) if "Where is item" in each.text)
        item = int(re.findall(r"Where is item (\d+)", request.messages[at].text)[-1])
        results = [each.text for each in request.messages[at:] if each.type == "tool"]
        if any("Error" in text for text in results):
            return "There is no such item."
        if len(results) == len(route):
            return f"B{item}7"
        offered = [name for name in route[len(results)] if name in tools]
        return call(offered[-1 if "(Example)" in request.text else 0], "I look.", item=item)

    return ScriptedModel(reply)


def test_a_row_that_an_error_derails_yields_an_example_with_no_error_in_it():
    model = quitter(["staff", "label"], ["staff", "find"])
    learning = learn(create_agent(model, [staff, label, find]), ROWS, scorers="exact")
    assert learning.trials == {"as it is": 0, "examples": 1}
    # The tool that failed at the first step was on offer again at the second.
    searched = next(Path("learned.runs").glob("search-*")).read_text()
    assert searched.count('"status": "error"') == 2 * len(learning.learned.examples) == 8
    for (turn,) in learning.learned.examples:
        assert [each.name for each in turn.calls] == ["label", "find"]
    assert not any("Write a critique" in request.text for request in model.requests)


def test_a_row_that_backtracking_does_not_solve_still_gets_its_critique():
    model = quitter(["staff", "label"])
    rows = [{**row, "answer": "Elsewhere"} for row in ROWS]
    learning = learn(create_agent(model, [staff, label]), rows, scorers="exact")
    critiques = [each.text for each in model.requests if "Write a critique" in each.text]
    assert len(critiques) == 4 and all("No such person" in text for text in critiques)
    assert not learning.helped


def test_backtracking_runs_no_side_effect_not_even_an_inner_agents():
    moved = []

    def move(item: int) -> str:
        """Move an item."""
        moved.append(item)
        return "Moved."

    move = tool(move)
    move.metadata = {"side_effect": True}
    asked = []

    def inner_reply(request):
        asked.append(request)
        return "Done." if request.messages[-1].type == "tool" else call("move", item=1)

    inner = create_agent(ScriptedModel(inner_reply), [move])

    def delegate(item: int) -> str:
        """Ask a colleague."""
        return inner.invoke(f"Move {item}.")["answer"]

    model = quitter(["staff", "move"], ["delegate"])
    assert learn(create_agent(model, [staff, move, delegate]), ROWS, scorers="exact").helped
    assert asked and not moved
