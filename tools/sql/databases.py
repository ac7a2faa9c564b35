"""Read-only access to SQLite files and PostgreSQL servers. The database enforces it."""

import math
import re
import sqlite3
import time
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from reactgraph.extras import require

DEFAULT_TIMEOUT = 10.0
_POSTGRES_SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_READ_ONLY = "The database is read-only. Send one SELECT statement."
_TOO_SLOW = "The query took over {:g} seconds. Narrow it with WHERE or LIMIT."
_MAX_VALUE_BYTES = 10_000_000
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "foreign_key_list"),
    *("index_list", "index_info", "data_version"),
}

# Both give: table, column, type, the table that the column refers to.
_SQLITE_COLUMNS = """
SELECT '"' || replace(t.name, '"', '""') || '"', '"' || replace(c.name, '"', '""') || '"', c.type,
       (SELECT "table" FROM pragma_foreign_key_list(t.name) WHERE "from" = c.name)
FROM sqlite_master t, pragma_table_xinfo(t.name) c
WHERE t.name = ? AND c.hidden != 1 ORDER BY c.cid
"""
_POSTGRES_COLUMNS = """
SELECT t.oid::regclass::text, quote_ident(c.attname), format_type(c.atttypid, NULL),
       (SELECT min(confrelid::regclass::text) FROM pg_constraint
        WHERE conrelid = t.oid AND contype = 'f' AND c.attnum = ANY(conkey))
FROM pg_class t
JOIN pg_namespace n ON n.oid = t.relnamespace
JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0 AND NOT c.attisdropped
WHERE t.relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT t.relispartition
  AND n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
  AND has_column_privilege(t.oid, c.attnum, 'SELECT')
ORDER BY 1, c.attnum
"""


class QueryError(ValueError):
    """A query failed. The message never holds a password."""


class DatabaseUnavailableError(QueryError):
    """The database could not be opened, whatever the query."""


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[tuple[Any, ...]]
    truncated: bool


def is_postgres(database: str | Path) -> bool:
    return bool(_POSTGRES_SCHEME.match(str(database)))


def run_query(
    database: str | Path,
    query: str,
    *,
    max_rows: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> QueryResult:
    """Run one reading statement on an SQLite file or a PostgreSQL URL, or raise QueryError."""
    if "\0" in query:
        raise QueryError("The query holds a NUL character. Remove it.")
    limit = None if max_rows is None else max_rows + 1
    if is_postgres(database):
        columns, rows = _query_postgres(str(database), query, limit, timeout)
    else:
        columns, rows = _query_sqlite(sqlite_path(database), query, limit, timeout)
    return QueryResult(columns, rows[:max_rows], len(rows) == limit)


def read_schema(database: str | Path, *, timeout: float = DEFAULT_TIMEOUT) -> dict[str, str]:
    """Map each table and view to a line such as `orders(id integer, buyer integer -> people)`."""
    if is_postgres(database):
        rows = run_query(database, _POSTGRES_COLUMNS, timeout=timeout).rows
    else:
        rows = _sqlite_columns(sqlite_path(database), timeout)
    tables: dict[str, list[str]] = {}
    for table, column, kind, target in rows:
        described = f"{column} {kind.lower()}".strip() + (f" -> {target}" if target else "")
        tables.setdefault(table, []).append(described)
    return {table: f"{table}({', '.join(columns)})" for table, columns in tables.items()}


def sqlite_path(database: str | Path) -> Path:
    location = str(database).removeprefix("sqlite:///")
    if "://" in location or "password=" in location:
        raise DatabaseUnavailableError("Give the path of an SQLite file, or a postgresql:// URL.")
    return Path(location).expanduser()


def _open_sqlite(path: Path, timeout: float) -> sqlite3.Connection:
    if not path.is_file():
        raise DatabaseUnavailableError(f"No such SQLite file: {path}")
    connection = None
    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", timeout, uri=True)
        connection.execute("PRAGMA query_only = ON")
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 0")
    except sqlite3.Error as error:
        if connection:
            connection.close()
        raise DatabaseUnavailableError(f"Cannot open {path}: {error}.") from None
    deadline = time.monotonic() + timeout
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
    connection.set_authorizer(_authorize)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    # Read-only mode alone still lets ATTACH and VACUUM INTO create other files.
    changes_setting = action == sqlite3.SQLITE_PRAGMA and (
        (subject or "").lower() not in _READING_PRAGMAS
    )
    denied = action == sqlite3.SQLITE_ATTACH or changes_setting
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def _query_sqlite(
    path: Path, query: str, limit: int | None, timeout: float
) -> tuple[list[str], list[tuple[Any, ...]]]:
    with closing(_open_sqlite(path, timeout)) as connection:
        try:
            cursor = connection.execute(query)
            if cursor.description is None:
                raise QueryError(_READ_ONLY)
            return [column[0] for column in cursor.description], list(islice(cursor, limit))
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise QueryError(_TOO_SLOW.format(timeout)) from None
            if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_AUTH):
                raise QueryError(_READ_ONLY) from None
            raise QueryError(f"{str(error).rstrip('.')}.") from None


