"""Tell provider failures apart: which to retry, which to work around, and which to report."""

import random
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from langchain_core import exceptions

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

_WORDING: dict[Fault, str] = {
    "quota": r"insufficient_quota|credit.balance|(spend|usage)_limit_exceeded",
    "overflow": r"context_length_exceeded|maximum context length|exceed_context_size"
    r"|prompt is too long|exceeds the (available )?context",
    "stale_thinking": r"bound to a different conversation|invalid .?signature",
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
        return ProviderError(f"{lead}: {' '.join(str(self).split())[:600]}", kind)


def classify(error: Exception) -> Fault | None:
    """None for an exception that is not a provider's."""
    status = getattr(error, "status_code", None)
    text = f"{error} {getattr(error, 'code', '')}"[:4000].lower()
    if isinstance(error, exceptions.ContextOverflowError) or status == 413:
        return "overflow"
    if status == 401 or isinstance(error, exceptions.ModelAuthenticationError):
        return "bad_key"
    if not isinstance(status, int) and not isinstance(error, exceptions.ModelError):
        return "overflow" if re.search(_WORDING["overflow"], text) else None
    if status == 402:
        return "quota"
    # An error inside a stream comes with status 200.
    broke_off = status == 200 and re.search("(overloaded|api|rate_limit|server)_error", text)
    if broke_off or (isinstance(status, int) and status > 501):
        return "unavailable"
    for fault, wording in _WORDING.items():
        if re.search(wording, text) and (status != 429 or fault == "quota"):
            return fault
    if isinstance(status, int):
        return "unavailable" if status in (408, 409, 429) or status >= 500 else "rejected"
    return "unavailable" if getattr(error, "is_retryable", False) else "rejected"


def retry_delay(error: Exception, failures: int) -> float:
    """What `Retry-After` asks for, or else exponential backoff with jitter."""
    headers: Any = getattr(getattr(error, "response", None), "headers", None) or {}
    asked = str(headers.get("retry-after", ""))
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    return 0.25 * 2.0**failures * random.uniform(0.75, 1)
