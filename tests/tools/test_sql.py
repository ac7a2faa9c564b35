# ruff: noqa: F811
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlsplit

import psycopg
import pytest
from langchain_core.tools import ToolException

from reactgraph import Attempt
from reactgraph.evaluators import SqlRuns
from reactgraph.tools import Sql
from reactgraph.tools.sql import QueryError

from support.postgres import postgres_reader, postgres_url  # noqa: F401

SHOP = """
CREATE TABLE people (id integer PRIMARY KEY, name text);
CREATE TABLE "order" (buyer integer REFERENCES people, "net total" real);
INSERT INTO people VALUES (1, 'Ann'), (2, '小明'), (3, NULL);
INSERT INTO "order" VALUES (1, 2.5);
"""
SCHEMA = '"order"(buyer integer -> people, "net total" real); people(id integer, name text)'
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def sqlite_file(tmp_path):
    path = tmp_path / "shop #1?.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(SHOP)
    return path


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        return request.getfixturevalue("sqlite_file")
    url = request.getfixturevalue("postgres_url")
    with psycopg.connect(url) as connection:
        connection.execute(SHOP)
    return request.getfixturevalue("postgres_reader")


def test_returns_a_compact_table(database):
    tool = Sql(database, max_rows=3)
    source, *lines = tool.invoke("```sql\nSELECT * FROM people ORDER BY id;\n```").splitlines()
    assert source.strip("[]") in str(database)
    assert lines == ["id | name", "1 | Ann", "2 | 小明", "3 | NULL"]
    assert tool.invoke("SELECT name FROM people WHERE name LIKE '%z%'").endswith("No rows.")
    assert tool.invoke("SELECT 'a|b\nc' AS x").endswith("x\na\\|b c")


def test_schema_is_discoverable(database):
    tool = Sql(database)
    assert tool.description.endswith(SCHEMA)
    assert tool.invoke("SHOW TABLES") == tool.invoke("") == f"Tables: {SCHEMA}"
    with pytest.raises(ToolException, match=r"people\(id integer"):
        tool.invoke("SELECT * FROM customers")

    brief = Sql(database, max_schema_chars=20)
    assert brief.description.endswith('DESCRIBE <table> for its columns. Tables: "order", people')
    assert brief.invoke("DESCRIBE People") == "Tables: people(id integer, name text)"


def test_nothing_can_be_written(database, tmp_path):
    tool = Sql(database)
    for query in [
        "DELETE FROM people WHERE id = 3",
        "DROP TABLE people",
        "CREATE TEMP TABLE notes (a text)",
        "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM people WHERE id = 3; COMMIT",
        "WITH gone AS (DELETE FROM people WHERE id = 3 RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM people",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "PRAGMA query_only = OFF",
        f"VACUUM INTO '{tmp_path}/new.db'",
        f"ATTACH '{tmp_path}/new.db' AS other",
        "COPY people TO STDOUT",
        "SELECT 1\0; DELETE FROM people",
    ]:
        with pytest.raises(ToolException):
            tool.invoke(query)
    assert tool.invoke("SELECT count(*) FROM people; -- all").endswith("\n3")
    assert not (tmp_path / "new.db").exists()
    with pytest.raises(ToolException, match="read-only"):
        tool.invoke("UPDATE people SET name = 'x'")
    assert tool.invoke("SELECT 'DROP TABLE people' AS words").endswith("DROP TABLE people")


def test_postgres_function_cannot_write(postgres_url, postgres_reader):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE SEQUENCE tickets; GRANT ALL ON tickets TO PUBLIC")
    with pytest.raises(ToolException, match="read-only transaction"):
        Sql(postgres_reader).invoke("SELECT nextval('tickets')")


@pytest.mark.parametrize(
    "grant",
    [
        "ALTER ROLE {} SUPERUSER",
        "ALTER ROLE {0} NOINHERIT; GRANT pg_write_server_files TO {0}",
        "GRANT EXECUTE ON FUNCTION pg_read_file(text) TO {}",
    ],
)
def test_a_role_that_reaches_the_servers_files_is_refused(postgres_url, postgres_reader, grant):
    tool = Sql(postgres_reader)
    with psycopg.connect(postgres_url) as connection:
        connection.execute(grant.format(urlsplit(postgres_reader).username))
    with pytest.raises(ToolException, match="is refused"):
        tool.invoke("SELECT 1")
    for opener in (Sql, SqlRuns):
        with pytest.raises(ValueError, match=r"(?s)superuser.*CREATE ROLE reader"):
            opener(f"{postgres_reader}?options=-crole%3Dpg_read_all_data")


