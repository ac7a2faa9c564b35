"""Open a database by its path or URL."""

from pathlib import Path

from reactgraph.tools.sql.base import DEFAULT_TIMEOUT, Database, DatabaseUnavailableError
from reactgraph.tools.sql.data_files import Conventions, holds_tables, open_data_files
from reactgraph.tools.sql.postgres import SCHEME, Postgres
from reactgraph.tools.sql.sqlite import Sqlite


def open_database(
    location: str | Path, timeout: float = DEFAULT_TIMEOUT, conventions: Conventions | None = None
) -> Database:
    """Open data files, an SQLite file or a PostgreSQL URL, or raise DatabaseUnavailableError."""
    if SCHEME.match(str(location)):
        return Postgres(str(location), timeout)
    name = str(location).removeprefix("sqlite:///")
    if "://" in name or "password=" in name:
        raise DatabaseUnavailableError(
            "Give a CSV, Excel, Parquet or SQLite file, a folder, or a postgresql:// URL."
        )
    path = Path(name).expanduser().absolute()
    if holds_tables(path):
        return open_data_files(path, conventions or Conventions())
    return Sqlite(path, timeout)
