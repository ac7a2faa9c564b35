"""Passages and their words, scored with BM25."""

import json
import math
import re
import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from reactgraph.files.documents.passages import Passage
from reactgraph.files.marks import with_small_digits_apart

_TITLE_WEIGHT = 4.0
_K1, _B = 1.2, 0.75

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_HAN}\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3]+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_HYPHENATED = re.compile(r"\b([^\W\d_]+)-(?=([^\W\d_]+))")
# A code has a digit, and may have several parts: 48213, PO-2291/b, 4.2.1.
_CODE = re.compile(r"[A-Za-z0-9]+(?:[-_./][A-Za-z0-9]+)*")
_SHORTEST_CODE = 3
_STOP_WORDS = re.compile(
    "a|about|an|and|are|as|at|be|been|by|can|did|do|does|for|from|had|has|have|he|her|his|how|i"
    "|if|in|is|it|its|many|me|much|my|of|on|or|our|s|she|that|the|their|there|they|this|to|was"
    "|we|were|what|when|where|which|who|whom|whose|why|with|would|you|your|的|了|是|在|嗎|吗|呢"
)
_TABLES = """
CREATE TABLE passages (number INTEGER PRIMARY KEY, source, title, text);
CREATE TABLE terms (term PRIMARY KEY, places);
CREATE TABLE summary (lengths, problems);
"""


class Matches(NamedTuple):
    """How each passage matches a query."""

    # BM25, scaled so that 1 is a passage of usual length with each word of the query once.
    scores: np.ndarray
    # If it has every word of the query that any passage has: their share of the query's weight.
    complete: np.ndarray
    # How rare the rarest of the query's codes in it is: 1 if no other passage has that code.
    codes: np.ndarray


class KeywordIndex:
    """An index that `build` made, held in memory. Safe to search from several threads."""

    def __init__(self, saved: bytes) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.deserialize(saved)
        packed, problems = self._database.execute("SELECT * FROM summary").fetchone()
        lengths = np.frombuffer(packed, "<i4")
        self._damping = _K1 * (1 - _B + _B * lengths * len(lengths) / max(lengths.sum(), 1))
        self.problems: list[str] = json.loads(problems)

    @staticmethod
    def build(
        passages: Sequence[Passage], file_titles: Sequence[str], problems: Sequence[str]
    ) -> bytes:
        """Index `passages`, each also under its file's title, and keep `problems` with them."""
        texts = (
            (
                _indexed(title if name.lower() in title.lower() else f"{name} {title}"),
                _indexed(text),
            )
            for (_, title, text), name in zip(passages, file_titles, strict=True)
        )
        lengths = np.zeros(len(passages), "<i4")
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(_TABLES)
            rows = ((number, *passage) for number, passage in enumerate(passages))
            database.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
            for term, listed in _terms(texts):
                places = np.fromstring(listed, "<i4", sep=",")
                np.add.at(lengths, places // 2, np.int32(1))
                database.execute("INSERT INTO terms VALUES (?, ?)", (term, places.tobytes()))
            summary = (lengths.tobytes(), json.dumps(problems))
            database.execute("INSERT INTO summary VALUES (?, ?)", summary)
            database.commit()
            return database.serialize()

    def __len__(self) -> int:
        return len(self._damping)

    def __getitem__(self, number: int) -> Passage:
        with self._lock:
            query = "SELECT source, title, text FROM passages WHERE number = ?"
            return Passage(*self._database.execute(query, [number]).fetchone())

    def __iter__(self) -> Iterator[Passage]:
        return map(self.__getitem__, range(len(self)))

    def match(self, query: str) -> Matches:
        """Score every passage on every word of `query`, however common."""
        words = re.findall(r"[^\W_]+", _spaced(query).lower())
        telling = [word for word in words if not _STOP_WORDS.fullmatch(word)] or words
        scores, has_all = np.zeros(len(self)), np.ones(len(self), bool)
        asked = present = 0.0
        for frequency in self._frequencies(" ".join(telling)):
            holders = frequency > 0
            rarity = self._rarity(holders.sum())
            asked += rarity
            if holders.any():
                present += rarity
                scores += rarity * (_K1 + 1) * frequency / (frequency + self._damping)
                has_all &= holders
        codes = np.zeros(len(self))
        for code in set(_CODE.findall(query)):
            if len(code) >= _SHORTEST_CODE and any(map(str.isdigit, code)):
                holders = np.all([each > 0 for each in self._frequencies(code)], axis=0)
                codes = np.maximum(codes, holders * self._rarity(holders.sum()) / self._rarity(1))
        return Matches(scores / (asked or 1), has_all * present / (asked or 1), codes)

    def _frequencies(self, words: str) -> Iterator[np.ndarray]:
        """For each distinct word, how often each passage has it."""
        for term, _ in _terms([("", words)]):
            with self._lock:
                query = "SELECT places FROM terms WHERE term = ?"
                (places,) = self._database.execute(query, [term]).fetchone() or (b"",)
            counts = np.bincount(np.frombuffer(places, "<i4"), minlength=2 * len(self))
            yield counts[::2] + _TITLE_WEIGHT * counts[1::2]

    def _rarity(self, holders: float) -> float:
        return math.log(1 + (len(self) - holders + 0.5) / (holders + 0.5))


def _terms(texts: Iterable[tuple[str, str]]) -> Iterator[tuple[bytes, str]]:
    """Split and stem (title, text) pairs with SQLite's FTS5. Yield each term and where it stands.

    A place is twice the pair's number, plus one in a title. FTS5 could rank too, but takes
    over 100 ms for a word that 50,000 passages have, and gives such a word no weight.
    """
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(
            "CREATE VIRTUAL TABLE texts USING fts5(title, text, content='', columnsize=0,"
            " tokenize='porter unicode61 remove_diacritics 2')"
        )
        database.execute("CREATE VIRTUAL TABLE words USING fts5vocab(texts, instance)")
        rows = ((number, *pair) for number, pair in enumerate(texts))
        database.executemany("INSERT INTO texts (rowid, title, text) VALUES (?, ?, ?)", rows)
        database.commit()
        yield from database.execute(
            "SELECT CAST(term AS BLOB), group_concat(2 * doc + (col = 'title'))"
            " FROM words GROUP BY term"
        )


def _indexed(text: str) -> str:
    """A hyphen may be a word's own or a line's end, so both readings are indexed."""
    joined = map("".join, _HYPHENATED.findall(text)) if "-" in text else ()
    return _spaced(" ".join([text, *joined]))


def _spaced(text: str) -> str:
    """Turn Chinese, Japanese and Korean into words: each pair of characters, and each ideograph."""

    def split(match: re.Match[str]) -> str:
        run = match[0]
        pairs = [run[start : start + 2] for start in range(len(run) - 1)]
        singles = _HAN_CHARACTER.findall(run) if pairs else [run]
        return f" {' '.join(pairs + singles)} "

    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(split, unicodedata.normalize("NFKC", with_small_digits_apart(text)))
