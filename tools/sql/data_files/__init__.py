"""CSV files, workbooks and Parquet files as the tables of a DuckDB database in memory."""

import logging
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakValueDictionary

from reactgraph.extras import require
from reactgraph.files.rows import Table
from reactgraph.files.tables import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    place,
    read_tables,
)
from reactgraph.files.text import TextFileError
from reactgraph.tools.sql.base import (
    Database,
    DatabaseUnavailableError,
    Limits,
    QueryError,
    QueryResult,
    quoted,
)
from reactgraph.tools.sql.data_files.columns import Conventions
from reactgraph.tools.sql.data_files.describing import Describer
from reactgraph.tools.sql.data_files.loading import Loaded, Loader
from reactgraph.tools.sql.process import EngineProcess

__all__ = ["Conventions", "holds_tables", "open_data_files"]

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 500_000_000
_IN_A_FOLDER = (*TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet", ".jsonl", ".ndjson")
_ALONE = (*_IN_A_FOLDER, *JSON_SUFFIXES, ".txt", ".tab")
_OTHER_SPREADSHEETS = (".xlsb", ".numbers")
_LONGEST_NAME = 40
_SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")

_open: WeakValueDictionary[tuple[Path, Conventions], "DataFiles"] = WeakValueDictionary()


def holds_tables(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*_ALONE, *_OTHER_SPREADSHEETS)


def open_data_files(path: Path, conventions: Conventions) -> "DataFiles":
    """Tools on the same files share one copy of the tables."""
    files = _open.get((path, conventions)) or DataFiles(path, conventions)
    files.schema()
    _open[path, conventions] = files
    return files


class DataFiles(Database):
    """The files are read again when one of them has changed."""

    dialect = "DuckDB"

    def __init__(self, path: Path, conventions: Conventions) -> None:
        if find_spec("duckdb") is None:  # Only the engine's process imports it.
            require("duckdb", "data")
        self.name, self._path, self._conventions = path.name, path, conventions
        self._lock = threading.Lock()
        self._process: EngineProcess | None = None
        self._versions: list[tuple[Path, int, int]] = []
        self._schema: dict[str, str] = {}
        self._tables: dict[str, Loaded] = {}
        self._left_out: list[str] = []
        self._told: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return open_data_files, (self._path, self._conventions)

    def schema(self) -> dict[str, str]:
        with self._lock:
            self._current()
            return self._schema

    def doubts(self, query: str) -> list[str]:
        words = query.lower()
        takes_all = bool(re.search(r"(?<!\()\*|^\s*(from|summarize|pivot)", words))
        doubts = [
            text
            for name, table in self._tables.items()
            if name.lower() in words or not query
            for column, text in table.doubts
            if takes_all or column.lower() in words or not query
        ]
        return list(dict.fromkeys([*self._left_out, *doubts]))

    def _query(self, text: str, limits: Limits) -> QueryResult:
        with self._lock:
            process = self._current()
            return QueryResult(*process.call("query", text, tuple(limits), seconds=limits.seconds))

    def _current(self) -> EngineProcess:
        try:
            files, left_out = _find(self._path)
            versions = [(file, (stat := file.stat()).st_mtime_ns, stat.st_size) for file in files]
            if self._process and self._process.is_running and versions == self._versions:
                return self._process
            self._process, self._left_out = None, left_out
            self._process, self._versions = self._load(files), versions
        except (OSError, QueryError) as error:
            raise DatabaseUnavailableError(str(error)) from None
        for doubt in self.doubts(""):
            if doubt not in self._told:
                self._told.add(doubt)
                logger.warning("%s.", doubt)
        return self._process

    def _load(self, files: list[Path]) -> EngineProcess:
        process = EngineProcess("duckdb")
        try:
            execute = partial(process.call, "execute")
            with TemporaryDirectory() as folder:
                loader = Loader(execute, Path(folder, "table.csv"), self._conventions)
                tables = dict(self._load_each(loader, files))
            if not tables:
                raise QueryError("; ".join(self._left_out).replace("Left out: ", "") + ".")
            describer, names = Describer(execute), _names(tables)
            self._schema, self._tables = {}, {}
            for key, name in names.items():
                execute(f"ALTER TABLE {quoted(key)} RENAME TO {quoted(name)}")
                self._schema[describer.bare(name)] = describer.describe(name, tables[key])
                self._tables[name] = tables[key]
            for alias, name in _aliases(self._tables).items():
                execute(f"CREATE VIEW {quoted(alias)} AS FROM {quoted(name)}")
                self._tables[alias] = self._tables[name]
            process.call("lock")
        except BaseException:
            process.close()
            raise
        return process

    def _load_each(self, loader: Loader, files: list[Path]) -> Iterator[tuple[str, Loaded]]:
        """Load under working names. A table that cannot be read does not stop the others."""
        for number, path in enumerate(files):
            try:
                if path.suffix.lower() in _OTHER_SPREADSHEETS:
                    raise TextFileError(f"{path.name}: save it as .xlsx or CSV")
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise TextFileError(f"{path.name}: it is over {MAX_FILE_BYTES // 10**6} MB")
                if path.suffix.lower() == ".parquet":
                    yield f"/{number}", loader.load_parquet(f"/{number}", path)
                    continue
                yield from self._load_sheets(loader, path, f"/{number}")
            except TextFileError as error:
                self._left_out.append(f"Left out: {error}")

    def _load_sheets(self, loader: Loader, path: Path, prefix: str) -> list[tuple[str, Loaded]]:
        found, sheets = [], set()
        for sheet, group in groupby(read_tables(path), lambda table: table.sheet):
            sheets.add(sheet)
            tables = list(group)
            for number, table in enumerate(tables, 1):
                key = f"{prefix}/{len(sheets)}/{number}"
                try:
                    loaded = loader.load(key, path, table)
                except (TextFileError, QueryError) as error:
                    self._left_out.append(f"Left out: {error}")
                    continue
                if len(tables) > 1:
                    _set_apart(loaded, table, number, len(tables))
                found.append((key, loaded))
        if not sheets:
            raise TextFileError(f"{path.name}: it is empty")
        for _, loaded in found:
            loaded.has_other_sheets = len(sheets) > 1
        return found


def _set_apart(loaded: Loaded, table: Table, number: int, count: int) -> None:
    loaded.number = number
    if table.name or len(table.label) <= _LONGEST_NAME:
        loaded.label = table.label.rstrip(":：")
    if not loaded.label:
        where = place(loaded.path.name, table.sheet, table.first_line)
        loaded.doubts.append(
            ("", f"{where} starts table {number} of {count}, which are kept apart")
        )


def _find(path: Path) -> tuple[list[Path], list[str]]:
    """Return the data files, and what the user might have expected among them."""
    if not path.exists():
        raise FileNotFoundError(f"No such file or folder: {path}")
    if not path.is_dir():
        return [path], []
    files, left_out = [], []
    for entry in sorted(path.iterdir()):
        suffix = entry.suffix.lower()
        if entry.name.startswith((".", "~$")):  # ~$ marks Excel's lock files.
            continue
        if entry.is_file() and suffix in (*_IN_A_FOLDER, *_OTHER_SPREADSHEETS):
            files.append(entry)
        elif suffix in (*_IN_A_FOLDER, *_SQLITE_SUFFIXES) or any(
            inner.suffix.lower() in _IN_A_FOLDER for inner in entry.glob("*")
        ):
            left_out.append(f"Left out: {entry.name}, which must be opened by itself")
    if not files:
        raise FileNotFoundError(f"There is no CSV, TSV, Excel or Parquet file in {path}.")
    return files, left_out


def _names(tables: dict[str, Loaded]) -> dict[str, str]:
    """Name a table after its file, its sheet or its own label; where names clash, after two."""
    names = {key: _name(table) for key, table in tables.items()}
    counts, taken = Counter(name.lower() for name in names.values()), set()
    for key, table in tables.items():
        if counts[names[key].lower()] > 1:
            if table.number and table.label:
                names[key] = f"{_sheet_name(table)}_{names[key]}"
            else:
                ending = names[key] if table.has_other_sheets else table.path.suffix[1:]
                names[key] = f"{table.path.stem}_{ending}"
        while names[key].lower() in taken:
            names[key] += "_"
        taken.add(names[key].lower())
    return names


def _sheet_name(table: Loaded) -> str:
    return unicodedata.normalize("NFC", table.sheet if table.has_other_sheets else table.path.stem)


def _name(table: Loaded) -> str:
    if table.number and table.label:
        return unicodedata.normalize("NFC", table.label)
    return _sheet_name(table) + f"_{table.number}" * (table.number > 1)


def _aliases(tables: dict[str, Loaded]) -> dict[str, str]:
    """`sales_2026` finds "Sales 2026" too, since models often write it so. So does Excel's name."""
    plain = {
        (re.sub(r"\W+", "_", spelling.lower()).strip("_"), name)
        for name, table in tables.items()
        for spelling in (name, table.label)
    }
    counts, taken = Counter(new for new, _ in plain), {name.lower() for name in tables}
    return {
        new: name for new, name in sorted(plain) if new and counts[new] == 1 and new not in taken
    }
