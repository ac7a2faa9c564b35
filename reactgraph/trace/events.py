"""The types of `result["steps"]` and of the "custom" stream. Later releases may add more."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, get_args

from typing_extensions import TypedDict

Thoughts = Literal["shown", "collapsed", "hidden"]


class _Placed(TypedDict):
    attempt: int
    iteration: int


class ModelCall(_Placed):
    type: Literal["model_call"]
    purpose: str
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: float | None
    cached_tokens: NotRequired[int]
    estimated: NotRequired[bool]


class Thought(_Placed):
    type: Literal["thought"]
    text: str
    built_in: NotRequired[bool]


class Action(_Placed):
    type: Literal["action"]
    id: str
    name: str
    args: dict[str, Any]
    simulated: NotRequired[bool]


class Observation(_Placed):
    type: Literal["observation"]
    id: str
    name: str
    status: str
    text: str
    seconds: float
    artifact: NotRequired[Any]
    edited: NotRequired[dict[str, Any]]
    approved: NotRequired[bool]
    reused: NotRequired[bool]
    simulated: NotRequired[bool]


class FormatError(_Placed):
    type: Literal["format_error"]
    text: str
    reply: NotRequired[str]


class Remark(_Placed):
    type: Literal["nudge", "notice", "lesson", "summary"]
    text: str


class StrategyChoice(_Placed):
    type: Literal["strategy"]
    name: str
    text: str


class Sample(_Placed):
    type: Literal["sample"]
    text: str
    thought: str


class Vote(_Placed):
    type: Literal["vote"]
    text: str
    votes: int
    samples: int


class Judgement(_Placed):
    type: Literal["verdict"]
    passed: bool
    text: str
    score: float | None
    answer: NotRequired[str | None]
    support: NotRequired[list[dict[str, Any]]]


class Critique(_Placed):
    type: Literal["critique"]
    text: str
    feedback: str


class Source(TypedDict):
    tool_call_id: str
    source: str
    text: str


class Answer(_Placed):
    type: Literal["answer"]
    text: str
    stop_reason: str
    seconds: float
    sources: NotRequired[list[Source]]


class AnswerDelta(TypedDict):
    type: Literal["answer_delta"]
    text: str


class Withdraw(TypedDict):
    type: Literal["withdraw"]


class Pause(TypedDict):
    type: Literal["pause"]
    id: str
    value: Any


Step = (
    ModelCall
    | Thought
    | Action
    | Observation
    | FormatError
    | Remark
    | StrategyChoice
    | Sample
    | Vote
    | Judgement
    | Critique
    | Answer
)
Event = Step | AnswerDelta | Withdraw | Pause

# The statuses of a call that went wrong, and not of one that a person or a limit held back.
TOOL_ERRORS = ("error", "timeout", "unknown", "invalid")

_PRIVATE_STEPS = ("thought", "sample", "critique", "lesson")
_PRIVATE_FIELDS = ("thought", "reply", "answer")


def check_thoughts(thoughts: str) -> None:
    if thoughts not in get_args(Thoughts):
        choices = ", ".join(get_args(Thoughts))
        raise ValueError(f"thoughts must be one of {choices}, not {thoughts!r}.")


def is_step(event: object) -> bool:
    """False for drafts and pauses, and for a tool's own events on the same stream."""
    is_placed = isinstance(event, Mapping) and {"type", "attempt", "iteration"} <= event.keys()
    return is_placed and not is_pause(event)


def is_pause(event: object) -> bool:
    return isinstance(event, Mapping) and event.get("type") == "pause" and "value" in event


def inner_steps(step: Mapping[str, Any]) -> list[Any]:
    """An agent that is used as a tool brings its own."""
    steps = artifact.get("steps") if isinstance(artifact := step.get("artifact"), Mapping) else None
    return steps if isinstance(steps, list) else []


def without_thoughts(step: Mapping[str, Any]) -> dict[str, Any] | None:
    """What an end user may see of a step, if anything."""
    kind = step["type"]
    if kind in _PRIVATE_STEPS:
        return None
    public = {name: value for name, value in step.items() if name not in _PRIVATE_FIELDS}
    # These quote the model's replies, or an answer that may not stand.
    if kind in ("format_error", "vote", "verdict", "summary"):
        public["text"] = ""
    if kind == "verdict" and not step.get("passed"):
        public.pop("support", None)
    if inner := inner_steps(step):
        kept = (without_thoughts(each) if is_step(each) else each for each in inner)
        public["artifact"] = {**step["artifact"], "steps": [e for e in kept if e is not None]}
    return public
