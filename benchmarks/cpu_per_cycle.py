"""CPU time of one model-and-tool cycle with an instant model, pinned to one core.

reactgraph runs with every limit set. LangChain's `create_agent` runs plain, and guarded by
ModelCallLimitMiddleware, ToolCallLimitMiddleware and ModelRetryMiddleware. Contestants take
turns in each round, and ratios are medians of each round's ratio.

Run: python -m benchmarks.cpu_per_cycle
"""

import argparse
import gc
import os
import time
from collections.abc import Sequence
from statistics import median
from typing import Any

from langchain import agents
from langchain.agents import middleware
from langchain_core.messages import AIMessage

from benchmarks import harness  # noqa: F401 - switches tracing off
from reactgraph import Budget, create_agent
from reactgraph.testing import ScriptedModel

CYCLES = (10, 100)
CYCLES_A_ROUND = 100
LIMIT = 1000
USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
GUARDS = Budget(
    max_iterations=LIMIT,
    max_total_tokens=10**9,
    max_cost=10**6,
    timeout=3600,
    context_window=10**6,
    prices={"input": 1, "output": 1},
)


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def script(cycles: int) -> ScriptedModel:
    calls = [{"name": "double", "args": {"number": n}, "id": f"call{n}"} for n in range(cycles)]
    replies = [AIMessage("Next.", tool_calls=[each], usage_metadata=USAGE) for each in calls]
    return ScriptedModel([*replies, AIMessage("Done.", usage_metadata=USAGE)])


def ours(model: ScriptedModel) -> Any:
    return create_agent(model, [double], budget=GUARDS)


def guarded(model: ScriptedModel) -> Any:
    guards: list[Any] = [
        middleware.ModelCallLimitMiddleware(run_limit=LIMIT),
        middleware.ToolCallLimitMiddleware(run_limit=LIMIT),
        middleware.ModelRetryMiddleware(),
    ]
    return agents.create_agent(model, [double], middleware=guards)


def plain(model: ScriptedModel) -> Any:
    return agents.create_agent(model, [double])


CONTESTANTS = {"reactgraph": ours, "guarded": guarded, "plain": plain}


def milliseconds_a_cycle(name: str, cycles: int) -> float:
    model, runs = script(cycles), max(1, CYCLES_A_ROUND // cycles)
    agent = CONTESTANTS[name](model)
    gc.collect()
    start = time.process_time()  # Every thread of the process counts.
    for _ in range(runs):
        model.requests.clear()
        result = agent.invoke({"messages": [{"role": "user", "content": "Go."}]})
    spent = time.process_time() - start
    results = [message.text for message in result["messages"] if message.type == "tool"]
    if results != [str(2 * number) for number in range(cycles)]:
        raise SystemExit(f"{name} did not run all {cycles} cycles.")
    return 1000 * spent / (runs * cycles)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="default: 7")
    rounds = parser.parse_args(argv).rounds
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to a core.")
    for name in CONTESTANTS:
        milliseconds_a_cycle(name, CYCLES[0])  # warms up
    times: dict[tuple[int, str], list[float]] = {(c, n): [] for c in CYCLES for n in CONTESTANTS}
    for _ in range(rounds):
        for (cycles, name), measured in times.items():
            measured.append(milliseconds_a_cycle(name, cycles))

    def ratio(first: tuple[int, str], second: tuple[int, str]) -> str:
        ratios = [a / b for a, b in zip(times[first], times[second], strict=True)]
        return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"

    for cycles in CYCLES:
        spent = ", ".join(f"{name} {median(times[cycles, name]):.2f}" for name in CONTESTANTS)
        print(f"{cycles} cycles, ms a cycle: {spent}")
        for peer in ("guarded", "plain"):
            print(f"  reactgraph / {peer}: {ratio((cycles, 'reactgraph'), (cycles, peer))}")
    few, many = CYCLES
    print(f"reactgraph, {many} cycles / {few}: {ratio((many, 'reactgraph'), (few, 'reactgraph'))}")


if __name__ == "__main__":
    main()
