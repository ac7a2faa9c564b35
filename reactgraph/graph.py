"""The pieces from which `create_agent` builds its graph, for wiring the cycle yourself."""

from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.graphs import config
from reactgraph.graphs.compiled.builder import ReActGraph
from reactgraph.graphs.nodes.act import act
from reactgraph.graphs.nodes.finish import finish
from reactgraph.graphs.nodes.observe import observe
from reactgraph.graphs.nodes.reason import reason
from reactgraph.graphs.nodes.reflect import reflect
from reactgraph.graphs.nodes.reflexion import reflexion
from reactgraph.graphs.routing import after_reason, after_reflect, after_reflexion
from reactgraph.graphs.state import State
from reactgraph.models import load_model
from reactgraph.models.adopt import adopt

__all__ = [
    "ReActGraph",
    "Settings",
    "State",
    "act",
    "after_reason",
    "after_reflect",
    "after_reflexion",
    "finish",
    "observe",
    "reason",
    "reflect",
    "reflexion",
]


class Settings(config.Settings):
    """The model, the tools and the rules of an agent. The arguments are those of `create_agent`."""

    def prepare_model(self, model: Any) -> Runnable[Any, Any]:
        return load_model(model) if isinstance(model, str) else adopt(model)
