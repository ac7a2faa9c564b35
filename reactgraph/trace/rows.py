"""Word each step once, for the terminal and the page alike."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from reactgraph.trace.events import TOOL_ERRORS

Tone = Literal["thought", "action", "result", "good", "warning", "bad", "note"]

# Controls other than tab and newline, bidi overrides, line separators and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_STATUS_LABELS = {
    "error": "Error",
    "timeout": "Timed out",
    "unknown": "Unknown",
    "rejected": "Rejected",
    "unapproved": "Unapproved",
    "invalid": "Invalid",
    "skipped": "Skipped",
}
_SIDE_BY_SIDE = ("sample", "simulation")
_FLAGS = ("built_in", "simulated", "approved", "edited", "reused")
_STOPS = {
    "answered": "Answered",
    "max_iterations": "Stopped at the iteration limit",
    "loop": "Stopped in a loop",
    "token_budget": "Stopped at the token budget",
    "cost_budget": "Stopped at the cost budget",
    "timeout": "Stopped at the time limit",
    "format_errors": "Stopped after unreadable replies",
    "max_attempts": "Stopped after the last attempt",
    "refused": "Refused",
}


@dataclass(frozen=True)
class Row:
    kind: str
    label: str
    tone: Tone
    text: str
    facts: tuple[str, ...] = ()
    aside: str = ""  # reasoning that goes with the text
    artifact: Any = None
    attempt: int = 1
    landmark: str = ""  # what the outline calls it, if it belongs there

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
        return f"{call.get('name')}({_json(args)})"
    # Code and letters are read as lines, not as one string full of \n.
    shown = (
        f'{name}="""\n{value.rstrip()}\n"""'
        if isinstance(value, str) and "\n" in value.strip()
        else f"{name}={_json(value)}"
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
            texts = [value if isinstance(value, str) else _json(value)]
        rows += [Row("pause", "Waiting", "warning", text) for text in texts]
    return rows


class RowMaker:
    """Takes steps in order. A model call has no row: its cost goes with what it produced."""

    def __init__(self) -> None:
        self._calls: list[Mapping[str, Any]] = []
        self._nested: list[Mapping[str, Any]] = []
        self._actions: list[Mapping[str, Any]] = []
        self._observed = 0

    def add(self, step: Mapping[str, Any]) -> Row | None:
        kind = step["type"]
        if kind == "model_call":
            (self._nested if step.get("purpose") == "nested" else self._calls).append(step)
            return None
        row = _row(step)
        facts = list(row.facts)
        if kind == "action":
            if self._observed:
                self._actions, self._observed = [], 0
            self._actions.append(step)
        elif kind == "observation":
            self._observed += 1
            if len(self._actions) > 1:
                facts.insert(0, f"{step.get('name')}, {self._observed} of {len(self._actions)}")
        if self._calls and kind not in ("sample", "strategy", "notice", "lesson", "nudge"):
            count = [counted(len(self._calls), "model call")] if len(self._calls) > 1 else []
            facts += [*count, duration(model_seconds(self._calls)), *_spent(self._calls)]
            self._calls = []
        if self._nested:
            facts += [counted(len(self._nested), "nested model call"), *_spent(self._nested)]
            self._nested = []
        return replace(row, facts=tuple(facts), attempt=step.get("attempt", 1))


def _spent(calls: Sequence[Mapping[str, Any]]) -> list[str]:
    return spending({**total(calls), "estimated": any(call.get("estimated") for call in calls)})


def _row(step: Mapping[str, Any]) -> Row:
    kind, text = str(step["type"]), str(step.get("text") or "")
    flags = tuple(flag.replace("_", "-") for flag in _FLAGS if step.get(flag))
    match kind:
        case "thought" | "critique" | "lesson":
            return Row(kind, kind.title(), "thought", text, flags)
        case "action":
            return Row(kind, "Action", "action", call_text(step), flags)
        case "observation":
            return _observation(step, text, flags)
        case "format_error":
            text = text or "The model's reply could not be read."
            reply = str(step.get("reply") or "")
            return Row(kind, "Unreadable", "bad", text, aside=reply, landmark="Unreadable reply")
        case "nudge" | "notice":
            return Row(kind, kind.title(), "warning", text)
        case "summary":
            return Row(kind, "Summary", "note", text or "Earlier turns were summed up.")
        case "strategy":
            return Row(kind, "Strategy", "note", f"{step.get('name')}. {text}".strip())
        case "sample":
            return Row(kind, "Sample", "note", text, aside=str(step.get("thought") or ""))
        case "vote":
            tally = f"{step.get('votes')} of {step.get('samples')} samples"
            return Row(kind, "Vote", "note", f"{tally}: {text}" if text else f"{tally} agree")
        case "verdict":
            return _verdict(step, text)
        case "answer":
            tones: dict[str | None, Tone] = {"answered": "good", None: "note"}
            return Row(kind, "Answer", tones.get(step.get("stop_reason"), "warning"), text)
    rest = {k: v for k, v in step.items() if k not in ("type", "attempt", "iteration", "text")}
    text = f"{text} {_json(rest) if rest else ''}".strip()
    return Row("other", kind.replace("_", " ").capitalize(), "note", text)


def _observation(step: Mapping[str, Any], text: str, flags: tuple[str, ...]) -> Row:
    status = step.get("status", "ok")
    took = (duration(step["seconds"]),) if step.get("seconds") else ()
    row = Row("observation", "Observation", "result", text, flags + took)
    if status != "ok":
        label = _STATUS_LABELS.get(status, str(status))
        tone: Tone = "bad" if status in TOOL_ERRORS else "warning"
        row = replace(row, label=label, tone=tone, text=text.removeprefix(f"{label}: "))
    marks = [row.label] * (status != "ok") + ["Approved"] * bool(step.get("approved"))
    landmark = f"{', '.join(marks)}: {step.get('name')}" if marks else ""
    return replace(row, artifact=step.get("artifact"), landmark=landmark)


def _verdict(step: Mapping[str, Any], text: str) -> Row:
    passed, score = step.get("passed"), step.get("score")
    lines = [f"{'Passed' if passed else 'Failed'}. {text}".strip()]
    lines += [
        f"{each.get('claim')} ← {each.get('source') or 'no source'}"
        for each in step.get("support") or ()
    ]
    facts = () if score is None else (f"score {score:.3g}",)
    failed = "" if passed else str(step.get("answer") or "")
    row = Row("verdict", "Verdict", "good", "\n".join(lines), facts, failed)
    return row if passed else replace(row, tone="bad", landmark="Failed verdict")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
