"""Stream the answer as the model writes it, and withdraw a draft that was no answer."""

import zlib
from uuid import uuid4

from langchain_core.messages import AIMessageChunk
from langgraph.graph.message import push_message

from reactgraph.graphs.compiled.internals import message_streams
from reactgraph.graphs.protocols.base import Protocol
from reactgraph.graphs.runtime import Runtime


def checksum(text: str) -> int:
    """0 for no text."""
    return zlib.crc32(text.encode(errors="replace")) | 1 if text else 0


class Draft:
    """The answer text that listeners have been sent and that still stands.

    Attributes:
        message_id: Under which the "messages" stream has had it.
    """

    def __init__(self, runtime: Runtime, standing: int) -> None:
        """`standing` is the checksum of what an earlier node left on the stream."""
        self._emit = runtime.graph.stream_writer if runtime.run.wants_drafts else None
        self._has_chat = bool(message_streams(runtime.config))
        self._standing = standing
        self._sent = self._chatted = ""
        self.message_id: str | None = None

    def is_wanted(self, *, in_chat: bool) -> bool:
        return self._emit is not None or (in_chat and self._has_chat)

    def follow(self, protocol: Protocol, reply_so_far: str) -> None:
        self.become(protocol.draft(reply_so_far).strip(), in_chat=not protocol.is_readable)

    def become(self, text: str, *, in_chat: bool = False) -> None:
        """`in_chat` is for protocols whose own tokens are kept off the "messages" stream."""
        if in_chat and self._has_chat:
            self._chat(text)
        if self._emit is None or (self._standing and self._standing == checksum(text)):
            return
        if self._standing or not text.startswith(self._sent):
            self._emit({"type": "withdraw"})
            self._standing, self._sent = 0, ""
        if text != self._sent:
            self._emit({"type": "answer_delta", "text": text[len(self._sent) :]})
            self._sent = text

    def _chat(self, text: str) -> None:
        if not text.startswith(self._chatted):  # a chat cannot take words back
            self._chatted, self.message_id = "", None
        if text != self._chatted:
            self.message_id = self.message_id or str(uuid4())
            chunk = AIMessageChunk(content=text[len(self._chatted) :], id=self.message_id)
            push_message(chunk, state_key=None)
            self._chatted = text
