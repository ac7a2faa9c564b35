"""Rank passages with BM25, in an SQLite FTS5 index held in memory."""

import re
import sqlite3
import threading
import unicodedata
import weakref
from collections.abc import Sequence
from itertools import accumulate

from reactgraph.tools.search_documents.passages import Passage

_TITLE_WEIGHT = 4.0
_MAX_TERMS = 64
# Scoring takes time for every passage that holds a term, and the commonest terms say least.
_MAX_SCORED_PASSAGES = 15_000

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_HAN}\u3005\u3041-\u30fa\u30fc\uac00-\ud7a3]+")
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_STOP_WORDS = re.compile(
    "a|about|an|and|are|as|at|be|been|by|can|did|do|does|for|from|had|has|have|he|her|his|how|i"
    "|if|in|is|it|its|many|me|much|my|of|on|or|our|s|she|that|the|their|there|they|this|to|was"
    "|we|were|what|when|where|which|who|whom|whose|why|with|would|you|your|的|了|是|在|嗎|吗|呢"
)


class PassageIndex:
    """Safe to search from several threads."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._passages = passages
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        with self._database as database:
            database.execute(
                "CREATE VIRTUAL TABLE passages USING fts5"
                "(title, text, content='', tokenize='porter unicode61 remove_diacritics 2')"
            )
            database.executemany(
                "INSERT INTO passages (rowid, title, text) VALUES (?, ?, ?)",
                (
                    (number, _spaced(passage.title), _spaced(passage.text))
                    for number, passage in enumerate(passages)
                ),
            )
            database.execute("INSERT INTO passages (passages) VALUES ('optimize')")

    def search(self, query: str, limit: int) -> list[Passage]:
        """Return the best passages that hold any word of `query`, best first."""
        words = list(dict.fromkeys(re.findall(r"[^\W_]+", _spaced(query).lower())))
        telling = [word for word in words if not _STOP_WORDS.fullmatch(word)] or words
        with self._lock:
            # Quoted, so that no word is taken for an FTS5 operator.
            counts = {f'"{word}"': self._count(f'"{word}"') for word in telling[:_MAX_TERMS]}
            terms = sorted(filter(counts.get, counts), key=counts.__getitem__)
            totals = accumulate(counts[term] for term in terms)
            rare = [
                term
                for term, scored in zip(terms, totals, strict=True)
                if min(scored, len(self._passages)) <= _MAX_SCORED_PASSAGES
            ]
            if rare:
                found = self._best(" OR ".join(rare), limit)
            elif terms:
                # Every word is everywhere, so only a title can single a passage out.
                found = self._best(f"title: {terms[0]}", limit)
                if len(found) < limit:
                    found += self._best(terms[0], limit)
            else:
                found = []
        return [self._passages[number] for number in dict.fromkeys(found)][:limit]

    def _count(self, term: str) -> int:
        """Count the passages that hold `term`, stopping once there are too many to score."""
        rows = self._database.execute(
            "SELECT count(*) FROM (SELECT 1 FROM passages WHERE passages MATCH ? LIMIT ?)",
            (term, _MAX_SCORED_PASSAGES + 1),
        )
        return int(rows.fetchone()[0])

    def _best(self, match: str, limit: int) -> list[int]:
        rows = self._database.execute(
            "SELECT number FROM (SELECT rowid AS number, bm25(passages, ?, 1.0) AS score"
            " FROM passages WHERE passages MATCH ? LIMIT ?) ORDER BY score, number LIMIT ?",
            (_TITLE_WEIGHT, match, _MAX_SCORED_PASSAGES, limit),
        )
        return [number for (number,) in rows]


def _spaced(text: str) -> str:
    """Turn Chinese, Japanese and Korean into words: each pair of characters, and each ideograph."""

    def split(match: re.Match[str]) -> str:
        run = match[0]
        pairs = [run[start : start + 2] for start in range(len(run) - 1)]
        singles = _HAN_CHARACTER.findall(run) if pairs else [run]
        return f" {' '.join(pairs + singles)} "

    return text if text.isascii() else _UNSPACED_RUN.sub(split, unicodedata.normalize("NFKC", text))
