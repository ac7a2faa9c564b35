"""From a model's name to a chat model."""

import os
from importlib.util import find_spec
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from reactgraph.extras import MissingExtraError, require
from reactgraph.models.local import LOCAL_PACKAGES, ChatLocal
from reactgraph.models.thinking import thinking_settings


class _Provider(NamedTuple):
    keys: tuple[str, ...]
    default_model: str | None = None


# Those with a default model are tried in this order when the user names none.
_PROVIDERS = {
    "openai": _Provider(("OPENAI_API_KEY",), "gpt-5.4-mini"),
    "anthropic": _Provider(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "claude-haiku-4-5"),
    "google_genai": _Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY"), "gemini-flash-latest"),
    "mistralai": _Provider(("MISTRAL_API_KEY",), "mistral-small-latest"),
    "deepseek": _Provider(("DEEPSEEK_API_KEY",)),
    "groq": _Provider(("GROQ_API_KEY",)),
    "openrouter": _Provider(("OPENROUTER_API_KEY",)),
    "xai": _Provider(("XAI_API_KEY",)),
}
_WITHOUT_RETRY_SETTING = {"huggingface", "ibm", "nvidia", "ollama"}
_FORMS = (
    "Use 'local', 'local:PATH_OR_HUB_REPO', 'PROVIDER:NAME' such as 'openai:gpt-5.4-mini', "
    "or a server's own model name with its base URL."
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
        raise ValueError(f"{spec!r} names no model. {_FORMS}")
    if base_url:
        return _compatible(name if colon and provider == "openai" else spec, base_url, thinking)
    if provider == "local":
        thinking_settings(provider, name or "SmolLM3", thinking)
        return ChatLocal(model=name) if name else ChatLocal()
    if not colon:
        raise ValueError(f"The model {spec!r} needs a provider. {_FORMS}")
    return _hosted(provider.replace("-", "_"), name, thinking)


def choose_model(explicit: str | None, base_url: str | None) -> tuple[str, str]:
    """Return the spec to load and, in a few words, why it was chosen."""
    if explicit:
        return explicit, "from --model"
    if spec := _setting("REACTGRAPH_MODEL"):
        return spec, "from REACTGRAPH_MODEL"
    if base_url:
        raise ValueError("--base-url needs the server's model: pass --model NAME.")
    skipped = ""
    for provider, (keys, model) in _PROVIDERS.items():
        if model and (key := next(filter(_setting, keys), None)):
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
    return ChatCompatible.connect(name, root, **thinking_settings("compatible", name, thinking))


def _hosted(provider: str, name: str, thinking: bool | int) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    settings: dict[str, Any] = thinking_settings(provider, name, thinking)
    if provider not in _WITHOUT_RETRY_SETTING:
        settings["max_retries"] = 0
    if provider == "anthropic":
        require("langchain_anthropic", "anthropic")
    known = _PROVIDERS.get(provider)
    if known and find_spec(f"langchain_{provider}") and not any(map(_setting, known.keys)):
        raise ValueError(f"{provider}:{name} needs a key: set {known.keys[0]}.")
    try:
        model: BaseChatModel = init_chat_model(name, model_provider=provider, **settings)
    except ImportError as error:
        raise MissingExtraError(str(error)) from error  # it holds the pip command
    except ValueError as error:
        if str(error).startswith("Unsupported provider"):
            raise ValueError(f"{provider!r} is not a known provider. {_FORMS}") from error
        raise
    return model
