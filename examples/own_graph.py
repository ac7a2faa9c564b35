"""Wire the ReAct cycle yourself, with a node that redacts card numbers from every result.

Run: python examples/own_graph.py [MODEL]
"""

import re
import sys
from typing import Any

from langgraph.graph import END, START

from reactgraph import graph as react
from reactgraph.trace import Trace

CARD = re.compile(r"\b(?:\d[ -]?){12}(?=\d{4}\b)")


def account(name: str) -> str:
    """Look up a customer's account."""
    return f"{name} pays with the card 4000 1234 5678 9010."


def redact(state: react.State) -> dict[str, Any]:
    """A message with a known id replaces the old one, in the prompt and in the trace."""
    results = [each for each in state["messages"] if each.type == "tool" and CARD.search(each.text)]
    return {"messages": [m.model_copy(update={"content": CARD.sub("", m.text)}) for m in results]}


def build(settings: react.Settings) -> react.ReActGraph:
    graph = react.ReActGraph(settings)
    graph.add_node(react.reason).add_node(react.finish)
    graph.add_sequence([react.act, redact, react.observe, react.reflect])
    graph.add_edge(START, "reason")
    graph.add_conditional_edges("reason", react.after_reason)
    graph.add_conditional_edges("reflect", react.after_reflect)
    return graph.add_edge("finish", END)


if __name__ == "__main__":
    agent = build(react.Settings(sys.argv[1] if sys.argv[1:] else "local", [account])).compile()
    Trace(agent.invoke("Which card does the customer Acme pay with?")).print()
