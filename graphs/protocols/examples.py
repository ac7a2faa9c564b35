"""Learned examples as standard messages, which a protocol renders like any history.

They go into the prompt and never into the history, so none of their values counts as seen. And
they are turns, not instructions, so a result in one has no more say than a real result.
"""

from collections.abc import Sequence
from itertools import count

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from reactgraph.graphs.messages import TAG
from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.prompts import Prompts


def learned_messages(prompts: Prompts, tools: Sequence[ToolSpec]) -> list[BaseMessage]:
    """The examples that call no tool but those on offer."""
    offered, numbers = {tool.name for tool in tools}, count(1)
    messages: list[BaseMessage] = []
    for example in prompts.learned.examples:
        if any(call.name not in offered for turn in example for call in turn.calls):
            continue
        for turn in example:
            messages.append(HumanMessage(prompts.fill("learned_question", text=turn.question)))
            for call in turn.calls:
                id = f"shown{next(numbers):04}"  # Mistral takes nine letters and digits
                asked = ToolCall(name=call.name, args=call.args, id=id)
                messages.append(AIMessage(call.thought, tool_calls=[asked]))
                messages.append(ToolMessage(call.result, tool_call_id=id, name=call.name))
            tags = {TAG: {"thought": turn.thought}}
            messages.append(AIMessage(turn.answer, additional_kwargs=tags))
    return messages


def learned_advice(prompts: Prompts) -> str:
    rules = "\n".join(f"- {rule}" for rule in prompts.learned.advice)
    return prompts.fill("learned_advice", advice=rules) if rules else ""
