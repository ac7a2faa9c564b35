"""Everything that `create_agent` settles once, and that the nodes only read."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.protocols.base import Protocol
from reactgraph.graphs.reflexion import Reflexion
from reactgraph.graphs.state import Mode
from reactgraph.graphs.tool_calls.toolbox import Toolbox
from reactgraph.prompts import Prompts


@dataclass(frozen=True)
class Setup:
    speaker: ModelInfo
    # By mode ("react", "direct", "cot"), and under "fallback" the one to use if "react" is refused.
    protocols: Mapping[str, Protocol]
    toolbox: Toolbox
    budget: Budget
    prompts: Prompts
    strategy: str
    first_mode: Mode
    samples: int
    reflexion: Reflexion | None
    judge: ModelInfo
    response_format: type[BaseModel] | None
