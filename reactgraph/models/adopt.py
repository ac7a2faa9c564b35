"""Adjust a copy of a user's client so that it keeps the agent's promises."""

from collections.abc import Mapping
from typing import Any

from reactgraph.graphs.providers import provider_of
from reactgraph.graphs.providers.base import OWN_RETRIES, loaded
from reactgraph.graphs.providers.info import Model, bound_arguments, layers, map_choices
from reactgraph.models.overrides import KeepsFields, mix_in
from reactgraph.models.servers.server import SERVER


def adopt(model: Model) -> Model:
    """The model as an agent calls it. A server of the user's own is asked about it now."""
    return map_choices(model, lambda choice: _adopt(choice, bound_arguments(choice)))


def without_retries(client: Any) -> Any:
    """The SDK's own would repeat ours, and also retry a spent quota."""
    provider = provider_of(client)
    if (copy := provider.adopted()) is not client:
        vars(copy)[OWN_RETRIES] = provider.own_retries
    if isinstance(copy, loaded("langchain_openai.ChatOpenAI", "langchain_deepseek.ChatDeepSeek")):
        mix_in(KeepsFields, copy)
    return copy


def _adopt(model: Any, bound: Mapping[str, Any]) -> Model:
    if inner := layers(model)[1:]:
        key = "bound" if "bound" in vars(model) else "runnable"
        copy: Model = model.model_copy(update={key: _adopt(inner[0], bound)})
    elif isinstance(copy := without_retries(model), loaded("langchain_ollama.ChatOllama")):
        from reactgraph.models.servers import ollama

        ollama.attach(copy, bound)
    elif isinstance(copy, loaded("langchain_openai.ChatOpenAI")):
        from reactgraph.models.servers import base_url

        base_url.attach(copy, bound)
    return copy


def what_is_known(model: Model) -> str:
    """In a few words, the facts about an adopted model from which `auto` picks a protocol."""
    client = layers(model)[-1]
    profile = getattr(client, "profile", None) or {}
    if (server := getattr(client, SERVER, None)) and server.facts.kind:
        return str(server.facts)
    if profile.get("small_model"):
        return "the model is small"
    if (takes_tools := profile.get("tool_calling")) is None:
        return "nothing is known of the model's size or tools"
    return "the model takes tools" if takes_tools else "the model takes no tools"
