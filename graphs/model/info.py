"""What the graph needs to know about a chat model."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import SecretStr

from reactgraph.graphs.budget import Budget, Pricing

_RETRIES = 3
_SHORTEST_SECRET = 8
_USUAL_OUTPUT_LIMIT = 4096
_SAMPLING_TEMPERATURE = 0.7


def unwrap(model: Runnable[Any, Any]) -> Any:
    """The chat model inside `.bind()`, `.with_retry()` or `.with_fallbacks()`."""
    while not isinstance(model, BaseChatModel):
        inner = vars(model).get("bound") or vars(model).get("runnable")
        if inner is None:
            break
        model = inner
    return model


class ModelInfo:
    def __init__(self, model: Runnable[Any, Any], budget: Budget) -> None:
        self.model = model
        self._inner = inner = unwrap(model)
        self.is_local = getattr(inner, "_llm_type", "") == "reactgraph-local"
        self.profile: Mapping[str, Any] = getattr(inner, "profile", None) or {}
        self.window: int | None = budget.context_window or self.profile.get("max_input_tokens")
        name = getattr(inner, "model_name", None) or getattr(inner, "model", None)
        self.name = name if isinstance(name, str) else None
        free = {"input": 0, "output": 0} if self.is_local else None
        self.pricing = Pricing(self.name, budget.prices or free)
        # A client that retries by itself stays the only layer that does.
        retries_itself = getattr(inner, "max_retries", 0) or hasattr(model, "max_attempt_number")
        self.retries = 0 if retries_itself else _RETRIES
        # Otherwise `ainvoke` takes an executor thread, which cannot be abandoned at a deadline.
        self.is_async = getattr(type(inner), "_agenerate", None) is not BaseChatModel._agenerate
        self.streams = getattr(inner, "streaming", False) is True
        secrets = (v.get_secret_value() for v in vars(inner).values() if isinstance(v, SecretStr))
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text

    def output_limit(self, tokens: int) -> dict[str, int]:
        """The argument that holds a reply to `tokens`, where that is both needed and safe."""
        if not hasattr(self._inner, "max_tokens") or getattr(self._inner, "thinking", None):
            return {}
        own = self._inner.max_tokens or _USUAL_OUTPUT_LIMIT
        return {"max_tokens": tokens} if tokens < own else {}

    def sampling(self, number: int) -> dict[str, Any]:
        """Arguments that make samples differ. Only a model set to be greedy needs any."""
        if getattr(self._inner, "temperature", None) != 0:
            return {}
        return {"temperature": _SAMPLING_TEMPERATURE} | ({"seed": number} if self.is_local else {})
