"""One model call: under the deadline, retried, and paid for."""

import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import OutOfBudget
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.engine.charges import charging
from reactgraph.graphs.engine.model.request import Request, as_sent, gives_way, reply_limit
from reactgraph.graphs.providers.base import blocks_of
from reactgraph.graphs.providers.connection import reporting_to
from reactgraph.graphs.providers.endings import ending, ending_word, reply_in
from reactgraph.graphs.providers.faults import RequestError, backoff, classify, wait_asked
from reactgraph.graphs.providers.listener import HangUp, Listener, StreamingListener
from reactgraph.graphs.providers.pricing import Tokens, estimated_tokens, reported_tokens
from reactgraph.graphs.runtime import Runtime

__all__ = ["Request", "call_model"]

_LONGEST_RETRY_WAIT = 120
_LONGEST_REPLY_CHARS = 2_000_000
_MOST_CHARS_A_TOKEN = 8
_MOST_PAUSES = 10
# The metadata says the same to AG-UI, which reads events and not the "messages" stream.
_UNSTREAMED: RunnableConfig = {"tags": [TAG_NOSTREAM], "metadata": {"emit-messages": False}}


async def call_model(runtime: Runtime, request: Request) -> AIMessage:
    """Raises `RequestError` or `OutOfBudget`."""
    meter, info, failures, started = runtime.meter, request.info, 0, time.monotonic()
    meter.require(request.tokens)
    while True:
        listener, wait = _listener(runtime, request), None
        try:
            reply = await _send(runtime, request, listener)
        except bridge.TimeLimitError:
            _pay(runtime, request, AIMessage(""), listener, started)  # it may still be billed
            raise OutOfBudget("timeout") from None
        except GraphBubbleUp:
            raise
        except RequestError as error:
            failure = error
        except Exception as error:
            fault = classify(error, info.provider, listener.status if listener else None)
            detail = runtime.run.redact(str(error))
            if fault is None and detail == str(error):
                raise
            original = error if detail == str(error) else None
            where = _address(error) if fault == "unavailable" else ""
            detail = (detail or type(error).__name__) + where
            failure = RequestError(fault or "rejected", detail, original)
            wait = wait_asked(error, info.provider, listener.headers if listener else {})
        else:
            flaw = _flaw(reply, end := ending(reply), request, listener)
            if listener and listener.on_settled:
                listener.on_settled(reply if flaw is None else RequestError("unavailable", flaw))
            if flaw is None:
                used = _pay(runtime, request, reply, listener, started)
                request.tokens = used.input
                return await _go_on(runtime, request, reply, used) if end == "paused" else reply
            failure = RequestError("unavailable", flaw)
            if reported_tokens(reply):
                _pay(runtime, request, reply, listener, started)
                listener = None
        # Raised out here, so that the original, which may quote the key, is not attached.
        if listener and listener.chars:  # what was written before the break is billed
            _pay(runtime, request, listener.so_far(), listener, started)
        # llama.cpp and Ollama refuse an image with status 500.
        is_refusal = failure.fault != "unavailable" or (listener and listener.status == 500)
        if is_refusal and gives_way(runtime, request, str(failure)):
            continue
        failures += 1
        is_final = runtime.parts.middleware.retries_model or isinstance(failure, _SilenceError)
        retries = 0 if is_final else info.retries
        if failure.fault != "unavailable" or failures > retries:
            raise failure
        delay = backoff(failures) if wait is None else wait
        if (left := meter.seconds_left()) is not None and delay >= left:
            raise OutOfBudget("timeout")
        if delay > _LONGEST_RETRY_WAIT:
            raise RequestError("unavailable", f"it asks for a wait of {delay:.0f} s. {failure}")
        await bridge.sleep(delay, runtime.run.check)
        meter.require(request.tokens)


async def _go_on(runtime: Runtime, request: Request, paused: AIMessage, used: Tokens) -> AIMessage:
    """A provider pauses a long reply, and goes on when it gets the reply back as it is."""
    if request.pauses == _MOST_PAUSES:
        return paused
    sent, whole = request.messages, paused
    if request.pauses:  # one reply holds all that came so far
        sent, blocks = sent[:-1], [*blocks_of(sent[-1]), *blocks_of(paused)]
        whole = paused.model_copy(update={"content": blocks})
    more = {"messages": [*sent, whole], "tokens": used.input + used.output}
    rest = await call_model(runtime, replace(request, pauses=request.pauses + 1, **more))  # type: ignore[arg-type]
    return rest.model_copy(update={"content": [*blocks_of(paused), *blocks_of(rest)]})


