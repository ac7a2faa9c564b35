"""A thread's lock in PostgreSQL, through what happens to connections."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress

import pytest

from reactgraph import ThreadBusyError, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, both_ways, invoke
from support.children import child, processes

OTHER = {"configurable": {"thread_id": "other"}}


def saver_at(url):
    from langgraph.checkpoint.postgres import PostgresSaver

    return PostgresSaver.from_conn_string(url)


@pytest.fixture
def url(postgres_url):
    with saver_at(postgres_url) as saver:
        saver.setup()
    return postgres_url


def sql(url, *statements):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(statement) for statement in statements][-1].rowcount


def end_the_locks_session(url):
    ended = sql(
        url,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' AND "
        "database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    )
    assert ended == 1


def till(saver, replies, paid):
    def pay(order: int) -> str:
        paid(order)
        return "Paid."

    pay.metadata = {"side_effect": True}
    return create_agent(ScriptedModel(replies), [pay], checkpointer=saver)


def take_over(url, ledger, given, replies):
    with saver_at(url) as saver:
        till(saver, replies, lambda order: (ledger / str(time.time())).touch()).invoke(
            given, THREAD
        )


def in_another_process(*args):
    with child(take_over, *args) as process:
        process.join(60)
        assert process.exitcode == 0


def test_a_run_that_lost_its_lock_does_not_pay_again(url, tmp_path):
    paid = []

    def slow_reply(_):
        end_the_locks_session(url)
        in_another_process(url, tmp_path, None, [call("pay", order=7), "Done."])
        return call("pay", order=7)

    with saver_at(url) as saver, pytest.raises(ThreadBusyError, match="lost"):
        till(saver, [slow_reply, "Done."], paid.append).invoke("Pay 7.", THREAD)
    assert (paid, len(list(tmp_path.iterdir()))) == ([], 1)


@both_ways
def test_a_run_that_lost_its_lock_does_not_bury_the_next_turn(url, tmp_path, run):
    def slow_reply(_):
        end_the_locks_session(url)
        in_another_process(url, tmp_path, "Second.", ["Two."])
        return "One."

    async def first():
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        async with AsyncPostgresSaver.from_conn_string(url) as saver:
            await till(saver, [slow_reply], print).ainvoke("First.", THREAD)

    with saver_at(url) as saver:
        agent = till(saver, [slow_reply], print)
        with pytest.raises(ThreadBusyError):
            agent.invoke("First.", THREAD) if run is invoke else asyncio.run(first())
        texts = [message.text for message in agent.get_state(THREAD).values["messages"]]
    assert texts == ["First.", "Second.", "Two."]


def test_a_result_outlives_the_lock_and_other_threads_go_on(url):
    paid, answers = [], []

    def visit():
        with saver_at(url) as saver:
            answers.append(till(saver, ["Hello."], print).invoke("Hi.", OTHER)["answer"])

    def pay(order):
        paid.append(order)
        end_the_locks_session(url)
        (visitor := threading.Thread(target=visit)).start()
        visitor.join()

    with saver_at(url) as saver:
        agent = till(saver, [call("pay", order=7), "Done."], pay)
        with pytest.raises(ThreadBusyError):
            agent.invoke("Pay 7.", THREAD)
        assert agent.invoke(None, THREAD)["messages"][-2].text == "Paid."
    assert (paid, answers) == ([7], ["Hello."])


def test_a_lock_outlasts_idle_timeouts_and_blocks_no_index(url):
    name = url.partition("?")[0].rpartition("/")[2]
    limits = ("idle_in_transaction_session_timeout", "idle_session_timeout")

    def slow_reply(_):
        sql(url, "SET statement_timeout = '5s'", "CREATE INDEX CONCURRENTLY ON orders (id)")
        time.sleep(0.8)
        end_the_locks_session(url)  # which finds that it was still held
        return "Done."

    with saver_at(url) as saver:
        sql(url, "CREATE TABLE orders (id int)")
        sql(url, *(f"ALTER DATABASE {name} SET {limit} = '500ms'" for limit in limits))
        with pytest.raises(ThreadBusyError, match="lost"):
            till(saver, [slow_reply], print).invoke("Hi.", THREAD)


def fork_in_a_tool(url, orphan):
    def fork(_):
        if (pid := os.fork()) == 0:
            time.sleep(60)
            os._exit(0)
        orphan.put(pid)
        time.sleep(60)

    with saver_at(url) as saver:
        till(saver, [call("pay", order=7)], fork).invoke("Pay 7.", THREAD)


def test_a_forked_child_does_not_keep_a_dead_workers_thread(url):
    orphan = processes.Queue()
    with child(fork_in_a_tool, url, orphan) as worker:
        pid = orphan.get(timeout=60)
        worker.kill()
        try:
            with saver_at(url) as saver:
                assert till(saver, ["Resumed."], print).invoke(None, THREAD)["answer"] == "Resumed."
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_a_pool_whose_address_is_a_function_locks_across_processes_too(url):
    from langgraph.checkpoint.postgres import PostgresSaver
    from psycopg_pool import ConnectionPool

    def reply(_):
        end_the_locks_session(url)
        return "Done."

    with ConnectionPool(lambda: url, min_size=1, kwargs={"autocommit": True}) as pool:
        agent = till(PostgresSaver(pool), [reply], print)
        with pytest.raises(ThreadBusyError, match="lost"):
            agent.invoke("Hi.", THREAD)
