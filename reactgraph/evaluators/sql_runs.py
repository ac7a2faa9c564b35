"""Run an answer's SQL query, read-only."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path

from reactgraph.evaluators._fences import fenced
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.reflexion import Attempt, Verdict
from reactgraph.graphs.steps import clip
from reactgraph.tools.sql.base import DEFAULT_TIMEOUT, DatabaseUnavailableError, Limits, QueryError
from reactgraph.tools.sql.databases import open_database

Row = tuple[object, ...]

_MAX_ROWS = 10_000
_MAX_CHARS = 20_000_000
_SHOWN_ROWS = 3
_SCHEMA_CHARS = 1200
_QUERY = re.compile(
    r"(?:^|:)[ \t]*((?:select|insert|update|delete|drop|with\s+(?:recursive|\S+\s+as))\b.*)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_INLINE = re.compile(r"`((?:select|with)\s[^`]+)`", re.IGNORECASE)
_PROSE_AFTER = re.compile(r"(?:;[ \t]*\n|\n[ \t]*\n)\s?(?=(?:This|That|The|It|Note|Here)\b)")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[\d.:+-]*")
_DURATION = re.compile(r"(?:(-?\d{1,8}) days? ?)?(?:([-+]?)(\d{2,8}):(\d\d):(\d\d(?:\.\d+)?))?")


class SqlRuns:
    """Pass when the query in the answer runs, and gives the `expected` rows if there are any.

    Args:
        database: Data files, an SQLite file or a PostgreSQL URL, as for the `Sql` tool.
        expected: Rows, each a sequence of values. Numbers are compared to six decimal places.
        ordered: Whether the order of the rows matters.
        timeout: Seconds for the query.
    """

    def __init__(
        self,
        database: str | Path,
        expected: Iterable[Sequence[object]] | None = None,
        *,
        ordered: bool = False,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        require_positive("timeout", timeout, whole=False)
        rows = None if expected is None else list(expected)
        if any(isinstance(row, str | bytes) or not isinstance(row, Sequence) for row in rows or ()):
            raise TypeError('expected must be a list of rows, such as [("Ada", 3)].')
        self._expected = None if rows is None else [_comparable(row) for row in rows]
        self._database, self._ordered = open_database(database, timeout), ordered
        self._address = str(database)
        self._limits = Limits(
            _MAX_CHARS + 2 * len(str(rows)), _MAX_ROWS + len(rows or ()), seconds=timeout
        )

    def identity(self) -> list[object]:
        return [self._address, self._expected, self._ordered]

    def __call__(self, attempt: Attempt) -> Verdict:
        query = _query(attempt.answer)
        if not query:
            return Verdict(False, "The answer has no SQL query. Give one SELECT statement.", 0.0)
        try:
            result = self._database.query(query, self._limits)
        except DatabaseUnavailableError:
            raise  # not the query's fault
        except QueryError as error:
            schema = self._schema(query)
            hint = _hint(str(error), schema)
            return Verdict(False, f"The query failed: {error}{hint}\n{schema}", 0.0)
        count = f"over {_rows(len(result.rows))}" if result.total is None else _rows(result.total)
        rows, expected = [_comparable(row) for row in result.rows], self._expected
        if expected is None or (rows == expected and not result.truncated):
            return Verdict(True, f"The query ran and gave {count}.", 1.0)
        missing, extra = Counter(expected) - Counter(rows), Counter(rows) - Counter(expected)
        if not (missing or extra or self._ordered or result.truncated):
            return Verdict(True, f"The query ran and gave {count}.", 1.0)
        lines = [f"The query ran and gave {count}; expected {_rows(len(expected))}."]
        if expected and len(expected[0]) != len(result.columns):
            columns = ", ".join(result.columns)
            lines.append(f"Its columns are ({columns}); expected {len(expected[0])}.")
        lines += [
            f"{k}: {_show(v)}" for k, v in (("Missing", missing), ("Not expected", extra)) if v
        ]
        if not (missing or extra or result.truncated):
            lines.append(f"The rows are in the wrong order. The first should be {expected[0]}.")
        overlap = (len(expected) - missing.total()) / max(len(expected), len(rows))
        return Verdict(False, "\n".join(lines), 0.1 + 0.8 * overlap)  # running beats failing

    def _schema(self, query: str) -> str:
        """The tables that the query names come first, as a long schema is cut."""
        tables = self._database.schema()
        names = sorted(tables, key=lambda name: name.strip('"').lower() not in query.lower())
        described = "; ".join(tables[name] for name in names) or "none"
        return f"Tables: {described[:_SCHEMA_CHARS]}{'…' if len(described) > _SCHEMA_CHARS else ''}"


def _query(answer: str) -> str:
    if blocks := fenced(answer, r"\w*sql\w*|postgres"):
        query = ([block for block in blocks if _QUERY.search(block)] or blocks)[-1]
    elif found := _INLINE.search(answer) or _QUERY.search(answer):
        query = _PROSE_AFTER.split(found[1], maxsplit=1)[0]
    else:
        return ""
    return query.strip().rstrip("; \n")


def _hint(error: str, schema: str) -> str:
    """PostgreSQL suggests a column for a mistaken name. SQLite does not."""
    unknown = re.search(r"no such column: (?:\w+\.)?(\w+)", error)
    columns = re.findall(r"(?:\(|, )(\w+)", schema)
    close = get_close_matches(unknown[1], columns, n=1, cutoff=0.5) if unknown else []
    return f" Perhaps you meant {close[0]}." if close and close[0] not in error.split() else ""


def _comparable(row: Sequence[object]) -> Row:
    return tuple(map(_cell, row))


def _cell(value: object) -> object:
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)
    if isinstance(value, float | Decimal):
        return round(float(value), 6)
    if isinstance(value, datetime):
        return str(value.astimezone(UTC) if value.tzinfo else value)
    if isinstance(value, date | time | list | dict):
        return _cell(str(value))
    if isinstance(value, timedelta):
        return str(value)
    return _one_spelling(value) if isinstance(value, str) else value


def _one_spelling(text: str) -> object:
    """Databases give moments and durations as text, each in its own spelling."""
    if _MOMENT.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return _cell(datetime.fromisoformat(text))
    if text and (match := _DURATION.fullmatch(text)):
        days, sign, hours, minutes, seconds = match.groups("0")
        clock = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
        return str(timedelta(int(days)) + (-clock if sign == "-" else clock))
    return text


def _rows(count: int) -> str:
    return f"{count} row{'' if count == 1 else 's'}"


def _show(rows: Counter[Row]) -> str:
    shown = [clip(str(row), 200) for row in list(rows.elements())[:_SHOWN_ROWS]]
    more = rows.total() - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
