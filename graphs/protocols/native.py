"""The provider's own tool calling."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableBinding

from reactgraph.graphs.budget import estimate_text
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
        offered = [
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
        self.model = model.bind_tools(offered) if offered else model  # type: ignore[attr-defined]
        if offered and isinstance(model, RunnableBinding):  # `bind_tools` forgets what was bound
            bound = {key: value for key, value in model.kwargs.items() if key != "tools"}
            self.model = self.model.bind(**bound)
        self.overhead = estimate_text(compact_json(offered))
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
