"""Measure agents on your own questions, and make them better at those."""

from reactgraph.evals.dataset import Example, load_examples
from reactgraph.evals.learning import learn
from reactgraph.evals.learning.outcome import Learning
from reactgraph.evals.learning.runs import LimitError
from reactgraph.evals.log import Result, ResumeError
from reactgraph.evals.report import Report, compare
from reactgraph.evals.running import evaluate
from reactgraph.evals.scorers import exact_match, f1, numeric, python_tests

__all__ = [
    "Example",
    "Learning",
    "LimitError",
    "Report",
    "Result",
    "ResumeError",
    "compare",
    "evaluate",
    "exact_match",
    "f1",
    "learn",
    "load_examples",
    "numeric",
    "python_tests",
]
