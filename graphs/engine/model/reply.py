"""Turn a model's reply, under any protocol, into standard messages. Tags carry the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain.agents.structured_output import StructuredOutputValidationError
from langchain_core.messages import AIMessage, BaseMessage, ToolCall

from reactgraph.graphs.engine.model.answer_calls import read_answer_calls
from reactgraph.graphs.engine.model.prompt import Prompt
from reactgraph.graphs.messages import TAG, add_tags, answer_of, last_reply, tags_of
from reactgraph.graphs.protocols.base import Ask, Protocol, compact_json
from reactgraph.graphs.protocols.calls import thought_in
from reactgraph.graphs.protocols.parser import parse_literal
from reactgraph.graphs.protocols.parser.inventions import without_inventions
from reactgraph.graphs.protocols.step import Move, Problem, Reading
from reactgraph.graphs.protocols.thinking import thinking_text, with_text, without_call_blocks
from reactgraph.graphs.providers.base import blocks_of
from reactgraph.graphs.providers.bound import BoundModel
from reactgraph.graphs.providers.endings import ending, ending_word, refusal
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import plain

_QUOTED_CHARS = 2000


async def read_reply(
    runtime: Runtime,
    bound: BoundModel,
    prompt: Prompt,
    reply: AIMessage,
    history: list[BaseMessage],
    ask: Ask,
) -> tuple[list[BaseMessage], Any]:
    """The messages to log, and the structured answer as the state holds it."""
    if (words := refusal(reply)) is not None:
        return [_standard(reply, reply.content or words, refused=True)], None
    protocol = bound.protocol(prompt.view)
    commentary: list[list[Any]] = []
    if not isinstance(reply.content, str) and not reply.tool_calls:
        reply, commentary = _without_commentary(reply)
    reading = await protocol.review(protocol.read(reply), history, ask)
    if (end := ending(reply)) in ("cut_off", "paused"):
        reading = _salvage(runtime, bound, protocol, reply, reading)
    elif end == "malformed":
        detail = reply.response_metadata.get("finish_message") or ending_word(reply)
        problem = Problem("bad_arguments", str(detail)[:_QUOTED_CHARS].rstrip("."))
        reading = Reading(Move(problem=problem))
    step, structured = reading.step, None
    if step.answer is not None and bound.format:
        step, structured = _validate(bound, reply, step)
    if step.answer is not None:
        content = reply.content if reply.text == step.answer else with_text(reply, step.answer)
        thought = "\n\n".join([*(block["text"] for _, block in commentary), step.thought])
        message = _standard(reply, content, thought=thought.strip(), commentary=commentary)
        return [message], structured
    if step.problem is not None:
        text = without_inventions(reply.text)[:_QUOTED_CHARS].strip() or runtime.fill("no_reply")
        tags: Any = {"problem": _describe(runtime, bound, step.problem), "thought": step.thought}
        return [_standard(reply, with_text(reply, text), kind="unreadable", **tags)], None
    message = _with_calls(runtime, bound, prompt, reply, reading)
    if bound.format and bound.answer_tools:
        return read_answer_calls(message, bound.format)
    return [message], None


def _salvage(
    runtime: Runtime, bound: BoundModel, protocol: Protocol, reply: AIMessage, reading: Reading
) -> Reading:
    """From a cut-off reply no call may run, however whole it looks. An answer is kept."""
    step, problem = reading.step, Problem("cut_off")
    if reply.tool_calls or reply.invalid_tool_calls:
        calls = tuple(replace(call, args={}) for call in step.calls)
        return Reading(replace(step, calls=calls), dict.fromkeys(range(len(calls)), problem))
    answer = None if step.calls else step.answer or protocol.draft(reply.text)
    if not answer or bound.format:
        return Reading(Move(step.thought, problem=problem))
    return Reading(Move(step.thought, answer=runtime.fill("answer_cut_off", answer=answer)))


def _validate(bound: BoundModel, reply: AIMessage, step: Move) -> tuple[Move, Any]:
    assert bound.format is not None and step.answer is not None
    detail = "not JSON"
    try:
        data = parse_literal(step.answer)
        detail = ""
        return replace(step, answer=compact_json(data)), bound.format.saved(data)
    except ValueError as error:
        if bound.provider_enforces:
            name = bound.format.strategy.schema_spec.name
            raise StructuredOutputValidationError(name, error, reply) from error
        return Move(step.thought, problem=Problem("bad_answer", detail or str(error))), None


def _with_calls(
    runtime: Runtime, bound: BoundModel, prompt: Prompt, reply: AIMessage, reading: Reading
) -> AIMessage:
    taken = prompt.taken.copy()
    calls: list[ToolCall] = []
    for call in reading.step.calls:
        call_id = call.id if call.id and call.id not in taken else f"call_{uuid4().hex[:24]}"
        taken.add(call_id)
        args = plain(call.args)
        calls.append(ToolCall(name=call.name, args=args, id=call_id, type="tool_call"))
    if not reply.tool_calls or (reply.text and without_inventions(reply.text) != reply.text):
        content = with_text(reply, reading.step.thought)
    elif isinstance(reply.content, str) or (
        calls == reply.tool_calls and not reply.invalid_tool_calls
    ):
        content = reply.content
    else:
        content = without_call_blocks(reply)
    invalid = {
        calls[position]["id"]: _describe(runtime, bound, problem)
        for position, problem in reading.invalid.items()
        if not _is_left_to_the_tool(runtime, bound, reply, position, calls[position], problem)
    }
    return _standard(reply, content, calls, invalid=invalid)


def _is_left_to_the_tool(
    runtime: Runtime,
    bound: BoundModel,
    reply: AIMessage,
    position: int,
    call: ToolCall,
    problem: Problem,
) -> bool:
    """Middleware may yet supply a tool or mend its arguments, if the call is well formed."""
    return (
        (
            bool(runtime.parts.middleware.hooks["wrap_tool_call"])
            or call["name"] in bound.answer_tools
        )
        and problem.kind in ("unknown_tool", "bad_arguments")
        and position < len(reply.tool_calls)
        and call["args"] == reply.tool_calls[position]["args"]
    )


def _describe(runtime: Runtime, bound: BoundModel, problem: Problem) -> str:
    """What was wrong with a step, and which tools exist."""
    text = runtime.fill(f"problem_{problem.kind}", detail=problem.detail)
    if problem.kind == "bad_answer":
        return text
    names = ", ".join(spec.name for spec in bound.specs)
    template = "format_error" if names else "format_error_no_tools"
    return runtime.fill(template, problem=text, tools=names)


def _without_commentary(reply: AIMessage) -> tuple[AIMessage, list[list[Any]]]:
    """Set aside, with their positions, the remarks that come before a final answer."""
    blocks = blocks_of(reply)
    phases = [(block.get("extras") or block).get("phase") for block in blocks]
    if "final_answer" not in phases:
        return reply, []
    aside = [[at, blocks[at]] for at, phase in enumerate(phases) if phase == "commentary"]
    rest = [block for block, phase in zip(blocks, phases, strict=True) if phase != "commentary"]
    return reply.model_copy(update={"content": rest}), aside


def for_the_log(runtime: Runtime, prompt: Prompt, messages: list[BaseMessage]) -> list[BaseMessage]:
    """With new ids, and the tags from which a later turn rebuilds this turn's prompt."""
    tags: dict[str, Any] = {"view": prompt.view} if prompt.view else {}
    if runtime.iteration <= 1:
        tags["date"] = prompt.date
    if runtime.attempt > 1:
        tags["attempt"] = runtime.attempt
    logged = []
    for message in messages:
        # A reply keeps its id so that clients can match it with the tokens they were streamed,
        # unless a server repeats ids: in the log, a known id would replace the earlier message.
        is_new = message.id is not None and message.id not in prompt.taken
        message = message.model_copy(update={} if is_new else {"id": str(uuid4())})
        if isinstance(message, AIMessage):
            if (hide := runtime.run.hide) and (thought := tags_of(message).get("thought")):
                add_tags(message, thought=hide(thought))
            if tags:
                add_tags(message, **tags)
        logged.append(message)
    return logged


def answer_in(messages: Sequence[BaseMessage]) -> str | None:
    """The answer in the messages of one step, if that is what the model gave."""
    if (reply := last_reply(messages)) is None or tags_of(reply).keys() & {"kind", "refused"}:
        return None
    return None if reply.tool_calls and "answer_call" not in tags_of(reply) else answer_of(messages)


def record_thoughts(runtime: Runtime, reply: AIMessage) -> None:
    has_blocks = not isinstance(reply.content, str)
    has_fields = reply.additional_kwargs.keys() - {TAG}
    if (has_blocks or has_fields) and (thinking := thinking_text(reply)):
        runtime.record("thought", text=thinking, built_in=True)
    block: Any
    for block in reply.content_blocks if has_blocks else ():
        if block["type"] == "server_tool_call":
            arguments = compact_json(block.get("args", {}))[:_QUOTED_CHARS]
            runtime.record("notice", text=f"The provider ran {block.get('name')} {arguments}")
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
