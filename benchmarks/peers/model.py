"""The model as a peer sees it: metered, and held to a deadline."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field


class OutOfTimeError(Exception):
    pass


class PeerModel(BaseChatModel):
    """Serves one question."""

    inner: Any
    deadline: float
    steps: list[dict[str, Any]] = Field(default_factory=list)

    @property
    def _llm_type(self) -> str:
        return "peer"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        tools = kwargs.get("tools")
        reply = self._ask(self.inner.bind_tools(tools) if tools else self.inner, messages, stop)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _ask(self, model: Any, messages: list[BaseMessage], stop: Any) -> Any:
        start, reply = time.monotonic(), None
        if start > self.deadline:
            raise OutOfTimeError
        step = self.record("model_call", purpose="step", input_tokens=0, output_tokens=0, cost=None)
        try:
            with closing(model.stream(messages, stop=stop)) as chunks:
                for chunk in chunks:
                    reply = chunk if reply is None else reply + chunk
                    if time.monotonic() > self.deadline:
                        raise OutOfTimeError
        finally:
            usage = getattr(reply, "usage_metadata", None) or {}
            step.update({name: usage.get(name, 0) for name in ("input_tokens", "output_tokens")})
            step["seconds"] = time.monotonic() - start
            self.record("thought", text=reply.text if reply else "")
        return message_chunk_to_message(reply)

    def record(self, kind: str, **details: Any) -> dict[str, Any]:
        """Add a step in the shape of reactgraph's, so that the report can show the trace."""
        self.steps.append({"type": kind, "attempt": 1, "iteration": 1, **details})
        return self.steps[-1]