class _SilenceError(RequestError):
    """Not retried: the user has said how long they will wait."""


def _address(error: BaseException) -> str:
    """HTTP clients put the request on their error or its cause. Its path may hold a key."""
    for each in (error, error.__cause__):
        with suppress(AttributeError, RuntimeError):
            url = each.request.url  # type: ignore[union-attr]
            return "" if url.host in str(error) else f" ({url.scheme}://{url.netloc.decode()})"
    return ""


def _listener(runtime: Runtime, request: Request) -> Listener | None:
    """None if the reply can only come in one piece, and over no connection, which saves time."""
    info, meter = request.info, runtime.meter
    # A local model shows by its stream that it is at work.
    kind = StreamingListener if request.on_text or info.is_local else Listener
    is_watched = getattr(request.config.get("callbacks"), "handlers", None)
    if kind is Listener and not (
        is_watched or info.streams or info.fallbacks or info.provider.name
    ):
        return None
    most_tokens = reply_limit(runtime, request, info)
    chars = min(_LONGEST_REPLY_CHARS, (most_tokens or _LONGEST_REPLY_CHARS) * _MOST_CHARS_A_TOKEN)
    waits = (meter.budget.model_timeout, meter.seconds_left())
    patience = min((each for each in waits if each is not None), default=None)
    return kind(chars, patience, request.on_text)


async def _send(runtime: Runtime, request: Request, listener: Listener | None) -> AIMessage:
    extra: RunnableConfig = {} if request.is_readable else _UNSTREAMED.copy()
    if listener:
        extra["callbacks"] = [listener]
    config = merge_configs(request.config, extra) if extra else request.config
    model, messages, arguments = request.model, request.messages, request.arguments
    if request.info.has_rules or runtime.meter.is_metered or request.refused:
        model, messages, arguments = as_sent(runtime, request)
    patience, began = runtime.meter.budget.model_timeout, time.monotonic()

    def seconds_left() -> float | None:
        if patience and time.monotonic() - (listener.heard_at if listener else began) > patience:
            raise _SilenceError(
                "unavailable", f"it sent nothing for {patience:g} s (model_timeout)"
            )
        return runtime.seconds_left()

    try:
        with charging(None), reporting_to(listener) if listener else nullcontext():
            reply: AIMessage = await bridge.call(
                partial(model.invoke, messages, config, **arguments),
                partial(model.ainvoke, messages, config, **arguments)
                if request.info.is_async
                else None,
                seconds_left,
            )
    except (HangUp, Exception) as error:
        if listener and listener.has_hung_up:  # async LangChain turns it into another error
            return listener.cut_off()
        if isinstance(error, HangUp) or (raised := reply_in(error)) is None:
            raise
        return raised
    finally:
        if listener:
            listener.is_open = False  # an abandoned call ends at its next piece
    return listener.without_guesses(reply) if listener and listener.chars else reply


def _flaw(
    reply: AIMessage, end: str | None, request: Request, listener: Listener | None
) -> str | None:
    """Why nothing in a reply can be used, though the client raised no error."""
    if end == "failed":
        return f'the reply ended with "{ending_word(reply)}"'
    if end or listener is None:
        return None
    provider = request.info.answering(listener.model_name).provider
    is_empty = not (reply.content or reply.tool_calls or reply.invalid_tool_calls)
    is_broken = provider.name and (listener.chars or is_empty or provider.always_names_ending)
    return "the reply broke off before its end" if is_broken else None


def _pay(
    runtime: Runtime,
    request: Request,
    reply: AIMessage,
    listener: Listener | None,
    started: float,
) -> Tokens:
    meter, reported = runtime.meter, reported_tokens(reply)
    tokens = reported or estimated_tokens(request.tokens, reply)
    if not reported and listener:  # of a reply that we hung up on, calls and thinking are gone
        tokens = tokens._replace(output=max(tokens.output, listener.chars // _MOST_CHARS_A_TOKEN))
    info = request.info.answering(listener.model_name) if listener else request.info
    call = tokens.costing(info.cost(meter.budget, *tokens))
    meter.pay(call)
    meter.longest_reply = max(meter.longest_reply, tokens.output)
    seconds = round(time.monotonic() - started, 3)
    flags: Any = {} if reported else {"estimated": True}
    runtime.record("model_call", purpose=request.purpose, seconds=seconds, **call, **flags)
    return tokens
