"""Open the database of threads and lessons, after checking that it is sound and is ours."""

import asyncio
import os
import random
import re
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from platformdirs import user_data_path

from reactgraph.cli.errors import CommandError, UsageError, as_usage_error, one_line
from reactgraph.cli.loop import entered, wait_for
from reactgraph.extras import require

# For each table that LangGraph makes, a column that another program's table would not have.
_TELLTALE_COLUMNS = {"checkpoints": "checkpoint_ns", "store": "prefix"}
_THREADS = (
    "SELECT thread_id FROM checkpoints WHERE checkpoint_ns = '' "
    "GROUP BY thread_id ORDER BY max(checkpoint_id) DESC"
)
_POSTGRES = "The PostgreSQL database"
_SETUP_TRIES = 5
_CONNECT_SECONDS = 10
_BUSY_SECONDS = 30
_WAY_OUT = "It was left untouched. Move it away, or choose another with --db."


@dataclass(frozen=True)
class Database:
    """
    Attributes:
        thread_ids: Lists the threads, the most recently used first.
        error_type: What its driver raises.
    """

    checkpointer: BaseCheckpointSaver[Any]
    store: BaseStore
    thread_ids: Callable[[], list[str]] = list
    name: str = ""
    error_type: type[Exception] = sqlite3.Error

    def explain(self, error: BaseException) -> str | None:
        """The cause with the database's name, if the error is the database's."""
        return _failure(self.name, error) if isinstance(error, self.error_type) else None


def _failure(name: str, error: BaseException) -> str:
    return f"{name} cannot be used: {one_line(error).rstrip('.')}."


def default_path() -> Path:
    folder = os.environ.get("REACTGRAPH_DATA") or user_data_path("reactgraph", appauthor=False)
    return Path(folder).expanduser() / "threads.db"


@contextmanager
def open_database(db: str | None, *, create: bool) -> Iterator[Database]:
    """`db` is a path, a PostgreSQL URL, or None for the file in the user's data folder."""
    if db and re.match(r"postgres(ql)?://", db):
        with as_usage_error():
            require("langgraph.checkpoint.postgres", "postgres")
        import psycopg

        try:
            with entered(_postgres(db)) as database:
                yield database
        except psycopg.Error as error:
            raise CommandError(_failure(_POSTGRES, error)) from error
        return
    if db and "://" in db:
        raise UsageError("--db takes the path of an SQLite file, or a postgresql:// URL.")
    path = (Path(db).expanduser() if db else default_path()).absolute()
    if path.is_dir():
        raise UsageError(f"--db takes a file, and {path} is a folder.")
    if not path.exists():
        if db and not create:
            raise UsageError(f"There is no database at {path}.")
        if not create:
            yield Database(InMemorySaver(), InMemoryStore())
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)  # conversations are private
    _check(path)
    try:
        with entered(_sqlite(path)) as database:
            yield database
    except sqlite3.Error as error:
        raise CommandError(_failure(f"The database {path}", error)) from error


def _check(path: Path) -> None:
    """Read only: opening a file for writing would change it before we knew whose it is."""
    # `immutable` makes no files beside it, but misreads a database that is being written.
    if not Path(f"{path}-wal").exists():
        with suppress(sqlite3.Error):
            return _inspect(path, "immutable=1")
    try:
        return _inspect(path, "mode=ro")
    except sqlite3.OperationalError as error:
        raise CommandError(f"The database {path} cannot be opened: {error}.") from error
    except sqlite3.Error as error:
        raise CommandError(f"The database {path} is damaged: {error}. {_WAY_OUT}") from error


def _inspect(path: Path, access: str) -> None:
    with path.open("rb") as file:
        # SQLite takes a file of one byte for an empty database, and overwrites it.
        if file.read(16) not in (b"", b"SQLite format 3\0"):
            raise CommandError(f"{path} is damaged, or is not a database. {_WAY_OUT}")
    with closing(sqlite3.connect(f"{path.as_uri()}?{access}", uri=True)) as connection:
        columns = connection.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table'"
        ).fetchall()
        if columns and (_clashes(columns) or ("checkpoints", "checkpoint_ns") not in columns):
            raise CommandError(f"{path} is another program's database. {_WAY_OUT}")
        (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])


