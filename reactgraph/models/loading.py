"""From a model's name to a chat model."""

import os
from importlib.util import find_spec
from typing import Any, cast
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from reactgraph.extras import MissingExtraError, require
from reactgraph.graphs.providers import PROVIDERS, provider_named
from reactgraph.graphs.providers.base import OWN_RETRIES
from reactgraph.models.adopt import without_retries
from reactgraph.models.local import LOCAL_PACKAGES, ChatLocal

# Providers that need no rules of their own.
_OTHER_KEYS = {"openrouter": ("OPENROUTER_API_KEY",), "xai": ("XAI_API_KEY",)}
_WITHOUT_RETRY_SETTING = {"huggingface", "ibm", "nvidia", "ollama"}
_FORMS = (
    "Use 'PROVIDER:NAME' such as 'openai:gpt-5.4-mini', 'local', or 'local:PATH_OR_HUB_REPO'. "
    "For a server of your own, give its base URL: "
    'reactgraph.models.load_model({name}, base_url="http://localhost:8000/v1") makes the model '
    "to pass, and the command line takes --base-url."
)


def load_model(
    spec: str, *, base_url: str | None = None, thinking: bool | int = False
) -> BaseChatModel:
    """Build the model for "local", "local:SOURCE", "provider:name", or a name at `base_url`.

    `thinking` is True or a budget in tokens. Nothing is downloaded or called yet. The clients
    do not retry, because the agent does.
    """
    spec = spec.strip()
    provider, colon, name = spec.partition(":")
    provider, name = provider.lower(), name.strip()
    if not provider or (colon and not name):
        raise ValueError(f"{spec!r} names no model. {_forms('NAME')}")
    if base_url:
        return _compatible(name if colon and provider == "openai" else spec, base_url, thinking)
    if provider == "local":
        _thinking_settings(provider, name or "SmolLM3", thinking)
        return ChatLocal(model=name) if name else ChatLocal()
    if spec.lower().startswith(("http://", "https://")):
        raise ValueError(f"An address is no model's name. {_forms('NAME')}")
    if not colon:
        raise ValueError(f"The model {spec!r} needs a provider. {_forms(spec)}")
    return _hosted(spec, provider.replace("-", "_"), name, thinking)


def choose_model(explicit: str | None, base_url: str | None) -> tuple[str, str]:
    """Return the spec to load and, in a few words, why it was chosen."""
    if explicit:
        return explicit, "from --model"
    if spec := _setting("REACTGRAPH_MODEL"):
        return spec, "from REACTGRAPH_MODEL"
    if base_url:
        raise ValueError("--base-url needs the server's model: pass --model NAME.")
    skipped = ""
    for each in PROVIDERS:
        provider, model = each.name, each.default_model
        if model and (key := next(filter(_setting, each.keys), None)):
            if find_spec(f"langchain_{provider}"):
                return f"{provider}:{model}", f"{key} is set"
            skipped = f"{key} is set, but langchain-{provider.replace('_', '-')} is not installed"
    if all(find_spec(package) for package in LOCAL_PACKAGES):
        return "local", skipped or "no provider's key is set"
    raise ValueError(
        f"No model is available{f' ({skipped})' if skipped else ''}: set OPENAI_API_KEY, pass "
        "--model PROVIDER:NAME or --base-url URL --model NAME, or run pip install '.[local]' in "
        "your reactgraph clone for a small model that needs no key."
    )


def _forms(name: str) -> str:
    return _FORMS.format(name=repr(name))


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _compatible(name: str, base_url: str, thinking: bool | int) -> BaseChatModel:
    url = urlsplit(base_url.strip())
    if url.scheme not in {"http", "https"} or not url.hostname:
        raise ValueError(
            "The base URL must start with http:// or https://, as in http://localhost:11434/v1."
        )
    from reactgraph.models.compatible import ChatCompatible

    root = url.geturl().rstrip("/").removesuffix("/chat/completions")
    return ChatCompatible.connect(name, root, **_thinking_settings("compatible", name, thinking))


def _hosted(spec: str, provider: str, name: str, thinking: bool | int) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    settings: dict[str, Any] = _thinking_settings(provider, name, thinking)
    if provider not in _WITHOUT_RETRY_SETTING:
        settings["max_retries"] = 0
    if provider in ("anthropic", "ollama"):
        require(f"langchain_{provider}", provider)
    keys = provider_named(provider).keys or _OTHER_KEYS.get(provider)
    if keys and find_spec(f"langchain_{provider}") and not any(map(_setting, keys)):
        raise ValueError(f"{provider}:{name} needs a key: set {keys[0]}.")
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **settings)
    except ImportError as error:
        raise MissingExtraError(str(error)) from error  # it holds the pip command
    except ValueError as error:
        if str(error).startswith("Unsupported provider"):
            raise ValueError(f"{provider!r} is not a known provider. {_forms(spec)}") from error
        raise
    vars(model)[OWN_RETRIES] = None  # the 0 is ours
    return cast(BaseChatModel, without_retries(model))


def _thinking_settings(provider: str, name: str, thinking: bool | int) -> dict[str, Any]:
    """Translate `thinking`: False for the model's default, True, or a budget in tokens."""
    if not thinking:
        return {}
    if thinking < 0:
        raise ValueError(f"A thinking budget is a positive number of tokens, not {thinking}.")
    budget = None if thinking is True else thinking
    if (settings := provider_named(provider).thinking_settings(name, budget)) is None:
        raise ValueError(
            f"Thinking cannot be turned on for {provider}:{name}. It can for Claude, for OpenAI's "
            "reasoning models, for Ollama and for servers given by a base URL."
        )
    if budget and "budget_tokens" not in settings.get("thinking", ()):
        raise ValueError(f"{name} takes no thinking budget. Turn thinking on without a number.")
    return settings
