"""What the model is shown of a table: its size, columns, types and a few values."""

import re
import unicodedata

from reactgraph.tools.sql.base import literal, quoted
from reactgraph.tools.sql.data_files.loading import SAMPLE_ROWS, Execute, Loaded

_SHOWN_VALUES = 3
_SHOWN_LABELS = 6
_MOST_LABELS = 200
_VALUE_CHARS = 30
_TITLE_CHARS = 200


class Describer:
    def __init__(self, execute: Execute) -> None:
        self._execute = execute
        keywords = (
            "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
        )
        self._keywords = {word for (word,) in execute(keywords)}

    def bare(self, name: str) -> str:
        """Quote a name only where it must be."""
        return name if name.isidentifier() and name.lower() not in self._keywords else quoted(name)

    def describe(self, name: str, table: Loaded) -> str:
        """Return the table's line of the schema. Labels spelt in two ways join its doubts."""
        source = quoted(name)
        [(count,)] = self._execute(f"SELECT count(*) FROM {source}")
        sample = self._execute(
            f"SELECT COLUMNS(*)::VARCHAR FROM (FROM {source} LIMIT {SAMPLE_ROWS})"
        )
        columns = []
        for index, (column, kind, *_) in enumerate(self._execute(f"DESCRIBE {source}")):
            values = list(dict.fromkeys(row[index] for row in sample if row[index] is not None))
            shown = _SHOWN_VALUES
            if kind == "VARCHAR":
                if len(values) <= _MOST_LABELS:
                    shown = _SHOWN_LABELS if len(values) <= _SHOWN_LABELS else shown
                    self._compare_labels(source, column, table)
                values = [literal(_short(value, _VALUE_CHARS)) for value in values[:shown]]
            else:
                values = [_short(value, _VALUE_CHARS) for value in values[:shown]]
            text = f"{self.bare(column)} {re.sub(r'[(]38,.[)]', '', kind).lower()}"
            text += f" in {table.units[column]}" if column in table.units else ""
            columns.append(f"{text} e.g. {' / '.join(values)}" if values else text)
        title = f", titled {_short(table.title, _TITLE_CHARS)!r}" if table.title else ""
        return f"{self.bare(name)}({', '.join(columns)}), {count} row{'s' * (count != 1)}{title}"

    def _compare_labels(self, source: str, column: str, table: Loaded) -> None:
        labels = self._execute(
            f"SELECT DISTINCT {quoted(column)} FROM {source} WHERE {quoted(column)} IS NOT NULL "
            f"ORDER BY 1 LIMIT {SAMPLE_ROWS}"
        )
        seen: dict[str, str] = {}
        for (label,) in labels:
            first = seen.setdefault(
                unicodedata.normalize("NFKC", label).casefold().rstrip("."), label
            )
            if first != label:
                pair = " and ".join(repr(_short(each, _VALUE_CHARS)) for each in (first, label))
                table.doubts.append((column, f"{column} has both {pair}, which count as different"))
                return


def _short(text: str, chars: int) -> str:
    line = " ".join(text[: chars + 1].splitlines())
    return line if len(line) <= chars else f"{line[:chars]}…"
