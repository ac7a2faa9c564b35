"""The program that runs SQLite and DuckDB queries, in a process of its own.

Neither can be stopped inside one slow or greedy function, but a process can. To start quickly,
this file imports nothing from reactgraph.
"""

import os
import pickle
import re
import signal
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

EXIT_TOO_SLOW, EXIT_TOO_LARGE = 3, 4
MAX_VALUE_BYTES = 10_000_000
_MAX_SQLITE_BYTES = 200_000_000
_MAX_QUERY_BYTES = 2_000_000_000
_SECONDS_TO_STOP = 0.5
_SECONDS_TO_COUNT = 0.3
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "foreign_key_list"),
    *("index_list", "index_info", "data_version"),
}
# DuckDB's other table functions read files, change settings or run a string as SQL.
_TABLE_FUNCTIONS = {
    *("range", "generate_series", "unnest", "repeat", "json_each", "json_tree", "summary"),
    *("histogram", "histogram_values", "pragma_table_info"),
    *("duckdb_tables", "duckdb_columns", "duckdb_views"),
}
_PLAIN_TYPES = re.compile(r"U?[A-Z]*INT(EGER)?|DOUBLE|DECIMAL\([\d, ]+\)|BOOLEAN|VARCHAR|BLOB")

Rows = list[tuple[Any, ...]]
Result = tuple[list[str], Rows, int | None]
Limits = tuple[int, int | None, int | None, float]


class RefusedError(Exception):
    """Its argument names a cause that the caller words: "write", "slow" or "large"."""


def take(source: Iterable[tuple[Any, ...]], limits: Limits) -> tuple[Rows, int | None]:
    """Keep rows until a limit is reached, then count the others for a moment."""
    chars, most_rows, cell_chars, _ = limits
    remaining = iter(source)
    rows: Rows = []
    for row in remaining:
        if chars <= 0 or len(rows) == most_rows:
            break
        if cell_chars:
            row = tuple(_clipped(value, cell_chars) for value in row)
        chars -= sum(len(v) + 1 if isinstance(v, str | bytes) else len(str(v)) + 1 for v in row)
        rows.append(row)
    else:
        return rows, len(rows)
    total, deadline = len(rows) + 1, time.monotonic() + min(_SECONDS_TO_COUNT, limits[3] / 4)
    for _ in remaining:
        total += 1
        if time.monotonic() > deadline:
            return rows, None
    return rows, total


def _clipped(value: object, chars: int) -> object:
    """One character past the limit is kept, to show that there were more."""
    if isinstance(value, bytes):
        return range(len(value))  # stands for its length
    if isinstance(value, dict | list):
        import json

        value = json.dumps(value, ensure_ascii=False, default=str)
    return value[: chars + 1] if isinstance(value, str) else value


def connect_sqlite(uri: str, timeout: float, *, heap_bytes: int = 0) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{uri}?mode=ro", timeout, uri=True)
    try:
        connection.execute("PRAGMA query_only = ON")
        connection.execute("SELECT 1 FROM sqlite_master LIMIT 0")
        if heap_bytes:  # This holds for the whole process.
            connection.execute(f"PRAGMA hard_heap_limit = {heap_bytes}")
    except sqlite3.Error:
        connection.close()
        raise
    connection.set_authorizer(_authorize)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    # Read-only mode alone still lets ATTACH and VACUUM INTO create other files.
    changes_setting = action == sqlite3.SQLITE_PRAGMA and (
        (subject or "").lower() not in _READING_PRAGMAS
    )
    denied = action == sqlite3.SQLITE_ATTACH or changes_setting
    return sqlite3.SQLITE_DENY if denied else sqlite3.SQLITE_OK


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


