"""Group a turn's steps by the model turn that they belong to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from reactgraph.trace.row_maker import RowMaker
from reactgraph.trace.rows import Row, model_seconds

_UNNAMED = ("thought", "action", "replaced", "agent", "observation", "sources")


@dataclass(frozen=True)
class Cycle:
    """One model turn and what came of it. The page calls it a step."""

    number: int
    attempt: int
    title: str
    rows: list[Row]
    seconds: float
    tokens: int


def cycles_of(steps: Sequence[Mapping[str, Any]]) -> list[Cycle]:
    maker, cycles = RowMaker(steps), list[Cycle]()
    # What is noted before the first model turn has iteration 0, and goes with that turn.
    places = groupby(steps, lambda step: (step["attempt"], step["iteration"] or 1))
    for (attempt, _), group in places:
        own = list(group)
        rows = [row for step in own for row in maker.add(step)]
        calls = [step for step in own if step["type"] == "model_call"]
        # Tools run side by side, and a nested call's time is part of its tool's.
        tools = [step.get("seconds") or 0 for step in own if step["type"] == "observation"]
        outer = [call for call in calls if call.get("purpose") != "nested"]
        seconds = model_seconds(outer) + max(tools, default=0)
        tokens = sum(c.get(name) or 0 for c in calls for name in ("input_tokens", "output_tokens"))
        cycles.append(Cycle(len(cycles) + 1, attempt, _title(own, rows), rows, seconds, tokens))
    return cycles


def _title(steps: Sequence[Mapping[str, Any]], rows: Sequence[Row]) -> str:
    tools = Counter(str(step.get("name")) for step in steps if step["type"] == "action")
    names = [name if count == 1 else f"{name} ×{count}" for name, count in tools.items()]
    others = [row.label for row in rows if row.kind not in _UNNAMED]
    return ", ".join(names + list(dict.fromkeys(others)))
