"""The wiring."""

from langgraph.graph import END, START

from reactgraph.graphs.compiled.builder import Builder
from reactgraph.graphs.hooks import wire_with_hooks
from reactgraph.graphs.nodes.act import act
from reactgraph.graphs.nodes.finish import finish
from reactgraph.graphs.nodes.observe import observe
from reactgraph.graphs.nodes.reason import reason
from reactgraph.graphs.nodes.reflect import reflect
from reactgraph.graphs.nodes.reflexion import reflexion
from reactgraph.graphs.routing import after_reason, after_reflect, after_reflexion


def wire(graph: Builder) -> None:
    has_reflexion = graph.settings.reflexion is not None
    for node in (reason, act, observe, reflect, finish, *[reflexion] * has_reflexion):
        graph.add_node(node)
    end = "reflexion" if has_reflexion else "finish"
    graph.add_edge("act", "observe")
    graph.add_edge("observe", "reflect")
    if graph.parts.middleware.node_names:
        wire_with_hooks(graph, end)
    else:
        graph.add_edge(START, "reason")
        graph.add_conditional_edges(
            "reason", after_reason, {"act": "act", "observe": "observe", "finish": end}
        )
        graph.add_conditional_edges("reflect", after_reflect, {"reason": "reason", "finish": end})
        if has_reflexion:
            graph.add_conditional_edges("reflexion", after_reflexion)
        graph.add_edge("finish", END)
    graph.wired_by = wire
