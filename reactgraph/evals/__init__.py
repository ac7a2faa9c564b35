"""Measure agents on your own questions."""

from reactgraph.evals.dataset import Example, load_examples
from reactgraph.evals.log import Result, ResumeError
from reactgraph.evals.report import Report, compare
from reactgraph.evals.running import evaluate
from reactgraph.evals.scorers import exact_match, f1, numeric, python_tests

__all__ = [
    "Example",
    "Report",
    "Result",
    "ResumeError",
    "compare",
    "evaluate",
    "exact_match",
    "f1",
    "load_examples",
    "numeric",
    "python_tests",
]
