"""The next link of a chain: a look-up of what an earlier result named."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.guided.candidates import arguments_for
from reactgraph.graphs.protocols.guided.derived import lacks_whole
from reactgraph.graphs.protocols.guided.english import (
    ASKS_AMOUNT,
    CODE,
    NUMBER,
    REMAINDER,
    SPELLED,
    stems,
    words,
)
from reactgraph.graphs.protocols.guided.figures import wanted_figures
from reactgraph.graphs.protocols.guided.grammar import Moves
from reactgraph.graphs.protocols.guided.kinds import (
    is_key,
    is_keyed,
    sources,
    subjects,
    takes,
    takes_one,
    telling,
    topics,
)
from reactgraph.graphs.protocols.guided.next_calls import calls_to, values_for
from reactgraph.graphs.protocols.guided.progress import EVERYDAY, Progress
from reactgraph.graphs.protocols.step import Call, ToolSpec


def towards(
    progress: Progress, promising: Sequence[ToolSpec], untried: Sequence[ToolSpec]
) -> Moves | None:
    """The tool that covers most of what is missing, or one that gives its argument."""

    def promise(tool: ToolSpec) -> tuple[int, ...]:
        covered = progress.missing & topics(tool)
        return len(covered & progress.focus), len(covered), len(progress.wanted & topics(tool))

    goals = [tool for tool in promising if promise(tool) == max(map(promise, promising))]
    if calls := calls_to(progress, goals, "labelled"):
        return Moves(calls=calls)
    left = progress.missing.difference(*map(topics, goals))
    ways = [*sources(goals, untried), *(tool for tool in promising if left & topics(tool))]
    detours = calls_to(progress, [tool for tool in untried if tool in ways], "labelled")
    # One everyday word is too little to guess an argument on.
    goals = [t for t in goals if progress.missing & topics(t) - (EVERYDAY - stems("name"))]
    if not detours and (partly := [t for t in goals if _is_partly_known(progress, t)]):
        return Moves(partly)  # the other argument is in the question, in lower case
    calls = (
        calls_to(progress, sources(goals, untried), "labelled")
        or (_for_new_ids(progress, untried) if goals and not detours else [])
        or [*detours, *calls_to(progress, goals, "fresh")]
        or calls_to(progress, untried if goals else (), "labelled")
        or calls_to(progress, sources(goals, untried), "fresh")
        or calls_to(progress, goals, "any")
    )
    return Moves(calls=calls) if calls else None


def links(progress: Progress, untried: Sequence[ToolSpec]) -> list[Call]:
    """Follow a value to the tool of its kind, where the question needs more than that value."""
    question = progress.question
    # "Which hall?" and "her order number" are answered by the value, and need none of its details.
    asked = stems(re.sub(r"(?i)\b(?:(?:which|what) \w+|\w+ (?:id|code|number)\b)", "", question))
    asked -= progress.focus
    last = progress.found[-1]
    if (
        last.is_bare
        and not progress.is_answered
        and not re.search(r"(?i)\b(?:who|id|code|number|(?:it|they) called)", question)
    ):
        return calls_to(progress, untried, "labelled")
    asked = asked.difference(*map(subjects, progress.used))
    named = [
        t
        for t in untried
        if (progress.missing or progress.focus) and asked & stems(t.name) & takes(t)
    ]
    unseen = [t for t in named if progress.missing & takes(t) - progress.focus]
    return (
        calls_to(progress, named, "labelled")
        or calls_to(progress, unseen, "fresh")
        or calls_to(progress, untried if _lacks_amount(progress) else (), "labelled")
    )


def name_behind_id(progress: Progress, untried: Sequence[ToolSpec]) -> list[Call]:
    """Asked for a customer, people want more than "C-21"."""
    question, focus = progress.question, progress.focus
    seen = [v for r in progress.found for v in r.values if not is_key(v.text)]
    given = [value for value in seen if focus & stems(value.label)]
    are_ids = all(is_key(value.label) or CODE.fullmatch(value.text) for value in given)
    if not (given and are_ids) or re.search(r"(?i)\b(?:ids?|codes?|numbers?)\b", question):
        return []
    asks_name = re.search(r"(?i)\b(?:who|name|called)\b", question)
    records = [t for t in untried if is_keyed(t) and takes_one(t) and focus & takes(t)]
    naming = [t for t in records if asks_name or "name" in words(t.description)]
    return calls_to(progress, naming, "labelled")


def _for_new_ids(progress: Progress, untried: Sequence[ToolSpec]) -> list[Call]:
    """An id that nothing has been asked about is a better lead than a guessed argument."""
    passed = {text for result in progress.results for text in result.arguments}
    calls = calls_to(progress, list(filter(is_keyed, untried)), "labelled")
    return [call for call in calls if passed.isdisjoint(map(str, call.args.values()))]


def _lacks_amount(progress: Progress) -> bool:
    """An amount is asked for, and the results have no figure, or the only one has none to fit."""
    question, is_price = progress.question, progress.focus == stems("price")
    if progress.searched or not (is_price or ASKS_AMOUNT.search(question)):
        return False
    if lacks_whole(progress):
        return True
    if not any(NUMBER.search(r.text) or SPELLED.search(r.text) for r in progress.found):
        return not progress.is_answered
    fits = progress.is_answered or any(figure.fit[0] for figure in wanted_figures(progress))
    return len(progress.found) == 1 and not (fits or REMAINDER.search(question))


def _is_partly_known(progress: Progress, tool: ToolSpec) -> bool:
    required, seen = tool.parameters.get("required", ()), values_for(progress, tool, "labelled")
    # Not the `origin` of `find_flight`, only because something is labelled "flight".
    labels = stems(" ".join(value.label for value in seen))
    return len(required) > 1 and any(
        arguments_for(tool, name, (), seen) for name in required if telling(name) & labels
    )
