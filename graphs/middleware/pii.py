"""Apply `PIIMiddleware`'s rules to what its hooks cannot see: input, traces and recordings."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain.agents.middleware import PIIMiddleware, RedactionRule
from langchain_core.messages import BaseMessage


class PersonalData:
    """
    Attributes:
        guards_output: A rule covers replies or results, which raw callback events would show.
    """

    def __init__(self, middleware: Iterable[object]) -> None:
        self._middleware: list[Any] = [m for m in middleware if isinstance(m, PIIMiddleware)]
        self._rules = [
            # "block" is for the middleware's own hooks to raise.
            RedactionRule(m.pii_type, m.strategy.replace("block", "redact"), m.detector).resolve()
            for m in self._middleware
            if m.apply_to_output or m.apply_to_tool_results
        ]
        self.guards_output = bool(self._rules)

    def hide(self, text: str) -> str:
        for rule in self._rules:
            text, _ = rule.apply(text)
        return text

    def redact_input(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """Redact before the input is saved or streamed, which is before the first hook."""
        for each in self._middleware:
            update = each.before_model({"messages": messages}, None) or {}
            messages = update.get("messages", messages)
        return list(messages)
