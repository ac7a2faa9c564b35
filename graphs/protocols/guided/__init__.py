"""Steps for the local model: each in a clean prompt, under a grammar of the moves that are open.

Shown its own earlier steps, a small model copies them and never stops. So it sees only the
observations and the question.
"""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import is_from_user, question_index
from reactgraph.graphs.protocols.base import Instructions, Protocol, describe_tools
from reactgraph.graphs.protocols.guided.evidence import evidence
from reactgraph.graphs.protocols.guided.focus import asks_recorded_date
from reactgraph.graphs.protocols.guided.grammar import Moves, step_grammar
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.guided.results import Result
from reactgraph.graphs.protocols.guided.steering import open_moves
from reactgraph.graphs.protocols.parser import answer_so_far, read_step
from reactgraph.graphs.protocols.step import Call, Reading

_EXAMPLE_STEP = re.compile(r"^(Thought:.*\nAction:.*|Answer:.*)", re.MULTILINE)
_AVOIDANCE = 4.0  # logits


class GuidedProtocol(Protocol):
    """The instructions and examples never change, so the model reads them once per machine.

    Tools and the user's system prompt therefore come after them, in the first real turn.
    """

    name = "guided"

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        fill = instructions.prompts.fill
        self.model = model
        self.system = SystemMessage(fill("guided"))
        self._tools = instructions.tools
        self._examples = _as_turns(fill("guided_examples"))
        self._setting = (
            f"Tools:\n{describe_tools(instructions.tools)}\n\n{instructions.system_prompt or ''}"
        )
        self._date = re.compile(re.escape(fill("date", date="DATE")).replace("DATE", ".+") + "\n\n")
        self.overhead = len(fill("guided_examples") + self._setting) // 3

    def prompt(self, history: list[BaseMessage]) -> list[BaseMessage]:
        return [self.system, *self._examples, *self.render(history)]

    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        start = max(question_index(history), 0)
        turns: list[BaseMessage] = []
        said = [self._setting, *(message.text for message in history if message.type == "system")]
        for message in history[:start]:
            if is_from_user(message):
                said.append(f"Question: {self._split(message.text)[1]}")
            elif said and isinstance(message, AIMessage) and not message.tool_calls:
                turns += [HumanMessage(_joined(said)), AIMessage(f"Answer: {message.text}")]
                said = []
        date, question = self._split(history[start].text)
        progress = self._progress(history)
        date = "" if progress.found and asks_recorded_date(question) else date
        lines = evidence(progress, open_moves(progress))
        asked = "\n".join([*(["Observations:"] if lines else []), *lines, f"Question: {question}"])
        notes = [message.text for message in history[start + 1 :] if message.type == "human"]
        # Images are passed on, for the model to refuse by name.
        others = [b for b in history[start].content_blocks if b["type"] != "text"]
        text = _joined([*said, date, asked, *notes])
        blocks: list[Any] = [{"type": "text", "text": text}, *others]
        return [*turns, HumanMessage(blocks if others else text)]

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        moves = Moves(answers=True) if closing else open_moves(self._progress(history))
        bias = {f" {word}": -_AVOIDANCE for word in moves.avoided}
        bias |= {"Answer": -moves.doubt} if moves.answers and moves.doubt else {}
        options = {"grammar": step_grammar(moves), "opening": 1 + len(self._examples)}
        return {**options, "logit_bias": bias} if bias else options

    def read(self, reply: AIMessage) -> Reading:
        return Reading(read_step(reply.text, self._tools))

    def draft(self, partial_reply: str) -> str:
        return answer_so_far(partial_reply, labelled=True)

    def _split(self, text: str) -> tuple[str, str]:
        dated = self._date.match(text)
        return (dated[0], text[dated.end() :]) if dated else ("", text)

    def _progress(self, history: list[BaseMessage]) -> Progress:
        start = max(question_index(history), 0)
        calls = {
            call["id"]: Call(call["name"], call["args"])
            for message in history[start:]
            if isinstance(message, AIMessage)
            for call in message.tool_calls
        }
        results = [
            Result(calls[message.tool_call_id], message.text, message.status == "error")
            for message in history[start:]
            if isinstance(message, ToolMessage)
        ]
        is_follow_up = any(map(is_from_user, history[:start]))
        question = self._split(history[start].text)[1]
        return Progress(self._tools, question, results, is_follow_up)


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _as_turns(transcript: str) -> list[BaseMessage]:
    parts = [part.strip() for part in _EXAMPLE_STEP.split(transcript)]
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return [turn for said, step in pairs for turn in (HumanMessage(said), AIMessage(step))]
