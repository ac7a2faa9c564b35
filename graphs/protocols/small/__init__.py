"""Steps that a small model can follow: each is a short reading task, decoded under a schema."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable

from reactgraph.graphs.messages import (
    estimate_text,
    estimate_tokens,
    is_from_user,
    question_index,
    tags_of,
)
from reactgraph.graphs.protocols.base import (
    Ask,
    Instructions,
    Protocol,
    as_turns,
    compact_json,
    describe_tools,
)
from reactgraph.graphs.protocols.calls import read_native_calls
from reactgraph.graphs.protocols.examples import learned_advice
from reactgraph.graphs.protocols.json import object_in, string_so_far
from reactgraph.graphs.protocols.parser import bind_call, read_step
from reactgraph.graphs.protocols.small.checks import Checks, dead_ends, tools_left_out
from reactgraph.graphs.protocols.small.judge import Judge
from reactgraph.graphs.protocols.small.page import THEN, Page, joined, written
from reactgraph.graphs.protocols.small.schema import NOTHING, REPLY, step_format
from reactgraph.graphs.protocols.small.shapes import (
    SEARCH,
    example_templates,
    found_nothing_new,
    names_just_found,
    searching_for_request,
    shape_of,
    with_request,
)
from reactgraph.graphs.protocols.step import Move, Problem, Reading

_TEXT_BEGUN = re.compile(
    rf'"action":\s*\{{\s*"{REPLY}":\s*\{{\s*"language":\s*"[^"]*",\s*"text":\s*"'
)
_THOUGHT_CHARS = 400


class SmallProtocol(Protocol):
    """A step says what is known and what is needed, then one tool with its arguments, or a reply.

    Asked for a thought, a small model restates its plan; asked what is known, it reads. The
    instructions and worked examples come first and never change, so they are read once.
    """

    name = "small"
    observation_chars = 2400

    def __init__(self, model: Runnable[Any, Any], instructions: Instructions) -> None:
        self.model = model
        # A small model would take the offer to run a call again, whether or not it was asked to.
        tools = [tool for tool in instructions.tools if not tool.repeats_calls]
        self._instructions = instructions = replace(instructions, tools=tools)
        self._tools = {tool.name: tool for tool in tools}
        profile, fill = instructions.profile, instructions.prompts.fill
        self._takes_cache_prefix = bool(profile.get("cache_prefix"))
        self.system = SystemMessage(fill("small"))
        own_examples = "\n\n".join(instructions.prompts.examples)
        templates = example_templates(tools)
        templates += ["small_reasoning_example"] * instructions.choose_strategy
        examples = [] if own_examples else as_turns("\n".join(map(fill, templates)))
        if window := profile.get("max_input_tokens"):
            while estimate_tokens(examples) > window // 2:  # leave room for the question
                del examples[-2:]
        self._fixed = [self.system, *examples]
        schema = instructions.answer_schema
        self._setting = setting = joined(
            fill("examples", examples=own_examples) if own_examples else "",
            fill("small_tools", tools=describe_tools(tools) or "-"),
            fill("small_choose_strategy") if instructions.choose_strategy else "",
            instructions.system_prompt or "",
            learned_advice(instructions.prompts),
            fill("answer_schema", schema=compact_json(schema)) if schema else "",
        )
        self._searches = searches = {tool.name for tool in tools if shape_of(tool) == SEARCH}
        self._page = Page(instructions.prompts, setting, instructions.system_prompt, searches)
        # These hold the user's data, so they stay out of the prefix that is saved to disk.
        self.learned = list(_learned_turns(instructions, searches))
        self.overhead = estimate_tokens([*examples, *self.learned]) + estimate_text(setting)

    def prompt(self, history: list[BaseMessage]) -> list[BaseMessage]:
        return [*self._fixed, *self.learned, *self.render(history)]

    def render(self, history: list[BaseMessage]) -> list[BaseMessage]:
        return self._page.of(history)

    def arguments(self, history: list[BaseMessage], *, closing: bool) -> dict[str, Any]:
        return self._arguments(history, set(self._tools) if closing else set())

    def _arguments(self, history: list[BaseMessage], left_out: set[str]) -> dict[str, Any]:
        instructions = self._instructions
        left_out = left_out | tools_left_out(instructions, history)
        if found_nothing_new(history, instructions.prompts.fill("passage_above")):
            left_out |= self._searches
        tools = [tool for tool in self._tools.values() if tool.name not in left_out]
        thought: dict[str, Any] = {"known": {"type": "string", "maxLength": _THOUGHT_CHARS}}
        searches = [tool for tool in tools if tool.name in self._searches]
        names_read = names_just_found(history, searches)
        if request := self._opening(history):
            tools = [searching_for_request(tool, request) for tool in tools]
        if instructions.choose_strategy and not names_read:
            thought = {"reasoning": {"type": "string"}}
        elif tools and len(history) == 1:
            # With nothing to read yet, it would recite from memory and then see no need to look.
            thought = {"known": {"enum": [instructions.prompts.fill("small_nothing_known")]}}
        form = step_format(thought, tools, instructions.answer_schema, searches, names_read)
        hints = {"cache_prefix": len(self._fixed)} if self._takes_cache_prefix else {}
        return {"response_format": form, **hints}

    def read(self, reply: AIMessage) -> Reading:
        tools = list(self._tools.values())
        if reply.tool_calls or reply.invalid_tool_calls:  # some servers make a written call native
            return read_native_calls(reply, tools, {})
        data = object_in(reply.text)
        match data:
            case {"action": {"reply": {"language": _, "text": answer}}}:
                return Reading(_answer(data, answer))
            case {"action": dict(action)} if len(action) == 1:
                ((name, args),) = action.items()
            # Recordings hold steps in these two forms.
            case {"action": "reply", "text": answer}:
                return Reading(_answer(data, answer))
            case {"action": str(name), "args": dict(args)}:
                pass
            case _ if not data and reply.text.lstrip().startswith("{"):
                return Reading(Move(problem=Problem("cut_off")))
            case _:  # a server that ignores the schema leaves the model free to write any dialect
                return Reading(read_step(reply.text, tools, self._instructions.answer_schema))
        call = bind_call(name, args, tools)
        if isinstance(call, Problem):
            return Reading(Move(_thought(data), problem=call))
        return Reading(Move(_thought(data), (call,)))

    async def review(self, reading: Reading, history: list[BaseMessage], ask: Ask) -> Reading:
        if failing := dead_ends(self._instructions, history, reading.step.calls):
            reading = self.read(await ask(self.prompt(history), self._arguments(history, failing)))
        checks = Checks(self._instructions, history, self._judge(history, ask))
        if reading.step.answer and checks.recites_an_example(reading.step.answer):
            # Told so, it would say the same again. What it says without them is its own.
            is_closing = tags_of(history[-1]).get("kind") == "closing"
            arguments = self.arguments(history, closing=is_closing)
            reading = self.read(await ask([*self._fixed, *self.render(history)], arguments))
        invalid, step = dict(reading.invalid), reading.step
        if request := self._opening(history):
            step = replace(step, calls=tuple(with_request(call, request) for call in step.calls))
        if step.answer and (problem := checks.problem_with_answer(step.answer)):
            return Reading(Move(step.thought, problem=problem))
        for position, call in enumerate(step.calls):
            if position not in invalid and (
                problem := await checks.problem_with(call, self._tools[call.name])
            ):
                invalid[position] = problem
        return Reading(step, invalid)

    def _opening(self, history: list[BaseMessage]) -> str:
        """The request, if nothing came before it or since. A later one may lean on its context."""
        return self._page.undated(history[0].text).strip() if len(history) == 1 else ""

    def _judge(self, history: list[BaseMessage], ask: Ask) -> Judge:
        orders = [m.text for m in history if m.type == "system"]
        said = [
            ("User", self._page.undated(m.text)) if is_from_user(m) else ("Assistant", str(m.text))
            for m in history[: question_index(history) + 1]
            if is_from_user(m)
            or (isinstance(m, AIMessage) and not m.tool_calls and "kind" not in tags_of(m))
        ]
        return Judge(
            ask,
            self._instructions.prompts,
            [text for text in (self._instructions.system_prompt, *orders) if text],
            said,
            None if self._takes_cache_prefix else [*self._fixed, *self.learned],
            self._setting,
        )

    def draft(self, partial_reply: str) -> str:
        begun = _TEXT_BEGUN.search(partial_reply)
        if not begun or self._instructions.answer_schema:
            return ""
        return string_so_far(partial_reply[begun.end() :])


def _learned_turns(instructions: Instructions, searches: set[str]) -> Iterator[BaseMessage]:
    page, shown = Page(instructions.prompts, "", None, searches), instructions.learned
    for at, message in enumerate(shown):
        if isinstance(message, AIMessage) and not message.tool_calls:
            yield from [*page.of(shown[question_index(shown[:at]) : at]), written(message)]
    if shown:  # or it would call a tool for everything, as in the examples
        yield from as_turns(instructions.prompts.fill("small_after_learned"))


def _answer(step: dict[str, Any], answer: object) -> Move:
    text = answer.strip() if isinstance(answer, str) else compact_json(answer)
    if not text:
        return Move(_thought(step), problem=Problem("empty"))
    return Move(_thought(step), answer=text)


def _thought(step: dict[str, Any]) -> str:
    known = step.get("known") or step.get("reasoning") or step.get("thought", "")
    need = step.get("need") or step.get("read_next", NOTHING)
    return str(known) if need == NOTHING else f"{known}{THEN}{need}"
