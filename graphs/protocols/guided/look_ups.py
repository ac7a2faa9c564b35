"""The look-ups that must come next, each with the arguments that it may take."""

import re
from collections.abc import Sequence
from itertools import pairwise

from reactgraph.graphs.protocols.guided.chains import links, name_behind_id, towards
from reactgraph.graphs.protocols.guided.english import (
    WANTS_EVERY,
    mentions,
)
from reactgraph.graphs.protocols.guided.figures import winner
from reactgraph.graphs.protocols.guided.grammar import Moves
from reactgraph.graphs.protocols.guided.kinds import (
    finds,
    gives,
    is_search,
    takes_one,
    topics,
)
from reactgraph.graphs.protocols.guided.next_calls import calls_to, unmade, unmade_calls
from reactgraph.graphs.protocols.guided.options import as_asked, named_options
from reactgraph.graphs.protocols.guided.pairs import has_two_sides, route_legs
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.step import Call, ToolSpec

_WANTS_OTHERS = re.compile(r"\b(?:other|else|also|same)\b", re.I)


def second_search(progress: Progress) -> list[Call]:
    if not progress.findings or progress.searched != [progress.results[-1]]:
        return []
    first, query = progress.searched[0].call, progress.findings.lead()
    return [Call(first.name, {next(iter(first.args)): query})] if query else []


def look_ups_due(progress: Progress) -> Moves | None:
    """Calls for what the question names or asks for, and no result has covered."""
    look_ups = [t for t in progress.look_ups if not (progress.searched and is_search(t))]
    untried = [t for t in look_ups if not (progress.has_tried(t) or _leads_back(progress, t))]
    promising = [tool for tool in untried if progress.missing & topics(tool)]
    untried = [t for t in untried if t.parameters.get("required") or t in promising]
    calls = _next_leg(progress) or _for_open_names(progress, look_ups, untried, promising)
    if calls := calls or _other_options(progress) or _rest_of_list(progress):
        return Moves(calls=calls)
    if progress.sums or progress.rivals:
        aimed = [tool for tool in promising if progress.missing & progress.focus & gives(tool)]
        is_vague = not (progress.focus or progress.rivals)
        calls = calls_to(progress, promising if is_vague else aimed, "labelled")
        if chosen := winner(progress):
            calls = calls or calls_to(progress, aimed, "fresh")
            calls = [c for c in calls if _takes_any(c, [value.text for value in chosen.values])]
    elif (
        promising and not progress.is_answered and (moves := towards(progress, promising, untried))
    ):
        return moves
    else:
        calls = name_behind_id(progress, untried) or links(progress, untried)
    return Moves(calls=calls) if calls else None


def _leads_back(progress: Progress, tool: ToolSpec) -> bool:
    """After a service's record, the services of its driver are only the same again."""
    is_reverse = any(finds(tool, used) for used in progress.used)
    return is_reverse and not (progress.open_names or _WANTS_OTHERS.search(progress.question))


def _next_leg(progress: Progress) -> list[Call]:
    """Of "from A to B and then to C", B to C follows A to B."""
    last = progress.results[-1]
    legs = route_legs(progress.question)
    following = [leg for before, leg in pairwise(legs) if list(before) == last.arguments]
    calls = [Call(last.call.name, dict(zip(last.call.args, leg, strict=True))) for leg in following]
    return unmade(progress, calls) if last.is_from(progress.look_ups) else []


def _for_open_names(
    progress: Progress,
    look_ups: Sequence[ToolSpec],
    untried: Sequence[ToolSpec],
    promising: Sequence[ToolSpec],
) -> list[Call]:
    # A tool that took one of the question's names will take the next.
    again = [tool for tool in look_ups if any(hit.is_from([tool]) for hit in progress.hits)]
    if progress.searched:
        tiers = [promising]
    elif has_two_sides(progress.question):
        tiers = [again, promising, untried, look_ups]
    elif not all(map(takes_one, promising)):
        tiers = [promising]  # the name can wait for the other argument
    else:
        tiers = [promising, again, untried, look_ups]
    for tools in tiers:
        calls = unmade_calls(progress, tools, "fresh")
        if calls := [call for call in calls if _takes_any(call, progress.open_names)]:
            return as_asked(progress.question, calls)
    return []


def _rest_of_list(progress: Progress) -> list[Call]:
    """For "the oldest" or "in total", what was done for one item is done for the others."""
    last = progress.found[-1]
    lists = [[value.text for value in r.values] for r in progress.found if r.is_bare]
    calls = [
        Call(last.call.name, {**last.call.args, parameter: item})
        for parameter, value in last.call.args.items()
        for items in lists
        if value in items
        for item in items
    ]
    return unmade(progress, calls) if WANTS_EVERY.search(progress.question) else []


def _other_options(progress: Progress) -> list[Call]:
    """After the small size of "the small and the large one", the large."""
    taken = {text.casefold() for result in progress.results for text in result.arguments}
    return [
        Call(tool.name, {**result.call.args, parameter: value})
        for tool in progress.look_ups
        for result in progress.found
        if result.is_from([tool])
        for parameter in result.call.args
        for value in named_options(tool, parameter, progress.question)
        if str(value).casefold() not in taken
    ]


def _takes_any(call: Call, names: Sequence[str]) -> bool:
    return any(mentions(str(value), name) for value in call.args.values() for name in names)
