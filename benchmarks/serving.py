"""Kill one of two workers under load: python -m benchmarks.serving POSTGRES_URL [CONVERSATIONS]

All conversations run at once over AG-UI, on loopback, with a scripted model, in a database that is
made and dropped here. Each has three turns with a side effect, and the second needs approval.
Requests go to the workers in turn, and one that breaks off is sent again. Exits with 1 if an
answered turn is not in its saved thread, a side effect repeats, or the kill cut no request short.
"""

import asyncio
import json
import os
import re
import resource
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import psycopg
import uvicorn

from reactgraph import create_agent
from reactgraph.cli.loop import wait_for
from reactgraph.cli.storage.database import Database, open_database
from reactgraph.serving import create_app
from reactgraph.testing import Request, ScriptedModel, call

TURNS = ("pay", "refund", "pay")
QUESTION = re.compile(r"^(pay|refund) \S+$", re.MULTILINE)  # and no nudge of the agent's
# Its worker dies at the worst moment: after the side effect, and before its result is saved.
FATAL_ORDER = "c0.1"
TIMED_TURNS = 50
DEADLINE_SECONDS = 600


def reply(request: Request) -> Any:
    """Asks for the question's tool, and stubbornly once more if it has no receipt."""
    turn = list(takewhile(lambda each: not QUESTION.search(each.text), reversed(request.messages)))
    tool, order = request.messages[-len(turn) - 1].text.split()[-2:]
    results = [each.text for each in turn if each.type == "tool"]
    if f"receipt {order}" in results:
        return f"done {order}"
    return call(tool, order=order) if len(results) < 2 else f"unsure {order}"


def shop(database: Database, ledger: Path) -> Any:
    def pay(order: str) -> str:
        """Take a payment."""
        with ledger.open("a") as file:
            file.write(f"{order}\n")
        if order == FATAL_ORDER and ledger.read_text().split().count(order) == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0 if order.startswith("timed") else 0.5)
        return f"receipt {order}"

    def refund(order: str) -> str:
        """Pay money back."""
        return pay(order)

    pay.metadata = {"side_effect": True}  # type: ignore[attr-defined]
    saving = {"checkpointer": database.checkpointer, "store": database.store}
    return create_agent(ScriptedModel(reply), [pay, refund], approve=["refund"], **saving)


def work(url: str, ledger: str, descriptor: str, token: str) -> None:
    with open_database(url, create=True) as database:
        app = create_app(shop(database, Path(ledger)), {"ann": token})
        app.get("/cpu")(lambda: time.process_time())
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        wait_for(server.serve([socket.socket(fileno=int(descriptor))]))


class Clients:
    def __init__(self, http: httpx.AsyncClient, workers: dict[str, subprocess.Popen[bytes]]):
        self.http, self.workers, self.turn = http, workers, count()
        self.answers: dict[str, str] = {}
        self.mishaps: Counter[str] = Counter()

    async def ask(self, thread: str, tool: str, order: str, worker: str | None = None) -> None:
        message = {"id": order, "role": "user", "content": f"{tool} {order}"}
        resume: list[Any] = []
        while order not in self.answers:
            alive = [url for url, process in self.workers.items() if process.poll() is None]
            url = worker or alive[next(self.turn) % len(alive)]
            body = {"threadId": thread, "runId": "r", "messages": [message], "resume": resume}
            resume = []
            try:
                response = await self.http.post(f"{url}/agent", json=body)
            except httpx.TransportError:
                self.mishaps["broke off"] += 1
                continue
            if response.status_code == 409:
                self.mishaps[response.json()["error"]["code"]] += 1
                await asyncio.sleep(0.2)
                continue
            last = json.loads(response.raise_for_status().text.rpartition("data: ")[2])
            if last["type"] != "RUN_FINISHED":
                raise RuntimeError(f"{order}: {last}")
            for pause in last["outcome"].get("interrupts", ()):
                resume = [{"interruptId": pause["id"], "status": "resolved", "payload": True}]
            if not resume:
                self.answers[order] = last["result"]["answer"]

    async def converse(self, thread: str) -> None:
        for number, tool in enumerate(TURNS):
            await self.ask(thread, tool, f"{thread}.{number}")


