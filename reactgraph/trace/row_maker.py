"""Word each step once, for the terminal and the page alike."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from reactgraph.trace.events import TOOL_ERRORS, inner_steps, is_step
from reactgraph.trace.rows import (
    Row,
    Source,
    Tone,
    as_json,
    call_text,
    counted,
    duration,
    ending,
    model_seconds,
    score_text,
    spending,
    total,
)

_STATUS_LABELS = {"timeout": "Timed out"}
_FLAGS = ("built_in", "simulated", "approved", "reused")


class RowMaker:
    """Takes steps in order. A model call has no row: its cost goes with what it produced.

    Args:
        ahead: All the steps, if they are known, so that a call that was edited shows as such.
    """

    def __init__(self, ahead: Sequence[Mapping[str, Any]] = ()) -> None:
        self._edited = {_call_of(step) for step in ahead if step.get("edited")}
        self._calls: list[Mapping[str, Any]] = []
        self._nested: list[Mapping[str, Any]] = []
        self._actions: list[Mapping[str, Any]] = []
        self._observed = 0

    def add(self, step: Mapping[str, Any]) -> list[Row]:
        kind = step["type"]
        if kind == "model_call":
            (self._nested if step.get("purpose") == "nested" else self._calls).append(step)
            return []
        row = _row(step)
        before, after, facts = list[Row](), list[Row](), list(row.facts)
        if kind == "action":
            if self._observed:
                self._actions, self._observed = [], 0
            self._actions.append(step)
            if _call_of(step) in self._edited:
                row = replace(row, kind="replaced", label="Proposed", tone="note")
        elif kind == "observation":
            self._observed += 1
            if len(self._actions) > 1:
                facts.insert(0, f"{step.get('name')}, {self._observed} of {len(self._actions)}")
            before = _what_ran(step)
        elif kind == "answer":
            after = source_rows(step.get("sources"))
        if self._calls and kind not in ("sample", "strategy", "notice", "lesson", "nudge"):
            count = [counted(len(self._calls), "model call")] if len(self._calls) > 1 else []
            facts += [*count, duration(model_seconds(self._calls)), *_spent(self._calls)]
            self._calls = []
        if self._nested:
            facts += [counted(len(self._nested), "nested model call"), *_spent(self._nested)]
            self._nested = []
        rows = [*before, replace(row, facts=tuple(facts)), *after]
        return [replace(each, attempt=step.get("attempt", 1)) for each in rows]


def source_rows(sources: Sequence[Mapping[str, Any]] | None) -> list[Row]:
    found = tuple(
        Source(*(str(each.get(name) or "") for name in ("tool_call_id", "source", "text")))
        for each in sources or ()
    )
    return [Row("sources", "Sources", "result", "", sources=found)] if found else []


def decision_of(observation: Mapping[str, Any]) -> str | None:
    """What became of a call that was held for a person, or changed before it ran."""
    if observation.get("status") in ("rejected", "unapproved", "cancelled"):
        return str(observation["status"])
    return next((name for name in ("edited", "approved") if observation.get(name)), None)


def _call_of(step: Mapping[str, Any]) -> tuple[Any, ...]:
    return step.get("attempt"), step.get("iteration"), step.get("id")


def _what_ran(observation: Mapping[str, Any]) -> list[Row]:
    """The call as it was edited, and the steps of an agent that is the tool."""
    rows = []
    if isinstance(edited := observation.get("edited"), Mapping):
        landmark = f"Edited: {edited.get('name')}"
        rows.append(Row("action", "Edited", "action", call_text(edited), landmark=landmark))
    if steps := list(filter(is_step, inner_steps(observation))):
        maker = RowMaker(steps)
        inner = tuple(row for step in steps for row in maker.add(step))
        reason = observation["artifact"].get("stop_reason")
        text = f"{observation.get('name')}{f': {ending(str(reason))}' if reason else ''}"
        tone: Tone = "action" if reason in (None, "answered") else "warning"
        rows.append(Row("agent", "Agent", tone, text, inner=inner))
    return rows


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
            tone, original = tones.get(step.get("stop_reason"), "warning"), step.get("answer")
            return Row(kind, "Answer", tone, text, ("rewritten",) * bool(original), original or "")
    rest = {k: v for k, v in step.items() if k not in ("type", "attempt", "iteration", "text")}
    text = f"{text} {as_json(rest) if rest else ''}".strip()
    return Row("other", kind.replace("_", " ").capitalize(), "note", text)


def _observation(step: Mapping[str, Any], text: str, flags: tuple[str, ...]) -> Row:
    status = step.get("status", "ok")
    took = (duration(step["seconds"]),) if step.get("seconds") else ()
    row = Row("observation", "Observation", "result", text, flags + took)
    if status != "ok":
        label = _STATUS_LABELS.get(status, str(status).capitalize())
        tone: Tone = "bad" if status in TOOL_ERRORS else "warning"
        row = replace(row, label=label, tone=tone, text=text.removeprefix(f"{label}: "))
    marks = [row.label] * (status != "ok") + ["Approved"] * (decision_of(step) == "approved")
    landmark = f"{', '.join(marks)}: {step.get('name')}" if marks else ""
    return replace(row, artifact=step.get("artifact"), landmark=landmark, call_id=step.get("id"))


def _verdict(step: Mapping[str, Any], text: str) -> Row:
    passed, score = step.get("passed"), step.get("score")
    lines = [f"{'Passed' if passed else 'Failed'}. {text}".strip()]
    lines += [
        f"{each.get('claim')} ← {each.get('source') or 'no source'}"
        for each in step.get("support") or ()
    ]
    facts = () if score is None else (f"score {score_text(score)}",)
    failed = "" if passed else str(step.get("answer") or "")
    row = Row("verdict", "Verdict", "good", "\n".join(lines), facts, failed)
    return row if passed else replace(row, tone="bad", landmark="Failed verdict")
