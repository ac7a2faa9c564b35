"""A chat model that runs on this machine and needs no key."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from queue import SimpleQueue
from typing import Any, Self

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, ModelProfile
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import ConfigDict, Field

from reactgraph.extras import require
from reactgraph.models.connection import Call
from reactgraph.models.engine import Engine, get_engine
from reactgraph.models.llama_settings import SLOTS
from reactgraph.models.prompt_tokens import Turns
from reactgraph.models.weights import DEFAULT_SOURCE, check_source, find_gguf

LOCAL_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub", "filelock")
_Item = ChatGenerationChunk | Exception | None  # None ends a reply
_ROLES = {"system": "system", "developer": "system", "assistant": "assistant"}


class ChatLocal(BaseChatModel):
    """llama.cpp in this process. The model is fetched and loaded on first use.

    A call takes `max_tokens`, `temperature`, `seed`, `stop`, `logit_bias`, and `response_format`
    (OpenAI's shape) or `grammar` (GBNF). A last `AIMessage` is continued: the reply holds only
    the continuation, and a grammar describes only that. `generate(..., n=5)` samples five
    replies side by side from one reading of the prompt. `opening` counts the first messages,
    whose reading is saved to disk; by default, those before the last user message.
    """

    model_config = ConfigDict(extra="forbid")

    model: str = DEFAULT_SOURCE
    """A GGUF file, a folder, or a Hugging Face repository as `OWNER/NAME[:VARIANT]`."""
    n_ctx: int = Field(default=8192, ge=256)
    """Tokens of context, for prompt and reply together."""
    max_tokens: int = Field(default=512, gt=0)
    temperature: float = Field(default=0, ge=0)
    seed: int | None = None
    threads: int | None = Field(default=None, gt=0)
    """By default, the cores this process may use. The first load of a file decides."""

    def __init__(self, **fields: Any) -> None:
        # Checked here because a validator would bury the message in a Pydantic report.
        super().__init__(**fields)
        for package in LOCAL_PACKAGES:
            if find_spec(package) is None:
                require(package, "local")
        check_source(self.model)

    @property
    def _llm_type(self) -> str:
        return "reactgraph-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model", "n_ctx", "max_tokens", "temperature", "seed"})

    def _resolve_model_profile(self) -> ModelProfile:
        return {"max_input_tokens": self.n_ctx, "tool_calling": False}

    def load(self) -> Self:
        """Download, convert and load the model now, instead of in the first call."""
        self._loaded_engine()
        return self

    def _loaded_engine(self) -> Engine:
        return get_engine(find_gguf(self.model), self.n_ctx, self.threads)

    def _streaming_disabled(self, **kwargs: Any) -> bool:
        return kwargs.get("n", 1) != 1 or super()._streaming_disabled(**kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return _as_result(list(self._stream(messages, stop, **kwargs)))

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return _as_result([chunk async for chunk in self._astream(messages, stop, **kwargs)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        turns, options = _as_turns(messages), self._options(stop, **kwargs)
        self.load()  # on this thread, so that Ctrl-C reaches a download or a conversion
        queue: SimpleQueue[_Item] = SimpleQueue()
        with self._running(turns, options, queue.put):
            while (item := queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        loop = asyncio.get_running_loop()
        queue: asyncio.Queue[_Item] = asyncio.Queue()

        def send(item: _Item) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(queue.put_nowait, item)

        with self._running(_as_turns(messages), self._options(stop, **kwargs), send):
            while (item := await queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield item

    @contextmanager
    def _running(
        self, turns: Turns, options: dict[str, Any], send: Callable[[_Item], None]
    ) -> Iterator[None]:
        """Generate on a thread of its own, so that a paused reader holds up no other call."""
        call = Call()

        def generate() -> None:
            engine = None
            try:
                engine = self._loaded_engine()
                for event in engine.generate(call, turns, options):
                    if event["stop"] or event["content"]:
                        send(self._as_chunk(event))
                send(None)
            except Exception as error:
                # At exit, an abandoned reader is left asleep, or it would print a traceback.
                if not (engine and engine.closed):
                    send(error)

        threading.Thread(target=generate, name="reactgraph-local", daemon=True).start()
        try:
            yield
        finally:
            call.cancel()

    def _as_chunk(self, event: dict[str, Any]) -> ChatGenerationChunk:
        message = (
            self._last_message(event) if event["stop"] else AIMessageChunk(content=event["content"])
        )
        return ChatGenerationChunk(message=message, generation_info={"index": event["index"]})

    def _last_message(self, event: dict[str, Any]) -> AIMessageChunk:
        # Several replies share one reading of the prompt, which is counted with the first.
        first = event["index"] == 0
        read, written = event["tokens_evaluated"] if first else 0, event["tokens_predicted"]
        return AIMessageChunk(
            content=event["content"],
            chunk_position="last",
            usage_metadata={
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
                "input_token_details": {"cache_read": event["timings"]["cache_n"] if first else 0},
            },
            response_metadata={
                "finish_reason": "length" if event["stop_type"] == "limit" else "stop",
                "model_name": self.model,
                "timings": event["timings"],
            },
        )

    def _options(
        self,
        stop: list[str] | None,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        seed: int | None = None,
        n: int = 1,
        grammar: str | None = None,
        response_format: dict[str, Any] | None = None,
        logit_bias: dict[str, float] | None = None,
        opening: int | None = None,
        **unknown: Any,
    ) -> dict[str, Any]:
        """Translate a call's arguments for llama.cpp."""
        if unknown:
            raise TypeError(f"The local model does not take: {', '.join(sorted(unknown))}.")
        if max_tokens is not None and max_tokens < 1:
            raise ValueError(f"max_tokens must be at least 1, not {max_tokens}.")
        if not 1 <= n <= SLOTS:
            raise ValueError(f"The local model writes 1 to {SLOTS} replies at once, not {n}.")
        schema = _schema_of(response_format)
        if grammar and schema:
            raise ValueError("Give the local model a grammar or a response_format, not both.")
        options = {
            "n_predict": max_tokens or self.max_tokens,
            "temperature": self.temperature if temperature is None else temperature,
            "seed": self.seed if seed is None else seed,
            "n_cmpl": n,
            "stop": stop,
            "grammar": grammar,
            "json_schema": schema,
            "logit_bias": list(logit_bias.items()) if logit_bias else None,
            "opening": opening,
        }
        return {name: value for name, value in options.items() if value is not None}


def _as_result(chunks: list[ChatGenerationChunk]) -> ChatResult:
    replies: dict[int, list[ChatGenerationChunk]] = {}
    for chunk in chunks:
        replies.setdefault((chunk.generation_info or {})["index"], []).append(chunk)
    joined = (generate_from_stream(iter(replies[index])) for index in sorted(replies))
    return ChatResult(generations=[result.generations[0] for result in joined])


def _schema_of(response_format: dict[str, Any] | None) -> dict[str, Any] | None:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
    raise ValueError(
        'response_format must be {"type": "json_schema", "json_schema": {"schema": {...}}} '
        'or {"type": "json_object"}.'
    )


def _as_turns(messages: list[BaseMessage]) -> Turns:
    turns = []
    for message in convert_to_openai_messages(messages):
        content = message["content"]
        if not isinstance(content, str):
            if any(block["type"] in {"image_url", "input_audio", "file"} for block in content):
                raise ValueError("The local model reads text only, not images, audio or files.")
            content = "\n".join(block["text"] for block in content if block["type"] == "text")
        # Templates without tool calling have no tool role, so results are given as the user's.
        turns.append({"role": _ROLES.get(message["role"], "user"), "content": content})
    if all(turn["role"] == "assistant" for turn in turns):
        raise ValueError("The local model needs at least one user or system message.")
    return turns
