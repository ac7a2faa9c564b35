"""CPU time on SQLite, against LangChain's plain `create_agent` in the same process.

The model is instant. The two take turns in each round, and a ratio is the median of the rounds'.

Run: python -m benchmarks.thread_costs [--rounds N] [--only NAME]
"""

import argparse
import gc
import itertools
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from langchain import agents
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.cpu_per_cycle import GUARDS, USAGE, double, script
from reactgraph import create_agent
from reactgraph.testing import Request, ScriptedModel

Build = Callable[[ScriptedModel], Any]
Work = Callable[[], object]

_numbers = itertools.count()


def doubling(*numbers: int) -> AIMessage:
    calls = [{"name": "double", "args": {"number": n}, "id": f"c{next(_numbers)}"} for n in numbers]
    return AIMessage("", tool_calls=calls, usage_metadata=USAGE)


def talker(calls: int = 1) -> ScriptedModel:
    def reply(request: Request) -> AIMessage:
        model.requests.clear()
        is_done = request.messages[-1].type == "tool"
        return AIMessage("Done.", usage_metadata=USAGE) if is_done else doubling(*range(calls))

    model = ScriptedModel(reply)
    return model


def ask(agent: Any, thread: object) -> None:
    config = {"configurable": {"thread_id": str(thread)}}
    result = agent.invoke({"messages": [{"role": "user", "content": "Go."}]}, config)
    assert result["messages"][-1].text == "Done."


def after_turns(build: Build, turns: int) -> Any:
    agent = build(talker())
    for _ in range(turns):
        ask(agent, "long")
    return agent


def late_turn(build: Build) -> Work:
    return partial(ask, after_turns(build, 299), "long")


def history(build: Build) -> Work:
    agent = after_turns(build, 50)
    return lambda: list(agent.get_state_history({"configurable": {"thread_id": "long"}}))


def parallel_calls(build: Build) -> Work:
    return lambda: ask(build(talker(400)), next(_numbers))


def cycles(build: Build) -> Work:
    return lambda: ask(build(script(100)), next(_numbers))


ROWS = {
    "turn": ("Turn 300 of one thread, and those after it", late_turn),
    "history": ("get_state_history after 50 turns", history),
    "parallel": ("400 calls in one reply", parallel_calls),
    "cycles": ("100 cycles, with every limit of ours set", cycles),
}


def seconds(work: Work) -> float:
    gc.collect()
    start = time.process_time()  # Every thread of the process counts.
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=ROWS, action="append")
    options = parser.parse_args()
    for name in options.only or ROWS:
        title, prepare = ROWS[name]
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            works = []
            for create in (partial(create_agent, budget=GUARDS), agents.create_agent):
                path = str(Path(folder, f"{len(works)}.sqlite"))
                saver = stack.enter_context(SqliteSaver.from_conn_string(path))
                works.append(prepare(partial(create, tools=[double], checkpointer=saver)))
            rounds = [tuple(map(seconds, works)) for _ in range(options.rounds)]
        ratios = [ours / theirs for ours, theirs in rounds]
        ours, theirs = (1000 * median(each) for each in zip(*rounds, strict=True))
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{title}: {spread}; {ours:.0f} ms against {theirs:.0f} ms")


if __name__ == "__main__":
    main()
