"""Read what a model wrote as calls, an answer or a problem, and write steps that read back."""

from reactgraph.graphs.protocols.parser.binding import bind_call
from reactgraph.graphs.protocols.parser.labels import LABELS
from reactgraph.graphs.protocols.parser.literals import parse_literal
from reactgraph.graphs.protocols.parser.rendering import render_step
from reactgraph.graphs.protocols.parser.scanner import read_leaked, read_step
from reactgraph.graphs.protocols.parser.streaming import answer_so_far
from reactgraph.graphs.protocols.parser.thinking import split_thinking

__all__ = [
    "LABELS",
    "answer_so_far",
    "bind_call",
    "parse_literal",
    "read_leaked",
    "read_step",
    "render_step",
    "split_thinking",
]