async def added_time(clients: Clients, agent: Any) -> None:
    """One turn at a time, through a worker and straight to the same agent, alternately."""
    served, direct, worker = [], [], next(iter(clients.workers))
    own_cpu = worker_cpu = 0.0
    for number in range(TIMED_TURNS + 1):
        if number == 1:  # the first turn has loaded all that they need
            own_cpu, worker_cpu = 0.0, (await clients.http.get(f"{worker}/cpu")).json()
        began = time.perf_counter()
        await clients.ask(f"served-{number}", "pay", f"timed-{number}", worker)
        between, cpu = time.perf_counter(), time.process_time()
        config = {"configurable": {"thread_id": f"direct-{number}"}}
        await agent.ainvoke(f"pay timed-direct-{number}", config)
        own_cpu += time.process_time() - cpu
        served.append(between - began)
        direct.append(time.perf_counter() - between)
    clients.answers.clear()
    with_server, without = (1000 * statistics.median(each[1:]) for each in (served, direct))
    print(f"a turn: {with_server:.0f} ms served, {without:.0f} ms by ainvoke", end=", ")
    print(f"{with_server - without:.0f} ms added (medians of {TIMED_TURNS})")
    worker_cpu = (await clients.http.get(f"{worker}/cpu")).json() - worker_cpu
    with_server, without = (1000 * each / TIMED_TURNS for each in (worker_cpu, own_cpu))
    print(f"its CPU, PostgreSQL's aside: {with_server:.1f} ms served, {without:.1f} ms by ainvoke")


async def load(clients: Clients, agent: Any, ledger: Path, conversations: int) -> bool:
    threads, began = [f"c{number}" for number in range(conversations)], time.perf_counter()
    await asyncio.gather(*map(clients.converse, threads))
    seconds, saved = time.perf_counter() - began, Counter[str]()
    for thread in threads:
        state = await agent.aget_state({"configurable": {"thread_id": f"ann/{thread}"}})
        saved.update(each.text for each in state.values["messages"] if each.type == "ai")
    effects = Counter((await asyncio.to_thread(ledger.read_text)).split())
    lost = [answer for answer in clients.answers.values() if saved[answer] != 1]
    repeated = [order for order, times in effects.items() if times > 1]
    done = [order for order, answer in clients.answers.items() if answer.startswith("done")]
    untrue = [order for order in done if order not in effects]
    print(
        f"{conversations} conversations, {len(clients.answers)} turns answered in {seconds:.0f} s"
    )
    print(f"requests sent again: {dict(clients.mishaps)}")
    print(f"turns with a call of unknown outcome: {len(clients.answers) - len(done)}")
    print(f"lost: {len(lost)}, repeated: {len(repeated)}, said and not done: {len(untrue)}")
    return bool(clients.mishaps["broke off"]) and not (lost or repeated or untrue)


async def measure(workers: Any, token: str, agent: Any, ledger: Path, conversations: int) -> bool:
    settings: dict[str, Any] = {
        "headers": {"Authorization": f"Bearer {token}"},
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=0),
    }
    async with (
        asyncio.timeout(DEADLINE_SECONDS),
        httpx.AsyncClient(timeout=None, trust_env=False, **settings) as http,
    ):
        for url in workers:
            (await http.get(f"{url}/v1/models")).raise_for_status()
        clients = Clients(http, workers)
        await added_time(clients, agent)
        return await load(clients, agent, ledger, conversations)


@contextmanager
def scratch_database(server: str) -> Iterator[str]:
    name = f"reactgraph_benchmark_{uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def main(server: str, conversations: str = "200") -> int:
    token, workers = uuid4().hex, {}
    with ExitStack() as stack:
        url = stack.enter_context(scratch_database(server))
        ledger = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ledger")
        agent = shop(stack.enter_context(open_database(url, create=True)), ledger)
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
                own = ["--worker", url, str(ledger), str(listener.fileno()), token]
                words = [sys.executable, "-m", "benchmarks.serving", *own]
                process = stack.enter_context(subprocess.Popen(words, pass_fds=[listener.fileno()]))
                stack.callback(process.kill)
                workers[f"http://127.0.0.1:{listener.getsockname()[1]}"] = process
        is_sound = wait_for(measure(workers, token, agent, ledger, int(conversations)))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"the workers used {used.ru_utime + used.ru_stime:.0f} s of CPU in all")
    return int(not is_sound)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        work(*sys.argv[2:])
    else:
        sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
