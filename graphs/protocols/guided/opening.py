"""The moves that are open while nothing has been found."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.guided.actions import actions_for, is_told_to
from reactgraph.graphs.protocols.guided.candidates import arguments_for
from reactgraph.graphs.protocols.guided.english import CODE, TOTAL, names_a_day, stems, words
from reactgraph.graphs.protocols.guided.focus import compared_on
from reactgraph.graphs.protocols.guided.grammar import LITTLE_DOUBT, MUCH_DOUBT, SOME_DOUBT, Moves
from reactgraph.graphs.protocols.guided.kinds import (
    finds,
    gives,
    is_day,
    is_key,
    is_keyed,
    is_search,
    searches_own_texts,
    sources,
    takes,
    takes_one,
    topics,
)
from reactgraph.graphs.protocols.guided.options import names_an_option, options, without_guesses
from reactgraph.graphs.protocols.guided.progress import EVERYDAY, Progress
from reactgraph.graphs.protocols.guided.spans import held_to_question
from reactgraph.graphs.protocols.step import Call, ToolSpec

_MONEY = re.compile(r"[$£€¥]|\d (?:EUR|USD|GBP|euro|dollar|pound|each|apiece)|\bat \d", re.I)
_LONGEST_QUERY = 300
_LONGEST_GREETING = 3  # words


def first_moves(progress: Progress) -> Moves:
    question, actions = progress.question, actions_for(progress)
    is_told = is_told_to(progress, actions)
    if progress.is_follow_up:  # its subject may be in an earlier turn
        doubt = MUCH_DOUBT if is_told or progress.is_about_tools else SOME_DOUBT
        return Moves(progress.tools, answers=True, doubt=doubt)
    ready = _likeliest(progress, _ready(progress))
    if not ready and progress.is_about_tools:
        ready = progress.look_ups
    searches = [tool for tool in ready if is_search(tool) and len(question) <= _LONGEST_QUERY]
    records = [held_to_question(progress, tool) for tool in ready if tool not in searches]
    has_figures = bool(progress.open_numbers and progress.calculators)
    is_greeting = "?" not in question and len(words(question)) <= _LONGEST_GREETING
    is_own = any(map(searches_own_texts, searches)) and not is_greeting
    must_look = bool(ready) and (progress.is_about_tools or is_own)
    is_named = bool(progress.open_names)
    calculates = not progress.look_ups or (has_figures and not (ready and _needs_record(progress)))
    if is_told or must_look or (ready and progress.is_private):
        doubt = MUCH_DOUBT
    elif is_named or actions:
        doubt = SOME_DOUBT
    else:
        doubt = LITTLE_DOUBT if records and not is_greeting else 0
    # With no answer open, the model must not be left to pick a change that nobody spoke of.
    others = actions if must_look else progress.others
    return Moves(
        [*records, *(progress.calculators if calculates else ()), *others],
        [Call(tool.name, {tool.parameters["required"][0]: question}) for tool in searches],
        answers=bool(actions) or not (must_look or (has_figures and progress.has_operands)),
        doubt=doubt,
    )


def after_misses(progress: Progress, *, is_last: bool) -> Moves:
    """A look-up that missed was most often the wrong tool, so one of another kind is next."""
    missed = [(takes(t), is_keyed(t)) for t in progress.look_ups if progress.has_tried(t)]
    ready = without_guesses(_ready(progress), progress.question)
    untried = [tool for tool in ready if (takes(tool), is_keyed(tool)) not in missed]
    is_own = progress.is_private or progress.has_id
    if not untried and len(progress.results) == 1 and progress.is_about_tools:
        return Moves(progress.tools, answers=True, doubt=SOME_DOUBT)  # the argument may be wrong
    if is_last or not untried:
        if is_own or not progress.open_names:
            return Moves(answers=True)
        giving_up = f"I could not find {' or '.join(progress.open_names)} with my tools."
        return Moves(answers=True, giving_up=giving_up, doubt=LITTLE_DOUBT)
    tools = [held_to_question(progress, tool) for tool in _likeliest(progress, untried)]
    calculators = progress.calculators if progress.has_operands and not progress.open_names else ()
    return Moves(
        [*tools, *actions_for(progress)],
        calculators=calculators,
        answers=True,
        doubt=MUCH_DOUBT if is_own or progress.is_about_tools else SOME_DOUBT,
    )


def _needs_record(progress: Progress) -> bool:
    """Whether the question's own numbers are too few. Offered a calculator, the model adds more."""
    question, asks_price = progress.question, progress.focus == stems("price")
    if progress.open_names or (
        asks_price and progress.is_about_tools and not _MONEY.search(question)
    ):
        return True
    is_open = progress.is_about_tools or asks_price or TOTAL.search(question)
    return len(progress.open_numbers) < 2 and bool(is_open)


def _ready(progress: Progress) -> list[ToolSpec]:
    """The look-ups that need no id and no day, or one that the question has."""

    def is_given(tool: ToolSpec, parameter: str) -> bool:
        if is_day(parameter) and takes_one(tool):
            return names_a_day(progress.question)
        return not is_key(parameter) or bool(
            options(tool, parameter) or arguments_for(tool, parameter, progress.asked, ())
        )

    return [
        tool
        for tool in progress.look_ups
        if all(is_given(tool, name) for name in tool.parameters.get("required", ()))
    ]


def _likeliest(progress: Progress, ready: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Left to itself, the model starts at the chain's other end, or with any tool named "find"."""
    question, look_ups = progress.question, progress.look_ups
    shared = {tool.name: len(stems(question) & topics(tool) - EVERYDAY) for tool in look_ups}
    best = [tool for tool in look_ups if shared[tool.name] == max(shared.values()) > 0]
    left = stems(question).difference(EVERYDAY, *map(topics, best))
    ways = [*best, *sources(best, look_ups), *(tool for tool in ready if left & topics(tool))]
    # A person is seldom what the question's last tool takes.
    has_full_name = any(" " in name for name in progress.open_names)
    finders = [t for t in ready if has_full_name and any(finds(t, other) for other in look_ups)]
    searches = list(filter(is_search, ready))
    # With a name to look up first, an option that the question does not give would be a guess.
    settled = [*without_guesses(ready, question), *(() if progress.open_names else best)]
    ready = [tool for tool in ready if tool in settled]
    by_id = list(filter(progress.gives_id_for, ready))
    tiers = (
        list(filter(is_keyed, by_id)) or by_id,
        list(filter(is_keyed, ready)) if CODE.search(question) else [],
        [t for t in ready if names_an_option(t, question) and not has_full_name],
        [t for t in ready if compared_on(question) & gives(t) and len(progress.open_names) > 1],
        [t for t in (*ways, *finders) if t in ready and best],
    )
    fitting = next(filter(None, tiers), ready)
    return [tool for tool in look_ups if tool in (*searches, *fitting)]
