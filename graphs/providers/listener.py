"""Follow one model call through its callbacks, and hang up on it when it must end."""

import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.utils.json import parse_partial_json

from reactgraph.graphs.protocols.thinking import thinking_in

T = TypeVar("T")

# A reply is read whole for each draft, so a long one is read only in a tenth of the time.
_SHORT_REPLY_CHARS = 2000
_REST_AFTER_READING = 9
# Of a body, or of one piece of a stream. A reply may hold images.
_MOST_BYTES = 64 * 2**20
# Our own wait ends first, so that the run says which limit it met.
_GRACE_SECONDS = 0.5


class HangUp(BaseException):
    """Unwinds the client's loop over the stream, which closes the connection."""


class Listener(BaseCallbackHandler):
    """
    Attributes:
        model_name: That of the model that answers, which may be a fallback.
        heard_at: When the last piece came, or the call began.
        status: That of the HTTP response, once it has begun.
        on_settled: Gets the reply as we read it, or why it is none. A recorder sets it.
    """

    run_inline = True
    raise_error = True

    def __init__(
        self, most_chars: int, patience: float | None, on_text: Callable[[str], None] | None
    ) -> None:
        self.is_open = True
        self.has_hung_up = False
        self.on_settled: Callable[[Any], None] | None = None
        self.model_name: str | None = None
        self.heard_at = time.monotonic()
        self._most_chars = most_chars
        self._patience = patience
        self._on_text = on_text
        self._begin()

    def _begin(self) -> None:
        self.chars = self._bytes = 0
        self.status: int | None = None
        self.headers: Mapping[str, str] = {}
        self._pieces: list[str] = []
        self._calls: dict[object, list[str]] = {}
        self._latest: dict[int, tuple[int, str | None]] = {}
        self._read_at = 0.0

    def _hang_up(self) -> NoReturn:
        self.has_hung_up = True
        raise HangUp

    def timeout(self, own: float | None) -> float | None:
        """For a client that would wait `own` seconds for the server."""
        if self._patience is None:
            return own
        ours = max(self._patience, 0) + _GRACE_SECONDS
        return min(own or ours, ours)

    def on_bytes(self, count: int) -> None:
        self._bytes += count
        if not self.is_open or self._bytes > _MOST_BYTES:
            self._hang_up()

    def on_chat_model_start(
        self, *args: Any, metadata: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        if not self.is_open:
            self._hang_up()
        self.model_name = (metadata or {}).get("ls_model_name")
        self.heard_at = time.monotonic()
        self._begin()

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        self.heard_at = now = time.monotonic()
        self._bytes = 0
        message = getattr(chunk, "message", None)
        self._pieces.append(text := str(token) if message is None else message.text)
        self.chars += len(text) or 1 + _unseen_chars(message)
        for piece in getattr(message, "tool_call_chunks", ()):
            index = object() if piece["index"] is None else self._renumber(piece)
            self._calls.setdefault(index, []).append(piece["args"] or "")
        if not self.is_open or self.chars > self._most_chars:
            self._hang_up()
        if self._on_text and text and (self.chars < _SHORT_REPLY_CHARS or now >= self._read_at):
            self._on_text("".join(self._pieces))
            self._read_at = time.monotonic() + (time.monotonic() - now) * _REST_AFTER_READING

    def _renumber(self, piece: dict[str, Any]) -> int:
        """Some servers give every call the same index, and LangChain would mix their pieces."""
        given = piece["index"]
        index, call_id = self._latest.get(given, (given, piece["id"]))
        if piece["name"] and piece["id"] and call_id and piece["id"] != call_id:
            index, call_id = -len(self._calls), piece["id"]
        self._latest[given] = index, call_id
        piece["index"] = index
        return index

    def so_far(self) -> AIMessage:
        return AIMessage("".join(self._pieces))

    def cut_off(self) -> AIMessage:
        """What came of a reply that was too long to wait for. No call in it may run."""
        text = "" if self._calls else "".join(self._pieces)
        return AIMessage(text, response_metadata={"finish_reason": "length"})

    def without_guesses(self, reply: AIMessage) -> AIMessage:
        """LangChain completes broken streamed arguments by guessing. Undo that."""
        whole, broken = list(reply.tool_calls), list(reply.invalid_tool_calls)
        for raw in map("".join, self._calls.values()):
            with suppress(ValueError):
                json.loads(raw or "{}", strict=False)
                continue
            with suppress(ValueError, StopIteration):
                guess = parse_partial_json(raw)
                call = next(call for call in whole if call["args"] == guess)
                whole.remove(call)
                broken.append(invalid_tool_call(name=call["name"], args=raw, id=call["id"]))
        return reply.model_copy(update={"tool_calls": whole, "invalid_tool_calls": broken})


class StreamingListener(Listener):
    """LangChain streams a call when a handler has these two methods."""

    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output


def _unseen_chars(message: Any) -> int:
    """The size of a piece of thinking, or of a call's arguments."""
    if message is None:
        return 0
    arguments = (piece["args"] or "" for piece in getattr(message, "tool_call_chunks", ()))
    blocks = () if isinstance(message.content, str) else message.content
    thinking = (thinking_in(block) for block in blocks if isinstance(block, dict))
    parts = (*arguments, *thinking, *message.additional_kwargs.values())
    return sum(len(part) for part in parts if isinstance(part, str))
