"""What a run holds and saves: plain data and messages only."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired, Self, get_args

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, LastValue
from langgraph.types import Overwrite
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from reactgraph.graphs.messages import append_messages, as_log

THREAD_FORMAT = 2

StopReason = Literal[
    "answered",
    "max_iterations",
    "loop",
    "token_budget",
    "cost_budget",
    "context_window",
    "timeout",
    "format_errors",
    "max_attempts",
    "refused",
    "halted",
]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)
STALLED: tuple[StopReason, ...] = ("max_iterations", "loop", "format_errors")

# What comes next in a turn, or why it has ended. Routing reads nothing else.
Status = Literal["reasoning", "acting", "unreadable"] | StopReason

Mode = Literal["react", "direct", "cot", "cot-sc"]

CallStatus = Literal[
    "ok",
    "error",
    "timeout",
    "unknown",  # it began in a process that died
    "rejected",
    "unapproved",  # it needs approval, and the run cannot pause
    "invalid",  # unreadable, so it never ran
    "skipped",  # a middleware or a node answered in its place
]


class Usage(TypedDict):
    model_calls: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


class Outcome(TypedDict):
    """How a tool call ended. What it returned is in its message."""

    status: CallStatus
    seconds: NotRequired[float]  # present when the tool was started
    uncertain: NotRequired[bool]  # an error after which it may still have taken effect
    approved: NotRequired[bool]
    edited: NotRequired[dict[str, Any]]
    simulated: NotRequired[bool]
    reused: NotRequired[bool]


class View(TypedDict, total=False):
    """How the prompt departs from the log. Positions are message ids."""

    protocol: str  # after a fallback
    paging: bool  # the tool that reads what was left out is on offer
    unanswered: list[str]  # questions of turns that failed before any reply
    stubs: list[str]  # those of them that were too long
    shrunk_before: str
    clipped: list[Any]  # [last id, characters]
    dropped_before: str
    thinking_after: str


class PromptState(TypedDict):
    view: View
    # The last request: [length of the log, short id of its last message, tokens].
    size: list[Any] | None


class Stall(TypedDict):
    """The signs that an attempt is getting nowhere."""

    format_errors: int
    cycles: list[int]
    nudged: bool


class Clock(TypedDict):
    seconds: float
    stamp: float


class Turn(TypedDict):
    """Working memory of one turn. Every checkpoint holds a copy, so it must stay small."""

    format: int
    status: Status
    date: str
    mode: Mode
    attempt: int
    iteration: int
    prompt: PromptState
    stall: Stall
    clock: Clock
    longest_reply: int
    # What a budget function chose. LangGraph forgets the context when a run is resumed.
    budget: dict[str, Any] | None
    user: str | None
    # The short id of the log's first message, by which a gap in the saved history shows.
    origin: str | None
    # The checkpoint that holds the journal of the current calls, and then how they ended.
    journal_at: str | None
    outcomes: dict[str, Outcome]
    # Steps that wait for hooks before they are streamed, and a checksum of the streamed answer.
    unsent: int
    drafted: int


def new_turn(date: str, mode: Mode, view: View, origin: str | None, stamp: float) -> Turn:
    return Turn(
        format=THREAD_FORMAT,
        status="reasoning",
        date=date,
        mode=mode,
        attempt=1,
        iteration=0,
        prompt=PromptState(view=view, size=None),
        stall=no_stall(),
        clock=Clock(seconds=0, stamp=stamp),
        longest_reply=0,
        budget=None,
        user=None,
        origin=origin,
        journal_at=None,
        outcomes={},
        unsent=0,
        drafted=0,
    )


def no_stall() -> Stall:
    return Stall(format_errors=0, cycles=[], nudged=False)


def starting_over(mode: Mode, view: View) -> dict[str, Any]:
    """The update of a turn that begins again with a fresh prompt and all its iterations."""
    prompt = PromptState(view=view, size=None)
    return {
        "status": "reasoning",
        "mode": mode,
        "iteration": 0,
        "stall": no_stall(),
        "prompt": prompt,
    }


# Every checkpoint holds these two channels, so each is saved without what can be filled in again.
_USUAL: dict[str, Any] = {
    "budget": None,
    "user": None,
    "journal_at": None,
    "outcomes": {},
    "unsent": 0,
    "drafted": 0,
}


class TurnChannel(LastValue[Any]):
    """A node writes only the keys of the turn that it changes. A write with "format" is whole."""

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            is_whole = "format" in value or not value or not self.is_available()
            self.value = value if is_whole else {**self.value, **value}
        return bool(values)

    def checkpoint(self) -> Any:
        if not self.is_available() or self.value.get("format") != THREAD_FORMAT:
            return self.value
        return {k: v for k, v in self.value.items() if k not in _USUAL or v != _USUAL[k]}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        is_current = isinstance(checkpoint, dict) and checkpoint.get("format") == THREAD_FORMAT
        return super().from_checkpoint(_USUAL | checkpoint if is_current else checkpoint)


class UsageChannel(LastValue[Any]):
    def checkpoint(self) -> Any:
        return list((no_usage() | self.value).values()) if self.is_available() else self.value

    def from_checkpoint(self, checkpoint: Any) -> Self:
        if isinstance(checkpoint, list):
            checkpoint = dict(zip(no_usage(), checkpoint, strict=True))
        return super().from_checkpoint(checkpoint)


class MessageLog(DeltaChannel[Any]):
    """Saves only what is new, so that size grows linearly.

    Loading replays the writes since the last snapshot. Snapshots come ever more seldom as the
    log grows, so together they too stay in proportion to it.
    """

    _FEWEST_UPDATES = 256

    @property
    def snapshot_frequency(self) -> int:
        return max(self._FEWEST_UPDATES, len(self.value) // 4 if self.is_available() else 0)

    @snapshot_frequency.setter
    def snapshot_frequency(self, _: int) -> None:
        pass

    # An `Overwrite` or a server's snapshot gets past the reducer, and may hold dicts.
    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = as_log(channel.value)
        return channel

    def update(self, values: Sequence[Any]) -> bool:
        is_updated = super().update(values)
        if any(not isinstance(value, list) for value in values):
            self.value = as_log(self.value)
        return is_updated

    def replay_writes(self, writes: Sequence[Any]) -> None:
        super().replay_writes([(task, key, _whole(value)) for task, key, value in writes])


def _whole(write: Any) -> Any:
    return Overwrite(as_log(write.value or ())) if isinstance(write, Overwrite) else write


def _append_steps(steps: list[Any], writes: Sequence[list[Any] | None]) -> list[Any]:
    steps = list(steps)
    for write in writes:
        if write is None:  # how format 1 began a turn
            steps = []
        else:
            steps += write
    return steps


Messages = Annotated[list[AnyMessage], MessageLog(append_messages)]
Steps = Annotated[list[dict[str, Any]], DeltaChannel(_append_steps, snapshot_frequency=5000)]


class Input(TypedDict):
    messages: Messages


class Output(Input):
    answer: str | None
    stop_reason: StopReason | None
    steps: Steps
    usage: Annotated[Usage, UsageChannel(dict)]
    thread_usage: Annotated[Usage, UsageChannel(dict)]
    structured_response: NotRequired[Any]


class State(Output):
    """The state of the graph. `turn` is the nodes' working memory."""

    turn: Annotated[Turn, TurnChannel(dict)]


# What only the nodes write.
OWN_KEYS = State.__annotations__.keys() - {"messages", "structured_response"}


def no_usage() -> Usage:
    return Usage(
        model_calls=0, tool_calls=0, input_tokens=0, output_tokens=0, cached_tokens=0, cost=None
    )


def add_usage(first: Usage, second: Usage) -> Usage:
    """The cost of a sum is known only if that of every call is."""
    costs = [usage["cost"] for usage in (first, second) if usage["model_calls"]]
    return Usage(
        model_calls=first["model_calls"] + second["model_calls"],
        tool_calls=first["tool_calls"] + second["tool_calls"],
        input_tokens=first["input_tokens"] + second["input_tokens"],
        output_tokens=first["output_tokens"] + second["output_tokens"],
        cached_tokens=first["cached_tokens"] + second["cached_tokens"],
        cost=None if not costs or None in costs else sum(cost or 0.0 for cost in costs),
    )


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
