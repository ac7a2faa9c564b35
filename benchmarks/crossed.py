"""How much of our code one question crosses. The counts are the same on every machine.

The question has one native tool call, and is an agent's second, so that nothing is built for it.
Calls a cycle are those of a run of 100 cycles with every limit set. A comprehension, a lambda and
a resumed generator count as calls, but not as functions.

Run: python -m benchmarks.crossed [--list]
"""

import argparse
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import reactgraph
from benchmarks.cpu_per_cycle import GUARDS
from reactgraph import Budget, create_agent, testing, workers
from reactgraph.testing import ScriptedModel, call

ROOT = Path(reactgraph.__file__).resolve().parents[1]
FOLDERS = ("graphs", "prompts", "reactgraph", "tools")
CYCLES = 100


@dataclass(frozen=True)
class Crossing:
    """`stack` holds our frames that wait for `model.invoke`, outermost first."""

    calls: Counter[tuple[str, str]]
    stack: list[tuple[str, str]]

    @property
    def functions(self) -> set[tuple[str, str]]:
        return {(file, name) for file, name in self.calls if not name.endswith(">")}

    @property
    def files(self) -> set[str]:
        return {file for file, _ in self.calls}


def double(number: int) -> int:
    """Double a number."""
    return 2 * number


def _place(code: CodeType) -> tuple[str, str] | None:
    path = Path(code.co_filename).resolve()
    if not path.is_relative_to(ROOT) or path == Path(testing.__file__).resolve():
        return None
    file = path.relative_to(ROOT)
    return (file.as_posix(), code.co_qualname) if file.parts[0] in FOLDERS else None


def cross(cycles: int, budget: Budget) -> Crossing:
    replies = [
        *(call("double", "Next.", number=n) for n in range(cycles)),
        f"It is {2 * cycles - 2}.",
    ]
    agent = create_agent(ScriptedModel(replies, repeat=True), [double], budget=budget)
    agent.invoke("Go.")
    calls: Counter[CodeType] = Counter()
    stack: list[CodeType] = []

    def count(frame: FrameType, event: str, _: Any) -> None:
        if event != "call":
            return
        calls[frame.f_code] += 1
        if frame.f_code is workers.in_thread.__code__ and not stack:  # the first is the model's
            above: FrameType | None = frame
            while above:  # this frame stands for the one that will wait
                stack.insert(0, above.f_code)
                above = above.f_back

    # A pool of its own, since a thread that exists already cannot be profiled from outside.
    pool, workers._workers = workers._workers, workers._Workers()
    threading.setprofile(count)
    sys.setprofile(count)
    try:
        agent.invoke("Go.")
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
        workers._workers = pool
    ours: Counter[tuple[str, str]] = Counter()
    for code, times in list(calls.items()):
        if place := _place(code):
            ours[place] += times
    return Crossing(ours, [place for code in stack if (place := _place(code))])


def measure() -> dict[str, int]:
    one, many = cross(1, Budget()), cross(CYCLES, GUARDS)
    return {
        "files": len(one.files),
        "functions": len(one.functions),
        "frames above model.invoke": len(one.stack),
        "calls a cycle": round(many.calls.total() / CYCLES),
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="name them, with their calls a cycle")
    if parser.parse_args(argv).list:
        one, many = cross(1, Budget()), cross(CYCLES, GUARDS)
        for file in sorted(one.files):
            places = (place for place in one.calls if place[0] == file)
            rates = (f"{p[1]} {many.calls[p] / CYCLES:.0f}" for p in places)
            print(f"{file}: {', '.join(rates)}")
        print("Above model.invoke:", " > ".join(name for _, name in one.stack))
    for name, value in measure().items():
        print(f"{name}: {value}")


if __name__ == "__main__":
    main()