def test_postgres_values_keep_their_meaning(postgres_reader):
    query = (
        "SELECT age(date '2024-03-01', date '1990-01-15'), 'infinity'::date, date '0044-03-15 BC'"
    )
    shown = Sql(postgres_reader).invoke(query)
    assert shown.endswith("34 years 1 mon 17 days | infinity | 0044-03-15 BC")
    query = "SELECT interval '26 hours', date '2026-01-02', timestamptz '2026-01-02 03:04:05.5+01'"
    row = timedelta(hours=26), date(2026, 1, 2), datetime(2026, 1, 2, 2, 4, 5, 500_000, UTC)
    assert SqlRuns(postgres_reader, [row])(Attempt("When?", query)).passed


def test_postgres_in_sql_ascii_gives_text(postgres_url, postgres_reader):
    name = f"{urlsplit(postgres_url).path[1:]}_ascii"
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
        try:
            tool = Sql(urlsplit(postgres_reader)._replace(path=name).geturl())
            assert tool.invoke("SELECT 'Zoë'").endswith("\nZoë")
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_result_is_bounded_and_says_what_is_left_out(database):
    shown = Sql(database, max_rows=2).invoke(ENDLESS + "SELECT i FROM n")
    assert shown.endswith("i\n1\n2\nOnly the first 2 rows. Narrow the query, or aggregate.")
    tool = Sql(database)
    assert tool.invoke(ENDLESS + "SELECT i FROM n LIMIT 500").endswith("\n500")
    *_, last, notice = (shown := tool.invoke(ENDLESS + "SELECT i FROM n LIMIT 2500")).splitlines()
    assert notice.startswith(f"Only the first {last} rows of 2500.")
    assert len(shown) < 8000


def test_time_and_large_values_are_bounded(database):
    is_file = "://" not in str(database)
    tool = Sql(database, timeout=0.3)
    one_slow_function = (
        "SELECT instr(printf('%.*c', 4000000, 'a'), printf('%.*c', 999999, 'a') || 'b')"
    )
    for query in (ENDLESS + "SELECT count(*) FROM n", *[one_slow_function] * is_file):
        with pytest.raises(ToolException, match=r"over 0\.3 seconds"):
            tool.invoke(query)
    with pytest.raises(ToolException, match=r"too big|too much memory"):
        Sql(database).invoke(f"SELECT {'zeroblob(' if is_file else 'lpad(chr(97), '}11000000)")


def test_a_wrong_name_in_double_quotes_is_an_error(database):
    tool = Sql(database)
    with pytest.raises(ToolException, match="nettotal"):
        tool.invoke('SELECT sum("nettotal") FROM "order"')
    query = """SELECT sum("net total") AS "a ""b"" `c`", '"d"' /* it's "e" */ FROM "order" """
    assert 'a "b" `c`' in (shown := tool.invoke(query))
    assert shown.endswith('2.5 | "d"')


def test_sqlite_oddities(sqlite_file):
    with closing(sqlite3.connect(sqlite_file)) as connection:
        connection.executescript(
            "CREATE VIEW broken AS SELECT * FROM gone; CREATE VIRTUAL TABLE notes USING fts5(body);"
            "INSERT INTO notes VALUES ('red kettle')"
        )
    tool = Sql(f"sqlite:///{sqlite_file}", max_cell_chars=10)
    assert "people(id" in tool.description
    assert tool.invoke("SELECT body FROM notes('kettle')").endswith("red kettle")
    assert tool.invoke("SELECT x'0102', 0.1 + 0.2, 'abcdefghijk'").endswith(
        "<2 bytes> | 0.3 | abcdefghij…"
    )
    sqlite_file.unlink()
    with pytest.raises(ToolException, match="unavailable"):
        tool.invoke("SELECT 1")


def test_wrong_database_raises_at_construction(tmp_path):
    with pytest.raises(ValueError, match="No such SQLite file"):
        Sql(tmp_path / "missing.db")
    assert not (tmp_path / "missing.db").exists()
    (tmp_path / "notes.db").write_text("not a database, only some notes")
    with pytest.raises(ValueError, match="not a database"):
        Sql(tmp_path / "notes.db")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@{server}/shop",
        "postgresql+psycopg://ann:hunter2%zz@{server}/shop",
        "postgresql://ann:x@hunter2@{server}/shop",
        "postgresql://{server}/shop?password=hunter2%zz",
        "mysql://ann:hunter2@{server}/shop",
    ],
)
def test_errors_hold_no_password(url):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(QueryError) as error:
            Sql(url.format(server=f"127.0.0.1:{unused.getsockname()[1]}"))
    assert "hunter2" not in str(error.value)


def test_tool_does_not_show_its_url(postgres_reader):
    tool = Sql(postgres_reader)
    assert "://" not in f"{tool!r} {tool.model_dump()} {tool.invoke('SELECT 1')}"
