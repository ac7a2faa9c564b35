"""Which moves are open to a small model, judged from the question and the results so far.

It fills in a call well, but cannot tell when to look further, calculate or stop. These rules
decide that, and never force a call that is not a look-up or a calculation.
"""

from reactgraph.graphs.protocols.guided.actions import actions_for, is_told_to
from reactgraph.graphs.protocols.guided.answering import aimed_answer
from reactgraph.graphs.protocols.guided.arithmetic import calculation, plain_sum, usable_numbers
from reactgraph.graphs.protocols.guided.corrections import corrections
from reactgraph.graphs.protocols.guided.english import CHOOSES
from reactgraph.graphs.protocols.guided.figures import choice
from reactgraph.graphs.protocols.guided.grammar import MUCH_DOUBT, SOME_DOUBT, Moves
from reactgraph.graphs.protocols.guided.look_ups import look_ups_due, second_search
from reactgraph.graphs.protocols.guided.opening import after_misses, first_moves
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.guided.quoting import quotes

_MOST_RETRIES = 2
_MOST_MISSES = 3


def open_moves(progress: Progress) -> Moves:
    if not progress.results:
        return first_moves(progress)
    last, failures = progress.results[-1], len(progress.results) - len(progress.found)
    is_miss = last.failed and last.is_from(progress.look_ups)
    if is_miss and failures <= _MOST_MISSES and (calls := corrections(progress)):
        return Moves(calls=calls)
    if is_miss and not (progress.found or progress.is_follow_up):
        return after_misses(progress, is_last=failures > _MOST_MISSES)
    if last.failed and not (progress.found and is_miss):
        return _retries(progress, is_last=failures >= _MOST_RETRIES)
    if calls := second_search(progress):
        return Moves(calls=calls)
    if failures <= _MOST_MISSES and (moves := look_ups_due(progress)):
        return moves
    is_due, is_possible = calculation(progress)
    actions = actions_for(progress)
    if last in progress.searched and not (actions or is_due or is_possible):
        return aimed_answer(progress.question)
    return Moves(
        actions,
        calculators=progress.calculators if is_due or is_possible else (),
        sums=plain_sum(progress).expressions if is_due or is_possible else (),
        numbers=usable_numbers(progress) if is_due or is_possible else (),
        answers=not is_due,
        choices=_choices(progress, is_settled=not (actions or is_due or is_possible)),
        doubt=MUCH_DOUBT if is_told_to(progress, actions) else 0,
    )


def _choices(progress: Progress, *, is_settled: bool) -> list[str]:
    if CHOOSES.search(progress.question) and (chosen := choice(progress)):
        return [chosen]
    has_acted = any(result.is_from(progress.others) for result in progress.results)
    return quotes(progress) if is_settled and not has_acted else []


def _retries(progress: Progress, *, is_last: bool) -> Moves:
    """A call that failed can be put right, or another made in its place."""
    return Moves(() if is_last else progress.tools, answers=True, doubt=SOME_DOUBT)
