"""The wiring."""

from typing import Any

from langgraph.graph import END, START, StateGraph

from reactgraph.graphs.config import Setup
from reactgraph.graphs.nodes.act import act
from reactgraph.graphs.nodes.finish import finish
from reactgraph.graphs.nodes.observe import observe
from reactgraph.graphs.nodes.reason import reason
from reactgraph.graphs.nodes.reflect import reflect
from reactgraph.graphs.nodes.reflexion import reflexion
from reactgraph.graphs.routing import after_reason, after_reflect, after_reflexion, as_edge
from reactgraph.graphs.runtime.visit import as_node
from reactgraph.graphs.state import Input, Output, State, Validated


def build_graph(setup: Setup, context_schema: type[Any] | None) -> StateGraph[Any, Any, Any, Any]:
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(
        State, context_schema, input_schema=Input, output_schema=Output
    )
    if setup.response_format:
        graph.channels["structured_response"] = Validated(setup.response_format)
    for node in (reason, act, observe, reflect, finish):
        graph.add_node(node.__name__, as_node(node, setup))
    end = "reflexion" if setup.reflexion else "finish"

    graph.add_edge(START, "reason")
    graph.add_conditional_edges(
        "reason", as_edge(after_reason), {"actions": "act", "unreadable": "observe", "end": end}
    )
    graph.add_edge("act", "observe")
    graph.add_edge("observe", "reflect")
    graph.add_conditional_edges("reflect", as_edge(after_reflect), {"go on": "reason", "end": end})
    if setup.reflexion:
        graph.add_node("reflexion", as_node(reflexion, setup))
        graph.add_conditional_edges(
            "reflexion", as_edge(after_reflexion), {"retry": "reason", "end": "finish"}
        )
    graph.add_edge("finish", END)
    return graph
