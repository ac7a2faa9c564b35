"""Write a step in the classic form, so that it reads back the same."""

import json

from reactgraph.graphs.protocols.parser.labels import LABELS
from reactgraph.graphs.protocols.parser.marks import escape
from reactgraph.graphs.protocols.parser.thinking import normalize, protect_answer
from reactgraph.graphs.protocols.step import Move


def render_step(step: Move, language: str = "en") -> str:
    """The step as text. White space around the thought and the answer is not kept."""
    if language not in LABELS:
        raise ValueError(f"Unknown language {language!r}. Choose from: {', '.join(LABELS)}.")
    labels = LABELS[language]
    lines = []
    if thought := step.thought.strip():
        lines.append(f"{labels.thought}: {escape(thought)}")
    for call in step.calls:
        arguments = json.dumps(call.args, ensure_ascii=False, default=str)
        for tag in ("</t", "</T"):  # JSON lets a slash be escaped, which hides a </think>.
            arguments = arguments.replace(tag, tag.replace("/", "\\/"))
        lines += [f"{labels.action}: {call.name}", f"{labels.action_input}: {arguments}"]
    if step.answer is not None:
        lines.append(f"{labels.final_answer}: {protect_answer(step.answer.strip())}")
    text = "\n".join(lines)
    # One plain line break shows that any CRLF is content, and not the reply's line ending.
    return text if normalize(text) == text else text + "\n"
