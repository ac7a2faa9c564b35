"""A line of a trace, and how its figures, calls and endings are worded."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Tone = Literal["thought", "action", "result", "good", "warning", "bad", "note"]

# Controls other than tab and newline, bidi overrides, line separators and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SIDE_BY_SIDE = ("sample", "simulation")
_STOPS = {
    "answered": "Answered",
    "max_iterations": "Stopped at the iteration limit",
    "loop": "Stopped in a loop",
    "token_budget": "Stopped at the token budget",
    "cost_budget": "Stopped at the cost budget",
    "timeout": "Stopped at the time limit",
    "format_errors": "Stopped after unreadable replies",
    "max_attempts": "Stopped after the last attempt",
    "context_window": "Stopped at the context window",
    "limit": "Stopped at a limit",
    "refused": "Refused",
}


class Source(NamedTuple):
    call_id: str
    name: str
    passage: str


@dataclass(frozen=True)
class Row:
    kind: str
    label: str
    tone: Tone
    text: str
    facts: tuple[str, ...] = ()
    aside: str = ""  # reasoning that goes with the text, or an answer that did not stand
    artifact: Any = None
    attempt: int = 1
    landmark: str = ""  # what the outline calls it, if it belongs there
    call_id: str | None = None  # of an observation
    sources: tuple[Source, ...] = ()
    inner: tuple["Row", ...] = ()  # the steps of an agent that is a tool

    @property
    def is_thought(self) -> bool:
        return self.kind in ("thought", "critique", "lesson")


def plain_text(text: object) -> str:
    """Spell out escape codes and other control and bidi characters, so that they do nothing."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text).replace("\r\n", "\n"))


def first_line(text: str, limit: int) -> str:
    line = " ".join(text.split(maxsplit=limit)[:limit])
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def score_text(score: float) -> str:
    """To three figures, but never rounded to a full mark."""
    text = f"{score:.3g}"
    return "0.999" if score < 1 and text == "1" else text


def spending(usage: Mapping[str, Any]) -> list[str]:
    about = "~" if usage.get("estimated") else ""
    facts = [f"{about}{usage['input_tokens']:,} → {usage['output_tokens']:,} tokens"]
    if cached := usage.get("cached_tokens"):
        facts.append(f"{cached:,} cached")
    if cost := usage.get("cost"):
        facts.append(f"{about}${cost:,.4f}" if cost >= 0.00005 else "<$0.0001")
    return facts


def total(calls: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    costs = [call.get("cost") for call in calls]
    counts = ["input_tokens", "output_tokens"]
    if any("cached_tokens" in call for call in calls):
        counts.append("cached_tokens")
    return {
        **{name: sum(call.get(name) or 0 for call in calls) for name in counts},
        "cost": None if None in costs or not costs else sum(cost or 0 for cost in costs),
    }


def model_seconds(calls: Sequence[Mapping[str, Any]]) -> float:
    """Samples are drawn side by side, and other calls one after another."""
    together = [c.get("seconds") or 0 for c in calls if c.get("purpose") in _SIDE_BY_SIDE]
    apart = [c.get("seconds") or 0 for c in calls if c.get("purpose") not in _SIDE_BY_SIDE]
    return float(max(together, default=0) + sum(apart))


def ending(stop_reason: str) -> str:
    return _STOPS.get(stop_reason, f"Stopped: {stop_reason}")


def call_text(call: Mapping[str, Any]) -> str:
    args = call.get("args") or {}
    if not isinstance(args, Mapping):
        return f"{call.get('name')}({as_json(args)})"
    # Code and letters are read as lines, not as one string full of \n.
    shown = (
        f'{name}="""\n{value.rstrip()}\n"""'
        if isinstance(value, str) and "\n" in value.strip()
        else f"{name}={as_json(value)}"
        for name, value in args.items()
    )
    return f"{call.get('name')}({', '.join(shown)})"


def image_in(artifact: object) -> Mapping[str, Any] | None:
    return artifact if isinstance(artifact, Mapping) and artifact.get("type") == "image" else None


def pause_rows(interrupts: Sequence[Any]) -> list[Row]:
    rows = []
    for value in interrupts:
        if isinstance(value, Mapping) and "action_requests" in value:
            if value.get("error"):
                rows.append(Row("pause", "Error", "bad", str(value["error"])))
            texts = [f"Approval for {call_text(each)}" for each in value["action_requests"]]
        else:
            texts = [value if isinstance(value, str) else as_json(value)]
        rows += [Row("pause", "Waiting", "warning", text) for text in texts]
    return rows


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
