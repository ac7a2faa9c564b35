"""A model call as the graph asks for it, and as its provider takes it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.providers import provider_named
from reactgraph.graphs.providers.images import result_images, with_images_apart, without_images
from reactgraph.graphs.providers.info import Model, ModelInfo, bound_arguments, map_choices
from reactgraph.graphs.runtime.internals import saver_of
from reactgraph.graphs.runtime.node import NodeRuntime

# No model writes more, so a higher limit on a reply need not be sent.
_LONGEST_REPLY_TOKENS = 400_000
_CACHE_MARKS = ("cache_control", "cachePoint")


@dataclass
class Request:
    """
    Attributes:
        model: `info.model`, with its tools bound.
        tokens: The expected size of the prompt.
        is_readable: Whether the raw reply belongs on the "messages" stream.
        on_text: Gets the reply so far, as it grows.
        retries: False when the user's middleware does the retrying.
        siblings: How many such calls run side by side on one budget.
    """

    purpose: str
    info: ModelInfo
    model: Model
    messages: Sequence[BaseMessage]
    tokens: int
    config: RunnableConfig
    arguments: dict[str, Any] = field(default_factory=dict)
    is_readable: bool = False
    on_text: Callable[[str], None] | None = None
    retries: bool = True
    siblings: int = 1


class Outgoing:
    """A request with what we add to it: a limit on the reply, cache marks, and results' images."""

    def __init__(self, runtime: NodeRuntime, request: Request) -> None:
        self._runtime, self._request = runtime, request
        info = request.info
        self._limits: set[int] = set()
        self._is_limited = runtime.meter.is_metered
        self._has_images = info.sees_images
        self._is_cached = (
            request.purpose in ("step", "closing")
            and any(each.provider.caching() for each in info.choices)
            and (info.has_tools or saver_of(runtime.config) is not None)
            and not _has_marks(request)
        )

    def reply_limit(self, info: ModelInfo) -> int | None:
        """The tokens that the budget has left for this model's reply."""
        meter, request = self._runtime.meter, self._request
        if not meter.is_metered:
            return None
        is_stored = self._is_cached and bool(info.provider.caching())  # which costs more

        def price(read: int, written: int) -> float | None:
            return info.cost(meter.budget, read, written, 0, read * is_stored)

        return meter.reply_limit(request.tokens, price, request.siblings)

    def call(self) -> tuple[Model, dict[str, Any]]:
        """The model and its arguments. A fallback may be another provider's, so it gets its own."""
        model, info = self._request.model, self._request.info
        if not info.fallbacks:
            return model, self._arguments(info, model)
        return map_choices(model, lambda it: it.bind(**self._arguments(ModelInfo(it), it))), {}

    def messages(self) -> Sequence[BaseMessage]:
        info, prompts = self._request.info, self._runtime.prompts
        messages = self._request.messages
        if not self._has_images:
            messages = without_images(messages, prompts)
        if not all(each.provider.takes_images_in_results for each in info.choices):
            messages = with_images_apart(messages, prompts)
        providers = [each.prompt_rules for each in info.choices if each.prompt_rules.name]
        if not providers:
            return messages
        names = {each.name for each in providers}
        messages = [_portable(message, names) for message in messages]
        for provider in providers:
            messages = provider.messages(messages, prompts)
        return info.provider.marked(messages) if self._is_cached and len(names) == 1 else messages

    def gives_way_to(self, refusal: str) -> bool:
        """Leave out what we added, if that is what the server refuses."""
        limits = "".join(rf"\b{tokens}\b|" for tokens in self._limits)
        if self._limits and re.search(rf"(?i){limits}max_?\w*tokens", refusal):
            self._limits, self._is_limited = set(), False  # the model's own limit is lower still
        elif self._is_cached and re.search("(?i)cach(e|ing)", refusal):
            self._is_cached = False
        elif (
            self._has_images
            and re.search(r"(?i)image|vision\b|multi-?modal|content must be a string", refusal)
            and any(map(result_images, self._request.messages))
        ):
            self._has_images = False
            text = f"The model was not shown the results' images, which were refused: {refusal}"
            self._runtime.record("notice", text=text[:600])
        else:
            return False
        return True

    def _arguments(self, info: ModelInfo, model: Model) -> dict[str, Any]:
        provider, arguments = info.provider, self._request.arguments
        if not provider.name and not self._is_limited:
            return arguments
        bound = bound_arguments(model)
        given = bound | arguments
        most = self.reply_limit(info) if self._is_limited else None
        is_lower = most and most < (provider.reply_limit(given) or _LONGEST_REPLY_TOKENS)
        if most and is_lower and (limit := provider.limiting(most, given)):
            self._limits.add(most)
            arguments = arguments | limit
        if self._is_cached:
            arguments = arguments | provider.caching()
        return provider.arguments(arguments, bound)


def _portable(message: BaseMessage, providers: set[str]) -> BaseMessage:
    """Of another provider's reply, only the text and the calls mean anything here."""
    if isinstance(message.content, str):
        return message
    author = provider_named(message.response_metadata.get("model_provider")).name
    if not author or author in providers or (author == "openai" and "azure_openai" in providers):
        return message
    return message.model_copy(update={"content": str(message.text), "response_metadata": {}})


def _has_marks(request: Request) -> bool:
    """Whether the user has said what to cache. A `cache_control` of None says: nothing."""
    client = request.info.client
    given = bound_arguments(request.model) | request.arguments
    holders = [
        given,
        getattr(client, "model_kwargs", None),
        *given.get("tools", ()),
        *(getattr(client, "system", None) or ()),
        *(b for each in request.messages if isinstance(each.content, list) for b in each.content),
    ]
    fields = (each for each in holders if isinstance(each, dict))
    return any(
        mark in each or mark in (each.get("extras") or ())
        for each in fields
        for mark in _CACHE_MARKS
    )
