"""A model call as the graph asks for it, and as its provider takes it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.compiled.internals import saver_of
from reactgraph.graphs.providers import provider_named
from reactgraph.graphs.providers.images import result_images, with_images_apart, without_images
from reactgraph.graphs.providers.info import Model, ModelInfo, bound_arguments, map_choices
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.steps import Purpose

# No model writes more, so a higher limit on a reply need not be sent.
_LONGEST_REPLY_TOKENS = 400_000
_CACHE_MARKS = ("cache_control", "cachePoint")


@dataclass
class Request:
    """
    Attributes:
        model: `info.model`, with its tools bound.
        tokens: The size of the prompt: as expected, and after the call as reported.
        is_readable: Whether the raw reply belongs on the "messages" stream.
        on_text: Gets the reply so far, as it grows.
        siblings: How many such calls run side by side on one budget.
        pauses: How often the provider has paused this reply.
        refused: What we added, and the server did not take.
        limits: Those on the reply that have been sent.
    """

    purpose: Purpose
    info: ModelInfo
    model: Model
    messages: Sequence[BaseMessage]
    tokens: int
    config: RunnableConfig
    arguments: dict[str, Any] = field(default_factory=dict)
    is_readable: bool = False
    on_text: Callable[[str], None] | None = None
    siblings: int = 1
    pauses: int = 0
    refused: set[Literal["limit", "cache", "images"]] = field(default_factory=set)
    limits: set[int] = field(default_factory=set)


def as_sent(runtime: Runtime, request: Request) -> tuple[Model, Sequence[BaseMessage], Any]:
    """The model, messages and arguments, with a limit on the reply, cache marks and images."""
    info, model = request.info, request.model
    is_cached = _is_cached(runtime, request)
    messages = _messages(runtime, request, is_cached)

    def arguments(info: ModelInfo, model: Model) -> dict[str, Any]:
        provider, own, bound = info.provider, request.arguments, bound_arguments(model)
        given = bound | own
        most = None if "limit" in request.refused else reply_limit(runtime, request, info)
        is_lower = most and most < (provider.reply_limit(given) or _LONGEST_REPLY_TOKENS)
        if most and is_lower and (limit := provider.limiting(most, given)):
            request.limits.add(most)
            own = own | limit
        return provider.arguments(own | provider.caching() if is_cached else own, bound)

    if not info.fallbacks:
        return model, messages, arguments(info, model)
    # A fallback may be another provider's, so it gets arguments of its own.
    return map_choices(model, lambda it: it.bind(**arguments(ModelInfo(it), it))), messages, {}


def reply_limit(runtime: Runtime, request: Request, info: ModelInfo) -> int | None:
    """The tokens that the budget has left for this model's reply."""
    if not (meter := runtime.meter).is_metered:
        return None
    is_stored = bool(info.provider.caching()) and _is_cached(runtime, request)  # it costs more

    def price(read: int, written: int) -> float | None:
        return info.cost(meter.budget, read, written, 0, read * is_stored)

    return meter.reply_limit(request.tokens, price, request.siblings)


def gives_way(runtime: Runtime, request: Request, refusal: str) -> bool:
    """Leave out what we added, if that is what the server refuses."""
    limits = "".join(rf"\b{tokens}\b|" for tokens in request.limits)
    if request.limits and re.search(rf"(?i){limits}max_?\w*tokens", refusal):
        request.limits.clear()
        request.refused.add("limit")  # the model's own limit is lower still
    elif _is_cached(runtime, request) and re.search("(?i)cach(e|ing)", refusal):
        request.refused.add("cache")
    elif (
        request.info.sees_images
        and "images" not in request.refused
        and re.search(r"(?i)image|vision\b|multi-?modal|content must be a string", refusal)
        and any(map(result_images, request.messages))
    ):
        request.refused.add("images")
        text = f"The model was not shown the results' images, which were refused: {refusal}"
        runtime.record("notice", text=text[:600])
    else:
        return False
    return True


def _messages(runtime: Runtime, request: Request, is_cached: bool) -> Sequence[BaseMessage]:
    info, prompts, messages = request.info, runtime.prompts, request.messages
    if not info.sees_images or "images" in request.refused:
        messages = without_images(messages, prompts)
    if not all(each.provider.takes_images_in_results for each in info.choices):
        messages = with_images_apart(messages, prompts)
    providers = [each.prompt_rules for each in info.choices if each.prompt_rules.name]
    if not providers:
        return messages
    names = {each.name for each in providers}
    messages = [m if isinstance(m.content, str) else _portable(m, names) for m in messages]
    for provider in providers:
        messages = provider.messages(messages, prompts)
    return info.provider.marked(messages) if is_cached and len(names) == 1 else messages


def _portable(message: BaseMessage, providers: set[str]) -> BaseMessage:
    """Of another provider's reply, only the text and the calls mean anything here."""
    author = provider_named(message.response_metadata.get("model_provider")).name
    if not author or author in providers or (author == "openai" and "azure_openai" in providers):
        return message
    return message.model_copy(update={"content": str(message.text), "response_metadata": {}})


def _is_cached(runtime: Runtime, request: Request) -> bool:
    return (
        request.purpose in ("step", "closing")
        and "cache" not in request.refused
        and any(each.provider.caching() for each in request.info.choices)
        and (request.info.has_tools or saver_of(runtime.config) is not None)
        and not _has_marks(request)
    )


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
