"""One model call: under the deadline, retried, and paid for."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from reactgraph.graphs.budget import estimate_text, estimate_tokens
from reactgraph.graphs.model.drafts import CallListener, Draft, TokenListener
from reactgraph.graphs.model.faults import Fault, classify, explain, retry_delay
from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.protocols.thinking import reasoning_fields
from reactgraph.graphs.runtime.effects import Flow, TimeLimitError, sleep, wait
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import StopReason

_LONGEST_RETRY_WAIT = 120
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
_REFUSED = {"content_filter", "refusal", "safety", "prohibited_content", "guardrail_intervened"}


class OutOfBudgetError(Exception):
    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason)
        self.reason = reason


class RequestError(Exception):
    """The provider turned a request down for a reason that a different request may avoid."""

    def __init__(self, fault: Fault, detail: str) -> None:
        super().__init__(detail)
        self.fault = fault


@dataclass
class Request:
    purpose: str
    speaker: ModelInfo
    model: Runnable[Any, Any]
    messages: Sequence[BaseMessage]
    tokens: int
    arguments: dict[str, Any] = field(default_factory=dict)
    is_readable: bool = False
    draft: tuple[Draft, Callable[[str], str]] | None = None


def _ending(reply: AIMessage) -> str:
    meta = reply.response_metadata
    incomplete = meta.get("incomplete_details") or {}
    keys = ("finish_reason", "stop_reason", "done_reason", "stopReason")
    return str(incomplete.get("reason") or next(filter(None, map(meta.get, keys)), "")).lower()


def is_cut_off(reply: AIMessage) -> bool:
    return _ending(reply) in _CUT_OFF


def refusal(reply: AIMessage) -> str | None:
    """The model's words if it declined (often there are none), else None."""
    blocks = [] if isinstance(reply.content, str) else reply.content
    said = reply.additional_kwargs.get("refusal") or "".join(
        block.get("refusal") or "" for block in blocks if isinstance(block, dict)
    )
    return str(said) if said or _ending(reply) in _REFUSED else None


def call_model(visit: Visit, request: Request) -> Flow[AIMessage]:
    speaker, failures = request.speaker, 0
    if reason := visit.shortfall(request.tokens):
        raise OutOfBudgetError(reason)
    started = time.monotonic()
    while True:
        try:
            reply = yield from _send(visit, request)
        except TimeLimitError:
            _pay(visit, request, AIMessage(""), started)  # the provider may still bill the prompt
            raise OutOfBudgetError("timeout") from None
        except GraphBubbleUp:
            raise
        except Exception as error:
            fault, detail = classify(error), speaker.redact(str(error))
            if fault is None and detail == str(error):
                raise
            failures += 1
            delay = retry_delay(error, failures)
        else:
            _pay(visit, request, reply, started)
            return reply
        # Raised out here, so that the original, which may quote the key, is not attached.
        if fault in ("overflow", "stale_thinking", "unsupported"):
            raise RequestError(fault, detail)
        if fault != "unavailable" or failures > speaker.retries:
            raise explain(fault or "rejected", detail)
        if (left := visit.seconds_left()) is not None and delay >= left:
            raise OutOfBudgetError("timeout")
        if delay > _LONGEST_RETRY_WAIT:
            raise explain(fault, f"it asks for a wait of {delay:.0f} s. {detail}")
        yield from sleep(delay)


def ask_aside(visit: Visit, purpose: str, text: str, speaker: ModelInfo | None = None) -> Flow[str]:
    """A call outside the conversation, such as a critique, on the same budget."""
    speaker = speaker or visit.setup.speaker
    messages = [HumanMessage(text)]
    request = Request(purpose, speaker, speaker.model, messages, estimate_tokens(messages))
    try:
        reply = yield from call_model(visit, request)
    except RequestError as error:
        raise explain(error.fault, str(error)) from None
    return reply.text.rpartition("</think>")[2].strip()


