"""Amazon Bedrock's Converse API."""

from collections.abc import Mapping
from typing import Any, ClassVar

from reactgraph.graphs.providers import connection
from reactgraph.graphs.providers.anthropic import CACHE, thinking_within
from reactgraph.graphs.providers.base import Arguments, Endings, Provider, Wording, loaded

_FIELDS = "additional_model_request_fields"
_DEFAULT_TIMEOUT = 60  # botocore's, which a long reply outlasts
# An error inside a stream has a code and no status.
_STATUSES = {"throttlingexception": 429, "validationexception": 400}
_NO_CREDENTIALS = (
    "botocore.exceptions.NoCredentialsError",
    "botocore.exceptions.PartialCredentialsError",
)


class Bedrock(Provider):
    name = "bedrock_converse"
    aliases = ("amazon_bedrock",)
    client_class = "langchain_aws.ChatBedrockConverse"
    price_list = "aws"
    endings: ClassVar[Endings] = {
        "content_filtered": "filtered",
        "guardrail_intervened": "refused",  # the text is the guardrail's own
        **dict.fromkeys(("malformed_model_output", "malformed_tool_use"), "malformed"),
    }
    wording: ClassVar[Wording] = {
        "bad_key": "unrecognizedclient|expiredtoken|invalidsignatureexception",
        "quota": "servicequotaexceeded",
        "overflow": "input is too long|too many input tokens",
    }
    connection_errors = (
        "botocore.exceptions.ConnectionError",
        "botocore.exceptions.HTTPClientError",
        "botocore.exceptions.IncompleteReadError",
        "urllib3.exceptions.ProtocolError",
        "urllib3.exceptions.TimeoutError",
    )
    always_names_ending = True

    def watch_connections(self) -> None:
        """botocore's client cannot be copied, so these hooks act only during our own calls."""
        meta = self.client.client.meta
        own = None if meta.config.read_timeout == _DEFAULT_TIMEOUT else meta.config.read_timeout

        def before_call(context: dict[str, Any], **_: Any) -> None:
            if listener := connection.current():
                context["read_timeout"] = listener.timeout(own)

        meta.events.register("before-call.bedrock-runtime", before_call, "reactgraph-timeout")
        meta.events.register_first("needs-retry.bedrock-runtime", _no_retry, "reactgraph-retry")

    def status_of(self, error: BaseException) -> int | None:
        if isinstance(error, loaded(*_NO_CREDENTIALS)):
            return 401
        if not isinstance(response := getattr(error, "response", None), dict):
            return None
        code = str(response.get("Error", {}).get("Code")).lower()
        status: int | None = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return status or _STATUSES.get(code, 500)

    def limiting(self, tokens: int, given: Mapping[str, Any]) -> Arguments:
        fields = self.setting(_FIELDS, given) or {}
        thinking = thinking_within(tokens, fields.get("thinking"))
        return {"max_tokens": tokens, **({_FIELDS: fields | thinking} if thinking else {})}

    def caching(self) -> Arguments:
        return CACHE if "explicit" in self.profile.get("cache", ()) else {}


def _no_retry(response: Any = None, **_: Any) -> bool | None:
    if (listener := connection.current()) is None:
        return None
    if response:
        listener.status, listener.headers = response[0].status_code, response[0].headers
    return False
