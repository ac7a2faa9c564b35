"""Charge the agent for the models that its tools and middleware call."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from reactgraph.graphs.budget import Allowance
from reactgraph.graphs.compiled.internals import hide_run_from_message_streams
from reactgraph.graphs.messages import estimate_tokens
from reactgraph.graphs.providers import provider_named
from reactgraph.graphs.providers.pricing import cost_of, estimated_tokens, reported_tokens
from reactgraph.graphs.runtime import Runtime


class _Charges(BaseCallbackHandler):
    run_inline = True
    raise_error = True
    ignore_chain = True

    def __init__(self, allowance: Allowance, guard_of: RunnableConfig | None) -> None:
        self.allowance = allowance
        self._guard_of = guard_of
        self._open: dict[UUID, tuple[dict[str, Any], int]] = {}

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
            if self._guard_of:  # a chat would show its reply as the agent's
                hide_run_from_message_streams(self._guard_of, run_id)
            else:
                self.allowance.check()
                self.allowance.meter.require(tokens)
            self._open[run_id] = (metadata or {}, tokens)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id not in self._open:
            return
        metadata, estimate = self._open.pop(run_id)
        replies = (getattr(each, "message", None) for each in response.generations[0])
        reply = next(replies, None) or AIMessage("")
        tokens = reported_tokens(reply) or estimated_tokens(estimate, reply)
        name, provider = metadata.get("ls_model_name"), provider_named(metadata.get("ls_provider"))
        own = self.allowance.meter.budget.price_of(name)
        self.allowance.pay(tokens.costing(cost_of(tokens, name, own, provider)))


# LangChain hands this variable's handler to every run that starts while it is set.
_CHARGES: ContextVar[_Charges | None] = ContextVar("reactgraph_charges", default=None)
register_configure_hook(_CHARGES, inheritable=True)


def current_allowance() -> Allowance | None:
    charges = _CHARGES.get()
    return charges.allowance if charges else None


@contextmanager
def charging(
    allowance: Allowance | None, *, guard_of: RunnableConfig | None = None
) -> Iterator[None]:
    """Model calls in this block go to `allowance`. With None they are left to our own count.

    Those of a guard, such as a node's middleware, are counted but never refused or streamed.
    """
    token = _CHARGES.set(_Charges(allowance, guard_of) if allowance else None)
    try:
        yield
    finally:
        _CHARGES.reset(token)


@contextmanager
def charging_middleware(runtime: Runtime) -> Iterator[None]:
    allowance = Allowance(runtime.meter, None, runtime.run.check)
    try:
        with charging(allowance, guard_of=runtime.config):
            yield
    finally:
        for call in allowance.calls:
            runtime.record("model_call", purpose="nested", seconds=0, **call)
