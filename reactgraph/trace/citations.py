"""Lead from each source of an answer to its passage in an observation."""

from collections import defaultdict
from collections.abc import Sequence

from reactgraph.trace.rows import Row, Source


class Citations:
    """The ids on a page for the rows of one turn. Each begins with `prefix`."""

    def __init__(self, rows: Sequence[Row], prefix: str) -> None:
        observations = {row.call_id: row for row in rows if row.kind == "observation"}
        self._targets: dict[Source, str] = {}
        self._row_ids: dict[int, str] = {}
        self._marks: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        sources = dict.fromkeys(source for row in rows for source in row.sources)
        for number, source in enumerate(sources, 1):
            if (row := observations.get(source.call_id)) is None:
                continue
            target, marks = f"{prefix}-source-{number}", self._marks[id(row)]
            start = row.text.find(source.passage) if source.passage else -1
            end = start + len(source.passage)
            if start < 0 or any(start < to and at < end for at, to, _ in marks):
                target = self._row_ids.setdefault(id(row), target)
            else:
                marks.append((start, end, target))
            self._targets[source] = target

    def target(self, source: Source) -> str | None:
        """None if the observation is in another turn."""
        return self._targets.get(source)

    def id_of(self, row: Row) -> str | None:
        return self._row_ids.get(id(row))

    def pieces(self, row: Row) -> list[tuple[str, str | None]]:
        """The row's text, with an id for each passage that is cited. Empty if none is."""
        pieces: list[tuple[str, str | None]] = []
        done = 0
        for start, end, target in sorted(self._marks.get(id(row), ())):
            pieces += [(row.text[done:start], None), (row.text[start:end], target)]
            done = end
        return [*pieces, (row.text[done:], None)] if pieces else []
