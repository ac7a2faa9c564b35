"""Ways to answer other than plain ReAct. Each is a mode of the same nodes."""

from dataclasses import dataclass

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.state import Mode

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
