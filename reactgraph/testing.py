"""A scripted model, for testing agents with no provider."""

import asyncio
import json
import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

__all__ = ["Request", "ScriptedModel", "call"]


@dataclass(frozen=True)
class Request:
    """One request as the model got it. `options` holds `tools`, `response_format` and the like."""

    messages: list[BaseMessage]
    options: dict[str, Any]

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.messages)


Reply = str | AIMessage | BaseException


def call(name: str, thought: str = "", /, **args: Any) -> AIMessage:
    """A reply that makes one native tool call."""
    return AIMessage(thought, tool_calls=[{"name": name, "args": args, "id": None}])


class ScriptedModel(BaseChatModel):
    """Gives prepared replies in order, and records each request in `requests`.

    A reply is a string, an `AIMessage`, an exception to raise, or a function from the `Request`
    to one of those. One function in place of the list answers every request.

    Args:
        repeat: Start the script again when it ends, instead of failing.
        delay: Seconds that each reply takes.
    """

    replies: Any
    repeat: bool = False
    delay: float = 0
    requests: list[Request] = Field(default_factory=list, exclude=True, repr=False)
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)

    def __init__(
        self,
        replies: Sequence[Reply | Callable[[Request], Reply]] | Callable[[Request], Reply] | Reply,
        **settings: Any,
    ) -> None:
        if callable(replies):
            replies, settings = [replies], {**settings, "repeat": True}
        super().__init__(
            replies=[replies] if isinstance(replies, Reply) else list(replies), **settings
        )  # type: ignore[call-arg]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _next(self, messages: list[BaseMessage], stop: Any, options: dict[str, Any]) -> AIMessage:
        request = Request(list(messages), {**options, "stop": stop} if stop else options)
        with self._lock:
            position = len(self.requests)
            self.requests.append(request)
        if not self.replies or (position >= len(self.replies) and not self.repeat):
            raise AssertionError(f"The script has only {len(self.replies)} replies.")
        reply = self.replies[position % len(self.replies)]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        # A copy, because LangChain writes an id into the message.
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        reply = self._next(messages, stop, kwargs)
        if self.delay:
            time.sleep(self.delay)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        reply = self._next(messages, stop, kwargs)
        if self.delay:
            await asyncio.sleep(self.delay)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        yield from _chunks(self._generate(messages, stop, **kwargs))

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in _chunks(await self._agenerate(messages, stop, **kwargs)):
            yield chunk


def _chunks(result: ChatResult) -> Iterator[ChatGenerationChunk]:
    """Text comes word by word, and all else in the last chunk."""
    reply: Any = result.generations[0].message
    is_text = isinstance(reply.content, str)
    for word in re.findall(r"\s*\S+|\s+", reply.content) if is_text else ():
        yield ChatGenerationChunk(message=AIMessageChunk(content=word))
    calls = [{**each, "args": json.dumps(each["args"])} for each in reply.tool_calls]
    yield ChatGenerationChunk(
        message=AIMessageChunk(
            content="" if is_text else reply.content,
            tool_call_chunks=[
                {
                    "name": each["name"],
                    "args": each["args"],
                    "id": each["id"] or f"call_{uuid4().hex[:24]}",
                    "index": index,
                }
                for index, each in enumerate(calls + reply.invalid_tool_calls)
            ],
            additional_kwargs=reply.additional_kwargs,
            response_metadata=reply.response_metadata,
            usage_metadata=reply.usage_metadata,
            chunk_position="last",
        )
    )
