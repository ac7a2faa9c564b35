"""The `json` protocol in the form that suits a small local model."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import is_from_user
from reactgraph.graphs.protocols.base import Ask, Instructions, compact_json, describe_tools
from reactgraph.graphs.protocols.json import JsonProtocol, string_so_far
from reactgraph.graphs.protocols.local_json.checks import check_call, stuck_tool
from reactgraph.graphs.protocols.local_json.schema import REPLY, step_format
from reactgraph.graphs.protocols.local_json.veto import read_veto, shortened, veto_questions
from reactgraph.graphs.protocols.parser import bind_call
from reactgraph.graphs.protocols.step import Problem, Reading, Step
from reactgraph.graphs.tokens import estimate_text, estimate_tokens

_TEXT_BEGUN = re.compile(rf'"action":\s*"{REPLY}",\s*(?:"language":\s*"[^"]*",\s*)?"text":\s*"')
_EXAMPLE_STEP = re.compile(r'^(\{"thought".*)$', re.MULTILINE)
_REMINDER_CHARS = 400
# The examples' many languages tilt a reply's `language` away from English, by up to 3.5 logits
# for an English request. Another language mostly leads by more, but a mixed request may not.
_LANGUAGE_BIAS = {"English": 4.0}
# A message keeps the two parts of a thought as one line.
_THEN = " Still to do: "
_NOTHING = "nothing"
_ANY, _KEPT = "\0", "\1"


@dataclass(frozen=True)
class _LabelledReading(Reading):
    """With the model's own word on whether its call changes something."""

    changes: bool = False


