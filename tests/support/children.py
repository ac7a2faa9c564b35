"""Runs that can be played in this process or in a child, which may be killed on the way."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from reactgraph import Budget, ThreadBusyError, create_agent, idempotency_key
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, calls, observations

# Children are forked from a process that has done the slow imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "pytest",
        "reactgraph.agent",
        "reactgraph.testing",
        "langgraph.checkpoint.sqlite.aio",
        "langgraph.checkpoint.postgres.aio",
    ]
)


@contextmanager
def child(target, *args, **kwargs):
    process = processes.Process(target=target, args=args, kwargs=kwargs)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def exit_code(target, *args, **kwargs):
    """None if the child does not end by itself."""
    with child(target, *args, **kwargs) as process:
        process.join(30)
        return process.exitcode


@dataclass
class Scene:
    """An agent that is asked to send one mail. What its tools do is written to `ledger`."""

    database: str
    ledger: Path
    is_async: bool
    idempotent: bool = False
    approve: bool = False
    sibling: bool = False
    hosted: bool = False

    def entries(self, kind):
        lines = self.ledger.read_text().splitlines() if self.ledger.exists() else []
        return [line.partition(" ")[2] for line in lines if line.startswith(kind)]

    def crash(self, given, at, config=THREAD):
        assert exit_code(self.play, given, config, die_at=at) == -signal.SIGKILL

    def race(self, given, barrier):
        """Play at the same moment as another process, which may get the thread first."""
        barrier.wait(20)
        with suppress(ThreadBusyError):
            self.play(given)

    def play(self, given, config=THREAD, *, die_at=None):
        async def aplay():
            async with self._savers()[1].from_conn_string(self.database) as saver:
                await saver.setup()
                graph = self._graph(saver, die_at)
                return await graph.ainvoke(given, config)

        if self.is_async:
            return asyncio.run(aplay())
        with self._savers()[0].from_conn_string(self.database) as saver:
            saver.setup()
            return self._graph(saver, die_at).invoke(given, config)

    def latest_config(self):
        with self._savers()[0].from_conn_string(self.database) as saver:
            return saver.get_tuple(THREAD).config

    def _savers(self):
        if not self.database.startswith("postgres"):
            return SqliteSaver, AsyncSqliteSaver
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        return PostgresSaver, AsyncPostgresSaver

    def _write(self, line):
        with self.ledger.open("a") as file:
            file.write(f"{line}\n")

    def _graph(self, saver, die_at):
        result_saved = threading.Event()

        def reach(point):
            if point == die_at:
                os.kill(os.getpid(), signal.SIGKILL)

        def on_write(writes, *, done):
            if "began:" in str(writes) and not done:
                reach("unrecorded")
            if "ended:" in str(writes) and done:
                result_saved.set()
                reach("recorded")

        def send(to: str) -> str:
            """Send the mail."""
            if self.sibling and die_at:
                assert result_saved.wait(20)
            self._write(f"key {idempotency_key()}")
            reach("before")
            self._write(f"begun {to}")
            reach("during")
            self._write(f"sent {to}")
            reach("after")
            return f"sent to {to}"

        def pay() -> str:
            """Pay the bill."""
            self._write("paid once")
            return "receipt 7"

        def reply(request):
            if request.messages[-1].type == "tool":
                reach("answering")
                return " | ".join(m.text for m in request.messages if m.type == "tool")
            reach("thinking")
            return calls(*[call("pay")] * self.sibling, call("send", to="ann"))

        send.metadata = {"idempotent": self.idempotent, "needs_approval": self.approve}
        _watch(saver, on_write, self.is_async)
        agent = create_agent(
            ScriptedModel(reply), [send, pay], checkpointer=None if self.hosted else saver
        )
        if not self.hosted:
            return agent
        host = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
        return host.compile(saver)


def _watch(saver, on_write, is_async):
    """Report writes, and slow checkpoints down so that one saved in the background is lost."""
    put, put_writes = (saver.aput, saver.aput_writes) if is_async else (saver.put, saver.put_writes)

    def slow_put(*args):
        time.sleep(0.003)
        return put(*args)

    async def slow_aput(*args):
        await asyncio.sleep(0.003)
        return await put(*args)

    def watched(config, writes, task_id, task_path=""):
        on_write(writes, done=False)
        put_writes(config, writes, task_id, task_path)
        on_write(writes, done=True)

    async def awatched(config, writes, task_id, task_path=""):
        on_write(writes, done=False)
        await put_writes(config, writes, task_id, task_path)
        on_write(writes, done=True)

    if is_async:
        saver.aput, saver.aput_writes = slow_aput, awatched
    else:
        saver.put, saver.put_writes = slow_put, watched


def run_into_a_hang(run, what):
    def hang() -> str:
        """Never return."""
        time.sleep(600)

    async def ahang() -> str:
        """Never return."""
        await asyncio.sleep(600)

    if what == "model":
        agent = create_agent(ScriptedModel(["Late."], delay=600), budget=Budget(timeout=0.3))
        result = run(agent, "Go.")
        assert (result["stop_reason"], result["usage"]["model_calls"]) == ("timeout", 1)
    else:
        model = ScriptedModel([call(what), "Ok."])
        result = run(create_agent(model, [hang, ahang], budget=Budget(tool_timeout=0.1)), "Go.")
        assert "timed out" in observations(result)[0]
