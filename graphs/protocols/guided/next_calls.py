"""The calls that have not been made yet, and that what was asked or found could fill."""

import re
from collections.abc import Sequence
from typing import Literal

from reactgraph.graphs.protocols.guided.candidates import possible_calls
from reactgraph.graphs.protocols.guided.english import (
    mentions,
    stems,
)
from reactgraph.graphs.protocols.guided.kinds import (
    listed,
    takes,
    takes_one,
    telling,
    topics,
)
from reactgraph.graphs.protocols.guided.options import as_asked, without_guesses
from reactgraph.graphs.protocols.guided.progress import EVERYDAY, Progress
from reactgraph.graphs.protocols.guided.results import Result, Value
from reactgraph.graphs.protocols.step import Call, ToolSpec

_PLACES = {"first": 0, "opening": 0, "second": 1, "third": 2, "last": -1, "final": -1}
_ORDINAL = re.compile(rf"\b({'|'.join(_PLACES)}) (?=(?:and (?:the )?\w+ )?(\w+))")
# Which values a call may take: those labelled as its kind, also those of no known kind, or all.
_Reach = Literal["labelled", "fresh", "any"]


def calls_to(progress: Progress, tools: Sequence[ToolSpec], reach: _Reach) -> list[Call]:
    return as_asked(progress.question, unmade_calls(progress, tools, reach))


def unmade_calls(progress: Progress, tools: Sequence[ToolSpec], reach: _Reach) -> list[Call]:
    question, calls = progress.question, list[Call]()
    for tool in without_guesses(tools, question):
        seen = values_for(progress, tool, reach)
        spent = [value.text for value in seen if value.was_passed and value.needs_label]
        asked = [name for name in progress.asked if not any(mentions(name, s) for s in spent)]
        calls += possible_calls(tool, question, () if reach == "labelled" else asked, seen)
    return unmade(progress, calls)


def values_for(progress: Progress, tool: ToolSpec, reach: _Reach) -> list[Value]:
    seen = [value for result in progress.found for value in _offered_by(progress, result)]
    kinds = set().union(*map(takes, filter(takes_one, progress.look_ups)))
    # Two tools that take `name` may take the same name.
    parameters = tool.parameters.get("required", ())
    alike = [str(v) for r in progress.found for p, v in r.call.args.items() if p in parameters]
    known = {
        value.text
        for result in progress.found
        for value in result.values
        if value.was_passed
        or telling(f"{value.label} {value.text}") & kinds - takes(tool) - stems(result.call.name)
    }.difference(alike)

    def needs_label(value: Value) -> bool:
        return reach == "labelled" or (reach == "fresh" and value.text in known)

    return [v._replace(needs_label=v.needs_label or needs_label(v)) for v in seen]


def _offered_by(progress: Progress, result: Result) -> list[Value]:
    """Bare names are what their tool says that it lists. "The last track" is one of them."""
    tools = [tool for tool in progress.tools if result.is_from([tool])]
    if not (result.is_bare and tools):
        return result.values
    kind = listed(tools[0])
    values = [value._replace(label=f"{value.label} {kind}") for value in result.values]
    places = [
        _PLACES[place]
        for place, noun in _ORDINAL.findall(progress.question)
        if stems(noun) & topics(tools[0]) - EVERYDAY
    ]
    return [values[at] for at in places if at < len(values)] if values and places else values


def unmade(progress: Progress, calls: Sequence[Call]) -> list[Call]:
    made = {_identity(result.call) for result in progress.results}
    return [call for call in calls if _identity(call) not in made]


def _identity(call: Call) -> tuple[str, ...]:
    """The same for two calls that differ only in case, or in the order of their arguments."""
    return (call.name, *sorted(str(value).casefold() for value in call.args.values()))
