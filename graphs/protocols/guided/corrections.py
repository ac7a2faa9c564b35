"""The same look-up again, where a miss was most likely in the argument."""

import re

from reactgraph.graphs.protocols.guided.english import mentions, stems, untitled
from reactgraph.graphs.protocols.guided.kinds import topics
from reactgraph.graphs.protocols.guided.next_calls import unmade
from reactgraph.graphs.protocols.guided.options import as_asked
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.step import Call


def corrections(progress: Progress) -> list[Call]:
    """For an attempt whose last result is a look-up that missed."""
    lists_choices = progress.results[-1].text.count(",") > 1
    return _from_list(progress) or ([] if lists_choices else _reworded(progress))


def _from_list(progress: Progress) -> list[Call]:
    """The miss lists what exists, and the question or a result names one of those."""
    last = progress.results[-1]
    args = last.call.args
    blamed = [name for name in args if len(args) == 1 or mentions(last.text, str(args[name]))]
    # An error that quotes "rabbit vaccination" does not blame "rabbit".
    quoted = [str(args[name]) for name in blamed]
    blamed = [n for n in blamed if sum(mentions(text, str(args[n])) for text in quoted) < 2]
    if len(blamed) != 1 or "," not in last.text:
        return []
    listed = re.split(r"""[,:.;\[\]'"]+ ?| or """, last.text)
    known = "\n".join([progress.question, *(result.text for result in progress.found)])
    offered = [item for item in listed if stems(item) and mentions(known, item)]
    calls = [Call(last.call.name, {**args, blamed[0]: o}) for o in offered if not o.isdecimal()]
    return as_asked(progress.question, unmade(progress, calls))


def _reworded(progress: Progress) -> list[Call]:
    last = progress.results[-1]
    described = set().union(*(topics(tool) for tool in progress.look_ups if last.is_from([tool])))
    args = {
        name: _as_recorded(value, progress.question, described) if isinstance(value, str) else value
        for name, value in last.call.args.items()
    }
    return unmade(progress, [Call(last.call.name, args)])


def _as_recorded(name: str, question: str, described: set[str]) -> str:
    """Records have "Holt" for "Mrs Holt", "Red" for "Red team", and the "A" of "A Cold Year"."""
    if whole := re.search(rf"(?<=\w )(?:An?|The) {re.escape(name)}", question):
        return whole[0]
    if re.fullmatch("[A-Z][a-z]+s", name) and re.search(rf"\b[Tt]he {name}\b", question):
        return name[:-1]  # "the Holts"
    opening, _, noun = untitled(name).rpartition(" ")
    is_kind = (opening.istitle() and noun.islower()) or stems(noun) & described
    return opening if stems(opening) and is_kind else untitled(name)
