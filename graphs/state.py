"""What a run holds and saves: plain data and messages only."""

import time
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, NotRequired, Self, cast, get_args

from langchain_core.messages import AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel, LastValue
from langgraph.types import Command, Overwrite
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from reactgraph.graphs.messages import append_messages, as_log, last_reply, tags_of

# Format 3 saves usage by name. `legacy.py` reads format 1.
THREAD_FORMAT = 3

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
    repeating: bool  # and so is the one that runs the latest calls again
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
    # Whether some call of this turn has an unknown outcome.
    has_doubts: bool
    # Steps that wait for hooks before they are streamed, and a checksum of the streamed answer.
    unsent: int
    drafted: int


class TurnUpdate(TypedDict, total=False):
    """The keys of the turn that a node changes."""

    status: Status
    mode: Mode
    attempt: int
    iteration: int
    prompt: PromptState
    stall: Stall
    clock: Clock
    longest_reply: int
    budget: dict[str, Any]
    user: str | None
    origin: str | None
    journal_at: str | None
    outcomes: dict[str, Outcome]
    has_doubts: bool
    unsent: int
    drafted: int


def new_turn(today: str, mode: Mode, view: View, stamp: float) -> Turn:
    own = {
        "format": THREAD_FORMAT,
        "date": today,
        "mode": mode,
        "iteration": 0,
        "prompt": PromptState(view=view, size=None),
        "stall": Stall(format_errors=0, cycles=[], nudged=False),
        "clock": Clock(seconds=0, stamp=stamp),
        "origin": None,
    }
    return cast(Turn, _USUAL | own)


def first_turn(mode: Mode, log: Sequence[BaseMessage], config: RunnableConfig) -> Turn:
    # Going on from the last turn's view keeps caches and thinking signatures valid.
    view: View = tags_of(reply).get("view", {}) if (reply := last_reply(log)) else {}
    today = str(config["configurable"].get("today") or date.today())
    return new_turn(today, mode, view, time.time())


def afresh(view: View, log: Sequence[BaseMessage]) -> View:
    """Drop all thinking so far: its signatures cover a prompt that is about to change."""
    last = last_reply(log)
    return {**view, "thinking_after": last.id or ""} if last else view


def starting_over(mode: Mode, view: View) -> TurnUpdate:
    """The update of a turn that begins again with a fresh prompt and all its iterations."""
    prompt = PromptState(view=view, size=None)
    return {
        "status": "reasoning",
        "mode": mode,
        "iteration": 0,
        "stall": Stall(format_errors=0, cycles=[], nudged=False),
        "prompt": prompt,
    }


# Every checkpoint holds these two channels, so each is saved without what can be filled in again.
_USUAL: dict[str, Any] = {
    "status": "reasoning",
    "mode": "react",
    "attempt": 1,
    "longest_reply": 0,
    "budget": None,
    "user": None,
    "journal_at": None,
    "outcomes": {},
    "has_doubts": False,
    "unsent": 0,
    "drafted": 0,
}


class TurnChannel(LastValue[Any]):
    """A node writes only the keys of the turn that it changes. A write with "format" is whole."""

    def update(self, values: Sequence[Any]) -> bool:
        for value in values:
            is_whole = "format" in value or not value or not self.is_available()
            self.value = _current(value) if is_whole else {**self.value, **value}
        return bool(values)

    def checkpoint(self) -> Any:
        if not self.is_available() or self.value.get("format") != THREAD_FORMAT:
            return self.value
        return {k: v for k, v in self.value.items() if k not in _USUAL or v != _USUAL[k]}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(_current(checkpoint))


def _current(turn: Any) -> Any:
    """Format 2 did not note its doubts, so it may have some."""
    if not isinstance(turn, dict) or turn.get("format") not in (2, THREAD_FORMAT):
        return turn
    return {**_USUAL, "has_doubts": turn["format"] == 2, **turn, "format": THREAD_FORMAT}


_NO_USAGE = Usage(
    model_calls=0, tool_calls=0, input_tokens=0, output_tokens=0, cached_tokens=0, cost=None
)
_FORMAT_2_USAGE = (
    "model_calls",
    "tool_calls",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "cost",
)


class UsageChannel(LastValue[Any]):
    def checkpoint(self) -> Any:
        if not self.is_available():
            return self.value
        return {key: value for key, value in self.value.items() if value != _NO_USAGE.get(key)}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        if isinstance(checkpoint, list):
            checkpoint = dict(zip(_FORMAT_2_USAGE, checkpoint, strict=True))
        is_saved = isinstance(checkpoint, dict)
        return super().from_checkpoint({**_NO_USAGE, **checkpoint} if is_saved else checkpoint)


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
        if set(map(type, values)) - {list}:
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
        else:  # a node that returns its whole state hands back the steps so far
            steps += write[len(steps) :] if write[: len(steps)] == steps else write
    return steps


Messages = Annotated[list[AnyMessage], MessageLog(append_messages)]
Steps = Annotated[list[Any], DeltaChannel(_append_steps, snapshot_frequency=5000)]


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


class Update(TypedDict, total=False):
    """What a node returns. `commands` are further `Command`s, from tools and middleware."""

    messages: list[BaseMessage]
    turn: TurnUpdate
    commands: list[Command[Any]]
    structured_response: Any
    answer: str
    stop_reason: Status
    steps: list[Any]
    usage: Usage
    thread_usage: Usage


# What only the nodes write.
OWN_KEYS = State.__annotations__.keys() - {"messages", "structured_response"}


def no_usage() -> Usage:
    return _NO_USAGE.copy()


def add_usage(first: Usage, second: Usage) -> Usage:
    """The cost of a sum is known only if that of every call is."""
    cost = first["cost"] if first["model_calls"] else second["cost"]
    if first["model_calls"] and second["model_calls"]:
        cost = None if cost is None or second["cost"] is None else cost + second["cost"]
    return Usage(
        model_calls=first["model_calls"] + second["model_calls"],
        tool_calls=first["tool_calls"] + second["tool_calls"],
        input_tokens=first["input_tokens"] + second["input_tokens"],
        output_tokens=first["output_tokens"] + second["output_tokens"],
        cached_tokens=first["cached_tokens"] + second["cached_tokens"],
        cost=cost,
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
