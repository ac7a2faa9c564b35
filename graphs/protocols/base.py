"""The interface of a protocol, and the transcript that the written protocols share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import TAG, tags_of
from reactgraph.graphs.protocols.calls import read_native_calls
from reactgraph.graphs.protocols.examples import learned_advice, learned_messages
from reactgraph.graphs.protocols.step import Call, Move, Reading, ToolSpec
from reactgraph.graphs.protocols.thinking import with_text
from reactgraph.prompts import Prompts

# A further call to the step's model, with these messages and arguments, on the turn's budget.
Ask = Callable[[list[BaseMessage], dict[str, Any]], Awaitable[AIMessage]]


@dataclass(frozen=True)
class Instructions:
    """What every protocol tells the model, each in its own form."""

    prompts: Prompts
    tools: Sequence[ToolSpec] = ()
    system_prompt: str | None = None
    answer_schema: dict[str, Any] | None = None
    choose_strategy: bool = False
    profile: Mapping[str, Any] = field(default_factory=dict)  # the model's
    # For the native protocol: a provider's own tools, and the arguments of `bind_tools`.
    provider_tools: Sequence[Any] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def learned(self) -> list[BaseMessage]:
        return learned_messages(self.prompts, self.tools)

    def system(self, how: str, examples: str = "") -> SystemMessage:
        fill = self.prompts.fill
        parts = [
            self.system_prompt or fill("role"),
            how,
            learned_advice(self.prompts),
            fill("choose_strategy") if self.choose_strategy else "",
            fill("answer_schema", schema=compact_json(self.answer_schema))
            if self.answer_schema
            else "",
            fill("examples", examples=examples) if examples else "",
            fill("learned_examples") if self.learned else "",
        ]
        return SystemMessage("\n\n".join(part for part in parts if part))


class Protocol(ABC):
    name: str
    model: Runnable[Any, Any]
    system: SystemMessage
    # Whether the raw reply is fit for a person to watch.
    is_readable = False
    # Tokens that each request carries outside its messages.
    overhead = 0
    # How much of a result the model sees at a time, where the usual amount is too much.
    observation_chars: int | None = None
    # Learned examples, as standard messages.
    learned: Sequence[BaseMessage] = ()

    @abstractmethod
    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        """The history in this protocol's form. A longer one keeps its start, for the cache."""

    @abstractmethod
    def read(self, reply: AIMessage) -> Reading: ...

    async def review(self, reading: Reading, history: list[BaseMessage], ask: Ask) -> Reading:
        """Check a reply against the history that the model saw, and hold back calls that fail."""
        return reading

    @abstractmethod
    def draft(self, partial_reply: str) -> str:
        """The part of an unfinished reply that is known to be answer text."""

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        """Extra arguments for the model call."""
        return {}

    def prompt(self, history: list[BaseMessage]) -> list[BaseMessage]:
        if not history or history[0].type != "system":
            return [self.system, *self.render([*self.learned, *history])]
        # Several providers take a single system message.
        system = SystemMessage(f"{self.system.text}\n\n{history[0].text}")
        return [system, *self.render([*self.learned, *history[1:]])]


def as_turns(transcript: str) -> list[BaseMessage]:
    """Worked examples. A line of JSON is the model's turn, and what lies between is the user's."""
    parts = [part.strip() for part in re.split(r'(?m)^(\{".*)$', transcript)]
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return [turn for said, reply in pairs for turn in (HumanMessage(said), AIMessage(reply))]


class WrittenProtocol(Protocol):
    """Steps travel as text, in turns that alternate as every chat template expects."""

    prompts: Prompts
    tools: Sequence[ToolSpec]

    @abstractmethod
    def write(self, step: Move) -> str: ...

    @abstractmethod
    def read_text(self, text: str) -> Move: ...

    def read(self, reply: AIMessage) -> Reading:
        # Some servers turn a written call into a native one.
        if reply.tool_calls or reply.invalid_tool_calls:
            return read_native_calls(reply, self.tools, {})
        return Reading(self.read_text(reply.text))

    def observation(self, result: BaseMessage) -> str:
        return self.prompts.fill("observation", text=result.text)

    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        turns: list[BaseMessage] = []
        for message in history:
            if isinstance(message, AIMessage):
                content = with_text(message, self._written(message))
                extras, meta = message.additional_kwargs, message.response_metadata
                turns.append(AIMessage(content, additional_kwargs=extras, response_metadata=meta))
                continue
            if message.type == "tool":
                text, images = self.observation(message), images_in(message)
                message = _with_results([text, *images]) if images else HumanMessage(text)
            previous = turns[-1] if turns else None
            if previous and _is_plain_user_turn(previous) and _is_plain_user_turn(message):
                turns[-1] = HumanMessage(f"{previous.content}\n\n{message.content}")
            elif (
                previous
                and previous.type == message.type == "human"
                and ("results" in tags_of(previous) or "results" in tags_of(message))
            ):
                turns[-1] = _with_results([*_parts(previous), *_parts(message)])
            else:
                turns.append(message)
        return turns

    def _written(self, reply: AIMessage) -> str:
        tags = tags_of(reply)
        if tags.get("kind") == "unreadable":
            return reply.text
        if reply.tool_calls:
            calls = tuple(Call(call["name"], call["args"]) for call in reply.tool_calls)
            return self.write(Move(reply.text, calls))
        return self.write(Move(tags.get("thought", ""), answer=reply.text))


def images_in(message: BaseMessage) -> list[dict[str, Any]]:
    blocks = (block for block in _parts(message) if isinstance(block, dict))
    return [block for block in blocks if block.get("type") in ("image", "image_url")]


def _parts(message: BaseMessage) -> list[Any]:
    return [message.content] if isinstance(message.content, str) else message.content


def _with_results(parts: list[Any]) -> HumanMessage:
    """A user's turn that holds a tool's images."""
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return HumanMessage(list(blocks), additional_kwargs={TAG: {"results": True}})


def _is_plain_user_turn(message: BaseMessage) -> bool:
    return message.type == "human" and isinstance(message.content, str)


def compact_json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False, default=str)


def describe_tools(tools: Sequence[ToolSpec]) -> str:
    """One entry a tool, as a signature: far fewer tokens than its JSON Schema."""
    lines = []
    for tool in tools:
        lines.append(f"- {tool.name}({_fields(tool.parameters)}): {tool.description.strip()}")
        for name, schema in tool.parameters.get("properties", {}).items():
            if isinstance(schema, dict) and schema.get("description"):
                lines.append(f"  {name}: {schema['description']}")
    return "\n".join(lines)


def _fields(schema: dict[str, Any]) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(inner)}"
        for name, inner in schema.get("properties", {}).items()
    )


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return " | ".join(map(compact_json, schema["enum"]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_type, options))
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    kind = schema.get("type", "any")
    if kind == "array":
        return f"[{_type(schema.get('items'))}]"
    return " | ".join(kind) if isinstance(kind, list) else str(kind)
