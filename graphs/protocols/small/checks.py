"""Hold back a call that nobody asked for, that is a repeat, or whose values came from nowhere."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from reactgraph.graphs.protocols.base import Instructions, compact_json
from reactgraph.graphs.protocols.small.judge import Judge
from reactgraph.graphs.protocols.small.log import Exchange, exchanges, this_turn
from reactgraph.graphs.protocols.small.reciting import is_recited
from reactgraph.graphs.protocols.small.shapes import can_work_out, declared
from reactgraph.graphs.protocols.step import Call, Problem, ToolSpec
from reactgraph.grounding.arguments import Value, invented_values
from reactgraph.grounding.claims import Source, find_support

# A number alone in a text, or with its sign or unit: "$40", "EUR 40", "1,200.50 euros".
_AMOUNT = re.compile(r"(?:[^\w\s]{1,2}|[A-Z]{3} )?(\d(?:[\d.,]*\d)?)(?: ?[^\w\s]| ?[^\W\d]+)?")
# Not a single digit, which may be a count of a result's items.
_FIGURE = re.compile(r"[-+]?\d[.,]?\d")


class Checks:
    """The checks on one step. The model is asked only what the outcome depends on."""

    def __init__(
        self, instructions: Instructions, history: list[BaseMessage], judge: Judge
    ) -> None:
        self._instructions, self._history, self._judge = instructions, history, judge
        self._turn = this_turn(history)

    async def problem_with(self, call: Call, tool: ToolSpec) -> Problem | None:
        call = Call(call.name, call.args)
        same = [each for each in self._turn if each.call == call]
        only_reads = _only_reads(tool, call)
        # A tool is asked for once a turn, whatever its arguments. A read vouches for no write.
        has_run = any(
            each.call.name == call.name and _only_reads(tool, each.call) == only_reads
            for each in self._turn
            if not each.failed
        )
        if has_run and not (same or self._newly_guessed(call) or self._unfounded(call, tool)):
            return None
        changes = tool.side_effect or (not only_reads and await self._judge.changes_something(tool))
        if changes and not has_run and not await self._judge.was_asked_for(tool):
            return Problem("unasked_call", call.name)
        if any(not each.failed for each in same):
            # A harmless repeat goes back only once, so that a read after a write works.
            is_harmful = changes and (tool.side_effect or not tool.idempotent)
            is_held = is_harmful or not same[-1].failed
            return Problem("repeated_call", call.name) if is_held else None
        invented = self._unfounded(call, tool) if changes else self._newly_guessed(call)
        if any(not value.is_identifier for value in invented):
            told = [Source("; ".join(map(str, await self._judge.numbers_in_words())))]
            invented = [v for v in invented if v.is_identifier or not _is_in(v.text, told)]
        if not invented:
            return None
        template = "small_unconfirmed" if changes else "small_made_up"
        values = ", ".join(value.text for value in invented)
        return Problem("invented_value", self._instructions.prompts.fill(template, values=values))

    def problem_with_answer(self, answer: str) -> Problem | None:
        """A figure from nowhere goes back once, after an error or if a tool could work it out.

        Not after a call that was held back, since the model may then propose its value.
        """
        last = self._turn[-1] if self._turn and self._history[-1].type == "tool" else None
        if not last or last.was_held_back:
            return None
        if not last.failed and not any(map(can_work_out, self._instructions.tools)):
            return None
        results = [_as_source(each) for each in exchanges(self._history) if not each.was_held_back]
        support = find_support(answer, [*self._spoken(), *self._dated(), *results])
        figures = [claim for claim, at in support.items() if at is None and _FIGURE.match(claim)]
        if not (values := ", ".join(figures)):
            return None
        advice = self._instructions.prompts.fill("small_unfounded_reply", values=values)
        return Problem("invented_value", advice)

    def recites_an_example(self, answer: str) -> bool:
        results = [_as_source(each) for each in exchanges(self._history) if not each.was_held_back]
        known = [*self._spoken(), *self._dated(), *results, *self._schemas()]
        return is_recited(answer, self._instructions.learned, known)

    def _newly_guessed(self, call: Call) -> list[Value]:
        """A call that only reads goes back once for each value."""
        sources = [*self._schemas(), *self._spoken(), *map(_as_source, exchanges(self._history))]
        sources += self._dated()
        earlier = (each.call.args for each in self._turn if each.call.name == call.name)
        sent_back = {value for args in earlier for value in invented_values(args, sources)}
        return [value for value in invented_values(call.args, sources) if value not in sent_back]

    def _unfounded(self, call: Call, tool: ToolSpec) -> list[Value]:
        """For a call that changes something: however small, and however often it is repeated."""
        spoken, results = self._spoken(), list(exchanges(self._history))
        anywhere = [*self._schemas(), *spoken, *map(_as_source, results)]
        guesses = invented_values(call.args, anywhere)
        codes = [each for each in guesses if each.is_identifier or each.in_formula]
        sound = [*spoken, Source(" ; ".join(_offered(tool.parameters)))]
        # A sum over made-up numbers is made up too.
        for each in results:
            if not each.failed and not any(
                value.in_formula for value in invented_values(each.call.args, sound)
            ):
                sound.append(_as_source(each))
        named = {value.text for value in invented_values(call.args, []) if value.is_identifier}
        amounts = dict.fromkeys(each for each in _amounts(call.args) if each not in named)
        return codes + [Value(each, False) for each in amounts if not _is_in(each, sound)]

    def _spoken(self) -> list[Source]:
        """With the replies of earlier turns, so that a yes to a proposed amount is enough."""
        texts = [*self._judge.standing, *(text for _, text in self._judge.said)]
        return list(map(Source, texts))

    def _dated(self) -> list[Source]:
        """The user's messages as the model saw them, with their dates."""
        return [Source(each.text) for each in self._history if each.type == "human"]

    def _schemas(self) -> list[Source]:
        tools = self._instructions.tools
        return [Source(f"{each.description} {compact_json(each.parameters)}") for each in tools]


