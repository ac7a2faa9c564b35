"""Ways to answer other than plain ReAct. Each is a mode of the same nodes."""

import zlib
from dataclasses import dataclass

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.model.calling import OutOfBudgetError
from reactgraph.graphs.model.conversing import Said, converse, prompt_tokens
from reactgraph.graphs.model.drafts import WANTS_DRAFTS, Draft
from reactgraph.graphs.model.view import afresh
from reactgraph.graphs.runtime.effects import Flow, together
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import Mode
from reactgraph.graphs.strategies.voting import majority

FIRST_MODE: dict[str, Mode] = {
    "react": "react",
    "direct": "direct",
    "cot": "cot",
    "cot-sc": "cot-sc",
    "react-cot-sc": "react",
    "cot-sc-react": "cot-sc",
    "auto": "react",
}


@dataclass(frozen=True)
class Strategy:
    """A strategy by name, with the number of samples for those that vote."""

    name: str
    samples: int = 5

    def __post_init__(self) -> None:
        if self.name not in FIRST_MODE:
            raise ValueError(f"No strategy {self.name!r}. Choose from {', '.join(FIRST_MODE)}.")
        require_positive("samples", self.samples, whole=True)


def simulated_action(name: str, description: str) -> BaseTool:
    """An action with no code, such as one step of a SWOT analysis. The model writes its result."""

    def refuse(data: str) -> str:
        raise ToolException(f"{name} is simulated, so only an agent can carry it out.")

    return StructuredTool.from_function(
        refuse, name=name, description=description, metadata={"simulated": True}
    )


def switch_mode(visit: Visit, mode: Mode, why: str) -> None:
    """Back off to another mode, which gets a fresh prompt and its own iterations."""
    visit.record("strategy", name=mode, text=why)
    visit.start_over(mode, afresh(visit.turn["view"], visit.messages))


def record_choice(visit: Visit, said: Said) -> None:
    """Under "auto" the model chooses by how it first replies, so choosing costs no call."""
    turn, step = visit.turn, said.step
    if visit.setup.strategy != "auto" or turn["attempt"] > 1 or not (step.calls or step.answer):
        return
    if any(earlier["type"] == "strategy" for earlier in visit.state["steps"]):
        return
    name = "react" if step.calls else "cot" if step.thought else "direct"
    if visit.setup.reflexion:
        visit.record("strategy", name="reflexion", text=f"An evaluator checks a {name} attempt.")
    else:
        visit.record("strategy", name=name, text="Chosen by the model.")


def vote(visit: Visit) -> Flow[tuple[Said, int, int]]:
    """Sample side by side. Returns the winner, its votes and the number of samples."""
    tokens, samples = prompt_tokens(visit), visit.setup.samples
    while samples > 1 and visit.shortfall(tokens, calls=samples) in ("token_budget", "cost_budget"):
        samples -= 1
    results = yield from together([_sample(visit, number) for number in range(samples)])
    replies = [result for result in results if isinstance(result, Said)]
    if not replies:
        raise next(result for result in results if isinstance(result, OutOfBudgetError))
    answered = [said for said in replies if said.step.answer]
    # An order that does not depend on which sample came first, so that a tie can be replayed.
    answered.sort(
        key=lambda said: zlib.crc32(ascii((said.step.answer, said.step.thought)).encode())
    )
    for said in answered:
        visit.record("sample", text=said.step.answer, thought=said.step.thought)
    if not answered:
        return replies[0], 0, samples
    winner, votes = majority([said.step.answer or "" for said in answered])
    chosen = answered[winner]
    visit.record("vote", text=chosen.step.answer, votes=votes, samples=samples)
    stands = visit.setup.strategy != "cot-sc-react" or votes >= samples / 2
    if stands and visit.config["configurable"].get(WANTS_DRAFTS):
        Draft(visit.runtime.stream_writer).become(chosen.step.answer or "")
    return chosen, votes, samples


def _sample(visit: Visit, number: int) -> Flow[Said | OutOfBudgetError]:
    try:
        return (yield from converse(visit, "sample", visit.setup.speaker.sampling(number)))
    except OutOfBudgetError as error:  # the samples that finished in time still vote
        return error
