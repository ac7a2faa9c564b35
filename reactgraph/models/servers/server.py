"""One model on one server: what is known of it, kept as its client's profile."""

import json
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from reactgraph.graphs.providers.base import loaded
from reactgraph.graphs.providers.connection import reporting_to
from reactgraph.graphs.providers.faults import ADVICE
from reactgraph.graphs.providers.openai import ends_in_blanks
from reactgraph.models.servers.facts import OLLAMA, Facts

# Where a client keeps its `Server`.
SERVER = "_reactgraph_server"
# A list is at hand, but to describe a model Ollama has to read its file.
_SECONDS_FOR = {"GET": 2, "POST": 20}
_MOST_SILENCES = 2
# Ollama's words for a prompt that it was told not to cut.
TOO_LONG = "exceeds the context length"
_NOT_CONNECTED = ("httpx.ConnectError", "httpx2.ConnectError")
_SILENT = ("httpx.ReadTimeout", "httpx2.ReadTimeout")
_SMALL_REPLY_TOKENS = 2048
_MOST_BLANKS = 8
# About here Ollama ends the stream with no ending, which would look like a broken line.
_MOST_REPEATS = 30
_MOST_NAMES = 8


class Server(ABC):
    """
    Attributes:
        place: The address, without any password in it.
        profile: The client's own dictionary. It changes as we learn more.
    """

    def __init__(self, address: str, model: str, own_profile: Mapping[str, Any]) -> None:
        self.address, self.model = address, model
        url = urlsplit(address)
        self.place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")
        self.facts = Facts(may_change=True)
        self.profile = dict(own_profile)
        self.own_profile = own_profile
        self._silences = 0

    @abstractmethod
    def _request(self, method: str, path: str, body: Any, seconds: float) -> tuple[int, str]:
        """The status and the text of the response."""

    @abstractmethod
    def _ask(self) -> Facts: ...

    def fetch(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        method = "GET" if body is None else "POST"
        with reporting_to(None):  # this is not the reply that a call in progress waits for
            status, text = self._request(method, path, body, _SECONDS_FOR[method])
        if status == 503:  # llama.cpp, while it loads
            raise ConnectionError("The server is not ready.")
        with suppress(ValueError, TypeError):
            return dict(json.loads(text)) if status == 200 else {}
        return {}

    def learn(self) -> None:
        """Never raises: if the server is down, the call itself will say so."""
        if not self.facts.may_change or self._silences >= _MOST_SILENCES:
            return
        try:
            self.know(self._ask())
        except (LookupError, TypeError, AttributeError):  # another server, with the same routes
            self.facts = Facts()
        except Exception as error:
            self._silences += any(isinstance(each, loaded(*_SILENT)) for each in _causes(error))

    def know(self, facts: Facts) -> None:
        self.facts = facts
        self._publish(tool_calling=facts.takes_tools, small_model=facts.is_small or None)

    def holds(self, usual: int | None, most: int | None = None) -> None:
        """Prompts are fitted to `usual`. A budget may ask for more, up to `most`."""
        self._publish(max_input_tokens=usual, context_limit=most or usual)

    def _publish(self, **said: Any) -> None:
        known = {key: value for key, value in said.items() if value is not None}
        self.profile.update(known | dict(self.own_profile))

    def small_defaults(self, limit_name: str) -> dict[str, Any]:
        """As for the local model. Servers sample by default, and write until the window is full."""
        is_small = self.profile.get("small_model")
        return {"temperature": 0, limit_name: _SMALL_REPLY_TOKENS} if is_small else {}

    def must_not_think(self, has_schema: bool, limit: int | None) -> bool:
        """Thinking that is on by default would use up a short step before the step began."""
        is_short_step = has_schema and 0 < (limit or 0) <= _SMALL_REPLY_TOKENS
        return is_short_step or bool(self.profile.get("small_model"))

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Leave on an error what the user can do about it."""
        try:
            yield
        except Exception as error:
            setattr(error, ADVICE, self.advice(error))
            raise

    def advice(self, error: BaseException) -> str | None:
        place = self.place
        if any(isinstance(each, loaded(*_NOT_CONNECTED)) for each in _causes(error)):
            if any(isinstance(each, ssl.SSLError) for each in _causes(error)):
                return None  # a server did answer, and the error says what is wrong with it
            return f"No server answers at {place}. {self._how_to_start()}"
        if getattr(error, "status_code", None) != 404:
            return None
        names = ", ".join(self.facts.models[:_MOST_NAMES])
        others = f"use one that it has: {names}" if names else ""
        if self.facts.kind == OLLAMA:
            pull = ", or ".join(filter(None, [f"Run `ollama pull {self.model}`", others]))
            return f"Ollama at {place} has no model {self.model!r}. {pull}."
        if names and self.model not in self.facts.models:
            return f"The server at {place} has no model {self.model!r}. Load it, or {others}."
        return None

    def _how_to_start(self) -> str:
        return "Start it, or correct the base URL."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


class Runaway:
    """Watches a streamed reply for the point from which it only repeats itself."""

    def __init__(self, *, has_schema: bool, is_ollama: bool) -> None:
        self._has_schema, self._is_ollama = has_schema, is_ollama
        self._pieces: list[str] = []
        self._in_a_row = 0

    def ending(self, piece: str) -> str | None:
        """How the reply ends with this piece, if there is nothing more to wait for."""
        if not piece:
            return None
        is_same = self._pieces and piece.strip() == self._pieces[-1].strip()
        self._in_a_row = self._in_a_row + 1 if is_same else 1
        self._pieces.append(piece)
        if self._in_a_row == _MOST_BLANKS and piece.isspace() and self.is_whole:
            return "stop"  # after the last brace, a model may write blanks up to its limit
        return "length" if self._is_ollama and self._in_a_row == _MOST_REPEATS else None

    @property
    def is_whole(self) -> bool:
        return self._has_schema and ends_in_blanks("".join(self._pieces))
