"""Every private name of a provider's client that we use. A test fails when one moves."""

from typing import Any

from langchain_core.language_models import BaseChatModel


def llm_type(client: object) -> str:
    return str(getattr(client, "_llm_type", ""))


def has_async_form(client: object) -> bool:
    return getattr(type(client), "_agenerate", None) is not BaseChatModel._agenerate


def http_client_of(sdk: Any) -> Any:
    """Of a client from OpenAI's, Anthropic's, Groq's or Ollama's SDK."""
    return getattr(sdk, "_client", None)


def groq_sdk(completions: Any) -> Any:
    return getattr(completions, "_client", None)


def sdks_of(chat: Any) -> list[Any]:
    """The sync and async clients of a ChatAnthropic or a ChatOllama."""
    return [chat._client, chat._async_client]


def set_ollama_sdks(chat: Any, *sdks: Any) -> None:
    chat._client, chat._async_client = sdks


def forget_anthropic_sdks(chat: Any) -> None:
    for cached in ("_client_params", "_client", "_async_client"):
        vars(chat).pop(cached, None)


def gemini_http_clients(chat: Any) -> list[Any]:
    api = getattr(chat.client, "_api_client", None)
    return [getattr(api, name, None) for name in ("_httpx_client", "_async_httpx_client")]


def ollama_options(chat: Any) -> dict[str, Any]:
    return dict(chat._chat_params([])["options"])


def uses_responses(chat: Any) -> bool:
    return bool(chat._use_responses_api(chat.model_kwargs))