@contextmanager
def _watched(seconds: float, interrupt: Callable[[], object], most_bytes: int) -> Iterator[None]:
    """Interrupt a query at its deadline. End the process if that fails, or memory runs away."""
    done, deadline = threading.Event(), time.monotonic() + seconds

    def watch() -> None:
        while not done.wait(0.02):
            if _peak_bytes() > most_bytes:
                os._exit(EXIT_TOO_LARGE)
            if time.monotonic() > deadline + _SECONDS_TO_STOP:
                os._exit(EXIT_TOO_SLOW)
            if time.monotonic() > deadline:
                interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def query_sqlite(uri: str, query: str, limits: Limits) -> Result:
    with (
        closing(connect_sqlite(uri, limits[3], heap_bytes=_MAX_SQLITE_BYTES)) as connection,
        _watched(limits[3], connection.interrupt, _peak_bytes() + _MAX_QUERY_BYTES),
    ):
        try:
            cursor = connection.execute(query)
            if cursor.description is None:
                raise RefusedError("write")
            return [column[0] for column in cursor.description], *take(cursor, limits)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise RefusedError("slow") from None
            if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_AUTH):
                raise RefusedError("write") from None
            raise


class _DuckDb:
    """Tables in memory: filled through `execute`, then locked, then queried."""

    def __init__(self) -> None:
        import duckdb

        self.duckdb = duckdb
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": "",
            }
        )
        self.connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        self.most_bytes = 0

    def execute(self, statement: str) -> Rows:
        return self.connection.execute(statement).fetchall()

    def lock(self) -> None:
        self.most_bytes = 2 * _peak_bytes() + _MAX_QUERY_BYTES
        self.execute("SET enable_external_access = false; SET lock_configuration = true")

    def query(self, query: str, limits: Limits) -> Result:
        self.execute("BEGIN TRANSACTION READ ONLY")
        try:
            with _watched(limits[3], self.connection.interrupt, self.most_bytes):
                kinds = [each.type.name for each in self.connection.extract_statements(query)]
                is_pivot = kinds == ["MULTI"]
                if kinds != ["SELECT"] and not is_pivot:
                    raise RefusedError("write")
                self._check_functions(query)
                relation = self.connection.sql(query)
                if relation is None:
                    raise RefusedError("write")
                cells = (_plain(f"#{at}", str(kind)) for at, kind in enumerate(relation.types, 1))
                plain = relation.project(", ".join(cells))
                if is_pivot:  # It has no SQL of its own to stream from.
                    return relation.columns, *take(plain.iter_rows(), limits)
                stream = self.connection.execute(plain.sql_query())
                return relation.columns, *take(iter(stream.fetchone, None), limits)
        except self.duckdb.InterruptException:
            raise RefusedError("slow") from None
        except self.duckdb.OutOfMemoryException:
            raise RefusedError("large") from None
        finally:
            self.execute("ROLLBACK")

    def _check_functions(self, query: str) -> None:
        # The list of functions is slow to make, and most queries plainly need none of them.
        text = query.replace("'", "''")
        [(tree,)] = self.execute(f"SELECT json_serialize_sql('{text}')")
        if tree.startswith('{"error":false') and "TABLE_FUNCTION" not in tree:
            return
        functions = "SELECT function_name FROM duckdb_functions() WHERE function_type ^@ 'table'"
        refused = {name for (name,) in self.execute(functions)} - _TABLE_FUNCTIONS
        data = query.encode()
        starts = [start for start, _ in self.duckdb.tokenize(query)]
        name = ""
        for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
            token = data[start:end].decode(errors="replace")
            if token.startswith("(") and name in refused:
                raise ValueError(f"{name}() is not available. A query can read only the tables.")
            if not token.startswith(("--", "/*")):
                word = re.match(r"""["']?(\w*)""", token)
                name = word[1].lower() if word else ""


def _plain(cell: str, kind: str) -> str:
    """As Python objects, months would become 30 days and infinity the year 9999."""
    if kind == "FLOAT":
        return f"{cell}::VARCHAR::DOUBLE"  # 0.1, not 0.10000000149
    return cell if _PLAIN_TYPES.fullmatch(kind) else f"{cell}::VARCHAR"


def _serve() -> None:
    """Answer each (method, arguments) on standard input with (fault, value)."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.path[:], kind = pickle.load(sys.stdin.buffer)
    target = _DuckDb() if kind == "duckdb" else sys.modules[__name__]
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        method, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = "", getattr(target, method)(*arguments)
        except RefusedError as error:
            reply = str(error), None
        except MemoryError:
            reply = "large", None
        except Exception as error:
            reply = "error", str(error)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
