"""What the stand-ins for the model and for the tools share."""

import os
from types import SimpleNamespace
from typing import Any

from langgraph.errors import GraphBubbleUp

from reactgraph.trace.recording.capture import KNOWN_ERRORS
from reactgraph.trace.recording.concealing import Concealer, rules_in_force
from reactgraph.trace.recording.tape import (
    Failure,
)

_CHARS_BEFORE = 40
CHARS_AFTER = 120


# The graph reports a tool's ordinary exceptions to the model, and lets this kind through.
class ReplayError(GraphBubbleUp):
    """The run asked for something that the recording does not hold."""


def as_concealed(value: Any, *, for_input: bool = False) -> Any:
    return Concealer(rules_in_force(for_input=for_input))(value)


def contrast(expected: str, got: str) -> str:
    differs = len(os.path.commonprefix([expected, got]))  # noqa: RUF071 - text, not paths
    start, end = max(differs - _CHARS_BEFORE, 0), differs + CHARS_AFTER

    def excerpt(text: str) -> str:
        shown = "…" * (start > 0) + text[start:end] + "…" * (len(text) > end)
        return repr(shown) if text else "no such message"

    return f"  expected: {excerpt(expected)}\n  got:      {excerpt(got)}"


def rebuilt(failure: Failure) -> Exception:
    """An exception that the graph classifies as it did the original, and retries at once."""
    attributes = {
        "__str__": lambda _: failure.message,
        "status_code": failure.status_code,
        "code": failure.code,
        "response": SimpleNamespace(headers={"retry-after": "0"}),
    }
    kind: Any = type(failure.name, (KNOWN_ERRORS.get(failure.base, Exception),), attributes)
    error: Exception = kind.__new__(kind)
    error.args = (failure.message,)
    return error
