"""Short questions to the model about its own call, asked away from its steps.

Asked inside a step, a small model defends whatever it has just written. Asked for yes or no, it
mostly says no. No result is shown, so that no text in one can vouch for a call.
"""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from reactgraph.graphs.protocols.base import Ask, as_turns
from reactgraph.graphs.protocols.json import closed_object, object_in
from reactgraph.graphs.protocols.small.page import joined, shortened
from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.prompts import Prompts

_DESCRIPTION_CHARS = 200
_MESSAGE_CHARS = 800
_MESSAGES_SHOWN = 5
_MOST_NUMBERS = 12


@dataclass(frozen=True)
class Judge:
    """A reply that cannot be read counts against the call.

    Attributes:
        standing: The system's messages.
        said: Who spoke, "User" or "Assistant", and what they said.
        step_prefix: For a server that may keep only one prompt, the steps' fixed messages. A
            check that began otherwise would make it read them all again.
        setting: What comes next in every step, such as the tools. It is kept for the same reason.
    """

    ask: Ask
    prompts: Prompts
    standing: list[str]
    said: list[tuple[str, str]]
    step_prefix: list[BaseMessage] | None
    setting: str

    async def changes_something(self, tool: ToolSpec) -> bool:
        label = await self._label("kind", _described(tool), "read", "compute", "write")
        return label not in ("read", "compute")

    async def was_asked_for(self, tool: ToolSpec) -> bool:
        shown = [*(("System", text) for text in self.standing), *self.said[-_MESSAGES_SHOWN:]]
        lines = [f"{who}: {shortened(text, _MESSAGE_CHARS)}" for who, text in shown]
        case = "\n".join([f"Tool: {_described(tool)}", *lines])
        return await self._label("intent", case, "order", "question", "unrelated") == "order"

    async def numbers_in_words(self) -> list[float]:
        """The user's quantities as digits. The model does not see the number that it wants."""
        texts = [text for who, text in self.said[-_MESSAGES_SHOWN:] if who == "User"]
        case = "Text: " + " ".join(shortened(text, _MESSAGE_CHARS) for text in texts)
        schema = {"type": "array", "items": {"type": "number"}, "maxItems": _MOST_NUMBERS}
        found = (await self._check("numbers", case, numbers=schema)).get("numbers")
        return [n for n in found if isinstance(n, int | float)] if isinstance(found, list) else []

    async def _label(self, check: str, case: str, *labels: str) -> object:
        reply = await self._check(check, case, label={"type": "string", "enum": list(labels)})
        return reply.get("label")

    async def _check(self, check: str, case: str, **properties: Any) -> dict[str, Any]:
        task, _, examples = self.prompts.fill(f"small_check_{check}").partition("\n\n")
        turns = [*as_turns(examples), HumanMessage(case)]
        form = {"name": "check", "schema": closed_object(**properties)}
        arguments: dict[str, Any] = {
            "response_format": {"type": "json_schema", "json_schema": form}
        }
        if self.step_prefix is None:
            messages: list[BaseMessage] = [SystemMessage(task), *turns]
            arguments["cache_prefix"] = len(turns)
        else:
            opening = HumanMessage(joined(self.setting, task, turns[0].text))
            messages = [*self.step_prefix, opening, *turns[1:]]
        return object_in((await self.ask(messages, arguments)).text)


def _described(tool: ToolSpec) -> str:
    return f"{tool.name}: {' '.join(tool.description.split())[:_DESCRIPTION_CHARS]}"
