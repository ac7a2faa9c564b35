"""The provider's own tool calling."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableBinding

from reactgraph.graphs.messages import estimate_text, estimate_tokens
from reactgraph.graphs.protocols.base import Instructions, Protocol, compact_json
from reactgraph.graphs.protocols.calls import LONGEST_NAME, legal_name, read_native_calls
from reactgraph.graphs.protocols.parser import answer_so_far, read_leaked
from reactgraph.graphs.protocols.step import Reading, ToolSpec
from reactgraph.graphs.protocols.thinking import without_call_blocks


class NativeProtocol(Protocol):
    name = "native"
    is_readable = True

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        self._tools = instructions.tools
        self._answer_schema = instructions.answer_schema
        self._aliases = _aliases(instructions.tools)
        self._real_names = {alias: name for name, alias in self._aliases.items()}
        schemas = [
            {
                "type": "function",
                "function": {
                    "name": self._aliases.get(tool.name, tool.name),
                    "description": tool.description,
                    "parameters": tool.parameters,
                },
            }
            for tool in instructions.tools
        ]
        # A client reads a tool's `extras` only from the tool itself.
        offered = [
            schema if tool.tool is None or tool.name in self._aliases else tool.tool
            for tool, schema in zip(instructions.tools, schemas, strict=True)
        ] + list(instructions.provider_tools)
        self.model = _bound(model, offered, instructions.options)
        self.overhead = estimate_text(compact_json([*schemas, *instructions.provider_tools]))
        self.learned = instructions.learned
        self.overhead += estimate_tokens(self.learned)
        self.system = instructions.system(
            instructions.prompts.fill("native" if offered else "direct"),
            "\n\n".join(instructions.prompts.examples),
        )

    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        return [self._aliased(message) for message in history] if self._aliases else history

    def _aliased(self, message: BaseMessage) -> BaseMessage:
        if message.type == "tool" and message.name in self._aliases:
            return message.model_copy(update={"name": self._aliases[message.name]})
        if not isinstance(message, AIMessage) or not message.tool_calls:
            return message
        calls = [{**c, "name": self._aliases.get(c["name"], c["name"])} for c in message.tool_calls]
        content = without_call_blocks(message)
        return message.model_copy(update={"tool_calls": calls, "content": content})

    def read(self, reply: AIMessage) -> Reading:
        if not reply.tool_calls and not reply.invalid_tool_calls:
            return Reading(read_leaked(reply.text, self._tools, self._answer_schema))
        return read_native_calls(reply, self._tools, self._real_names)

    def draft(self, partial_reply: str) -> str:
        return answer_so_far(partial_reply, labelled=False)


def _bound(model: Any, tools: list[Any], options: Mapping[str, Any]) -> Runnable[Any, Any]:
    kept = model.kwargs if isinstance(model, RunnableBinding) else {}
    bound: Runnable[Any, Any] = model
    if not tools and "response_format" not in options:
        options = {key: value for key, value in options.items() if key != "tool_choice"}
        return bound.bind(**options) if options else bound
    bound = model.bind_tools(tools, **options)
    # `bind_tools` forgets what was bound before.
    kept = {key: value for key, value in kept.items() if key not in ("tools", *options)}
    return cast(Runnable[Any, Any], bound.bind(**kept) if kept else bound)


def _aliases(tools: Sequence[ToolSpec]) -> dict[str, str]:
    """Stand-ins for names that providers refuse, such as `math.factorial`."""
    taken = {tool.name for tool in tools}
    aliases = {}
    for number, tool in enumerate(tools):
        if (alias := legal_name(tool.name)) != tool.name:
            if alias in taken:
                alias = f"{alias[: LONGEST_NAME - 6]}_{number}"
            taken.add(alias)
            aliases[tool.name] = alias
    return aliases
