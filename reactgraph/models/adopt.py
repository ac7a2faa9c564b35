"""Adjust a copy of a user's client so that it keeps the agent's promises."""

from typing import Any

from reactgraph.graphs.providers import provider_of
from reactgraph.graphs.providers.info import OWN_RETRIES, Model, layers, map_choices, own_retries


def adopt(model: Model) -> Model:
    """Switch off the SDK's retries, which would repeat ours and also retry a spent quota."""
    return map_choices(model, _adopt)


def _adopt(model: Any) -> Model:
    if inner := layers(model)[1:]:
        key = "bound" if "bound" in vars(model) else "runnable"
        copy: Model = model.model_copy(update={key: _adopt(inner[0])})
    elif (copy := provider_of(model).adopted()) is not model:
        vars(copy)[OWN_RETRIES] = own_retries(model)
    return copy
