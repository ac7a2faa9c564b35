"""An SQLite file."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from reactgraph.tools.sql.base import (
    Database,
    DatabaseUnavailableError,
    Limits,
    QueryError,
    QueryResult,
    described,
)
from reactgraph.tools.sql.engine import connect_sqlite
from reactgraph.tools.sql.process import EngineProcess

_COLUMNS = """
SELECT '"' || replace(t.name, '"', '""') || '"', '"' || replace(c.name, '"', '""') || '"', c.type,
       (SELECT "table" FROM pragma_foreign_key_list(t.name) WHERE "from" = c.name)
FROM sqlite_master t, pragma_table_xinfo(t.name) c
WHERE t.name = ? AND c.hidden != 1 ORDER BY c.cid
"""
_QUOTED_OR_COMMENT = re.compile(
    r"""'[^']*'?|`[^`]*`?|\[[^\]]*\]?|--[^\n]*|/\*.*?(?:\*/|\Z)|"((?:[^"]|"")*+)\"""", re.DOTALL
)


class Sqlite(Database):
    dialect = "SQLite"

    def __init__(self, path: Path, timeout: float) -> None:
        self.name, self._path, self._timeout = path.name, path, timeout
        self._connect().close()

    def _query(self, text: str, limits: Limits) -> QueryResult:
        self._connect().close()
        strict = _QUOTED_OR_COMMENT.sub(_in_backticks, text)
        with closing(EngineProcess("sqlite")) as process:
            try:
                columns, rows, total = process.call(
                    "query_sqlite", self._uri(), strict, tuple(limits), seconds=limits.seconds
                )
            except QueryError as error:
                unknown = re.fullmatch(r"no such column: (.*)\.", str(error))
                if unknown and f'"{unknown[1]}"' in text:
                    raise QueryError(f"{error} Text goes in 'single quotes'.") from None
                raise
        if "`" not in text and strict != text:
            columns = [name.replace("`", '"') for name in columns]
        return QueryResult(columns, rows, total)

    def schema(self) -> dict[str, str]:
        rows: list[tuple[Any, ...]] = []
        with closing(self._connect()) as connection:
            tables = connection.execute(
                "SELECT name FROM sqlite_master"
                " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
            )
            for table in tables.fetchall():
                # One broken view, or a table that needs an extension, must not hide the others.
                with suppress(sqlite3.OperationalError):
                    for name, column, *rest in connection.execute(_COLUMNS, table).fetchall():
                        rows.append((_bare(name, connection), _bare(column, connection), *rest))
        return described(rows)

    def _uri(self) -> str:
        return self._path.resolve().as_uri()

    def _connect(self) -> sqlite3.Connection:
        if not self._path.is_file():
            raise DatabaseUnavailableError(f"No such SQLite file or folder: {self._path}")
        try:
            return connect_sqlite(self._uri(), self._timeout)
        except sqlite3.Error as error:
            raise DatabaseUnavailableError(f"Cannot open {self._path}: {error}.") from None


def _in_backticks(match: re.Match[str]) -> str:
    """SQLite reads an unknown name in double quotes as a string, but never one in backticks."""
    if match[1] is None:
        return match[0]
    return "`" + match[1].replace('""', '"').replace("`", "``") + "`"


def _bare(quoted: str, connection: sqlite3.Connection) -> str:
    """Drop the quotes from a name that SQLite accepts without them."""
    name = quoted[1:-1]
    if name.isidentifier():
        with suppress(sqlite3.Error):
            connection.execute(f"SELECT {name} FROM (SELECT 1 AS {name})")
            return name
    return quoted
