"""The choices between nodes. With Reflexion, wire "finish" to `reflexion`."""

from typing import Literal

from reactgraph.graphs.migration import status_of
from reactgraph.graphs.state import State


def after_reason(state: State) -> Literal["act", "observe", "finish"]:
    match status_of(state["turn"]):
        case "acting":
            return "act"
        case "unreadable":
            return "observe"
        case _:
            return "finish"


def after_reflect(state: State) -> Literal["reason", "finish"]:
    return "reason" if status_of(state["turn"]) == "reasoning" else "finish"


def after_reflexion(state: State) -> Literal["reason", "finish"]:
    return "reason" if status_of(state["turn"]) == "reasoning" else "finish"
