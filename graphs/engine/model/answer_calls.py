"""Under LangChain's `ToolStrategy`, the model answers by calling a tool."""

from typing import Any

from langchain.agents.structured_output import (
    MultipleStructuredOutputsError,
    StructuredOutputError,
    StructuredOutputValidationError,
)
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from reactgraph.graphs.messages import add_tags, tags_of
from reactgraph.graphs.structured import ResponseFormat


def read_answer_calls(reply: AIMessage, format: ResponseFormat) -> tuple[list[BaseMessage], Any]:
    """The reply with a result for each such call, and the structured answer if there is one."""
    invalid = tags_of(reply).get("invalid", ())
    calls = [c for c in reply.tool_calls if c["name"] in format.tools and c["id"] not in invalid]
    if not calls:
        return [reply], None
    error: StructuredOutputError
    if len(calls) > 1:
        error = MultipleStructuredOutputsError([call["name"] for call in calls], reply)
    else:
        [call] = calls
        try:
            saved = format.saved(call["args"], call["name"])
        except ValueError as cause:
            error = StructuredOutputValidationError(call["name"], cause, reply)
        else:
            add_tags(reply, answer_call=call["id"])
            # LangChain's words, on which its programs rely.
            text = f"Returning structured response: {format.load(saved)}"
            return [reply, _result(call, format.strategy.tool_message_content or text)], saved
    text = _feedback(error, format.strategy.handle_errors)
    return [reply, *(_result(call, text, "error") for call in calls)], None


def _feedback(error: StructuredOutputError, handling: Any) -> str:
    """What `handle_errors` tells the model. An error that it does not cover is raised."""
    if isinstance(handling, str):
        return handling
    if handling is False or (
        isinstance(handling, type | tuple) and not isinstance(error, handling)
    ):
        raise error
    if callable(handling) and not isinstance(handling, type):
        return str(handling(error))
    return f"Error: {error}\n Please fix your mistakes."


def _result(call: ToolCall, text: str, status: Any = "success") -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status)
