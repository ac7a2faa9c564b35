"""The record that a chain of look-ups was followed for, cut to what was asked."""

from dataclasses import replace

from reactgraph.graphs.protocols.guided import english
from reactgraph.graphs.protocols.guided.kinds import gives
from reactgraph.graphs.protocols.guided.progress import Progress


def end_of_chain(progress: Progress) -> str | None:
    """What is asked for, of a record that an earlier result led to: one field, if that is plain."""
    if not progress.found or progress.searched or " and " in progress.question:
        return None
    last = progress.results[-1]
    if progress.found == [last]:
        return _only_field(progress)
    is_named = any(english.mentions(progress.question, text) for text in last.arguments)
    if last.failed or is_named or "\n" in last.body or not last.is_from(progress.look_ups):
        return None
    before = replace(progress, results=progress.results[:-1])
    asked = before.missing
    fields = [clause for clause in english.clauses(last.body) if english.stems(clause) & asked]
    is_whole = len(fields) == 1 and last.is_record
    if not is_whole:
        is_goal = any(asked & progress.focus & gives(t) for t in progress.used if last.is_from([t]))
        return last.line if is_goal and not (progress.rivals or before.is_answered) else None
    title, _, rest = fields[0].partition(": ")
    is_titled = rest and any(english.mentions(title, text) for text in last.arguments)
    return f"{last.call.name}: {rest if is_titled else fields[0]}"


def _only_field(progress: Progress) -> str | None:
    """Of a record that the question names, the one field that it speaks of."""
    last = progress.results[-1]
    if not (last.is_from(progress.look_ups) and last.is_record) or "\n" in last.body:
        return None
    asked = progress.wanted - english.stems(" ".join(last.arguments))
    fields = [field for field in english.clauses(last.body) if english.stems(field) & asked]
    label, colon, _ = fields[0].partition(": ") if len(fields) == 1 else ("", "", "")
    is_asked = colon and english.stems(label) & progress.focus and not progress.open_numbers
    return f"{last.heading}: {fields[0]}" if is_asked and fields[0] != last.body else None
