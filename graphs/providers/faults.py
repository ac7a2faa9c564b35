"""Tell provider failures apart: which to retry, which to work around, and which to report."""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from langchain_core import exceptions

from reactgraph.graphs.providers import PROVIDERS, Provider
from reactgraph.graphs.providers.base import loaded
from reactgraph.graphs.state import no_usage

Fault = Literal[
    "bad_key",
    "quota",
    "unavailable",
    "overflow",
    "stale_thinking",
    "unsupported",  # the server rejects `tools` or a schema
    "rejected",
]

# Where a client may leave, on its exception, one line that says what to do.
ADVICE = "reactgraph_advice"
_LONGEST_BACKOFF_SECONDS = 30
_CONNECTION_ERRORS = (
    *("builtins.ConnectionError", "builtins.TimeoutError"),
    *("httpx.TransportError", "httpx2.TransportError"),
    *(path for each in PROVIDERS for path in each.connection_errors),
)


def _wording(fault: Fault) -> str:
    """Every provider's, since a gateway passes on the errors of any."""
    return "|".join(dict.fromkeys(e.wording[fault] for e in PROVIDERS if fault in e.wording))


_WORDING: dict[Fault, str] = {
    "bad_key": _wording("bad_key"),
    "quota": _wording("quota"),
    "overflow": _wording("overflow"),
    "stale_thinking": _wording("stale_thinking"),
    "unsupported": r"(tool|function|response_format|schema|grammar).{0,200}?"
    r"(not supported|unsupported|not enabled|not allowed|not permitted|unavailable|requires)"
    r"|(not support|n't support|unsupported|unrecognized|unknown (param|field)|unexpected)"
    r".{0,200}?(tool|function|response_format|schema|grammar)"
    r"|invalid schema|support tool use|'param': '(tools|response_format)",
}

_EXPLANATION: dict[Fault, str] = {
    "bad_key": "The provider refused the API key (authentication failed)",
    "quota": "The account's quota or credit is spent",
    "unavailable": "The provider is unreachable or overloaded",
    "overflow": "The system prompt and the question alone do not fit the model's context window",
    "unsupported": 'The server rejects this protocol; try protocol="text"',
}


class ProviderError(exceptions.ModelError):
    """A model call failed for good. A saved thread can be resumed once the cause is mended.

    `kind` is "bad_key", "quota", "unavailable", "overflow", "unsupported" or "rejected".
    `usage` and `steps` are what the turn had spent and done.
    """

    def __init__(self, message: str, kind: str = "rejected") -> None:
        super().__init__(message)
        self.kind = kind
        self.is_retryable = kind == "unavailable"
        self.usage = no_usage()
        self.steps: list[dict[str, Any]] = []

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would only bury it."""
        return [f"{type(self).__name__}: {self}"]


class RequestError(Exception):
    """A model call failed. The caller works around it, or raises `public()`.

    Attributes:
        original: The client's own exception, unless it quotes a secret.
    """

    def __init__(self, fault: Fault, detail: str, original: Exception | None = None) -> None:
        super().__init__(detail)
        self.fault = fault
        self.original = original

    def public(self) -> ProviderError:
        lead = _EXPLANATION.get(self.fault, "The provider rejected the request")
        kind = "rejected" if self.fault == "stale_thinking" else self.fault
        said = f"{lead}: {' '.join(str(self).split())[:600]}"
        return ProviderError(getattr(self.original, ADVICE, None) or said, kind)


def classify(error: Exception, provider: Provider, answered: int | None) -> Fault | None:
    """None for an exception that is not a provider's. `answered` is the status, if we saw it."""
    cause = error.__cause__ if provider.name else None  # some clients hide the SDK's error
    status = provider.status_of(error) or (cause and provider.status_of(cause)) or answered
    text = f"{error} {getattr(error, 'code', '')}"[:4000].lower()
    if isinstance(error, exceptions.ContextOverflowError) or status == 413:
        return "overflow"
    if status == 401 or isinstance(error, exceptions.ModelAuthenticationError):
        return "bad_key"
    if provider.name and isinstance(error, loaded(*_CONNECTION_ERRORS)):
        return "unavailable"
    if not status and not isinstance(error, exceptions.ModelError):
        return "overflow" if re.search(_WORDING["overflow"], text) else None
    if status == 402:
        return "quota"
    # With status 200 comes an error inside a stream, or a body that is no reply.
    is_odd = status is not None and status < 300 and "invalid_request" not in text
    if status and status > 501:
        return "unavailable"
    for fault, wording in _WORDING.items():
        is_possible = fault == "quota" or (status != 429 and (fault == "overflow" or not is_odd))
        if is_possible and re.search(wording, text):
            return fault
    if status:
        return "unavailable" if is_odd or status in (408, 409, 429) or status >= 500 else "rejected"
    return "unavailable" if getattr(error, "is_retryable", False) else "rejected"


def wait_asked(error: Exception, provider: Provider, seen: Mapping[str, str]) -> float | None:
    """The seconds that the provider asks for. `seen` holds the headers, if we saw them."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    headers = seen or getattr(response, "headers", None) or {}
    asked = str(headers.get("retry-after", ""))
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    return provider.wait_in(error)


def backoff(failures: int) -> float:
    return min(0.25 * 2.0 ** min(failures, 10), _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
