"""Rows of CSV and TSV, with any usual separator."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice

from reactgraph.files.blocks import tables_in
from reactgraph.files.headers import SAMPLE_ROWS, Cells, is_number, kind_of
from reactgraph.files.rows import Table, field_name, table_of

_SEPARATORS = "\t;,|"
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DECLARED = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.IGNORECASE)
_WORD = re.compile(r"\w")
_OPEN_QUOTE = 'a quoted cell is not closed properly; write "" for a quote inside one'


def delimited_tables(text: str, columns: Collection[str]) -> list[Table]:
    if declared := _DECLARED.match(text):
        text, separator = "\n" + text[declared.end() :], declared[1]
    else:
        separator = separator_of(text, columns)
    advice = f"put quotes around a cell that contains {separator!r}"
    tables = [table_of(_grid(text, separator), columns, advice)]
    sample = list(islice(_grid(text, separator), SAMPLE_ROWS))
    if _may_hold_several(text, separator, sample):
        tables = tables_in(list(_grid(text, separator)), columns, advice=advice)
    elif not any(field_name(name) in columns for name in tables[0].names):
        tables = [_with_commas_in_text(tables[0], text, separator, sample)]
    for table in tables:
        table.separator, table.text = separator, text if len(tables) == 1 else ""
    return tables


def separator_of(text: str, columns: Collection[str] = ()) -> str:
    if declared := _DECLARED.match(text):
        return declared[1]
    return max(_SEPARATORS, key=lambda candidate: _fit(text, candidate, columns))


def _may_hold_several(text: str, separator: str, sample: list[Cells]) -> bool:
    """Only a file with an empty row or column inside it is worth holding in memory."""
    full = [row for row in sample if sum(map(bool, row.cells)) > 1]
    if len(full) < 2:
        return False
    used = {at for row in full for at, cell in enumerate(row.cells) if cell}
    if len(used) <= max(used) - min(used) or len(full) < len(sample) - sample.index(full[0]):
        return True
    start = sum(len(line[0]) for line in islice(_LINE.finditer(text), full[0].line))
    gap = re.compile(rf'\n[{re.escape(separator)}" ]*\n').search(text, start)
    return bool(gap and _WORD.search(text, gap.end()))


def _with_commas_in_text(table: Table, text: str, separator: str, sample: list[Cells]) -> Table:
    """Mend or doubt the header of a list such as `Smith, John`, which looks like two columns."""
    rows = [row.cells for row in sample]
    if len(rows) < 2 or any(kind_of(cell) in ("number", "date") for row in rows for cell in row):
        return table
    if all(len(row) == 1 for row in rows):
        listed = sum(", " in row[0] for row in rows[1:])
        if ", " in rows[0][0] and listed >= len(rows) // 2:
            grid = chain([Cells(0, ["column 1"])], _grid(text, separator))
            return replace(
                table_of(grid, ["column 1"]), has_header=False, first_line=sample[0].line
            )
    elif _has_lone_heading(sample) or (separator == "," and _has_prose_commas(text)):
        table.doubts.append(
            f"has ({', '.join(table.names)[:80]}) as its header; if that is a row, or each line "
            "is one text, give the file a header and put quotes around each cell"
        )
    return table


def _has_lone_heading(sample: list[Cells]) -> bool:
    """Whether one cell stands directly over the first row of several."""
    first = next(at for at, row in enumerate(sample) if len(row.cells) > 1)
    return first > 0 and sample[first].line == sample[first - 1].line + 1


def _has_prose_commas(text: str) -> bool:
    return text.count(", ") + text.count(",\xa0") > 0.6 * text.count(",")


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
    sample = list(islice(_grid(text, separator), SAMPLE_ROWS))
    rows = [row.cells for row in sample]
    named = max((sum(field_name(cell) in columns for cell in row) for row in rows), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    is_one_column = separator == "," and _is_one_column(text, sample)
    # With one column nothing is split, and a separator that the text lacks does no harm.
    if is_one_column or (count < len(rows) / 2 and separator in text):
        count = -1
    return named, count, width, separator == "\t"


def _is_one_column(text: str, sample: list[Cells]) -> bool:
    """Under a lone heading, the commas of `1,5` and of `Smith, John` part no cells."""
    if len(sample) < 2 or len(sample[0].cells) > 1:
        return len(sample) == 1 and len(sample[0].cells) == 1
    rows = [row.cells for row in sample[1:]]
    if all(is_number(",".join(row)) and len(row) < 3 for row in rows):
        return True
    if sample[1].line > sample[0].line + 1 or not _has_prose_commas(text):
        return False
    # Words over numbers are a header, and then the lone heading is a title.
    has_values = [any(kind_of(cell) in ("number", "date") for cell in row) for row in rows]
    return has_values[0] or not any(has_values)
