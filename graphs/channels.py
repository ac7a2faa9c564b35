"""How the state is written to a checkpoint and read back."""

from collections.abc import Sequence
from typing import Any, Self

from langgraph.channels import DeltaChannel, LastValue
from langgraph.types import Overwrite

from reactgraph.graphs.messages import as_log

# Format 3 saves usage by name. `legacy.py` reads format 1.
THREAD_FORMAT = 3

# Every checkpoint holds the turn and the usage, so both leave out what can be filled in again.
USUAL_TURN: dict[str, Any] = {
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
        return {k: v for k, v in self.value.items() if k not in USUAL_TURN or v != USUAL_TURN[k]}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(_current(checkpoint))


def _current(turn: Any) -> Any:
    """Format 2 did not note its doubts, so it may have some."""
    if not isinstance(turn, dict) or turn.get("format") not in (2, THREAD_FORMAT):
        return turn
    return {**USUAL_TURN, "has_doubts": turn["format"] == 2, **turn, "format": THREAD_FORMAT}


NO_USAGE: dict[str, Any] = {
    "model_calls": 0,
    "tool_calls": 0,
    "input_tokens": 0,
    "output_tokens": 0,
    "cached_tokens": 0,
    "cost": None,
}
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
        return {key: value for key, value in self.value.items() if value != NO_USAGE.get(key)}

    def from_checkpoint(self, checkpoint: Any) -> Self:
        if isinstance(checkpoint, list):
            checkpoint = dict(zip(_FORMAT_2_USAGE, checkpoint, strict=True))
        is_saved = isinstance(checkpoint, dict)
        return super().from_checkpoint({**NO_USAGE, **checkpoint} if is_saved else checkpoint)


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


def append_steps(steps: list[Any], writes: Sequence[list[Any] | None]) -> list[Any]:
    steps = list(steps)
    for write in writes:
        if write is None:  # how format 1 began a turn
            steps = []
        else:  # a node that returns its whole state hands back the steps so far
            steps += write[len(steps) :] if write[: len(steps)] == steps else write
    return steps
