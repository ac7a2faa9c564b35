"""Learning asks each row many times. What the tools do must not be multiplied."""

from typing import Annotated

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import agent_as_tool, create_agent
from reactgraph.evals import learn
from reactgraph.evals.learning.practice import Practice
from reactgraph.testing import ScriptedModel, call

from support.agents import calls, observations
from support.pupil import ROWS, find, pupil

GUARDS = {
    "side effect": ({"side_effect": True}, {}),
    "own approval": ({"needs_approval": True}, {}),
    "approve": ({}, {"approve": ["move"], "checkpointer": InMemorySaver()}),
    "rule": ({}, {"approve": {"move": lambda args: args["item"] > 99}}),
    "middleware": ({}, {"middleware": [HumanInTheLoopMiddleware({"move": True})]}),
}


@pytest.fixture
def moved():
    return []


@pytest.fixture
def mover(moved):
    def move(item: int) -> str:
        """Move an item."""
        moved.append(item)
        if item < 0:
            raise ValueError("No such item.")
        return f"Receipt {len(moved)}"

    return lambda **metadata: StructuredTool.from_function(move, metadata=metadata)


def practise(agent, folder, allow=()):
    practice = Practice(agent, allow, folder)
    return [observations(practice.agent().invoke("Where is item 1?")) for _ in range(2)]


@pytest.mark.parametrize(("metadata", "settings"), GUARDS.values(), ids=GUARDS)
def test_a_guarded_tool_runs_only_if_allowed_and_then_once(
    tmp_path, mover, moved, metadata, settings
):
    agent = create_agent(pupil(tools=["move"]), [mover(**metadata)], **settings)
    assert (practise(agent, tmp_path), moved) == ([["Done."]] * 2, [])
    for _ in range(2):
        assert (practise(agent, tmp_path, ["move"]), moved) == ([["Receipt 1"]] * 2, [1])


def test_a_whole_learning_runs_a_plain_function_once_a_row_and_a_side_effect_never(
    tmp_path, mover, moved
):
    found = []

    def find(item: int) -> str:
        found.append(item)
        return f"Bin B{item}7"

    agent = create_agent(pupil(tools=["find", "move"]), [find, mover(side_effect=True)])
    assert learn(agent, ROWS, tmp_path / "out", scorers="exact", concurrency=3).helped
    assert (sorted(found), moved) == (list(range(10)), [])


def test_an_idempotent_tool_runs_each_time(tmp_path, mover, moved):
    practise(create_agent(pupil(tools=["move"]), [mover(idempotent=True)]), tmp_path)
    assert moved == [1, 1]


def test_a_failure_and_twin_calls_are_not_run_again(tmp_path, mover, moved):
    script = [calls(call("move", item=-1), call("move", item=2), call("move", item="2")), "Done"]
    first, second = practise(create_agent(ScriptedModel(script * 2), [mover()]), tmp_path)
    assert sorted(moved) == [-1, 2] and first == second and "No such item" in second[0]


def test_an_inner_agent_has_no_side_effect_either(tmp_path, mover, moved):
    inner = create_agent(pupil(tools=["find", "move"]), [find, mover(side_effect=True)])
    model = ScriptedModel([call("clerk", question="Where is item 4?"), "Done"], repeat=True)
    agent = create_agent(model, [agent_as_tool(inner, "clerk", "Ask the clerk.")])
    assert (practise(agent, tmp_path / "a"), moved) == ([["It is in B47."]] * 2, [])
    practise(agent, tmp_path / "b", ["move"])
    assert moved == [4]


def test_a_command_is_used_again_as_the_result_of_the_new_call(tmp_path, moved):
    def move(item: int, id: Annotated[str, InjectedToolCallId]) -> Command:
        moved.append(item)
        return Command(update={"messages": [ToolMessage("Noted.", tool_call_id=id)]})

    agent = create_agent(pupil(tools=["move"]), [move])
    assert (practise(agent, tmp_path), moved) == ([["Noted."]] * 2, [1])
