"""A turn's steps as bounded text, for prompts outside the conversation and for last resorts."""

from collections.abc import Mapping, Sequence
from typing import Any

from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.parser import LABELS
from reactgraph.graphs.steps import clip
from reactgraph.prompts import Prompts

Steps = Sequence[Mapping[str, Any]]

_ENTRY_CHARS = 600
_TRANSCRIPT_ENTRIES = 18
_FINDINGS = 6
_CALLS_RECALLED = 20


def _call(action: Mapping[str, Any]) -> str:
    return clip(f"{action['name']} {compact_json(action['args'])}", _ENTRY_CHARS)


def transcript(steps: Steps, prompts: Prompts, answer: str | None = None) -> str:
    labels, lines = LABELS[prompts.language], []
    for step in steps:
        if step["type"] == "action":
            lines.append(f"{labels.action}: {_call(step)}")
        elif step["type"] == "thought" and not step.get("built_in"):
            lines.append(f"{labels.thought}: {clip(step['text'], _ENTRY_CHARS)}")
        elif step["type"] in ("observation", "format_error"):
            lines.append(f"{labels.observation}: {clip(step['text'], _ENTRY_CHARS)}")
    if answer:
        lines.append(f"{labels.final_answer}: {clip(answer, 10 * _ENTRY_CHARS)}")
    return "\n".join(lines[-_TRANSCRIPT_ENTRIES:])


def findings(steps: Steps) -> str:
    """The latest distinct results, one a line. Errors are no findings."""
    return _results(steps, ("ok",), _FINDINGS)


def calls_made(steps: Steps) -> str:
    """The latest calls that did or may have done something, one a line."""
    return _results(steps, ("ok", "timeout", "unknown"), _CALLS_RECALLED)


def _results(steps: Steps, statuses: Sequence[str], most: int) -> str:
    actions = {step["id"]: step for step in steps if step["type"] == "action"}
    lines = dict.fromkeys(
        f"- {_call(step.get('edited') or actions.get(step['id']) or {**step, 'args': {}})}: "
        + clip(" ".join(step["text"].split()), _ENTRY_CHARS)
        for step in steps
        if step["type"] == "observation" and step["status"] in statuses and "reused" not in step
    )
    return "\n".join(list(lines)[-most:])
