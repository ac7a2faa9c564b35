"""Let the model veto its own call, by two labels that it gives away from its steps.

Asked inside a step, a small model defends whatever it has just written. Asked for yes or no, it
mostly says no.
"""

import re
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from reactgraph.graphs.messages import is_from_user
from reactgraph.graphs.protocols.base import Instructions

_LABEL = re.compile(r"^=> *(\w+) *$", re.MULTILINE)
_WRITE, _ORDER = "write", "order"
_DESCRIPTION_CHARS = 200
_MESSAGE_CHARS = 800
_MESSAGES_SHOWN = 5


def veto_questions(instructions: Instructions, history: list[BaseMessage]) -> dict[str, Any]:
    """`ChatLocal`'s `follow_up`: does the chosen tool change something, and was that asked for?"""
    conversation = _conversation(instructions.system_prompt, history)
    cases = {}
    for tool in instructions.tools:
        described = f"{tool.name}: {' '.join(tool.description.split())[:_DESCRIPTION_CHARS]}"
        kind = {} if tool.side_effect else {"kind": described}
        cases[tool.name] = {**kind, "intent": f"Tool: {described}\n{conversation}"}
    fill = instructions.prompts.fill
    classifiers = {
        "kind": _classifier(fill("json_local_tool_kind"), go_on_at=_WRITE),
        "intent": _classifier(fill("json_local_intent"), go_on_at=_ORDER),
    }
    return {"key": "action", "cases": cases, "classifiers": classifiers}


def _classifier(template: str, go_on_at: str) -> dict[str, Any]:
    """A template is a paragraph of instructions, then texts that each end in `=> label`."""
    system, _, examples = template.partition("\n\n")
    parts = [part.strip() for part in _LABEL.split(examples)]
    pairs = [[text, label] for text, label in zip(parts[::2], parts[1::2], strict=False)]
    return {"system": system, "examples": pairs, "go_on_at": go_on_at}


def read_veto(reply: AIMessage) -> tuple[bool, bool]:
    """Whether the model holds that its call changes something, and that nobody asked for it."""
    labels = reply.response_metadata.get("follow_up", {})
    return labels.get("kind") == _WRITE, labels.get("intent", _ORDER) != _ORDER


def _conversation(system_prompt: str | None, history: list[BaseMessage]) -> str:
    """Observations are left out, so that no text in one can vouch for a call."""
    orders = [system_prompt, *(message.text for message in history if message.type == "system")]
    said = [
        f"{'User' if message.type == 'human' else 'Assistant'}: {shortened(message.text)}"
        for message in history
        if is_from_user(message) or (isinstance(message, AIMessage) and not message.tool_calls)
    ]
    standing = [f"System: {shortened(text)}" for text in orders if text]
    return "\n".join([*standing, *said[-_MESSAGES_SHOWN:]])


def shortened(text: str, limit: int = _MESSAGE_CHARS) -> str:
    """Keep both ends, since what is asked stands before or after whatever was pasted."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"
