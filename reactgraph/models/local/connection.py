"""Requests to the embedded llama.cpp server, which any thread can break off."""

import json
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from langchain_core.exceptions import ContextOverflowError, ModelError, ModelInvalidRequestError


@dataclass(frozen=True, repr=False)
class Endpoint:
    address: str  # the path of a Unix socket, or a loopback URL
    key: str

    def connect(self) -> socket.socket:
        if self.address.startswith("http://"):
            return socket.create_connection(("127.0.0.1", urlsplit(self.address).port or 80))
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(self.address)
        except OSError:
            connection.close()
            raise
        return connection


class Call:
    """The requests of one model call.

    llama.cpp stops generating when its client hangs up. httpx cannot hang up on a read that
    blocks another thread, so this holds the socket itself.
    """

    def __init__(self) -> None:
        self.cancelled = False
        self._socket: socket.socket | None = None

    def cancel(self) -> None:
        self.cancelled = True
        if connection := self._socket:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise ModelError("The call to the local model was cancelled.")

    def ask(self, endpoint: Endpoint, path: str, body: dict[str, Any]) -> Any:
        with self._post(endpoint, path, body) as response:
            return json.load(response)

    def events(self, endpoint: Endpoint, path: str, body: dict[str, Any]) -> Iterator[Any]:
        with self._post(endpoint, path, body) as response:
            for line in response:
                if line.startswith(b"data: {"):
                    event = json.loads(line.removeprefix(b"data: "))
                    if "error" in event:
                        raise _as_exception(event["error"])
                    yield event

    @contextmanager
    def _post(self, endpoint: Endpoint, path: str, body: dict[str, Any]) -> Iterator[HTTPResponse]:
        # "replace" is for lone surrogates, which llama.cpp's JSON reader refuses.
        payload = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        headers = {"Authorization": f"Bearer {endpoint.key}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection("localhost")) as http:
                http.sock = self._socket = endpoint.connect()
                self.raise_if_cancelled()
                http.request("POST", path, payload, headers)
                with http.getresponse() as response:
                    if response.status != 200:
                        raise _as_exception(json.load(response)["error"])
                    yield response
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            self.raise_if_cancelled()
            raise ModelError(f"The local model stopped answering: {error!r}") from error


def _as_exception(error: dict[str, Any]) -> ModelError:
    message = f"llama.cpp: {error.get('message')}"
    if error.get("type") == "exceed_context_size_error":
        return ContextOverflowError(message)
    return ModelInvalidRequestError(message) if error.get("code") == 400 else ModelError(message)
