"""What the graph needs to know about a chat model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.providers import internals, provider_of, stand_in_for
from reactgraph.graphs.providers.pricing import Tokens, cost_of

Model = Runnable[Any, Any]

_SAMPLING_TEMPERATURE = 0.7
_GREEDY = 1e-6  # Groq's client stores 0 as 1e-8
_FREE = {"input": 0.0, "output": 0.0}


def layers(model: Any) -> list[Any]:
    """A model's `.bind()`, `.with_retry()` and `.with_fallbacks()`, then the chat model inside."""
    fields = {} if isinstance(model, BaseChatModel) else getattr(model, "__dict__", {})
    inner = fields.get("bound") or fields.get("runnable")
    return [model] if inner is None else [model, *layers(inner)]


def _fallbacks(model: Model) -> list[Model]:
    wrappers = layers(model)[-2::-1]
    return [each for wrapper in wrappers for each in vars(wrapper).get("fallbacks", ())]


def bound_arguments(model: Model) -> dict[str, Any]:
    wrappers = layers(model)[-2::-1]
    return {k: v for wrapper in wrappers for k, v in vars(wrapper).get("kwargs", {}).items()}


def map_choices(model: Any, change: Callable[[Model], Model]) -> Model:
    """Apply `change` to the model and to each of its fallbacks."""
    if not _fallbacks(model):
        return change(model)
    fields = vars(model)
    update: dict[str, Any] = {
        key: map_choices(fields[key], change) for key in ("bound", "runnable") if key in fields
    }
    if "fallbacks" in fields:
        update["fallbacks"] = [map_choices(each, change) for each in model.fallbacks]
    changed: Model = model.model_copy(update=update)
    return changed


class ModelInfo:
    """
    Attributes:
        has_tools: So a prompt is likely to be sent again, with a result after it.
        has_rules: A request cannot go to it just as the graph makes it.
    """

    def __init__(self, model: Model, *, has_tools: bool = False) -> None:
        self.model = model
        self.has_tools = has_tools
        *wrappers, client = layers(model)
        self.client = client
        self.provider = provider = provider_of(client)
        self.prompt_rules = provider if provider.name else stand_in_for(client)
        self.fallbacks = [ModelInfo(each) for each in _fallbacks(model)]
        self.is_local = internals.llm_type(client) == "reactgraph-local"
        self.profile = provider.known_profile()
        self.sees_images = provider.sees_images and not self.is_local
        name = getattr(client, "model_name", None) or getattr(client, "model", None)
        name = getattr(client, "base_model_id", None) or name
        self.name = name if isinstance(name, str) else None
        # Whatever still retries by itself stays the only layer that does.
        is_retried = any("max_attempt_number" in vars(wrapper) for wrapper in wrappers)
        self.retries = 0 if is_retried else provider.retries
        # Otherwise `ainvoke` takes an executor thread, which cannot be abandoned at a deadline.
        self.is_async = internals.has_async_form(client)
        takes_any = self.sees_images and provider.takes_images_in_results
        self.has_rules = bool(self.prompt_rules.name or self.fallbacks or not takes_any)
        self.streams = getattr(client, "streaming", False) is True

    @cached_property
    def choices(self) -> list["ModelInfo"]:
        """This model and its fallbacks, with their connections watched."""
        for each in (self, *self.fallbacks):
            each.provider.watch_connections()
        return [self, *self.fallbacks]

    def answering(self, name: str | None) -> "ModelInfo":
        """This model, or the fallback of that name."""
        return next((each for each in self.fallbacks if each.name == name != self.name), self)

    def cost(self, budget: Budget, *tokens: Any) -> float | None:
        """`tokens` are the fields of `Tokens`."""
        own = budget.price_of(self.name) or (_FREE if self.is_local else None)
        return cost_of(Tokens(*tokens), self.name, own, type(self.provider), self.provider.address)

    def require_price(self, budget: Budget) -> None:
        for each in (self, *self.fallbacks) if budget.max_cost is not None else ():
            if each.cost(budget, 1, 1) is None:
                raise ValueError(
                    f"max_cost needs the price of {each.name or 'this model'}, which is unknown. "
                    'Give it in dollars per million tokens: Budget(prices={"input": 0.15, '
                    '"output": 0.6}).'
                )

    def sampling(self, number: int) -> dict[str, Any]:
        """Arguments that make samples differ. Only a model set to be greedy needs any."""
        temperature = getattr(self.client, "temperature", None)
        if temperature is None or temperature > _GREEDY:
            return {}
        return {"temperature": _SAMPLING_TEMPERATURE} | ({"seed": number} if self.is_local else {})
