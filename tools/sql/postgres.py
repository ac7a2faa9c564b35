"""A PostgreSQL server."""

import math
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from reactgraph.extras import require
from reactgraph.tools.sql.base import (
    READ_ONLY,
    TOO_LARGE,
    TOO_SLOW,
    Database,
    DatabaseUnavailableError,
    Limits,
    QueryError,
    QueryResult,
    described,
    quoted,
)
from reactgraph.tools.sql.engine import MAX_VALUE_BYTES, take

SCHEME = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)

_COLUMNS = """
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
# A query can switch to any role that the login belongs to, so each of them counts.
_ROLE_THAT_REACHES_FILES = """
SELECT login.usename, role.rolname
FROM pg_catalog.pg_stat_get_activity(pg_catalog.pg_backend_pid()) session
JOIN pg_catalog.pg_user login ON login.usesysid = session.usesysid
JOIN pg_catalog.pg_roles role ON pg_catalog.pg_has_role(login.usesysid, role.oid, 'MEMBER')
WHERE role.rolsuper
   OR role.rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
   OR EXISTS (
        SELECT FROM pg_catalog.pg_proc
        WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'pg_stat_file',
                          'lo_import', 'lo_export', 'pg_file_write', 'pg_file_unlink')
          AND pg_catalog.has_function_privilege(role.oid, oid, 'EXECUTE'))
ORDER BY role.rolname != login.usename LIMIT 1
"""
_MAKE_A_READER = """\
The PostgreSQL role {login} is refused: as a superuser or through a grant{through}, its queries \
could reach the server's files. Make a role that may only read, and put it in the URL:
  CREATE ROLE reader LOGIN PASSWORD 'choose one';
  GRANT CONNECT ON DATABASE {database} TO reader;
  GRANT USAGE ON SCHEMA public TO reader;
  GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;"""
_SETTINGS = """
SELECT set_config('statement_timeout', %s, true), set_config('DateStyle', 'ISO', true),
       set_config('IntervalStyle', 'postgres', true)
"""
# The client cannot refuse a row before it has arrived, so the server fails on one that is too big.
_ROW_TOO_LARGE = "reactgraph: row too large"
_GUARDED = f"""
SELECT answer.*, CASE WHEN octet_length(ROW(answer.*)::text) > {MAX_VALUE_BYTES}
                 THEN ('{_ROW_TOO_LARGE}' || random())::int END
FROM ({{}}
) AS answer
"""
# Python has no months in a timedelta, and no infinite or BC dates.
_READ_AS_TEXT = ("interval", "date", "time", "timetz", "timestamp", "timestamptz")
_SECONDS_TO_STOP = 1
_SCHEMA_CHARS = 50_000_000


class Postgres(Database):
    dialect = "PostgreSQL"

    def __init__(self, url: str, timeout: float) -> None:
        self._url, self._timeout = url, timeout
        self.name = self.query("SELECT current_database()", Limits(100, seconds=timeout)).rows[0][0]

    def schema(self) -> dict[str, str]:
        return described(self.query(_COLUMNS, Limits(_SCHEMA_CHARS, seconds=self._timeout)).rows)

    def _query(self, text: str, limits: Limits) -> QueryResult:
        psycopg = require("psycopg", "postgres")
        with (
            closing(self._connect(limits.seconds)) as connection,  # Closed without a commit.
            _hanging_up(connection, limits.seconds + _SECONDS_TO_STOP) as hung_up,
        ):
            try:
                connection.read_only = True
                connection.execute(_SETTINGS, [str(math.ceil(limits.seconds * 1000))])
                _refuse_reach(connection)
                # The server declares a cursor for nothing but one query, so COPY, SET and COMMIT
                # fail here, and what passes is safe to put in brackets.
                with connection.cursor("checked") as cursor:
                    cursor.execute(text)
                    columns = [column.name for column in cursor.description or ()]
                stream = connection.cursor().stream(_GUARDED.format(text))
                with closing(stream):
                    return QueryResult(columns, *take((row[:-1] for row in stream), limits))
            except psycopg.Error as error:
                if hung_up.is_set() or isinstance(error, psycopg.errors.QueryCanceled):
                    raise QueryError(TOO_SLOW.format(limits.seconds)) from None
                cause = error.diag.message_primary or str(error)
                if _ROW_TOO_LARGE in cause:
                    raise QueryError(TOO_LARGE) from None
                refused = error.sqlstate in ("25006", "42601", "0A000", "42P11")
                advice = error.diag.message_hint or (READ_ONLY if refused else "")
                raise QueryError(f"{cause}. {advice}".strip()) from None

    def _connect(self, timeout: float) -> Any:
        psycopg, url = require("psycopg", "postgres"), self._url
        if url.count("@") > 1 and re.match(r"[^/]*//[^/?]*@[^/?]*@", url):
            raise DatabaseUnavailableError("Write @ as %40 in the URL's user name and password.")
        try:
            connection = psycopg.connect(
                SCHEME.sub("postgresql://", url, count=1),
                connect_timeout=math.ceil(timeout),
                client_encoding="UTF8",  # An SQL_ASCII database would send bytes.
            )
        except psycopg.Error as error:
            cause = _without_password(str(error), url).partition("\n")[0]
            raise DatabaseUnavailableError(f"Cannot connect to PostgreSQL: {cause}") from None
        for kind in _READ_AS_TEXT:
            connection.adapters.register_loader(kind, psycopg.types.string.TextLoader)
        return connection


def _refuse_reach(connection: Any) -> None:
    if found := connection.execute(_ROLE_THAT_REACHES_FILES).fetchone():
        login, role = found
        through = "" if role == login else f" (it is a member of {role})"
        database = quoted(connection.info.dbname)
        raise DatabaseUnavailableError(
            _MAKE_A_READER.format(login=login, through=through, database=database)
        )


@contextmanager
def _hanging_up(connection: Any, seconds: float) -> Iterator[threading.Event]:
    """Cut the connection after `seconds`: some functions never look at the server's timeout."""
    hung_up = threading.Event()
    with socket.socket(fileno=socket.dup(connection.fileno())) as line:

        def hang_up() -> None:
            hung_up.set()
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(seconds, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield hung_up
        finally:
            timer.cancel()


def _without_password(message: str, url: str) -> str:
    """Hide the password, and its parts: a malformed URL is quoted in pieces."""
    passwords = re.findall(r"://[^:/@]*:(.*)@", url) + re.findall(r"password=([^&]*)", url)
    parts = {part for password in passwords for part in (password, *re.split("[@/?:,]", password))}
    for secret in sorted(parts | set(map(unquote, parts)), key=len, reverse=True):
        if secret:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message
