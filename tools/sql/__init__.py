"""Read-only SQL on an SQLite file or a PostgreSQL server."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, PositiveFloat, PositiveInt, PrivateAttr, SecretStr

from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.sql.databases import (
    DEFAULT_TIMEOUT,
    DatabaseUnavailableError,
    QueryError,
    QueryResult,
    is_postgres,
    read_schema,
    run_query,
    sqlite_path,
)

__all__ = ["DatabaseUnavailableError", "QueryError", "QueryResult", "Sql", "run_query"]

logger = logging.getLogger(__name__)

# The ways in which models ask for a schema, in any dialect.
_SCHEMA_REQUEST = re.compile(
    r"(?:\.?schema|\.?tables|show\s+tables|describe|desc|\\dt?)(?:\s+(.+))?|", re.IGNORECASE
)
_UNKNOWN_NAME = re.compile("no such (?:table|column)|does not exist")
_FENCE = re.compile(r"\A\s*```(?:sql\w*|postgres\w*)?|```\s*\Z", re.IGNORECASE)


class _Arguments(BaseModel):
    query: str


class Sql(ReadOnlyTool):
    """The schema goes in the description when it is short, which saves the model a step."""

    name: str = "sql"
    description: str = ""
    args_schema: ArgsSchema | None = _Arguments

    database: SecretStr
    max_rows: PositiveInt = 50
    max_cell_chars: PositiveInt = 300
    max_schema_chars: PositiveInt = 1500
    timeout: PositiveFloat = DEFAULT_TIMEOUT

    _source: str = PrivateAttr()

    def __init__(self, database: str | Path, **settings: Any) -> None:
        location = str(database) if is_postgres(database) else str(sqlite_path(database).absolute())
        settings["database"] = SecretStr(location)
        super().__init__(**settings)
        if is_postgres(location):
            about = "SELECT current_database(), current_setting('is_superuser')"
            self._source, superuser = run_query(location, about, timeout=self.timeout).rows[0]
            if superuser == "on":
                logger.warning(
                    "The sql tool is connected as a PostgreSQL superuser, whose queries can read "
                    "and write the server's files. Use a role that may only SELECT."
                )
        else:
            self._source = Path(location).name
        dialect = "PostgreSQL" if is_postgres(location) else "SQLite"
        overview = self._schema()
        self.description = self.description or f"Run one {dialect} SELECT query. {overview}"

    def _run(self, query: str) -> str:
        query = _FENCE.sub("", query).strip().rstrip("; \n")
        try:
            if request := _SCHEMA_REQUEST.fullmatch(query):
                return self._schema(request[1] or "")
            return self._table(query)
        except DatabaseUnavailableError as error:
            raise ToolException(f"{error} Tell the user the database is unavailable.") from None
        except QueryError as error:
            raise ToolException(str(error)) from None

    def _table(self, query: str) -> str:
        database = self.database.get_secret_value()
        try:
            result = run_query(database, query, max_rows=self.max_rows, timeout=self.timeout)
        except QueryError as error:
            if _UNKNOWN_NAME.search(str(error)) and type(error) is QueryError:
                raise QueryError(f"{error} Fix the query. {self._schema()}") from None
            raise
        lines = [" | ".join(map(self._cell, row)) for row in (result.columns, *result.rows)]
        if result.truncated:
            lines.append(f"Only the first {self.max_rows} rows. Narrow the query, or aggregate.")
        elif not result.rows:
            lines.append("No rows.")
        return "\n".join([f"[{self._source}]", *lines])

    def _cell(self, value: object) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            return f"<{len(value)} bytes>"
        if isinstance(value, dict | list):
            value = json.dumps(value, ensure_ascii=False, default=str)
        text = f"{value:.15g}" if isinstance(value, float) else str(value)
        shown = " ".join(text[: self.max_cell_chars].splitlines()).replace("|", r"\|")
        return f"{shown}…" if len(text) > self.max_cell_chars else shown

    def _schema(self, wanted: str = "") -> str:
        """Describe the tables whose names hold `wanted`; with too many, give only their names."""
        tables = read_schema(self.database.get_secret_value(), timeout=self.timeout)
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
