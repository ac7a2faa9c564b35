"""A chat model that runs on this machine and needs no key."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self, cast

from langchain_core.callbacks import AsyncCallbackManagerForLLMRun, CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput, ModelProfile
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ConfigDict, Field

from reactgraph.extras import require
from reactgraph.models.local.connection import Call
from reactgraph.models.local.engine import Engine, get_engine
from reactgraph.models.local.messages import as_chunk, as_turns, heartbeat
from reactgraph.models.local.options import request_options, tool_options
from reactgraph.models.local.template import ChatTemplate
from reactgraph.models.local.weights import DEFAULT_SOURCE, check_source, file_on_disk, find_gguf
from reactgraph.workers import in_thread

LOCAL_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub", "filelock")
_Item = ChatGenerationChunk | Exception | None  # None ends a reply
# A listener can stop a call only when a chunk reaches it, so this is how long Stop may take.
_HEARTBEAT_SECONDS = 0.5


class ChatLocal(BaseChatModel):
    """llama.cpp in this process. The model is fetched and loaded on first use.

    A call takes `max_tokens`, `temperature`, `seed`, `stop`, `logit_bias`, and `response_format`
    (OpenAI's shape) or `grammar` (GBNF). A last `AIMessage` is continued: the reply holds only
    the continuation, and a grammar describes only that. `generate(..., n=5)` samples five
    replies side by side from one reading of the prompt. `cache_prefix` counts the first messages
    that never change, whose reading is saved to disk.

    While the model downloads, loads, waits or reads, a stream yields empty chunks.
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
        # LangChain warns of keys that it does not know, if it sees them.
        profile = self.profile or {}
        ours = {"cache_prefix": True, "small_model": not profile.get("tool_calling")}
        self.profile = cast("ModelProfile", {**ours, **profile})

    @property
    def _llm_type(self) -> str:
        return "reactgraph-local"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return self.model_dump(include={"model", "n_ctx", "max_tokens", "temperature", "seed"})

    def _resolve_model_profile(self) -> ModelProfile:
        """`tool_calling` is stated where native calls are the model's best way to use tools.

        It is needed before any download, so a model on the hub is judged by its name.
        """
        if file := file_on_disk(self.model):
            is_native = ChatTemplate(file).shows_calls
        else:
            is_native = "smollm" not in self.model.lower() and not Path(self.model).exists()
        profile: ModelProfile = {"max_input_tokens": self.n_ctx}
        return {**profile, "tool_calling": True} if is_native else profile

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Offer tools through the model's own chat template, which must take them."""
        kwargs.pop("strict", None)  # arguments are always decoded under their schema
        offered = [convert_to_openai_tool(tool) for tool in tools]
        return self.bind(**tool_options(offered, tool_choice), **kwargs)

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
        queue: SimpleQueue[_Item] = SimpleQueue()
        with self._running(messages, stop, kwargs, queue.put):
            while True:
                try:
                    item = queue.get(timeout=_HEARTBEAT_SECONDS)
                except Empty:
                    item = heartbeat()
                if item is None:
                    return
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

        with self._running(messages, stop, kwargs, send):
            while True:
                try:
                    async with asyncio.timeout(_HEARTBEAT_SECONDS):
                        item = await queue.get()
                except TimeoutError:
                    item = heartbeat()
                if item is None:
                    return
                if isinstance(item, Exception):
                    raise item
                yield item

    @contextmanager
    def _running(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None,
        arguments: dict[str, Any],
        send: Callable[[_Item], None],
    ) -> Iterator[None]:
        """Generate on a thread of its own, so that a paused reader holds up no other call."""
        own: dict[str, Any] = {
            "max_tokens": self.max_tokens,
            "temperature": self.temperature,
            "seed": self.seed,
        }
        given = {name: value for name, value in arguments.items() if value is not None}
        turns, options, call = as_turns(messages), request_options(stop=stop, **own | given), Call()

        def generate() -> None:
            engine = None
            try:
                engine = self._loaded_engine()
                is_first = True
                for event in engine.generate(call, turns, options):
                    chunk = as_chunk(event, self.model, is_first=is_first)
                    is_first = is_first and not chunk.text
                    send(chunk)
                send(None)
            except Exception as error:
                # At exit, an abandoned reader is left waiting, or it would print a traceback.
                if not (engine and engine.closed):
                    send(error)

        in_thread(generate)
        try:
            yield
        finally:
            call.cancel()


def _as_result(chunks: list[ChatGenerationChunk]) -> ChatResult:
    replies: dict[int, list[ChatGenerationChunk]] = {}
    for chunk in chunks:
        replies.setdefault((chunk.generation_info or {})["index"], []).append(chunk)
    joined = (generate_from_stream(iter(replies[index])) for index in sorted(replies))
    return ChatResult(generations=[result.generations[0] for result in joined])
