"""The pieces from which `create_agent` builds its graph, for wiring the cycle yourself."""

from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.graphs.compiled.builder import Builder
from reactgraph.graphs.nodes.act import act
from reactgraph.graphs.nodes.finish import finish
from reactgraph.graphs.nodes.observe import observe
from reactgraph.graphs.nodes.reason import reason
from reactgraph.graphs.nodes.reflect import reflect
from reactgraph.graphs.nodes.reflexion import reflexion
from reactgraph.graphs.routing import after_reason, after_reflect, after_reflexion
from reactgraph.graphs.settings import Settings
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


class ReActGraph(Builder):
    """A `StateGraph` that compiles to an agent, with its budgets, approvals, journal and trace.

    Add the nodes of `reactgraph.graph` and your own, and wire them as in any graph.
    """

    def prepare_model(self, model: Any) -> Runnable[Any, Any]:
        return adopt(load_model(model) if isinstance(model, str) else model)
