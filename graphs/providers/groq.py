"""Groq's chat API."""

from typing import Any

from langchain_core.messages import AIMessage

from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.base import Arguments, Provider

_CLIENTS = ("client", "async_client")
_MALFORMED = ("tool_use_failed", "json_validate_failed", "output_parse_failed")


class Groq(Provider):
    name = "groq"
    client_class = "langchain_groq.ChatGroq"
    keys = ("GROQ_API_KEY",)
    price_list = "groq"
    endings = dict.fromkeys(_MALFORMED, "malformed")
    connection_errors = ("groq.APIConnectionError",)
    limit_names = ("max_tokens", "max_completion_tokens")

    @classmethod
    def reply_in(cls, error: Exception) -> AIMessage | None:
        """Groq checks the model's calls itself, and answers a bad one with an error."""
        body = getattr(error, "body", None)
        fields = body.get("error", body) if isinstance(body, dict) else None
        if not isinstance(fields, dict) or fields.get("code") not in _MALFORMED:
            return None
        meta = {"finish_reason": fields["code"], "finish_message": fields.get("message")}
        return AIMessage(str(fields.get("failed_generation") or ""), response_metadata=meta)

    def adopted(self) -> Any:
        update: Arguments = {
            name: sdk.with_options(max_retries=0).chat.completions
            for name in _CLIENTS
            if (sdk := internals.groq_sdk(getattr(self.client, name)))
        }
        return self.client.model_copy(update={"max_retries": 0, **update})

    def http_clients(self) -> list[Any]:
        sdks = (internals.groq_sdk(getattr(self.client, name)) for name in _CLIENTS)
        return list(map(internals.http_client_of, sdks))

    @property
    def takes_images_in_results(self) -> bool:
        return False
