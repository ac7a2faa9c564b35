"""Rows of CSV and TSV, with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from reactgraph.files.rows import SAMPLE_ROWS, Cells, Table, field_name, is_number, table_of

_SEPARATORS = "\t;,|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_OPEN_QUOTE = 'a quoted cell is not closed properly; write "" for a quote inside one'


def delimited_table(text: str, columns: Collection[str]) -> Table:
    if declared := re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE):
        text, separator = "\n" + text[declared.end() :], declared[1]
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _fit(text, candidate, columns))
    advice = f"put quotes around a cell that contains {separator!r}"
    table = table_of(_grid(text, separator), columns, advice)
    table.separator, table.text = separator, text
    return table


def _grid(text: str, separator: str) -> Iterator[Cells]:
    # The limit is process-wide, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for match in _LINE.finditer(text):
            line = match[0]
            if line.endswith((" \n", " ")) and (bare := line.rstrip()).endswith('"'):
                line = bare + "\n"
            taken.append(line)
            yield line

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        first = reader.line_num + 1
        taken.clear()
        try:
            rows = [(next(reader), "")]
        except StopIteration:
            return
        except csv.Error:  # The open quote swallowed these lines, so each is read alone.
            rows = [
                (next(csv.reader([line], delimiter=separator)), "" if index else _OPEN_QUOTE)
                for index, line in enumerate(taken)
            ]
        for line, (row, problem) in enumerate(rows, first):
            if any(cells := [cell.strip() for cell in row]):
                yield Cells(line, cells, problem)


def _fit(text: str, separator: str, columns: Collection[str]) -> tuple[int, int, int, bool]:
    """Score a separator: expected names found, then rows of one width, then that width."""
    rows = [row.cells for row in islice(_grid(text, separator), SAMPLE_ROWS)]
    named = max((sum(field_name(cell) in columns for cell in row) for row in rows), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    is_column_of_numbers = (
        separator == ","
        and bool(rows)
        and len(rows[0]) == 1
        and all(is_number(",".join(row)) and len(row) < 3 for row in rows[1:])
    )
    # With one column nothing is split, and a separator that the text lacks does no harm.
    if is_column_of_numbers or (count < len(rows) / 2 and separator in text):
        count = -1
    return named, count, width, separator == "\t"
