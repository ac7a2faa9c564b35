"""A real process is killed, and another takes the thread up."""

import pytest
from langgraph.types import Command

from support.agents import assert_well_paired, both_ways, steps
from support.children import Scene, child, exit_code, processes, run_into_a_hang

QUESTION = {"messages": [{"role": "user", "content": "Mail Ann."}]}
EDIT = {"type": "edit", "edited_action": {"name": "send", "args": {"to": "bob"}}}
UNKNOWN = "outcome of this call is unknown"

on_sqlite = pytest.mark.parametrize("scene", ["sqlite-sync", "sqlite-async"], indirect=True)


@pytest.fixture(params=["sqlite-sync", "sqlite-async", "postgres-sync", "postgres-async"])
def scene(request, tmp_path):
    kind, way = request.param.split("-")
    path = str(tmp_path / "threads.sqlite")
    database = path if kind == "sqlite" else request.getfixturevalue("postgres_url")
    return Scene(database, tmp_path / "ledger", is_async=way == "async")


def statuses(result):
    assert result["stop_reason"] == "answered"
    assert_well_paired(result["messages"])
    return [step["status"] for step in steps(result, "observation")]


@pytest.mark.parametrize(
    ("at", "begun", "sent"), [("before", 0, 0), ("during", 1, 0), ("after", 1, 1)]
)
def test_a_call_that_was_running_is_not_run_again(scene, at, begun, sent):
    scene.crash(QUESTION, at)
    result = scene.play(None)
    assert statuses(result) == ["unknown"]
    assert UNKNOWN in result["answer"]  # the model repeats what it was told
    assert [len(scene.entries(kind)) for kind in ("key", "begun", "sent")] == [1, begun, sent]


@on_sqlite
@pytest.mark.parametrize("at", ["thinking", "unrecorded", "recorded", "answering"])
def test_a_crash_outside_the_tool_loses_nothing(scene, at):
    scene.crash(QUESTION, at)
    assert scene.play(None)["answer"] == "sent to ann"
    assert scene.entries("sent") == ["ann"]


def test_a_finished_sibling_keeps_its_result(scene):
    scene.sibling = True
    scene.crash(QUESTION, "after")
    result = scene.play(None)
    assert statuses(result) == ["ok", "unknown"]
    assert result["answer"].startswith("receipt 7")
    assert (scene.entries("paid"), scene.entries("sent")) == (["once"], ["ann"])


def test_an_idempotent_tool_runs_again_with_the_same_key(scene):
    scene.idempotent = True
    scene.crash(QUESTION, "during")
    assert statuses(scene.play(None)) == ["ok"]
    scene.play(QUESTION)
    first, again, next_turn = scene.entries("key")
    assert first == again != next_turn


def test_resuming_from_a_checkpoint_id(scene):
    scene.crash(QUESTION, "after")
    config = scene.latest_config()
    assert config["configurable"]["checkpoint_id"]
    assert statuses(scene.play(None, config)) == statuses(scene.play(None, config)) == ["unknown"]
    assert scene.entries("sent") == ["ann"]


@on_sqlite
def test_a_crash_in_a_fork_is_seen_from_the_checkpoint_that_it_left(scene):
    scene.crash(QUESTION, "unrecorded")
    config = scene.latest_config()
    scene.crash(None, "after", config)
    assert statuses(scene.play(None)) == statuses(scene.play(None, config)) == ["unknown"]
    assert scene.entries("sent") == ["ann"]


def test_of_two_resumers_at_once_only_one_runs_the_call(scene):
    scene.approve = True
    scene.play(QUESTION)
    resume, barrier = Command(resume=True), processes.Barrier(2)
    with (
        child(scene.race, resume, barrier) as one,
        child(scene.race, resume, barrier) as other,
    ):
        one.join(30)
        other.join(30)
        assert (one.exitcode, other.exitcode) == (0, 0)
    assert scene.entries("sent") == ["ann"]
    assert scene.play(None)["answer"] == "sent to ann"


def test_inside_a_host_graph(scene):
    scene.hosted = True
    scene.crash(QUESTION, "after")
    assert UNKNOWN in scene.play(None)["messages"][-1].text
    assert scene.entries("sent") == ["ann"]


@on_sqlite
def test_an_approved_call_inside_a_host_graph_resumed_from_a_checkpoint_id(scene):
    scene.hosted = scene.approve = True
    scene.play(QUESTION)
    config = scene.latest_config()
    scene.crash(Command(resume=True), "after", config)
    assert UNKNOWN in scene.play(Command(resume=True), config)["messages"][-1].text
    assert scene.entries("sent") == ["ann"]


@on_sqlite
def test_a_host_that_replays_its_checkpoint_goes_on_with_the_agents_run(scene):
    scene.hosted = True
    scene.crash(QUESTION, "after")
    assert UNKNOWN in scene.play(None, scene.latest_config())["messages"][-1].text
    assert scene.entries("sent") == ["ann"]


def test_a_pause_in_one_process_is_finished_by_another(scene):
    scene.approve = True
    assert exit_code(scene.play, QUESTION) == 0
    assert scene.entries("key") == []
    assert scene.play(Command(resume=True))["answer"] == "sent to ann"
    assert scene.entries("sent") == ["ann"]


@on_sqlite
@pytest.mark.parametrize(
    ("first", "second"),
    [(True, None), (True, True), (True, False), (True, EDIT), (EDIT, True), (EDIT, False)],
    ids=["none", "approve", "reject", "edit", "edit-approve", "edit-reject"],
)
def test_no_later_decision_repeats_or_denies_an_approved_call(scene, first, second):
    scene.approve = True
    scene.play(QUESTION)
    scene.crash(Command(resume=first), "after")
    result = scene.play(None if second is None else Command(resume=second))
    if "__interrupt__" in result:  # LangGraph saves the decision in the background
        result = scene.play(Command(resume=True))
    assert scene.entries("sent") == ["ann" if first is True else "bob"]
    assert statuses(result) == ["unknown"]


@on_sqlite
@pytest.mark.parametrize("idempotent", [False, True], ids=["once", "idempotent"])
def test_a_call_that_finished_is_not_reported_as_rejected(scene, idempotent):
    scene.approve, scene.idempotent = True, idempotent
    scene.play(QUESTION)
    scene.crash(Command(resume=True), "recorded")
    assert scene.play(Command(resume=False))["answer"] == "sent to ann"


@on_sqlite
def test_a_new_message_after_a_crash_runs_nothing_again(scene):
    scene.crash(QUESTION, "after")
    scene.approve = True
    result = scene.play("Did it go?")
    assert "unknown" in result["messages"][2].text
    assert scene.entries("sent") == ["ann"]


@both_ways
@pytest.mark.parametrize("what", ["hang", "ahang", "model"])
def test_the_process_exits_although_something_hangs(run, what):
    assert exit_code(run_into_a_hang, run, what) == 0
