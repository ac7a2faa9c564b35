"""A request's model, tools and instructions, which middleware may vary, ready for a protocol."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from reactgraph.graphs.messages import estimate_tokens
from reactgraph.graphs.protocols.base import Instructions, Protocol
from reactgraph.graphs.protocols.choice import choose_protocols
from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.state import Mode, View
from reactgraph.graphs.structured import ResponseFormat

Describe = Callable[[BaseTool], ToolSpec]


class BoundModel:
    """
    Attributes:
        format: The request's `response_format`.
        provider_enforces: A `ProviderStrategy` is in force.
    """

    def __init__(
        self,
        request: ModelRequest[Any],
        mode: Mode,
        protocol: str,
        base: Instructions,
        describe: Describe,
    ) -> None:
        self.request = request
        self._overheads: dict[str, int] = {}
        self.info = ModelInfo(request.model, has_tools=mode == "react" and bool(request.tools))
        self.format = ResponseFormat(request.response_format) if request.response_format else None
        self._mode = "cot" if mode == "cot-sc" else mode
        has_tools = mode == "react"
        tools = [each for each in request.tools if isinstance(each, BaseTool) and has_tools]
        self.answer_tools = self.format.tools if self.format and has_tools else {}
        self.specs = [describe(tool) for tool in (*tools, *self.answer_tools.values())]
        own = [each for each in request.tools if not isinstance(each, BaseTool)]
        provider_tools = [*own, *_bound_tools(request.model, self.specs)] if has_tools else []
        choice = "any" if self.answer_tools else request.tool_choice
        options = {**request.model_settings, **({"tool_choice": choice} if choice else {})}
        strategy = self.format.strategy if self.format else None
        if isinstance(strategy, ProviderStrategy):
            options |= strategy.to_model_kwargs() | self.info.provider.enforcing_schema()
        instructions = replace(
            base,
            tools=self.specs,
            system_prompt=request.system_prompt,
            answer_schema=self.format.json_schema
            if self.format and not self.answer_tools
            else None,
            provider_tools=provider_tools,
            options=options,
            profile=self.info.profile,
        )
        self._protocols = choose_protocols(
            protocol, self.info.model, instructions, is_local=self.info.is_local
        )
        if provider_tools:
            self._protocols.pop("fallback", None)
            if (name := self._protocols["react"].name) != "native":
                raise ValueError(
                    f"A provider's own tools, and those bound on the model, need the native "
                    f"protocol, not {name}: {provider_tools}."
                )
        is_native = has_tools and self._protocols["react"].name == "native"
        self.provider_enforces = is_native and isinstance(strategy, ProviderStrategy)

    def protocol(self, view: View) -> Protocol:
        if self._mode == "react" and "protocol" in view and "fallback" in self._protocols:
            return self._protocols["fallback"]
        return self._protocols[self._mode]

    def fallback(self, view: View) -> Protocol | None:
        is_open = self._mode == "react" and "protocol" not in view
        return self._protocols.get("fallback") if is_open else None

    def overhead(self, view: View) -> int:
        """Tokens of a request outside the conversation."""
        protocol = self.protocol(view)
        if (tokens := self._overheads.get(protocol.name)) is None:
            tokens = estimate_tokens([protocol.system]) + protocol.overhead
        return self._overheads.setdefault(protocol.name, tokens)

    def render(self, protocol: Protocol, history: list[BaseMessage]) -> list[BaseMessage]:
        """The protocol's prompt, in which the user's system message keeps its blocks and marks."""
        messages, own = protocol.prompt(history), self.request.system_message
        if own is None or (isinstance(own.content, str) and not own.additional_kwargs):
            return messages
        if own.text not in messages[0].text:  # this protocol puts it elsewhere
            return messages
        ours = messages[0].text.replace(own.text, "", 1).strip()
        blocks = [own.content] if isinstance(own.content, str) else own.content
        content = [
            {"type": "text", "text": b} if isinstance(b, str) else b for b in [*blocks, ours]
        ]
        system = SystemMessage(list(content), additional_kwargs=own.additional_kwargs)
        return [system, *messages[1:]]


def _bound_tools(model: object, ours: Sequence[ToolSpec]) -> list[Any]:
    """What the user bound on the model, which binding ours would drop."""
    bound = model.kwargs.get("tools", ()) if isinstance(model, RunnableBinding) else ()
    names = {spec.name for spec in ours}
    return [tool for tool in bound if _name(tool) not in names]


def _name(tool: Any) -> Any:
    return tool.get("function", tool).get("name") if isinstance(tool, dict) else tool.name
