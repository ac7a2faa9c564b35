"""Thought / Action / Action Input / Final Answer, for any chat model."""

from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import estimate_tokens
from reactgraph.graphs.protocols.base import Instructions, WrittenProtocol, describe_tools
from reactgraph.graphs.protocols.parser import LABELS, answer_so_far, read_step, render_step
from reactgraph.graphs.protocols.step import Move


class TextProtocol(WrittenProtocol):
    name = "text"

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        self.model = model
        self.prompts = instructions.prompts
        self.tools = instructions.tools
        self._answer_schema = instructions.answer_schema
        self.learned = instructions.learned
        self.overhead = estimate_tokens(self.learned)
        # With no tools, what remains of ReAct is chain of thought.
        how = self.prompts.fill(
            "text" if instructions.tools else "cot", tools=describe_tools(instructions.tools)
        )
        self.system = instructions.system(how, "\n\n".join(self.prompts.examples))

    def write(self, step: Move) -> str:
        return render_step(step, self.prompts.language)

    def read_text(self, text: str) -> Move:
        return read_step(text, self.tools, self._answer_schema)

    def draft(self, partial_reply: str) -> str:
        return answer_so_far(partial_reply, labelled=True)


class LocalThoughtProtocol(TextProtocol):
    """Chain of thought under a grammar. Without one, the local model often ends on its thought."""

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        labels = LABELS[self.prompts.language]
        thought = "" if closing else f'"{labels.thought}:" text "\\n" '
        return {"grammar": f'root ::= {thought}"{labels.final_answer}:" text\ntext ::= [^\\x00]+'}


class DirectProtocol(TextProtocol):
    """No tools and no thoughts: the reply is the answer."""

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        super().__init__(model, instructions)
        self.system = instructions.system(
            self.prompts.fill("direct"), "\n\n".join(self.prompts.examples)
        )

    def write(self, step: Move) -> str:
        return super().write(step) if step.answer is None else step.answer

    def draft(self, partial_reply: str) -> str:
        return answer_so_far(partial_reply, labelled=False)
