"""Hold back a call that repeats an earlier one, or whose values came from nowhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from reactgraph.graphs.messages import is_from_user, question_index
from reactgraph.graphs.protocols.base import Instructions, compact_json
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec
from reactgraph.grounding.arguments import invented_values
from reactgraph.grounding.claims import Source


class _Exchange(NamedTuple):
    call: Call
    result: ToolMessage

    @property
    def failed(self) -> bool:
        return self.result.status == "error"


def check_call(
    call: Call,
    tool: ToolSpec,
    history: list[BaseMessage],
    instructions: Instructions,
    *,
    changes: bool,
) -> Problem | None:
    """Why `call` must go back to the model, if it must.

    A call that only reads goes back once, and runs if the model insists. So polling works, and
    so does a value that the model converted. `changes` is the model's own word on its call.
    """
    has_effect = tool.side_effect or (changes and not tool.idempotent)
    this_turn = _this_turn(history)
    same = [each for each in this_turn if each.call == Call(call.name, call.args)]
    if any(not each.failed for each in same):
        if has_effect or not same[-1].failed:
            return Problem("repeated_call", call.name)
        return None

    sources = [Source(text) for text in _standing_texts(instructions)]
    sources += [Source(m.text) for m in history if is_from_user(m) or m.type == "system"]
    sources += [
        Source(each.result.text, echoes=compact_json(each.call.args))
        for each in _exchanges(history)
    ]
    invented = invented_values(call.args, sources)
    sent_back = {
        value
        for each in this_turn
        if each.call.name == call.name
        for value in invented_values(each.call.args, sources)
    }
    held = [v for v in invented if v not in sent_back or (has_effect and v.is_identifier)]
    if not held:
        return None
    # The model repeats a call whenever it is invited to, so only a plain quantity invites it.
    guesses = [value for value in held if value.is_identifier or value.in_formula]
    template = "json_local_made_up" if guesses else "json_local_confirm_number"
    values = ", ".join(value.text for value in guesses or held)
    advice = instructions.prompts.fill(template, values=values, tool=call.name)
    return Problem("invented_value", advice)


def _standing_texts(instructions: Instructions) -> Iterator[str]:
    yield instructions.system_prompt or ""
    for tool in instructions.tools:
        yield f"{tool.description} {compact_json(tool.parameters)}"


def stuck_tool(history: list[BaseMessage]) -> str | None:
    """The tool whose last call has now failed twice in this turn with the same arguments."""
    exchanges = _this_turn(history)
    failed = [each.call for each in exchanges if each.failed]
    is_stuck = failed and exchanges[-1].failed and failed[-1] in failed[:-1]
    return failed[-1].name if is_stuck else None


def _this_turn(history: list[BaseMessage]) -> list[_Exchange]:
    return list(_exchanges(history[question_index(history) + 1 :]))


def _exchanges(messages: Sequence[BaseMessage]) -> Iterator[_Exchange]:
    calls: dict[str | None, Call] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: Call(call["name"], call["args"]) for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            yield _Exchange(calls[message.tool_call_id], message)
