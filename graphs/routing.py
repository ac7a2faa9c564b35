"""The choices between nodes. With Reflexion, wire "finish" to `reflexion`."""

from typing import Literal

from reactgraph.graphs import legacy
from reactgraph.graphs.state import State, Status


def status_of(state: State) -> Status:
    return state["turn"].get("status") or legacy.status_of(state["turn"])


def after_reason(state: State) -> Literal["act", "observe", "finish"]:
    match status_of(state):
        case "acting":
            return "act"
        case "unreadable":
            return "observe"
        case _:
            return "finish"


def after_reflect(state: State) -> Literal["reason", "finish"]:
    return "reason" if status_of(state) == "reasoning" else "finish"


def after_reflexion(state: State) -> Literal["reason", "finish"]:
    return "reason" if status_of(state) == "reasoning" else "finish"
