"""What indexing has worked out, kept in SQLite under a hash of what it was made from.

Nothing here can be stale, so processes share the file freely, and losing any of it costs only time.
"""

import hashlib
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from reactgraph.files.locations import cache_root

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FILE = "documents-v1/index.sqlite"
_KEY_BYTES = 16
_KEPT_DAYS = 30
_MAX_VALUE_BYTES = 900_000_000  # SQLite refuses a gigabyte.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# Checksums catch what a power cut leaves behind, so no write waits for the disk.
_SETUP = """
PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, checksum INTEGER, value BLOB);
CREATE TABLE IF NOT EXISTS claims (name BLOB PRIMARY KEY, day INTEGER, keys BLOB);
"""


def key_of(*parts: object) -> bytes:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts).encode()).digest()[:_KEY_BYTES]


class Cache:
    """The cache as one set of paths, its `owner`, uses it. It warns of faults, and never raises."""

    def __init__(self, owner: bytes) -> None:
        self._owner = owner
        self._path = cache_root() / _FILE
        self._database: sqlite3.Connection | None = None
        self._claims: dict[bytes, bytes] = {}
        self._can_read = self._can_write = True

    def get(self, key: bytes) -> bytes | None:
        return next((value for _, value in self.get_many([key])), None)

    def get_many(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Yield the entries that are there and undamaged."""
        for start in range(0, len(keys), 500):
            for key, checksum, value in self._select(keys[start : start + 500]):
                if isinstance(value, bytes) and checksum == _checksum(key, value):
                    yield key, value

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        rows = [
            (key, _checksum(key, value), value)
            for key, value in entries.items()
            if len(value) <= _MAX_VALUE_BYTES
        ]
        if rows:
            self._write(lambda db: db.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows))

    def claim(self, purpose: str, keys: Iterable[bytes]) -> None:
        """Say which entries the owner now needs for `purpose`, before they are written.

        Entries that nobody claims are deleted, and a claim lapses when it goes unused.
        """
        name, packed = key_of(self._owner.hex(), purpose), b"".join(keys)
        self._claims[name] = packed
        claim = (name, _today(), packed)
        same = "SELECT 1 FROM claims WHERE name = ? AND day = ? AND keys = ?"
        if not self._read(lambda db: db.execute(same, claim).fetchall()):
            self._write(self._settle_claims)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _select(self, keys: Sequence[bytes]) -> list[tuple[bytes, int, object]]:
        marks = ", ".join("?" * len(keys))
        query = f"SELECT key, checksum, value FROM entries WHERE key IN ({marks})"
        return self._read(lambda db: db.execute(query, keys).fetchall())

    def _settle_claims(self, database: sqlite3.Connection) -> None:
        claims = [(name, _today(), keys) for name, keys in self._claims.items()]
        database.executemany("REPLACE INTO claims VALUES (?, ?, ?)", claims)
        database.execute("DELETE FROM claims WHERE day < ?", [_today() - _KEPT_DAYS])
        unclaimed = {key for (key,) in database.execute("SELECT key FROM entries")}
        for (keys,) in database.execute("SELECT keys FROM claims WHERE typeof(keys) = 'blob'"):
            starts = range(0, len(keys), _KEY_BYTES)
            unclaimed.difference_update(keys[at : at + _KEY_BYTES] for at in starts)
        database.executemany("DELETE FROM entries WHERE key = ?", zip(unclaimed))

    def _read(self, query: Callable[[sqlite3.Connection], list[T]]) -> list[T]:
        try:
            return self._run(query) if self._can_read else []
        except (OSError, sqlite3.Error) as error:
            self._can_read = False
            self._stop_writing(error)
            return []

    def _write(self, change: Callable[[sqlite3.Connection], object]) -> None:
        try:
            if self._can_write:
                self._run(change)
        except (OSError, sqlite3.Error) as error:
            self._stop_writing(error)

    def _stop_writing(self, error: Exception) -> None:
        if self._can_write:
            logger.warning("The search index cannot be kept in %s: %s", self._path, error)
        self._can_write = False

    def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._connection() as database:
                return work(database)
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
            # The file has moved when another process has just replaced a damaged one.
            if code & 0xFF not in _DAMAGE and code != sqlite3.SQLITE_READONLY_DBMOVED:
                raise
            self.close()
            if code & 0xFF in _DAMAGE:
                logger.info("Rebuilding %s, which is damaged: %s", self._path, error)
                with suppress(FileNotFoundError):
                    self._path.unlink()
        with self._connection() as database:
            self._settle_claims(database)
            return work(database)

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level="IMMEDIATE")
            self._database.executescript(_SETUP)
        return self._database


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _today() -> int:
    return int(time.time() // 86_400)