def _sqlite_columns(path: Path, timeout: float) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = []
    with closing(_open_sqlite(path, timeout)) as connection:

        def bare(quoted: str) -> str:
            """Drop the quotes from a name that SQLite accepts without them."""
            name = quoted[1:-1]
            if name.isidentifier():
                with suppress(sqlite3.Error):
                    connection.execute(f"SELECT {name} FROM (SELECT 1 AS {name})")
                    return name
            return quoted

        tables = connection.execute(
            "SELECT name FROM sqlite_master"
            " WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )
        for table in tables.fetchall():
            # One broken view, or a table that needs an extension, must not hide the others.
            with suppress(sqlite3.OperationalError):
                for name, column, *rest in connection.execute(_SQLITE_COLUMNS, table).fetchall():
                    rows.append((bare(name), bare(column), *rest))
    return rows


def _query_postgres(
    url: str, query: str, limit: int | None, timeout: float
) -> tuple[list[str], list[tuple[Any, ...]]]:
    psycopg = require("psycopg", "postgres")
    if url.count("@") > 1 and re.match(r"[^/]*//[^/?]*@[^/?]*@", url):
        raise DatabaseUnavailableError("Write @ as %40 in the URL's user name and password.")
    try:
        connection = psycopg.connect(
            _POSTGRES_SCHEME.sub("postgresql://", url, count=1), connect_timeout=math.ceil(timeout)
        )
    except psycopg.Error as error:
        cause = _without_password(str(error), url).partition("\n")[0]
        raise DatabaseUnavailableError(f"Cannot connect to PostgreSQL: {cause}") from None
    with closing(connection):  # Closed without a commit.
        try:
            connection.read_only = True
            milliseconds = str(math.ceil(timeout * 1000))
            connection.execute("SELECT set_config('statement_timeout', %s, true)", [milliseconds])
            # The server declares a cursor for nothing but one query, so COPY, SET and COMMIT
            # cannot run, and it sends only the rows asked for.
            with connection.cursor("answer") as cursor:
                cursor.execute(query)
                rows = cursor.fetchall() if limit is None else cursor.fetchmany(limit)
                return [column.name for column in cursor.description or ()], rows
        except psycopg.errors.QueryCanceled:
            raise QueryError(_TOO_SLOW.format(timeout)) from None
        except psycopg.Error as error:
            cause = error.diag.message_primary or str(error)
            refused = error.sqlstate in ("25006", "42601", "0A000", "42P11")
            advice = error.diag.message_hint or (_READ_ONLY if refused else "")
            raise QueryError(f"{cause}. {advice}".strip()) from None


def _without_password(message: str, url: str) -> str:
    """Hide the password, and its parts: a malformed URL is quoted in pieces."""
    passwords = re.findall(r"://[^:/@]*:(.*)@", url) + re.findall(r"password=([^&]*)", url)
    parts = {part for password in passwords for part in (password, *re.split("[@/?:,]", password))}
    for secret in sorted(parts | set(map(unquote, parts)), key=len, reverse=True):
        if secret:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
