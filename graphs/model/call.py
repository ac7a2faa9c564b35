"""One model call: under the deadline, retried, and paid for."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import ModelCall, OutOfBudget
from reactgraph.graphs.model.endings import ending, reply_in
from reactgraph.graphs.model.faults import RequestError, classify, retry_delay
from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.model.listener import HangUp, Listener, StreamingListener
from reactgraph.graphs.model.nested import charging
from reactgraph.graphs.protocols.thinking import reasoning_fields
from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.tokens import estimate_text, estimate_tokens

_LONGEST_RETRY_WAIT = 120
_LONGEST_REPLY_CHARS = 2_000_000
_MOST_CHARS_A_TOKEN = 8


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
    model: Runnable[Any, Any]
    messages: Sequence[BaseMessage]
    tokens: int
    config: RunnableConfig
    arguments: dict[str, Any] = field(default_factory=dict)
    is_readable: bool = False
    on_text: Callable[[str], None] | None = None
    retries: bool = True
    siblings: int = 1


async def call_model(runtime: NodeRuntime, request: Request) -> AIMessage:
    """Raises `RequestError` or `OutOfBudget`."""
    meter, info, failures = runtime.meter, request.info, 0
    meter.require(request.tokens)
    price = partial(info.cost, meter.budget)
    most = meter.reply_limit(request.tokens, price, request.siblings) if meter.is_metered else None
    cap = info.output_limit(most) if most else {}
    started = time.monotonic()
    while True:
        listener = _listener(request, most)
        try:
            reply = await _send(runtime, request, cap, listener)
        except bridge.TimeLimitError:
            _pay(runtime, request, AIMessage(""), listener, started)  # it may still be billed
            raise OutOfBudget("timeout") from None
        except GraphBubbleUp:
            raise
        except RequestError as error:
            failure, delay = error, retry_delay(error, failures + 1)
        except Exception as error:
            fault, detail = classify(error), runtime.invocation.redact(str(error))
            if fault is None and detail == str(error):
                raise
            original = error if detail == str(error) else None
            failure = RequestError(fault or "rejected", detail, original)
            delay = retry_delay(error, failures + 1)
        else:
            _pay(runtime, request, reply, listener, started)
            return reply
        # Raised out here, so that the original, which may quote the key, is not attached.
        if cap and failure.fault != "unavailable" and _is_about(cap, str(failure)):
            cap = {}  # the model's own limit is lower still
            continue
        failures += 1
        retries = info.retries if request.retries and not isinstance(failure, _SilenceError) else 0
        if failure.fault != "unavailable" or failures > retries:
            raise failure
        if (left := meter.seconds_left()) is not None and delay >= left:
            raise OutOfBudget("timeout")
        if delay > _LONGEST_RETRY_WAIT:
            raise RequestError("unavailable", f"it asks for a wait of {delay:.0f} s. {failure}")
        await bridge.sleep(delay, runtime.invocation.check)


class _SilenceError(RequestError):
    """Not retried: the user has said how long they will wait."""


def _is_about(cap: dict[str, int], refusal: str) -> bool:
    return any(re.search(rf"\b{tokens}\b|max_\w*tokens", refusal) for tokens in cap.values())


def _listener(request: Request, most_tokens: int | None) -> Listener | None:
    """None if the reply can only come in one piece from a known model, which saves time."""
    info = request.info
    chars = min(_LONGEST_REPLY_CHARS, (most_tokens or _LONGEST_REPLY_CHARS) * _MOST_CHARS_A_TOKEN)
    if request.on_text or info.is_local:  # a local model shows by its stream that it is at work
        return StreamingListener(chars, request.on_text)
    is_watched = getattr(request.config.get("callbacks"), "handlers", None)
    return Listener(chars) if is_watched or info.streams or info.fallbacks else None


async def _send(
    runtime: NodeRuntime, request: Request, cap: dict[str, int], listener: Listener | None
) -> AIMessage:
    extra: RunnableConfig = {} if request.is_readable else {"tags": [TAG_NOSTREAM]}
    if listener:
        extra["callbacks"] = [listener]
    config = merge_configs(request.config, extra) if extra else request.config
    model, arguments = request.model, request.arguments | cap
    patience, began = runtime.meter.budget.model_timeout, time.monotonic()

    def seconds_left() -> float | None:
        if patience and time.monotonic() - (listener.heard_at if listener else began) > patience:
            raise _SilenceError(
                "unavailable", f"it sent nothing for {patience:g} s (model_timeout)"
            )
        return runtime.seconds_left()

    try:
        with charging(None):
            reply: AIMessage = await bridge.call(
                partial(model.invoke, request.messages, config, **arguments),
                partial(model.ainvoke, request.messages, config, **arguments)
                if request.info.is_async
                else None,
                seconds_left,
            )
    except HangUp:
        assert listener
        return listener.cut_off()
    except Exception as error:
        if (raised := reply_in(error)) is None:
            raise
        return raised
    finally:
        if listener:
            listener.is_open = False  # an abandoned call ends at its next piece
    if listener is None or not listener.chars:
        return reply
    if request.info.answering(listener.model_name).names_endings and not ending(reply):
        raise RequestError("unavailable", "the reply broke off before its end")
    return listener.without_guesses(reply)


def _estimate_output(reply: AIMessage) -> int:
    reasoning = reasoning_fields(reply.additional_kwargs).values()
    return estimate_tokens([reply]) + max(map(estimate_text, reasoning), default=0)


def _pay(
    runtime: NodeRuntime,
    request: Request,
    reply: AIMessage,
    listener: Listener | None,
    started: float,
) -> None:
    meter = runtime.meter
    reported: Any = reply.usage_metadata or {}
    is_estimated = not reported.get("input_tokens")
    read = request.tokens if is_estimated else reported["input_tokens"]
    written = _estimate_output(reply) if is_estimated else reported["output_tokens"]
    cached = reported.get("input_token_details", {}).get("cache_read") or 0
    info = request.info.answering(listener.model_name if listener else None)
    cost = info.cost(meter.budget, read, written, cached)
    call = ModelCall(input_tokens=read, output_tokens=written, cached_tokens=cached, cost=cost)
    meter.pay(call)
    meter.longest_reply = max(meter.longest_reply, written)
    seconds = round(time.monotonic() - started, 3)
    flags = {"estimated": True} if is_estimated else {}
    runtime.record("model_call", purpose=request.purpose, seconds=seconds, **call, **flags)
