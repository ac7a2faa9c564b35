"""Choose and change the mode of a turn."""

from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import Mode, State, TurnUpdate, afresh, starting_over


def switch_mode(runtime: Runtime, state: State, mode: Mode, why: str) -> TurnUpdate:
    """The turn's update for another mode, which gets a fresh prompt and its own iterations."""
    runtime.record("strategy", name=mode, text=why)
    return starting_over(mode, afresh(state["turn"]["prompt"]["view"], state["messages"]))


def record_choice(runtime: Runtime, state: State, name: str, *, is_checked: bool) -> None:
    """Under "auto" the model chooses by how it first replies, so choosing costs no call."""
    if runtime.attempt > 1 or any(step["type"] == "strategy" for step in state["steps"]):
        return
    if is_checked:
        runtime.record("strategy", name="reflexion", text=f"An evaluator checks a {name} attempt.")
    else:
        runtime.record("strategy", name=name, text="Chosen by the model.")
