"""The evaluator that asks a model. The graph runs it, so it is defined there."""

from reactgraph.graphs.reflexion import Judge

__all__ = ["Judge"]