def _send(visit: Visit, request: Request) -> Flow[AIMessage]:
    extra: RunnableConfig = {} if request.is_readable else {"tags": [TAG_NOSTREAM]}
    listener = TokenListener(*request.draft) if request.draft else None
    is_watched = bool(getattr(visit.config.get("callbacks"), "handlers", None))
    calls = CallListener() if listener or is_watched or request.speaker.streams else None
    if calls:
        extra["callbacks"] = [calls, listener] if listener else [calls]
    config = merge_configs(visit.config, extra) if extra else visit.config
    arguments = _within_budget(visit, request)
    model, messages = request.model, request.messages
    try:
        reply: AIMessage = yield from wait(
            partial(model.invoke, messages, config, **arguments),
            partial(model.ainvoke, messages, config, **arguments)
            if request.speaker.is_async
            else None,
            visit.seconds_left(),
        )
    except Exception as error:
        if (raised := reply_in(error)) is None:
            raise
        return raised
    finally:
        if listener:
            listener.is_open = False  # an abandoned call may go on producing tokens
    return calls.without_guesses(reply) if calls else reply


def reply_in(error: Exception) -> AIMessage | None:
    """Under a schema, OpenAI's client raises where a reply was cut off or refused."""
    name = type(error).__name__
    if name == "LengthFinishReasonError":
        completion: Any = getattr(error, "completion")  # noqa: B009
        message, used = completion.choices[0].message, completion.usage
        reply = AIMessage(
            message.content or "",
            additional_kwargs=reasoning_fields(dict(message)),
            response_metadata={"finish_reason": "length"},
        )
        if used:
            reply.usage_metadata = {
                "input_tokens": used.prompt_tokens,
                "output_tokens": used.completion_tokens,
                "total_tokens": used.total_tokens,
            }
        return reply
    is_filtered = getattr(error, "code", None) in ("content_filter", "content_policy_violation")
    if is_filtered or name == "ContentFilterFinishReasonError":
        return AIMessage("", response_metadata={"finish_reason": "content_filter"})
    if isinstance(error, ModelRefusalError):
        return AIMessage("", additional_kwargs={"refusal": str(error)})
    return None


def _within_budget(visit: Visit, request: Request) -> dict[str, Any]:
    """The request's arguments, with a limit on the reply when little is left to spend."""
    budget, usage, pricing = visit.setup.budget, visit.usage, request.speaker.pricing
    limits = []
    if budget.max_total_tokens is not None:
        spent = usage["input_tokens"] + usage["output_tokens"]
        limits.append(budget.max_total_tokens - spent - request.tokens)
    if budget.max_cost is not None and (per_token := (pricing.cost(0, 1000) or 0) / 1000):
        left = budget.max_cost - (usage["cost"] or 0) - (pricing.cost(request.tokens, 0) or 0)
        limits.append(int(left / per_token))
    if not limits:
        return request.arguments
    share = visit.setup.samples if request.purpose == "sample" else 1
    return request.arguments | request.speaker.output_limit(max(1, min(limits) // share))


def _estimate_output(reply: AIMessage) -> int:
    reasoning = reasoning_fields(reply.additional_kwargs).values()
    return estimate_tokens([reply]) + max(map(estimate_text, reasoning), default=0)


def _pay(visit: Visit, request: Request, reply: AIMessage, started: float) -> None:
    reported: Any = reply.usage_metadata or {}
    is_estimated = not reported.get("input_tokens")
    input_tokens = request.tokens if is_estimated else reported["input_tokens"]
    output_tokens = _estimate_output(reply) if is_estimated else reported["output_tokens"]
    cached = reported.get("input_token_details", {}).get("cache_read") or 0
    cost = request.speaker.pricing.cost(input_tokens, output_tokens, cached)
    paid = {"input_tokens": input_tokens, "output_tokens": output_tokens, "cost": cost}
    visit.count(model_calls=1, **paid)
    visit.turn["longest_reply"] = max(visit.turn.get("longest_reply", 0), output_tokens)
    seconds = round(time.monotonic() - started, 3)
    flags = {"estimated": True} if is_estimated else {}
    visit.record("model_call", purpose=request.purpose, seconds=seconds, **paid, **flags)
