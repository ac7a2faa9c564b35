"""What differs from one provider to the next. To add one, subclass `Provider` and list it here."""

from reactgraph.graphs.providers.anthropic import Anthropic
from reactgraph.graphs.providers.base import Provider, loaded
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

_BY_NAME = {name: each for each in PROVIDERS for name in (each.name, *each.aliases)}


def provider_of(client: object) -> Provider:
    known = {kind: each for each in PROVIDERS for kind in loaded(each.client_class)}
    return next(filter(None, map(known.get, type(client).__mro__)), Provider)(client)


def stand_in_for(client: object) -> Provider:
    """The provider whose prompts a replay takes: the one that its recording names."""
    kind = getattr(client, "llm_type", None)
    return next((each for each in PROVIDERS if each.llm_type == kind != ""), Provider)(client)


def provider_named(name: str | None) -> type[Provider]:
    return _BY_NAME.get(name or "", Provider)
