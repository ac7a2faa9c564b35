"""Turn a model's reply, under any protocol, into standard messages. Tags carry the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain.agents.structured_output import StructuredOutputValidationError
from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from reactgraph.graphs.messages import add_tags, tags_of
from reactgraph.graphs.model.answer_calls import read_answer_calls
from reactgraph.graphs.model.offer import Offer
from reactgraph.graphs.protocols.base import Ask, Protocol, compact_json
from reactgraph.graphs.protocols.calls import thought_in
from reactgraph.graphs.protocols.parser import parse_literal
from reactgraph.graphs.protocols.parser.inventions import without_inventions
from reactgraph.graphs.protocols.step import Problem, Reading, Step
from reactgraph.graphs.protocols.thinking import thinking_text, with_text, without_call_blocks
from reactgraph.graphs.providers.base import blocks_of
from reactgraph.graphs.providers.endings import ending, ending_word, refusal
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import plain
from reactgraph.prompts import Prompts

_QUOTED_CHARS = 2000


class ReplyReader:
    """
    Attributes:
        log: Call ids must be unique in it.
        is_lenient: Middleware may yet supply a tool or mend its arguments, so a well-formed
            native call is left to the tool to check.
    """

    def __init__(
        self,
        offer: Offer,
        protocol: Protocol,
        prompts: Prompts,
        log: Sequence[BaseMessage],
        *,
        is_lenient: bool,
    ) -> None:
        self._offer, self._protocol, self._fill = offer, protocol, prompts.fill
        self._log, self._is_lenient = log, is_lenient

    async def read(
        self, reply: AIMessage, history: list[BaseMessage], ask: Ask
    ) -> tuple[list[BaseMessage], Any]:
        """The messages to log, and the structured answer as the state holds it."""
        if (words := refusal(reply)) is not None:
            return [_standard(reply, reply.content or words, refused=True)], None
        reply, commentary = _without_commentary(reply)
        reading = await self._protocol.review(self._protocol.read(reply), history, ask)
        if (end := ending(reply)) in ("cut_off", "paused"):
            reading = self._salvage(reply, reading)
        elif end == "malformed":
            detail = reply.response_metadata.get("finish_message") or ending_word(reply)
            problem = Problem("bad_arguments", str(detail)[:_QUOTED_CHARS].rstrip("."))
            reading = Reading(Step(problem=problem))
        step, structured = reading.step, None
        if step.answer is not None and self._offer.format:
            step, structured = self._validate(reply, step)
        if step.answer is not None:
            content = reply.content if reply.text == step.answer else with_text(reply, step.answer)
            thought = "\n\n".join([*(block["text"] for _, block in commentary), step.thought])
            message = _standard(reply, content, thought=thought.strip(), commentary=commentary)
            return [message], structured
        if step.problem is not None:
            text = without_inventions(reply.text)[:_QUOTED_CHARS].strip() or self._fill("no_reply")
            tags: Any = {"problem": self._describe(step.problem), "thought": step.thought}
            return [_standard(reply, with_text(reply, text), kind="unreadable", **tags)], None
        message = self._with_calls(reply, reading)
        if self._offer.format and self._offer.answer_tools:
            return read_answer_calls(message, self._offer.format)
        return [message], None

    def _salvage(self, reply: AIMessage, reading: Reading) -> Reading:
        """From a cut-off reply no call may run, however whole it looks. An answer is kept."""
        step, problem = reading.step, Problem("cut_off")
        if reply.tool_calls or reply.invalid_tool_calls:
            calls = tuple(replace(call, args={}) for call in step.calls)
            return Reading(replace(step, calls=calls), dict.fromkeys(range(len(calls)), problem))
        answer = None if step.calls else step.answer or self._protocol.draft(reply.text)
        if not answer or self._offer.format:
            return Reading(Step(step.thought, problem=problem))
        return Reading(Step(step.thought, answer=self._fill("answer_cut_off", answer=answer)))

    def _validate(self, reply: AIMessage, step: Step) -> tuple[Step, Any]:
        assert self._offer.format is not None and step.answer is not None
        detail = "not JSON"
        try:
            data = parse_literal(step.answer)
            detail = ""
            return replace(step, answer=compact_json(data)), self._offer.format.saved(data)
        except ValueError as error:
            if self._offer.provider_enforces:
                name = self._offer.format.strategy.schema_spec.name
                raise StructuredOutputValidationError(name, error, reply) from error
            return Step(step.thought, problem=Problem("bad_answer", detail or str(error))), None

    def _with_calls(self, reply: AIMessage, reading: Reading) -> AIMessage:
        replies: Any = (message for message in self._log if message.type == "ai")
        taken = {call["id"] for message in replies for call in message.tool_calls}
        calls: list[ToolCall] = []
        for call in reading.step.calls:
            call_id = call.id if call.id and call.id not in taken else f"call_{uuid4().hex[:24]}"
            taken.add(call_id)
            args = plain(call.args)
            calls.append(ToolCall(name=call.name, args=args, id=call_id, type="tool_call"))
        if not reply.tool_calls or without_inventions(reply.text) != reply.text:
            content = with_text(reply, reading.step.thought)
        elif calls == reply.tool_calls and not reply.invalid_tool_calls:
            content = reply.content
        else:
            content = without_call_blocks(reply)
        invalid = {
            calls[position]["id"]: self._describe(problem)
            for position, problem in reading.invalid.items()
            if not self._is_left_to_the_tool(reply, position, calls[position], problem)
        }
        return _standard(reply, content, calls, invalid=invalid)

    def _is_left_to_the_tool(
        self, reply: AIMessage, position: int, call: ToolCall, problem: Problem
    ) -> bool:
        return (
            (self._is_lenient or call["name"] in self._offer.answer_tools)
            and problem.kind in ("unknown_tool", "bad_arguments")
            and position < len(reply.tool_calls)
            and call["args"] == reply.tool_calls[position]["args"]
        )

    def _describe(self, problem: Problem) -> str:
        """What was wrong with a step, and which tools exist."""
        text = self._fill(f"problem_{problem.kind}", detail=problem.detail)
        if problem.kind == "bad_answer":
            return text
        names = ", ".join(spec.name for spec in self._offer.specs)
        template = "format_error" if names else "format_error_no_tools"
        return self._fill(template, problem=text, tools=names)


def _without_commentary(reply: AIMessage) -> tuple[AIMessage, list[list[Any]]]:
    """Set aside, with their positions, the remarks that come before a final answer."""
    if isinstance(reply.content, str) or reply.tool_calls:
        return reply, []
    blocks = blocks_of(reply)
    phases = [(block.get("extras") or block).get("phase") for block in blocks]
    if "final_answer" not in phases:
        return reply, []
    aside = [[at, blocks[at]] for at, phase in enumerate(phases) if phase == "commentary"]
    rest = [block for block, phase in zip(blocks, phases, strict=True) if phase != "commentary"]
    return reply.model_copy(update={"content": rest}), aside


def record_thoughts(runtime: NodeRuntime, reply: AIMessage) -> None:
    if thinking := thinking_text(reply):
        runtime.record("thought", text=thinking, built_in=True)
    blocks: Any = () if isinstance(reply.content, str) else reply.content_blocks
    for call in (block for block in blocks if block["type"] == "server_tool_call"):
        arguments = compact_json(call.get("args", {}))[:_QUOTED_CHARS]
        runtime.record("notice", text=f"The provider ran {call.get('name')} {arguments}")
    if thought := thought_in(reply.text) if reply.tool_calls else tags_of(reply).get("thought"):
        runtime.record("thought", text=thought)


def _standard(
    reply: AIMessage, content: Any, calls: list[ToolCall] | None = None, **tags: Any
) -> AIMessage:
    extras = {
        key: value
        for key, value in reply.additional_kwargs.items()
        if key not in ("tool_calls", "function_call", "parsed")
    }
    update = {"content": content, "additional_kwargs": extras}
    message = reply.model_copy(
        update=update | {"tool_calls": calls or [], "invalid_tool_calls": []}
    )
    if tags := {key: value for key, value in tags.items() if value}:
        add_tags(message, **tags)
    return message
