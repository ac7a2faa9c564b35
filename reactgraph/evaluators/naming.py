"""The one way to name an evaluator in text, for `--check` and for `--scorer`."""

from pathlib import Path

from reactgraph import evaluators
from reactgraph.files.text import read_text
from reactgraph.graphs.reflexion import Evaluator

SYNTAX = "grounded, tests:FILE, sql:DB or judge:RUBRIC"
_WITH_SUBJECT = ("tests", "sql", "judge")


def has_subject(text: str) -> bool:
    """Then all that follows the colon is one subject, commas included."""
    kind, colon, _ = text.partition(":")
    return bool(colon) and kind.strip().lower() in _WITH_SUBJECT


def evaluator_named(text: str) -> Evaluator | None:
    kind, _, subject = text.partition(":")
    match kind.strip().lower(), bool(subject.strip()):
        case "grounded", False:
            return evaluators.grounded
        case "tests", True:
            return evaluators.PythonTests(read_text(Path(subject).expanduser()))
        case "sql", True:
            return evaluators.SqlRuns(subject)
        case "judge", True:
            return evaluators.Judge(subject)
    return None
