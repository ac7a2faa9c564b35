"""Google's Gemini, through its own SDK."""

import re
from typing import Any, ClassVar

from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.base import Endings, Provider, Wording

_BLOCKED = (
    *("safety", "recitation", "spii", "blocklist", "prohibited_content", "language"),
    *("image_safety", "image_recitation", "image_prohibited_content"),
)
_MALFORMED = ("malformed_function_call", "unexpected_tool_call", "too_many_tool_calls")


class Gemini(Provider):
    name = "google_genai"
    client_class = "langchain_google_genai.ChatGoogleGenerativeAI"
    keys = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    default_model = "gemini-flash-latest"
    price_list = "google"
    endings: ClassVar[Endings] = {
        **dict.fromkeys(("stop", "completed", "requires_action"), "finished"),
        "max_tokens": "cut_off",
        **dict.fromkeys(_BLOCKED, "filtered"),
        **dict.fromkeys(_MALFORMED, "malformed"),
    }
    other_ending = "failed"
    wording: ClassVar[Wording] = {
        "bad_key": "api_key_invalid|api key not valid",
        "quota": r"quotaid\W+\w*perday",
    }
    # Async calls use aiohttp if it is installed, and there we see no status.
    connection_errors = (
        *("aiohttp.ClientConnectionError", "aiohttp.ClientPayloadError"),
        *("json.JSONDecodeError", "google.genai.errors.UnknownApiResponseError"),
        *("google.auth.exceptions.TransportError", "requests.ConnectionError"),
    )
    limit_names = ("max_output_tokens",)
    always_names_ending = True
    needs_thinking_back = True

    def adopted(self) -> Any:
        return self.client.model_copy(update={"max_retries": 0})

    def http_clients(self) -> list[Any]:
        return internals.gemini_http_clients(self.client)

    def status_of(self, error: BaseException) -> int | None:
        code = getattr(error, "code", None)
        return code if isinstance(code, int) else None

    def wait_in(self, error: BaseException) -> float | None:
        found = re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", str(error))
        return float(found[1]) if found else None
