"""Read-only SQL on data files, an SQLite file or a PostgreSQL server."""

import json
import re
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, PositiveFloat, PositiveInt, PrivateAttr, SecretStr

from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.sql.base import (
    DEFAULT_TIMEOUT,
    Database,
    DatabaseUnavailableError,
    Limits,
    QueryError,
    QueryResult,
)
from reactgraph.tools.sql.data_files import Conventions
from reactgraph.tools.sql.databases import open_database

__all__ = ["DatabaseUnavailableError", "QueryError", "Sql", "cell_text"]

# The ways in which models ask for a schema, in any dialect.
_SCHEMA_REQUEST = re.compile(
    r"(?:\.?schema|\.?tables|show\s+tables|describe|desc|\\dt?)(?:\s+(.+))?|", re.IGNORECASE
)
_UNKNOWN_NAME = re.compile("no such (?:table|column)|does not exist|not found in FROM")
_FENCE = re.compile(r"\A\s*```(?:sql\w*|postgres\w*|duckdb)?|```\s*\Z", re.IGNORECASE)
_MOST_NOTES = 8


class _Arguments(BaseModel):
    query: str


class Sql(ReadOnlyTool):
    """The schema goes in the description when it is short, which saves the model a step."""

    shape = "database"

    name: str = "sql"
    description: str = ""
    args_schema: ArgsSchema | None = _Arguments

    database: SecretStr
    max_chars: PositiveInt = 7500
    max_rows: PositiveInt | None = None
    max_cell_chars: PositiveInt = 300
    max_schema_chars: PositiveInt = 1500
    timeout: PositiveFloat = DEFAULT_TIMEOUT
    decimal_mark: Literal[".", ","] | None = None
    day_first: bool | None = None

    _opened: Database = PrivateAttr()

    def __init__(self, database: str | Path, **settings: Any) -> None:
        settings["database"] = SecretStr(str(database))
        super().__init__(**settings)
        conventions = Conventions(self.decimal_mark, self.day_first)
        self._opened = open_database(database, self.timeout, conventions)
        overview = "\n".join([self._schema(), *self.notes("")])
        self.description = self.description or (
            f"Run one {self._opened.dialect} SELECT query. {overview}"
        )

    def fetch(
        self, query: str, *, chars: int, rows: int | None, cell_chars: int | None = None
    ) -> QueryResult:
        """Run a model's query for another tool. A ToolException says what to try next."""
        try:
            return self._opened.query(_bare(query), Limits(chars, rows, cell_chars, self.timeout))
        except DatabaseUnavailableError as error:
            raise _unavailable(error) from None
        except QueryError as error:
            advice = f" Fix the query. {self._schema()}" if _UNKNOWN_NAME.search(str(error)) else ""
            raise ToolException("\n".join([f"{error}{advice}", *self.notes(query)])) from None

    def notes(self, query: str) -> list[str]:
        """Lines on what is doubtful in the data that `query` reads, or in all of it."""
        doubts = self._opened.doubts(query)
        lines = [f"Note: {doubt}." for doubt in doubts[:_MOST_NOTES]]
        if more := len(doubts[_MOST_NOTES:]):
            lines.append(f"Note: {more} more notes come with queries on their columns.")
        return lines

    def _run(self, query: str) -> str:
        try:
            if request := _SCHEMA_REQUEST.fullmatch(_bare(query)):
                wanted = request[1] or ""
                return "\n".join([self._schema(wanted), *self.notes(wanted and f"* {wanted}")])
        except QueryError as error:
            raise _unavailable(error) from None
        result = self.fetch(
            query, chars=self.max_chars, rows=self.max_rows, cell_chars=self.max_cell_chars
        )
        top = [f"[{self._opened.name}]", *self.notes(query)]
        if any(self._is_long(value) for row in result.rows for value in row):
            top.append(f"Cells are cut at {self.max_cell_chars} characters; substr gives the rest.")
        top.append(" | ".join(map(self._cell, result.columns)))
        room, lines = self.max_chars - len("\n".join(top)), []
        for row in result.rows:
            lines.append(" | ".join(map(self._cell, row)))
            room -= len(lines[-1]) + 1
            if room < 0 and len(lines) > 1:
                lines.pop()
                break
        if len(lines) != result.total:
            of = f" of {result.total}" if result.total else ""
            lines.append(f"Only the first {len(lines)} rows{of}. Narrow the query, or aggregate.")
        return "\n".join([*top, *(lines or ["No rows."])])

    def _is_long(self, value: object) -> bool:
        return isinstance(value, str) and len(value) > self.max_cell_chars

    def _cell(self, value: object) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, range):
            return f"<{len(value)} bytes>"
        text = f"{cell_text(value)[: self.max_cell_chars]}…" if self._is_long(value) else value
        return " ".join(cell_text(text).splitlines()).replace("|", r"\|")

    def _schema(self, wanted: str = "") -> str:
        """Describe the tables whose names hold `wanted`; with too many, give only their names."""
        tables = self._opened.schema()
        wanted = wanted.strip("\"'`").lower()
        names = (
            [name for name in tables if name.strip('"').lower() == wanted]
            or [name for name in tables if wanted in name.lower()]
            or list(tables)
        )
        described = "; ".join(tables[name] for name in names)
        if len(described) <= self.max_schema_chars or (wanted and len(names) == 1):
            return f"Tables: {described or 'none'}"
        listed = ", ".join(names)
        if len(listed) > self.max_schema_chars:
            listed = listed[: self.max_schema_chars].rpartition(", ")[0]
            listed += f" and others ({len(names)} in all; part of a name finds them)"
        return f"Send DESCRIBE <table> for its columns. Tables: {listed}"


def cell_text(value: object) -> str:
    """A value as text, without the noise of binary fractions."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def _bare(query: str) -> str:
    return _FENCE.sub("", query).strip().rstrip("; \n")


def _unavailable(error: QueryError) -> ToolException:
    return ToolException(f"{error} Tell the user the database is unavailable.")
