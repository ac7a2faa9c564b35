"""Apply `PIIMiddleware`'s rules to what its hooks cannot see: input, traces and recordings."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain.agents.middleware import PIIMiddleware, RedactionRule
from langchain_core.messages import BaseMessage


class PersonalData:
    """
    Attributes:
        hide, hide_input: Apply the rules for replies and results, and those for input, if any.
    """

    def __init__(self, middleware: Iterable[object]) -> None:
        self.rules: list[Any] = [m for m in middleware if isinstance(m, PIIMiddleware)]
        self.hide = _hiding([m for m in self.rules if m.apply_to_output or m.apply_to_tool_results])
        self.hide_input = _hiding([m for m in self.rules if m.apply_to_input])

    def redact_input(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Redact before the input is saved or streamed, which is before the first hook."""
        for each in self.rules:
            update = each.before_model({"messages": messages}, None) or {}
            messages = update.get("messages", messages)
        return list(messages)


def _hiding(middleware: list[Any]) -> Callable[[str], str] | None:
    rules = [
        # "block" is for the middleware's own hooks to raise.
        RedactionRule(m.pii_type, m.strategy.replace("block", "redact"), m.detector).resolve()
        for m in middleware
    ]

    def hide(text: str) -> str:
        for rule in rules:
            text, _ = rule.apply(text)
        return text

    return hide if rules else None
