"""What a protocol is told about tools, and what it reads from a reply."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model sees it. `parameters` is a JSON Schema object."""

    name: str
    description: str
    parameters: dict[str, Any]
    # It declares a side effect, or needs approval.
    side_effect: bool = False
    idempotent: bool = False
    # It is the agent's own tool, which runs the latest calls again.
    repeats_calls: bool = False
    # The LangChain tool, whose `extras` a provider's client reads.
    tool: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Call:
    name: str
    args: dict[str, Any]
    id: str | None = None


ProblemKind = Literal[
    "empty",  # nothing at all, a thought alone, or a label with nothing after it
    "cut_off",  # the reply ends inside an argument or a <think> block
    "unknown_tool",
    "bad_arguments",
    "bad_answer",  # the answer does not fit `response_format`
    "invented_value",  # an argument came from neither the user, the schema nor an observation
    "repeated_call",
    "unasked_call",  # the model says that its own call changes something that nobody asked for
]


@dataclass(frozen=True)
class Problem:
    """Why a reply cannot be used. The sentence around `detail` comes from the prompts."""

    kind: ProblemKind
    detail: str = ""


@dataclass(frozen=True)
class Move:
    """One model turn: calls, an answer or a problem, and never two of them."""

    thought: str = ""
    calls: tuple[Call, ...] = ()
    answer: str | None = None
    problem: Problem | None = None


@dataclass(frozen=True)
class Reading:
    """A reply as read. Each call in `invalid` is among `step.calls`, and must not run."""

    step: Move
    invalid: dict[int, Problem] = field(default_factory=dict)
