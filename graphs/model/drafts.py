"""Stream the answer as the model writes it, and withdraw a draft that was no answer."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.messages.tool import invalid_tool_call
from langchain_core.utils.json import parse_partial_json

T = TypeVar("T")

# Set in `configurable` when someone listens to the "custom" stream.
WANTS_DRAFTS = "__reactgraph_drafts"


class Draft:
    """The answer text that listeners have been sent and that still stands."""

    def __init__(self, emit: Callable[[dict[str, Any]], None]) -> None:
        self._emit = emit
        self.sent = ""

    def become(self, text: str) -> None:
        if not text.startswith(self.sent):
            self._emit({"type": "withdraw"})
            self.sent = ""
        if text != self.sent:
            self._emit({"type": "answer_delta", "text": text[len(self.sent) :]})
            self.sent = text


class TokenListener(BaseCallbackHandler):
    """Feeds one model call's tokens to a draft."""

    run_inline = True

    def __init__(self, draft: Draft, answer_in: Callable[[str], str]) -> None:
        self._draft = draft
        self._answer_in = answer_in
        self._reply = ""
        self._read = 0
        self.is_open = True

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        self._reply += chunk.message.text if chunk is not None else str(token)
        # Each reading covers the whole reply, so a very long one is read less often.
        if self.is_open and len(self._reply) > self._read * 1.002:
            self._read = len(self._reply)
            self._draft.become(self._answer_in(self._reply).strip())

    # LangChain streams a call when a handler has these two methods.
    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output


class CallListener(BaseCallbackHandler):
    """Keeps streamed arguments as they came. LangChain completes broken JSON by guessing."""

    run_inline = True

    def __init__(self) -> None:
        self._calls: dict[object, list[str]] = {}

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        for piece in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
            index = len(self._calls) if piece["index"] is None else piece["index"]
            self._calls.setdefault(index, []).append(piece["args"] or "")

    def without_guesses(self, reply: AIMessage) -> AIMessage:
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
