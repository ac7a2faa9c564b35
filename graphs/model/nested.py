"""Charge the agent for the models that its tools and middleware call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from reactgraph.graphs.budget import Allowance, ModelCall
from reactgraph.graphs.model.pricing import cost_of
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.tokens import estimate_tokens


class _Charges(BaseCallbackHandler):
    run_inline = True
    raise_error = True
    ignore_chain = True

    def __init__(self, allowance: Allowance, is_enforced: bool) -> None:
        self.allowance = allowance
        self._is_enforced = is_enforced
        self._open: dict[UUID, tuple[str | None, int]] = {}

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        self.allowance.check()

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if _CHARGES.get() is self:  # handlers are inherited, and only the innermost may count
            tokens = estimate_tokens(messages[0])
            if self._is_enforced:
                self.allowance.check()
                self.allowance.meter.require(tokens)
            self._open[run_id] = ((metadata or {}).get("ls_model_name"), tokens)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id not in self._open:
            return
        name, estimate = self._open.pop(run_id)
        replies: list[Any] = [getattr(each, "message") for each in response.generations[0][:1]]  # noqa: B009
        usage = (replies and replies[0].usage_metadata) or {}
        read = usage.get("input_tokens") or estimate
        written = usage.get("output_tokens") or estimate_tokens(replies)
        cached = usage.get("input_token_details", {}).get("cache_read") or 0
        cost = cost_of(name, self.allowance.meter.budget.price_of(name), read, written, cached)
        self.allowance.pay(
            ModelCall(input_tokens=read, output_tokens=written, cached_tokens=cached, cost=cost)
        )


# LangChain hands this variable's handler to every run that starts while it is set.
_CHARGES: ContextVar[_Charges | None] = ContextVar("reactgraph_charges", default=None)
register_configure_hook(_CHARGES, inheritable=True)


def current_allowance() -> Allowance | None:
    charges = _CHARGES.get()
    return charges.allowance if charges else None


@contextmanager
def charging(allowance: Allowance | None, *, is_enforced: bool = True) -> Iterator[None]:
    """Model calls in this block go to `allowance`. With None they are left to our own count."""
    token = _CHARGES.set(_Charges(allowance, is_enforced) if allowance else None)
    try:
        yield
    finally:
        _CHARGES.reset(token)


@contextmanager
def charging_middleware(runtime: NodeRuntime) -> Iterator[None]:
    """A guard's own model call is counted, but never refused."""
    allowance = Allowance(runtime.meter, None, runtime.invocation.check)
    with charging(allowance, is_enforced=False):
        yield
    record_calls(runtime, allowance.calls)


def record_calls(runtime: NodeRuntime, calls: list[ModelCall]) -> None:
    for call in calls:
        runtime.record("model_call", purpose="nested", seconds=0, **call)
