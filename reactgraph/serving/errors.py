"""Errors as clients get them. Every HTTP face uses OpenAI's form."""

import logging
from typing import Any

from starlette.responses import JSONResponse

from reactgraph import ProviderError, ThreadBusyError
from reactgraph.redaction import Redactor

_log = logging.getLogger("reactgraph.serving")


class ServiceError(Exception):
    """Its message is fit for the client."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    def body(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}

    def response(self) -> JSONResponse:
        # OpenAI's clients would send a failed turn again, with its side effects.
        headers = {"Retry-After": "10"} if self.status == 429 else {"x-should-retry": "false"}
        if self.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        return JSONResponse(self.body(), self.status, headers)


def invalid(message: str) -> ServiceError:
    return ServiceError(400, "invalid_request", message)


def no_thread() -> ServiceError:
    return ServiceError(404, "unknown_thread", "You have no such thread.")


def busy() -> ServiceError:
    return ServiceError(409, "thread_busy", "Another run is at work on this thread.")


def for_client(error: Exception) -> ServiceError:
    """A provider's failure is told. Any other may hold the server's secrets, and is only logged."""
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, ThreadBusyError):
        return busy()
    cause = Redactor()(f"{type(error).__name__}: {error}")
    _log.error("A request failed. %s", cause)
    if isinstance(error, ProviderError):
        return ServiceError(502, "model_error", str(error))
    return ServiceError(
        500, "internal_error", "The request failed. The server's log has the cause."
    )
