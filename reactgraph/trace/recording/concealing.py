"""What is kept out of a recording. A replay conceals the same before it compares."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.runnables import ensure_config

from reactgraph.graphs.runtime import Run
from reactgraph.redaction import Redactor

Hide = Callable[[str], str]

_JSON_ESCAPE = re.compile(r'(\\u[0-9a-fA-F]{4}|\\["\\bfnrt])')


def rules_in_force(*, for_input: bool = False) -> list[Hide]:
    """Those of the running agent's `PIIMiddleware` for replies and results, and for input too."""
    run = Run.of(ensure_config())
    return list(filter(None, (run.hide, run.hide_input if for_input else None))) if run else []


class Concealer:
    """Removes secrets and personal data from plain data, the keys of its dicts included."""

    def __init__(self, rules: Iterable[Hide], secret_holders: Iterable[object] = ()) -> None:
        self._rules, self._redact = list(rules), Redactor(secret_holders)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self, value))
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        text = self._redact(text)
        for hide in self._rules:
            # In JSON, the "n" of "\n" would join what follows it, and a detector would miss that.
            pieces = _JSON_ESCAPE.split(text)
            pieces[::2] = map(hide, pieces[::2])
            text = hide("".join(pieces)) if len(pieces) > 1 else pieces[0]
        return text
