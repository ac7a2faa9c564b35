"""Adjust a copy of a user's client so that it keeps the agent's promises."""

from typing import Any

from reactgraph.graphs.providers import provider_of
from reactgraph.graphs.providers.base import OWN_RETRIES, loaded
from reactgraph.graphs.providers.info import Model, layers, map_choices
from reactgraph.models.overrides import KeepsFields, mix_in

_DROPPING_FIELDS = ("langchain_openai.ChatOpenAI", "langchain_deepseek.ChatDeepSeek")


def adopt(model: Model) -> Model:
    """Switch off the SDK's retries, which would repeat ours and also retry a spent quota."""
    return map_choices(model, _adopt)


def _adopt(model: Any) -> Model:
    if inner := layers(model)[1:]:
        key = "bound" if "bound" in vars(model) else "runnable"
        copy: Model = model.model_copy(update={key: _adopt(inner[0])})
    elif (copy := (provider := provider_of(model)).adopted()) is not model:
        vars(copy)[OWN_RETRIES] = provider.own_retries
        if isinstance(copy, loaded(*_DROPPING_FIELDS)):
            mix_in(KeepsFields, copy)
    return copy
