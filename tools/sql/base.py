"""What every kind of database has in common."""

import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

DEFAULT_TIMEOUT = 10.0
READ_ONLY = "The database is read-only. Send one SELECT statement."
TOO_SLOW = "The query took over {:g} seconds. Narrow it with WHERE or LIMIT."
TOO_LARGE = "The query needs too much memory. Narrow it, or take part of a value with substr."
_ENDING = re.compile(r";(?:\s|--[^\n']*+|/\*[^*']*+\*/)*+\Z")


class QueryError(ValueError):
    """A query failed. The message never holds a password."""


class DatabaseUnavailableError(QueryError):
    """The database could not be opened, whatever the query."""


class Limits(NamedTuple):
    """Bounds on a query. `chars` is for the whole result; None keeps all rows, or whole cells."""

    chars: int
    rows: int | None = None
    cell_chars: int | None = None
    seconds: float = DEFAULT_TIMEOUT


class QueryResult(NamedTuple):
    """`total` counts the rows that were left out too. It is None if there were too many."""

    columns: list[str]
    rows: list[tuple[Any, ...]]
    total: int | None

    @property
    def truncated(self) -> bool:
        return self.total != len(self.rows)


class Database(ABC):
    """Read-only access, which the database itself enforces."""

    dialect: str
    name: str

    def query(self, text: str, limits: Limits) -> QueryResult:
        """Run one reading statement, or raise QueryError."""
        if "\0" in text:
            raise QueryError("The query holds a NUL character. Remove it.")
        return self._query(_ENDING.sub("", text.encode(errors="replace").decode()), limits)

    @abstractmethod
    def _query(self, text: str, limits: Limits) -> QueryResult: ...

    @abstractmethod
    def schema(self) -> dict[str, str]:
        """Map each table to a line such as `orders(id integer, buyer integer -> people)`."""

    def doubts(self, query: str) -> list[str]:
        """What the reader of this query's result should know about the data."""
        return []


def described(columns: list[tuple[Any, ...]]) -> dict[str, str]:
    """Make a schema from rows of table, column, type and the table that the column refers to."""
    tables: dict[str, list[str]] = {}
    for table, column, kind, target in columns:
        text = f"{column} {kind.lower()}".strip() + (f" -> {target}" if target else "")
        tables.setdefault(table, []).append(text)
    return {table: f"{table}({', '.join(texts)})" for table, texts in tables.items()}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
