"""What a run holds and saves: plain data and messages only."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, Self

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, LastValue, UntrackedValue
from pydantic import BaseModel
from pydantic_core import to_json, to_jsonable_python
from typing_extensions import TypedDict

from reactgraph.graphs.messages import append_messages

THREAD_FORMAT = 1

StopReason = Literal[
    "answered",
    "max_iterations",
    "loop",
    "token_budget",
    "cost_budget",
    "timeout",
    "format_errors",
    "max_attempts",
    "refused",
]
STALLED: tuple[StopReason, ...] = ("max_iterations", "loop", "format_errors")

Mode = Literal["react", "direct", "cot", "cot-sc"]

Status = Literal[
    "ok",
    "error",
    "timeout",
    "unknown",  # it began in a process that died
    "rejected",
    "unapproved",  # it needs approval, and the run cannot pause
    "invalid",  # unreadable, so it never ran
]


class Usage(TypedDict):
    model_calls: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Outcome(TypedDict):
    """What came of one call, on its way from `act` to `observe`."""

    status: Status
    text: str
    seconds: NotRequired[float]  # present when the tool was started
    omitted: NotRequired[int]
    artifact: NotRequired[Any]
    edited: NotRequired[dict[str, Any]]
    simulated: NotRequired[bool]
    journalled: NotRequired[str]  # a stand-in: the journal has the outcome under this key


class View(TypedDict, total=False):
    """How the prompt departs from the log. Positions are message ids."""

    protocol: str  # after a fallback
    shrunk_before: str
    clipped: list[Any]  # [last id, characters]
    dropped_before: str
    thinking_after: str


class Candidate(TypedDict):
    answer: str
    score: float | None
    structured: Any


class Turn(TypedDict, total=False):
    """Working memory of one turn. Every checkpoint holds a copy, so it must stay small."""

    format: int
    date: str
    seconds: float
    stamp: float
    mode: Mode
    view: View
    attempt: int
    iteration: int
    # The length of the log at the last request, and the tokens of that request.
    tokens: list[int]
    longest_reply: int
    format_errors: int
    cycles: list[int]
    nudged: bool
    lessons_in: list[str]
    # Handed from one node to the next.
    journal_at: str
    problem: str
    outcomes: dict[str, Outcome]
    answer: str
    structured: Any
    stop: StopReason
    best: Candidate


def _append_steps(steps: list[Any], writes: Sequence[list[Any] | None]) -> list[Any]:
    """The reducer. `None` starts a new turn."""
    for write in writes:
        steps = [] if write is None else steps + write
    return steps


# Deltas keep the saved size linear; each snapshot would add a copy of the whole history.
_SELDOM = 5000
Messages = Annotated[list[AnyMessage], DeltaChannel(append_messages, snapshot_frequency=_SELDOM)]
Steps = Annotated[list[dict[str, Any]], DeltaChannel(_append_steps, snapshot_frequency=_SELDOM)]


class Input(TypedDict):
    messages: Messages


class Output(Input):
    answer: str | None
    stop_reason: StopReason | None
    steps: Steps
    usage: Usage
    structured_response: NotRequired[Any]


class State(Output):
    turn: Turn
    # From `act` to `observe` in memory. Saved, they would be two more copies of each result.
    results: Annotated[dict[str, Outcome], UntrackedValue]


def no_usage() -> Usage:
    return Usage(model_calls=0, tool_calls=0, input_tokens=0, output_tokens=0, cost=None)


def new_turn(*, structured: bool) -> dict[str, object]:
    cleared = ["answer", "stop_reason", "steps", *["structured_response"] * structured]
    return {**dict.fromkeys(cleared), "usage": no_usage(), "turn": {}}


def plain(value: object) -> Any:
    """A value as data that every checkpointer can save."""
    if isinstance(value, dict):
        return {plain(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str):  # half of a surrogate pair can be neither saved nor sent
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, int):  # msgpack holds 64 bits
        return value if value.bit_length() < 64 else str(value)
    if value is None or isinstance(value, float):
        return value
    return plain(to_jsonable_python(value, bytes_mode="base64", fallback=repr))


class Validated(LastValue[Any]):
    """A channel that is written and saved as plain data, and read as a Pydantic model."""

    def __init__(self, typ: type[BaseModel], key: str = "structured_response") -> None:
        super().__init__(typ, key)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = self.copy()
        channel.value = checkpoint
        return channel

    def get(self) -> Any:
        data = super().get()
        if data is None:
            return None
        try:
            return validate_json_data(self.typ, data)
        except ValueError:
            return data  # saved under an older model: the thread must still open


def validate_json_data(model: type[BaseModel], data: object) -> BaseModel:
    """Validate as JSON, in which a strict model takes a string for a date."""
    return model.model_validate_json(to_json(data))