def _clashes(columns: Iterable[tuple[str, str]]) -> bool:
    found = set(columns)
    return any(
        table in _TELLTALE_COLUMNS and (table, _TELLTALE_COLUMNS[table]) not in found
        for table, _ in found
    )


@asynccontextmanager
async def _sqlite(path: Path) -> AsyncIterator[Database]:
    import aiosqlite
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.store.sqlite.aio import AsyncSqliteStore

    async def thread_ids() -> list[str]:
        return [thread for (thread,) in await connection.execute_fetchall(_THREADS)]

    async with (
        aiosqlite.connect(path, timeout=_BUSY_SECONDS) as connection,
        aiosqlite.connect(path, timeout=_BUSY_SECONDS, isolation_level=None) as for_store,
    ):
        for each in (connection, for_store):
            await each.execute_fetchall("PRAGMA secure_delete = ON")  # or deleted text stays
        saver = AsyncSqliteSaver(connection)
        async with _set_up(saver, lambda: AsyncSqliteStore(for_store), sqlite3.Error) as store:
            yield Database(saver, store, lambda: wait_for(thread_ids()), f"The database {path}")


@asynccontextmanager
async def _postgres(url: str) -> AsyncIterator[Database]:
    import psycopg
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.store.postgres.aio import AsyncPostgresStore
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.rows import dict_row
    from psycopg_pool import AsyncConnectionPool

    try:
        settings: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, **conninfo_to_dict(url)}
    except psycopg.Error:  # its message quotes the URL, password and all
        raise UsageError("--db is not a valid URL: use postgresql://USER@HOST:PORT/NAME.") from None

    settings |= {"autocommit": True, "prepare_threshold": None, "row_factory": dict_row}
    # A pool, because a server outlives its connections.
    pool: Any = AsyncConnectionPool(
        kwargs=settings,
        min_size=1,
        max_size=4,
        check=AsyncConnectionPool.check_connection,
        open=False,
    )

    async def thread_ids() -> list[str]:
        async with pool.connection() as connection:
            return [row["thread_id"] async for row in await connection.execute(_THREADS)]

    # A pool would keep trying, and not say why it cannot connect.
    first: Any = await psycopg.AsyncConnection.connect(**settings)
    async with first as connection:
        cursor = await connection.execute(
            "SELECT table_name, column_name FROM information_schema.columns "
            "WHERE table_schema = current_schema()"
        )
        if _clashes((row["table_name"], row["column_name"]) for row in await cursor.fetchall()):
            raise CommandError(
                "Another program has a table named checkpoints or store in that database. "
                "It was left untouched. Choose another with --db."
            )
    async with pool:
        saver = AsyncPostgresSaver(pool)
        async with _set_up(saver, lambda: AsyncPostgresStore(pool), psycopg.Error) as store:
            yield Database(saver, store, lambda: wait_for(thread_ids()), _POSTGRES, psycopg.Error)


@asynccontextmanager
async def _set_up(
    saver: Any, make_store: Callable[[], Any], error_type: type[Exception]
) -> AsyncIterator[BaseStore]:
    # A store starts a task and has no `close`, and a pending task is reported at exit.
    others = asyncio.all_tasks()
    store = make_store()
    its_tasks = asyncio.all_tasks() - others
    try:
        for tries_left in reversed(range(_SETUP_TRIES)):
            try:
                await saver.setup()
                await store.setup()
                break
            except error_type:  # two first runs at once race to make the tables
                if not tries_left:
                    raise
                await asyncio.sleep(random.uniform(0.05, 0.3))
        yield store
    finally:
        for task in its_tasks:
            task.cancel()
