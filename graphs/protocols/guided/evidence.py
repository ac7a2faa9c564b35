"""The observations as the next step sees them. The less it reads, the less it takes amiss."""

from dataclasses import replace

from reactgraph.graphs.protocols.guided.arithmetic import plain_sum
from reactgraph.graphs.protocols.guided.chain_end import end_of_chain
from reactgraph.graphs.protocols.guided.english import ASKS_COUNT
from reactgraph.graphs.protocols.guided.figures import compared, size
from reactgraph.graphs.protocols.guided.grammar import Moves
from reactgraph.graphs.protocols.guided.progress import Progress


def evidence(progress: Progress, moves: Moves) -> list[str]:
    if _starts_afresh(progress, moves):
        return []
    if moves.tools:  # their arguments may be anywhere
        return _whole(progress, moves)
    if moves.sums and not moves.answers:
        return [figure.line for figure in plain_sum(progress).figures]
    if progress.sums and progress.results[-1] is progress.sums[-1] and not moves.calls:
        before = replace(progress, results=progress.results[:-1])
        if figures := plain_sum(before).figures:
            return [*(figure.line for figure in figures), progress.sums[-1].line]
    if moves.answers and (figures := compared(progress)):
        marks = {min(map(size, figures)): " (less)", max(map(size, figures)): " (more)"}
        return [figure.line + marks.get(size(figure), "") for figure in figures]
    if moves.answers and (count := _count(progress)):
        return [count]
    if moves.answers and (field := end_of_chain(progress)):
        return [field]
    if moves.answers and len(progress.found) == 1 and (only := progress.results[-1]).is_bare:
        return [f"{only.call.name}: {only.body}"]  # else it answers with the argument
    return _whole(progress, moves)


def _starts_afresh(progress: Progress, moves: Moves) -> bool:
    """Shown a miss that it is not to put right, the model answers with the error's own words."""
    are_misses = all(r.failed and r.is_from(progress.look_ups) for r in progress.results)
    tries_again = any(result.is_from(moves.tools) for result in progress.results)
    return are_misses and bool(moves.tools or moves.giving_up) and not tries_again


def _count(progress: Progress) -> str:
    """The model cannot count a list of four."""
    last = progress.results[-1] if progress.results else None
    if not (last and last.is_bare and last.is_from(progress.look_ups) and len(last.values) > 1):
        return ""
    is_asked = ASKS_COUNT.search(progress.question) and not progress.searched
    is_only_list = [result.call.name for result in progress.found].count(last.call.name) == 1
    names = ", ".join(value.text for value in last.values)
    return (
        f"{last.heading}: {len(last.values)} in all ({names})" if is_asked and is_only_list else ""
    )


def _whole(progress: Progress, moves: Moves) -> list[str]:
    lines = []
    if progress.findings:
        passages = progress.findings.worth_reading()
        is_second_search = moves.calls and moves.calls[0].name == progress.searched[0].call.name
        lines = [passage.line for passage in (passages[:1] if is_second_search else passages)]
    for result in progress.results:
        # A missed look-up misleads the model, unless it is what the next step is about.
        is_current = result is progress.results[-1] and not (moves.calls or progress.findings)
        is_stale = result.failed and result.is_from(progress.look_ups) and not is_current
        if not is_stale and result not in progress.searched:
            lines.append(result.line)
    return lines
