"""What a run holds and saves: plain data and messages only."""

import time
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, NotRequired, cast, get_args

from langchain_core.messages import AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.types import Command
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from reactgraph.graphs.channels import (
    NO_USAGE,
    THREAD_FORMAT,
    USUAL_TURN,
    MessageLog,
    TurnChannel,
    UsageChannel,
    append_steps,
)
from reactgraph.graphs.messages import append_messages, last_reply, tags_of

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
    return cast(Turn, USUAL_TURN | own)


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


Messages = Annotated[list[AnyMessage], MessageLog(append_messages)]
Steps = Annotated[list[Any], DeltaChannel(append_steps, snapshot_frequency=5000)]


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
    return cast(Usage, NO_USAGE.copy())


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
