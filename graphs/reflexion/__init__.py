"""The public types of Reflexion (Shinn et al. 2023)."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from reactgraph.graphs.budget import require_positive


@dataclass(frozen=True)
class Attempt:
    """What an evaluator judges. `messages` and `steps` are this attempt's."""

    question: str
    answer: str
    messages: Sequence[BaseMessage] = ()
    steps: Sequence[Mapping[str, Any]] = ()
    number: int = 1
    # What real tools returned anywhere in this turn, as `observation` steps with their `args`.
    evidence: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Verdict:
    """`feedback` is the evidence for a critique; `score` ranks attempts when none passes.

    `support` is shown in the trace: for each claim, `{"claim": ..., "source": ...}`.
    """

    passed: bool
    feedback: str = ""
    score: float | None = None
    support: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class Judge:
    """An evaluator that asks a model, by default the agent's, on the agent's budget."""

    rubric: str
    model: BaseChatModel | str | None = None


Evaluator = Callable[[Attempt], Verdict | bool | Awaitable[Verdict | bool]] | Judge


@dataclass(frozen=True)
class Reflexion:
    """Have `evaluator` judge each attempt, and retry a failed one with a critique."""

    evaluator: Evaluator
    max_attempts: int = 3

    def __post_init__(self) -> None:
        if not callable(self.evaluator) and not isinstance(self.evaluator, Judge):
            raise TypeError(f"The evaluator must be a function, not {self.evaluator!r}.")
        require_positive("max_attempts", self.max_attempts, whole=True)
