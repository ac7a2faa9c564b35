"""What differs from one provider to the next. To add one, subclass `Provider` and list it here."""

from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.anthropic import Anthropic
from reactgraph.graphs.providers.base import Provider
from reactgraph.graphs.providers.bedrock import Bedrock
from reactgraph.graphs.providers.gemini import Gemini
from reactgraph.graphs.providers.groq import Groq
from reactgraph.graphs.providers.mistral import Mistral
from reactgraph.graphs.providers.ollama import Ollama
from reactgraph.graphs.providers.openai import Azure, Compatible, DeepSeek, OpenAI

__all__ = ["PROVIDERS", "Provider", "provider_named", "provider_of", "stand_in_for"]

# Those with a default model are tried in this order when the user names none.
PROVIDERS: tuple[type[Provider], ...] = (
    OpenAI,
    Anthropic,
    Gemini,
    Mistral,
    DeepSeek,
    Groq,
    Bedrock,
    Ollama,
    Azure,
    Compatible,
)

_BY_CLASS = {each.client_class: each for each in PROVIDERS}
_BY_NAME = {name: each for each in PROVIDERS for name in (each.name, *each.aliases)}


def provider_of(client: object) -> Provider:
    """By the names of the client's classes, so that no provider's package need be imported."""
    classes = (
        f"{each.__module__.partition('.')[0]}.{each.__name__}" for each in type(client).mro()
    )
    return next(filter(None, map(_BY_CLASS.get, classes)), Provider)(client)


def stand_in_for(client: object) -> Provider:
    """The provider whose prompts a model takes, though it may be only a replay of it."""
    kind = internals.llm_type(client)
    return next((each for each in PROVIDERS if each.llm_type == kind != ""), Provider)(client)


def provider_named(name: str | None) -> type[Provider]:
    return _BY_NAME.get(name or "", Provider)