class LocalJsonProtocol(JsonProtocol):
    """A step is a short thought, then one tool with its arguments, or "reply" with its text.

    The instructions and worked examples come first and never change, so the engine reads them
    once per machine. The tools and the user's system prompt follow, in the first real turn.
    """

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        self.model = model
        self.prompts = instructions.prompts
        self.tools = instructions.tools
        self._instructions = instructions
        self._tools_by_name = {tool.name: tool for tool in self.tools}
        self._answer_schema = instructions.answer_schema
        fill = self.prompts.fill
        own_examples = "\n\n".join(self.prompts.examples)
        self.system = SystemMessage(fill("json_local"))
        self._examples = [] if own_examples else self._as_turns(fill("json_local_examples"))
        if window := (getattr(model, "profile", None) or {}).get("max_input_tokens"):
            self._examples = _within(self._examples, window // 2)
        self._fixed_messages = 1 + len(self._examples)
        if instructions.choose_strategy and not own_examples:
            self._examples += self._as_turns(fill("json_local_auto"))
        schema = instructions.answer_schema
        self._setting = _joined(
            fill("examples", examples=own_examples) if own_examples else "",
            fill("json_local_tools", tools=describe_tools(self.tools) or "-"),
            fill("json_local_choose_strategy") if instructions.choose_strategy else "",
            instructions.system_prompt or "",
            fill("answer_schema", schema=compact_json(schema)) if schema else "",
        )
        self._system_reminder = _system_reminder(instructions)
        self.overhead = estimate_tokens(self._examples) + estimate_text(self._setting)
        self._date_line = re.compile(rf"\A{_pattern(fill('date', date=_ANY))}\n\n")
        self._format_error = re.compile(
            _pattern(fill("format_error", problem=_KEPT, tools=_ANY)), re.DOTALL
        )

    def _as_turns(self, transcript: str) -> list[BaseMessage]:
        """Each line that is a step is the model's turn, and what lies between is the user's."""
        parts = [part.strip() for part in _EXAMPLE_STEP.split(transcript)]
        label = self.prompts.fill("json_local_request", text="")
        turns: list[BaseMessage] = []
        reminder = ""
        for said, step in zip(parts[::2], parts[1::2], strict=False):
            if label in said:
                reminder = self._reminder(said.rpartition(label)[2])
            else:
                said = _joined(said, reminder)
            turns += [HumanMessage(said), AIMessage(step)]
        return turns

    def _reminder(self, request: str) -> str:
        """Without it, a small model forgets the request and its language after an observation."""
        return self.prompts.fill("json_local_reminder", text=shortened(request, _REMINDER_CHARS))

    def prompt(self, history: list[BaseMessage]) -> list[BaseMessage]:
        return [self.system, *self._examples, *self.render(history)]

    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        shown: list[BaseMessage] = [HumanMessage(self._setting)]
        reminder = ""
        for message in history:
            if message.type == "tool":
                message = HumanMessage(_joined(self.observation(message), reminder))
            elif message.type == "system":
                message = HumanMessage(message.content)
            elif is_from_user(message):
                request = self._undated(message).text
                reminder = self._reminder(request) + self._system_reminder
                # Images are passed on, for the model to refuse by name.
                if all(block["type"] == "text" for block in message.content_blocks):
                    date = message.text.removesuffix(request)
                    labelled = self.prompts.fill("json_local_request", text=request)
                    message = HumanMessage(date + labelled)
            shown.append(message)
        return super().render(shown)

    def observation(self, result: BaseMessage) -> str:
        if (held_back := self._format_error.fullmatch(result.text)) and held_back.groups():
            # Its usual ending asks for another try, which this model takes as an order.
            return self.prompts.fill("observation", text=held_back[1])
        failed = getattr(result, "status", "") == "error"
        advice = self.prompts.fill("json_local_after_error") if failed else ""
        return _joined(super().observation(result), advice)

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        stuck = stuck_tool(history)
        tools = [tool for tool in self.tools if not closing and tool.name != stuck]
        instructions = self._instructions
        return {
            "response_format": step_format(
                tools, instructions.answer_schema, long_thought=instructions.choose_strategy
            ),
            "logit_bias": _LANGUAGE_BIAS,
            "cache_prefix": self._fixed_messages,
            "follow_up": veto_questions(instructions, list(map(self._undated, history))),
        }

    def _undated(self, message: BaseMessage) -> BaseMessage:
        if not is_from_user(message):
            return message
        return HumanMessage(self._date_line.sub("", message.text, count=1))

    def write(self, step: Step) -> str:
        thought, _, to_do = step.thought.partition(_THEN)
        start = {"thought": thought, "still_to_do": to_do or ("" if step.calls else _NOTHING)}
        actions: list[dict[str, Any]] = [
            {"action": call.name, "args": call.args} for call in step.calls
        ]
        reply = {"action": REPLY, "text": step.answer}
        return "\n".join(compact_json(start | action) for action in actions or [reply])

    def read(self, reply: AIMessage) -> Reading:
        data: Any = None
        with suppress(ValueError, RecursionError):
            data = json.loads(reply.text, strict=False)
        match data:
            case {"action": str(name), "args": dict(args)}:
                call = bind_call(name, args, self.tools)
                if isinstance(call, Problem):
                    return Reading(Step(_thought(data), problem=call))
                changes, vetoed = read_veto(reply)
                invalid = {0: Problem("unasked_call", name)} if vetoed else {}
                return _LabelledReading(Step(_thought(data), (call,)), invalid, changes)
            case {"action": "reply", "text": answer}:
                text = answer.strip() if isinstance(answer, str) else compact_json(answer)
                empty = Step(_thought(data), problem=Problem("empty"))
                return Reading(Step(_thought(data), answer=text) if text else empty)
        return super().read(reply)

    async def review(self, reading: Reading, history: list[BaseMessage], ask: Ask) -> Reading:
        changes = isinstance(reading, _LabelledReading) and reading.changes
        invalid = dict(reading.invalid)
        for position, call in enumerate(reading.step.calls):
            if position not in invalid:
                tool = self._tools_by_name[call.name]
                if problem := check_call(call, tool, history, self._instructions, changes=changes):
                    invalid[position] = problem
        return replace(reading, invalid=invalid)

    def draft(self, partial_reply: str) -> str:
        begun = _TEXT_BEGUN.search(partial_reply)
        if not begun or self._answer_schema or '"args":' in partial_reply[: begun.start()]:
            return ""
        return string_so_far(partial_reply[begun.end() :])


def _system_reminder(instructions: Instructions) -> str:
    """Or the examples' style wins over the user's. Only a short one: cutting could change it."""
    text = instructions.system_prompt
    if not text or len(text) > _REMINDER_CHARS:
        return ""
    return "\n" + instructions.prompts.fill("json_local_system_reminder", text=text)


def _within(examples: list[BaseMessage], tokens: int) -> list[BaseMessage]:
    """The first whole examples that fit, so that a small context has room for the question."""
    if estimate_tokens(examples) <= tokens:
        return examples
    ends = [at + 1 for at, turn in enumerate(examples) if _TEXT_BEGUN.search(turn.text)]
    return examples[: max((n for n in ends if estimate_tokens(examples[:n]) <= tokens), default=0)]


def _thought(step: dict[str, Any]) -> str:
    thought, to_do = step.get("thought", ""), step.get("still_to_do", _NOTHING)
    return str(thought) if to_do == _NOTHING else f"{thought}{_THEN}{to_do}"


def _pattern(filled_template: str) -> str:
    """Match a template's text, whatever stood for its variables."""
    return re.escape(filled_template).replace(_ANY, ".*?").replace(_KEPT, "(.*)")


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
