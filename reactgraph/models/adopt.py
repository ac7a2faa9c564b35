"""Adjust a copy of a user's client so that it keeps the agent's promises."""

from reactgraph.graphs.model.info import adopt

__all__ = ["adopt"]
