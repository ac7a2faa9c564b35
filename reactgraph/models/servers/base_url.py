"""A server behind an OpenAI-compatible base URL, whose window no request can change."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import openai
from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from reactgraph.graphs.messages import estimate_text
from reactgraph.models.overrides import has_stock_profile, mix_in, payload_of, with_older_limit_name
from reactgraph.models.servers.facts import (
    LLAMA_CPP,
    OLLAMA,
    VLLM,
    Facts,
    from_base_url,
    ollama_window,
)
from reactgraph.models.servers.server import SERVER, TOO_LONG, Runaway, Server

_OPENAI_HOST = "api.openai.com"
_SMALLEST_WINDOW = 2048
_MOST_BYTES_A_TOKEN = 12


def attach(chat: Any, bound: Mapping[str, Any]) -> None:
    """Change our own copy of a ChatOpenAI, so that it knows its model and notices a cut."""
    sdk, earlier = chat.root_client, vars(chat).get(SERVER)
    model = bound.get("model", chat.model_name)
    if earlier and earlier.model == model:
        return
    if sdk is None or sdk.base_url.host == _OPENAI_HOST:
        return
    # A gateway to a model that LangChain has a profile of would only be slow to say nothing.
    if chat.profile and sdk.base_url.scheme == "https":
        return
    is_stock = not earlier and has_stock_profile(chat)
    profile = earlier.own_profile if earlier else {} if is_stock else chat.profile
    server = BaseUrl(sdk, model, profile or {})
    server.learn()
    if is_stock and chat.profile and not server.facts.kind:
        server.profile.update(chat.profile)
        server.is_gateway = True
    mix_in(_Served, chat)
    vars(chat).update({SERVER: server, "profile": server.profile})
    defaults = {"stream_usage": True} if server.facts.kind else {}
    if not chat.reasoning_effort:
        defaults |= server.small_defaults("max_tokens")
    vars(chat).update({k: v for k, v in defaults.items() if getattr(chat, k) is None})


class BaseUrl(Server):
    is_gateway = False  # to a hosted model, which refuses what is too long

    def __init__(self, sdk: Any, model: str, own_profile: Mapping[str, Any]) -> None:
        super().__init__(str(sdk.base_url).rstrip("/") + "/", model, own_profile)
        self._sdk = sdk
        self.root = self.address.removesuffix("v1/")

    def _request(self, method: str, path: str, body: Any, seconds: float) -> tuple[int, str]:
        send = self._sdk.get if method == "GET" else partial(self._sdk.post, body=body)
        try:
            return 200, send(self.root + path, cast_to=str, options={"timeout": seconds})
        except openai.APIStatusError as error:
            return error.status_code, ""

    def _ask(self) -> Facts:
        facts = from_base_url(self.fetch, self.address.removeprefix(self.root), self.model)
        # Another client may have loaded the model with a window that our requests will not get.
        return replace(facts, window=None) if facts.kind == OLLAMA else facts

    def know(self, facts: Facts) -> None:
        super().know(facts)
        self.holds(facts.window)

    def advice(self, error: BaseException) -> str | None:
        # LM Studio gives its errors as bare strings, which the SDK leaves out of the message.
        if isinstance(body := getattr(error, "body", None), str) and body not in str(error):
            error.args = (f"{error} - {body[:600]}",)
        if advice := super().advice(error):
            return advice
        if getattr(error, "status_code", None) == 404 and self.root == self.address:
            return f"{self.place} has no such route or model. A base URL usually ends in /v1."
        return None

    def adjusted(self, payload: dict[str, Any]) -> dict[str, Any]:
        kind = self.facts.kind
        if not kind or "messages" not in payload:
            return payload
        if kind == LLAMA_CPP and payload.get("tools") and self.facts.takes_tools is False:
            # The server would answer, without ever showing them to the model.
            raise ModelError(f"The chat template of {self.model} does not support tools.")
        payload, extra = with_older_limit_name(payload), payload.get("extra_body") or {}
        is_chosen = {"reasoning_effort", "chat_template_kwargs"} & {*payload, *extra}
        has_schema = "response_format" in payload
        if is_chosen or not self.must_not_think(has_schema, payload.get("max_tokens")):
            return payload
        if kind in (LLAMA_CPP, VLLM):
            payload["extra_body"] = {**extra, "chat_template_kwargs": {"enable_thinking": False}}
        elif self.facts.thinks:
            payload["reasoning_effort"] = "none"
        return payload

    def trial(self, payload: dict[str, Any]) -> dict[str, Any] | None:
        """The prompt for Ollama's own API, which alone can be told to refuse and not to cut.

        It is tried there first if it may not fit. The reading is cached, so little time is lost.
        """
        messages = list(map(_for_ollama, payload.get("messages", ())))
        text = json.dumps([messages, payload.get("tools")], ensure_ascii=False)
        most = estimate_text(text) * 3 // 2 + sum(map(str.isdigit, text))  # a digit may be a token
        if not messages or most < (self.facts.window or 0):
            return None
        think = {"think": False} if payload.get("reasoning_effort") == "none" else {}
        asked = {"model": self.model, "messages": messages, "tools": payload.get("tools"), **think}
        return {**asked, "stream": False, "truncate": False, "options": {"num_predict": 1}}

    def learn_window(self) -> None:
        """After a trial the model is loaded, with the window that our requests get."""
        with suppress(Exception):
            self.know(replace(self.facts, window=ollama_window(self.fetch("api/ps"), self.model)))

    def watch(self, arguments: Mapping[str, Any]) -> Runaway:
        has_schema = "response_format" in arguments
        return Runaway(has_schema=has_schema, is_ollama=self.facts.kind == OLLAMA)

    def require_whole(self, messages: list[BaseMessage], reply: BaseMessage) -> None:
        """Raises if the server counted fewer tokens than the prompt has words."""
        read = (getattr(reply, "usage_metadata", None) or {}).get("input_tokens", 0)
        # Some gateways make up a low count, and a real cut leaves much of a window.
        is_telling = read >= (1 if self.facts.kind else _SMALLEST_WINDOW // 2)
        if self.is_gateway or self.facts.kind in (LLAMA_CPP, VLLM) or not is_telling:
            return
        words = (word for each in messages for word in each.text.encode(errors="replace").split())
        least = sum(1 + len(word) // _MOST_BYTES_A_TOKEN for word in words)
        if least > _SMALLEST_WINDOW and read < least * 0.9:
            self.holds(self.facts.window or max(read, _SMALLEST_WINDOW))
            raise ContextOverflowError(
                f"the server read only {read:,} tokens of a prompt of at least {least:,}"
            )


def _for_ollama(message: dict[str, Any]) -> dict[str, Any]:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(b.get("text", "") for b in content)
    calls = [
        {"function": {**call["function"], "arguments": _parsed(call["function"]["arguments"])}}
        for call in message.get("tool_calls") or ()
    ]
    thinking = message.get("reasoning", "")
    return {"role": message["role"], "content": text, "thinking": thinking, "tool_calls": calls}


def _parsed(arguments: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(arguments))
    return {"text": arguments}


@contextmanager
def _only_overflow() -> Iterator[None]:
    """Any other failure of a trial is for the call itself to meet."""
    try:
        yield
    except openai.APIError as error:
        if TOO_LONG in str(error.body):
            raise ContextOverflowError(
                f"the input {TOO_LONG}. By base URL, only OLLAMA_CONTEXT_LENGTH on the server "
                "raises it; as ollama:NAME, it grows by itself."
            ) from None


def _before(chat: Any, messages: list[BaseMessage], kwargs: dict[str, Any]) -> BaseUrl:
    server: BaseUrl = vars(chat)[SERVER]
    server.learn()
    if server.facts.kind == OLLAMA and (trial := server.trial(payload_of(chat, messages, kwargs))):
        try:
            with _only_overflow():
                chat.root_client.post(f"{server.root}api/chat", body=trial, cast_to=object)
        finally:
            server.learn_window()
    return server


async def _async_before(chat: Any, messages: list[BaseMessage], kwargs: dict[str, Any]) -> BaseUrl:
    server: BaseUrl = vars(chat)[SERVER]
    if server.facts.may_change:
        await asyncio.to_thread(server.learn)
    if server.facts.kind == OLLAMA and (trial := server.trial(payload_of(chat, messages, kwargs))):
        try:
            with _only_overflow():
                sdk = chat.root_async_client
                await sdk.post(f"{server.root}api/chat", body=trial, cast_to=object)
        finally:
            await asyncio.to_thread(server.learn_window)
    return server


def _last_chunk(ending: str) -> ChatGenerationChunk:
    return ChatGenerationChunk(
        message=AIMessageChunk(content=""), generation_info={"finish_reason": ending}
    )


class _Served:
    __slots__ = ()

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> dict[str, Any]:
        chat: Any = super()
        server: BaseUrl = vars(self)[SERVER]
        return server.adjusted(chat._get_request_payload(input_, **kwargs))

    def _should_stream(self, **kwargs: Any) -> bool:
        """Only a stream can be left when the model runs on."""
        chat: Any = super()
        kind = vars(self)[SERVER].facts.kind
        if kind == OLLAMA or (kind and "response_format" in kwargs):
            kwargs.setdefault("stream", True)
        return bool(chat._should_stream(**kwargs))

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        chat: Any = super()
        with (server := _before(self, messages, kwargs)).advising():
            result: ChatResult = chat._generate(messages, stop, run_manager, **kwargs)
        server.require_whole(messages, result.generations[0].message)
        return result

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        chat: Any = super()
        with (server := await _async_before(self, messages, kwargs)).advising():
            result: ChatResult = await chat._agenerate(messages, stop, run_manager, **kwargs)
        server.require_whole(messages, result.generations[0].message)
        return result

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        chat: Any = super()
        server = _before(self, messages, kwargs)
        watch = server.watch(kwargs)
        with server.advising(), closing(chat._stream(messages, *args, **kwargs)) as chunks:
            for chunk in chunks:
                server.require_whole(messages, chunk.message)
                yield chunk
                if ending := watch.ending(chunk.text):
                    yield _last_chunk(ending)
                    return

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        chat: Any = super()
        server = await _async_before(self, messages, kwargs)
        watch = server.watch(kwargs)
        with server.advising():
            async with aclosing(chat._astream(messages, *args, **kwargs)) as chunks:
                async for chunk in chunks:
                    server.require_whole(messages, chunk.message)
                    yield chunk
                    if ending := watch.ending(chunk.text):
                        yield _last_chunk(ending)
                        return
