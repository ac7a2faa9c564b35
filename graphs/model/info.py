"""What the graph needs to know about a chat model."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.model.pricing import cost_of

_RETRIES = 3
# No model writes more, so a higher limit on a reply need not be sent.
_LONGEST_REPLY_TOKENS = 400_000
_SAMPLING_TEMPERATURE = 0.7
_FREE = {"input": 0.0, "output": 0.0}


def unwrap(model: Runnable[Any, Any]) -> Any:
    """The chat model inside `.bind()`, `.with_retry()` or `.with_fallbacks()`."""
    while not isinstance(model, BaseChatModel) and (inner := _inside(model)) is not None:
        model = inner
    return model


def _inside(model: object) -> Any:
    fields = getattr(model, "__dict__", {})
    return fields.get("bound") or fields.get("runnable")


def _fallbacks(model: object) -> list[Runnable[Any, Any]]:
    if model is None or isinstance(model, BaseChatModel):
        return []
    return [*_fallbacks(_inside(model)), *getattr(model, "__dict__", {}).get("fallbacks", ())]


class ModelInfo:
    def __init__(self, model: Runnable[Any, Any]) -> None:
        self.model = model
        self.client = client = unwrap(model)
        self.fallbacks = [ModelInfo(each) for each in _fallbacks(model)]
        self.is_local = getattr(client, "_llm_type", "") == "reactgraph-local"
        self.profile: Mapping[str, Any] = getattr(client, "profile", None) or {}
        self.window: int | None = self.profile.get("max_input_tokens")
        name = getattr(client, "model_name", None) or getattr(client, "model", None)
        self.name = name if isinstance(name, str) else None
        # A client that retries by itself stays the only layer that does.
        retries_itself = getattr(client, "max_retries", 0) or hasattr(model, "max_attempt_number")
        self.retries = 0 if retries_itself else _RETRIES
        # Otherwise `ainvoke` takes an executor thread, which cannot be abandoned at a deadline.
        self.is_async = getattr(type(client), "_agenerate", None) is not BaseChatModel._agenerate
        self.streams = getattr(client, "streaming", False) is True
        # Then a stream that names no ending has broken off.
        self.names_endings = hasattr(client, "root_client") or hasattr(client, "anthropic_api_url")

    def answering(self, name: str | None) -> "ModelInfo":
        """This model, or the fallback of that name."""
        return next((each for each in self.fallbacks if each.name == name != self.name), self)

    def cost(
        self, budget: Budget, input_tokens: int, output_tokens: int, cached: int = 0
    ) -> float | None:
        own = budget.price_of(self.name) or (_FREE if self.is_local else None)
        return cost_of(self.name, own, input_tokens, output_tokens, cached)

    def require_price(self, budget: Budget) -> None:
        for each in (self, *self.fallbacks) if budget.max_cost is not None else ():
            if each.cost(budget, 1, 1) is None:
                raise ValueError(
                    f"max_cost needs the price of {each.name or 'this model'}, which is unknown. "
                    'Give it in dollars per million tokens: Budget(prices={"input": 0.15, '
                    '"output": 0.6}).'
                )

    def output_limit(self, tokens: int) -> dict[str, int]:
        """The argument that holds a reply to `tokens`, where that is both needed and safe."""
        if not hasattr(self.client, "max_tokens") or getattr(self.client, "thinking", None):
            return {}
        own = self.client.max_tokens or self.profile.get("max_output_tokens")
        return {"max_tokens": tokens} if tokens < (own or _LONGEST_REPLY_TOKENS) else {}

    def sampling(self, number: int) -> dict[str, Any]:
        """Arguments that make samples differ. Only a model set to be greedy needs any."""
        if getattr(self.client, "temperature", None) != 0:
            return {}
        return {"temperature": _SAMPLING_TEMPERATURE} | ({"seed": number} if self.is_local else {})
