"""A thread loses no turn: not to a second run, a clean-up, an odd id or a host graph."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite

from reactgraph import ThreadBusyError, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, add, lookup, observations
from support.children import child, processes


def saver_at(address):
    from langgraph.checkpoint.postgres import PostgresSaver

    return (PostgresSaver if address.startswith("postgres") else SqliteSaver).from_conn_string(
        address
    )


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    is_file = request.param == "sqlite"
    address = str(tmp_path / "t.db") if is_file else request.getfixturevalue("postgres_url")
    with saver_at(address) as saver:
        saver.setup()
    return address


def noting(saver, reply=lambda _: "Noted."):
    return create_agent(ScriptedModel(reply), checkpointer=saver)


def texts(agent):
    return [message.text for message in agent.get_state(THREAD).values["messages"]]


def hold_the_thread(address, began):
    with saver_at(address) as saver:
        noting(saver, lambda _: began.set() or time.sleep(60)).invoke("first", THREAD)


def test_a_thread_is_refused_to_a_second_process_until_the_first_has_died(address, tmp_path):
    began = processes.Event()
    with saver_at(address) as saver:
        with child(hold_the_thread, address, began):
            assert began.wait(60)
            with pytest.raises(ThreadBusyError, match="thread 't'"):
                noting(saver).invoke(Command(resume=True), THREAD)
            assert noting(saver).invoke("elsewhere", {"configurable": {"thread_id": "u"}})["answer"]
        noting(saver).invoke("second", THREAD)
        assert texts(noting(saver)) == ["first", "second", "Noted."]
    assert list(tmp_path.glob("*.lock")) == []


def test_turns_that_overlap_briefly_are_put_in_order():
    agent = noting(InMemorySaver(), lambda _: time.sleep(0.1) or "Noted.")
    agent.batch(["one", "two"], THREAD)
    assert sorted(texts(agent)) == ["Noted.", "Noted.", "one", "two"]


def test_a_second_worker_does_not_lose_the_result_of_the_first(tmp_path):
    began, paid = threading.Event(), []

    def pay() -> str:
        paid.append(began.set() or time.sleep(0.5))
        return "receipt"

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        model = ScriptedModel([call("pay"), "Paid."])
        savers = [stack.enter_context(saver_at(str(tmp_path / "t.db"))) for _ in range(2)]
        one, two = (create_agent(model, [pay], approve=["pay"], checkpointer=s) for s in savers)
        resume = Command(resume={one.invoke("Pay.", THREAD)["__interrupt__"][0].id: True})
        pool.submit(one.invoke, resume, THREAD)
        assert began.wait(20)
        assert (observations(two.invoke(resume, THREAD)), len(paid)) == (["receipt"], 1)


@pytest.mark.parametrize("kept", [1, 5, 9])
def test_a_gap_in_a_thread_raises(kept):
    with SqliteSaver.from_conn_string(":memory:") as saver:
        agent = noting(saver)
        for text in ("one", "two", "three"):
            agent.invoke(text, THREAD)
        newest = f"SELECT checkpoint_id FROM checkpoints ORDER BY 1 DESC LIMIT {kept}"
        for table in ("writes", "checkpoints"):
            saver.conn.execute(f"DELETE FROM {table} WHERE checkpoint_id NOT IN ({newest})")
        for use in (lambda: texts(agent), *[lambda: agent.invoke("four", THREAD)] * 2):
            with pytest.raises(RuntimeError, match="lost earlier checkpoints"):
                use()
        saver.delete_thread("t")
        assert agent.invoke("anew", THREAD)["answer"] == "Noted."


def test_a_thread_goes_on_after_its_messages_are_replaced():
    agent = noting(InMemorySaver())
    agent.invoke("one", THREAD)
    agent.update_state(THREAD, {"messages": Overwrite([{"type": "human", "content": "other"}])})
    agent.invoke("two", THREAD)
    assert texts(agent) == ["other", "two", "Noted."]


def test_history_holds_what_each_checkpoint_does_past_a_snapshot(monkeypatch):
    monkeypatch.setattr("reactgraph.graphs.state.MessageLog._FEWEST_UPDATES", 5)
    model = ScriptedModel([call("lookup", query="a"), "Found."], repeat=True)
    with SqliteSaver.from_conn_string(":memory:") as saver:
        agent = create_agent(model, [lookup], checkpointer=saver)
        for text in ("one", "two", "three"):
            agent.invoke(text, THREAD)
        for limit in (None, 7):
            history = list(agent.get_state_history(THREAD, limit=limit))
            assert len(history[0].values["messages"]) == 12
            assert all(each.values == agent.get_state(each.config).values for each in history)


@pytest.mark.parametrize("thread_id", [42, uuid4()], ids=["number", "uuid"])
def test_any_thread_id_keeps_a_call_at_most_once(address, thread_id):
    runs, config = [], {"configurable": {"thread_id": thread_id}}

    def pay() -> None:
        runs.append(1)
        raise KeyboardInterrupt

    with saver_at(address) as saver:
        agent = create_agent(
            ScriptedModel([call("pay"), "?"]), [pay], approve=["pay"], checkpointer=saver
        )
        agent.invoke("Pay.", config)
        with pytest.raises(KeyboardInterrupt):
            agent.invoke(Command(resume=True), config)
        assert "unknown" in observations(agent.invoke(Command(resume=True), config))[0]
    assert runs == [1]


def test_a_checkpointer_that_drops_the_journal_is_refused():
    class Forgetful(InMemorySaver):
        def put_writes(self, config, writes, *args):
            super().put_writes(config, [w for w in writes if "journal" not in w[0]], *args)

    agent = create_agent(ScriptedModel([call("add", a=1, b=2)]), [add], checkpointer=Forgetful())
    with pytest.raises(RuntimeError, match="Forgetful"):
        agent.invoke("Add.", THREAD)


def hosted(tool, saver):
    model = ScriptedModel(
        lambda r: "Done." if r.messages[-1].type == "tool" else call(tool.__name__)
    )
    nodes = [
        ("load", lambda _: {}),
        ("route", lambda _: {}),
        ("agent", create_agent(model, [tool])),
    ]
    return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "load").compile(saver)


def test_a_tool_starts_only_once_its_host_is_saved(tmp_path):
    class Slow(SqliteSaver):
        def put(self, config, *args):
            time.sleep(0 if config["configurable"]["checkpoint_ns"] else 0.2)
            return super().put(config, *args)

    left, runs = sqlite3.connect(":memory:", check_same_thread=False), []

    def send() -> None:
        runs.append(1)
        with closing(sqlite3.connect(tmp_path / "t.db")) as live:
            live.backup(left)  # what a crash would leave

    with Slow.from_conn_string(str(tmp_path / "t.db")) as saver:
        hosted(send, saver).invoke({"messages": [("user", "Send.")]}, THREAD)
    assert hosted(send, SqliteSaver(left)).invoke(None, THREAD)["messages"][-1].text == "Done."
    assert runs == [1]


def test_a_host_may_replay_a_finished_run_on_purpose():
    runs = []

    def send() -> None:
        runs.append(1)

    host = hosted(send, InMemorySaver())
    host.invoke({"messages": [("user", "Send.")]}, THREAD)
    host.invoke(
        None, next(s for s in host.get_state_history(THREAD) if s.next == ("agent",)).config
    )
    assert runs == [1, 1]