def tools_left_out(instructions: Instructions, history: Sequence[BaseMessage]) -> set[str]:
    """The tools that the next step may not choose, or the model would make the same call again."""
    turn, fill = this_turn(history), instructions.prompts.fill
    out = {
        each.call.name
        for each in turn
        if each.was_held_back
        and fill("problem_unasked_call", detail=each.call.name) in each.result.text
    }
    untried = {tool.name for tool in instructions.tools} - {each.call.name for each in turn}
    for at in reversed(range(len(turn))):
        last, earlier = turn[at], [each for each in turn[:at] if each.call == turn[at].call]
        is_stuck = any(each.result.text == last.result.text for each in earlier)
        if is_stuck or (last.was_held_back and (earlier or untried)):
            out.add(last.call.name)
        if not last.failed:
            break
    return out


def dead_ends(
    instructions: Instructions, history: Sequence[BaseMessage], calls: Sequence[Call]
) -> set[str]:
    """If a call repeats one that has just failed, and a tool is untried: those that just failed.

    The step is then asked for again without them. Shown a second error, a small model gives up.
    """
    turn = this_turn(history)
    failed = [each.call for each in takewhile(lambda each: each.failed, reversed(turn))]
    errors = [each.call for each in turn[len(turn) - len(failed) :] if not each.was_held_back]
    untried = {tool.name for tool in instructions.tools} - {each.call.name for each in turn}
    is_repeat = any(Call(call.name, call.args) in errors for call in calls)
    return {call.name for call in failed} if is_repeat and untried else set()


def _only_reads(tool: ToolSpec, call: Call) -> bool:
    reads_with = declared(tool).get("reads_with", {})
    is_reading = any(call.args.get(name) in values for name, values in reads_with.items())
    return is_reading or bool(declared(tool).get("readOnlyHint"))


def _as_source(exchange: Exchange) -> Source:
    return Source(exchange.result.text, echoes=compact_json(exchange.call.args))


def _is_in(number: str, sources: Sequence[Source]) -> bool:
    return None not in find_support(number, sources).values()


def _amounts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _amounts(inner)
    elif isinstance(value, str):
        if match := _AMOUNT.fullmatch(value.strip()):
            yield match[1]
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield str(value).removesuffix(".0")


def _offered(schema: Any) -> Iterator[str]:
    """The defaults and choices in a schema. A limit or an example is no amount to act on."""
    if isinstance(schema, Mapping):
        for key, inner in schema.items():
            is_offer = key in ("default", "enum", "const")
            yield from _amounts(inner) if is_offer else _offered(inner)
    elif isinstance(schema, list):
        for inner in schema:
            yield from _offered(inner)
