"""Check that an answer's facts come from somewhere."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from langchain_core.runnables import ensure_config

from reactgraph.graphs.reflexion import Attempt, Verdict
from reactgraph.graphs.steps import clip
from reactgraph.grounding.claims import Source, find_support

_NAMED_CLAIMS = 10
_CLAIM_CHARS = 150


def grounded(attempt: Attempt) -> Verdict:
    """Pass when each number, date, URL and quotation is in a tool's result or in the question.

    It calls no model. The score is the share of claims that have a source.
    """
    sources = [Source(step["text"], _text(step.get("args"))) for step in attempt.evidence]
    names = [_name(step, attempt) for step in attempt.evidence]
    today = str(ensure_config()["configurable"].get("today") or date.today())
    found = find_support(attempt.answer, [Source(attempt.question), *sources], today)
    names = ["the question", *names, "today's date"]
    support = [
        {"claim": claim, "source": None if position is None else names[position]}
        for claim, position in found.items()
    ]
    missing = [claim for claim, position in found.items() if position is None]
    if not missing:
        feedback = "Every claim has a source." if found else "The answer has no claim to check."
        return Verdict(True, feedback, 1.0, support)
    listed = "; ".join(clip(claim, _CLAIM_CHARS) for claim in missing[:_NAMED_CLAIMS])
    if len(missing) > _NAMED_CLAIMS:
        listed += f"; and {len(missing) - _NAMED_CLAIMS} more"
    feedback = (
        f"Not found in any tool result or in the question: {listed}. "
        "Look each up or calculate it with a tool, or leave it out."
    )
    return Verdict(False, feedback, 1 - len(missing) / len(found), support)


def _text(args: object) -> str:
    if isinstance(args, Mapping):
        args = list(args.values())
    return "\n".join(map(_text, args)) if isinstance(args, list | tuple) else str(args)


def _name(step: Mapping[str, Any], attempt: Attempt) -> str:
    name = f"step {step['iteration']} ({step['name']})"
    return name if step["attempt"] == attempt.number else f"{name} of attempt {step['attempt']}"
