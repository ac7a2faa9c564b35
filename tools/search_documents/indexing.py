"""From files to their keyword index, reading only what the cache does not have."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import PurePosixPath

from reactgraph.files.documents import READERS
from reactgraph.files.documents.passages import Passage, split, storable
from reactgraph.files.text import TextFileError
from reactgraph.tools.search_documents.cache import Cache, key_of
from reactgraph.tools.search_documents.folders import Document, stamp_of
from reactgraph.tools.search_documents.keywords import KeywordIndex
from reactgraph.tools.search_documents.progress import progress_bar

# Raise this when passages or their index change between two releases.
_FORMAT = 2
# Some file systems keep time in steps of two seconds, within which a second edit leaves no trace.
_SETTLED_NANOSECONDS = 3 * 10**9


def index_documents(
    documents: Sequence[Document], size: int, cache: Cache, progress: bool
) -> KeywordIndex:
    recipe = (_FORMAT, version("reactgraph"), size)
    keys = [
        key_of(recipe, document.path.suffix.lower(), digest)
        for document, digest in zip(documents, _digests(documents, cache, progress), strict=True)
    ]
    whole = key_of([(str(d.path), d.name, k.hex()) for d, k in zip(documents, keys, strict=True)])
    cache.claim("passages", [whole, *keys])
    if saved := cache.get(whole):
        return KeywordIndex(saved)
    reading = _Reading(size, cache)
    with progress_bar("Reading files", len(documents), progress) as bar:
        for document, key in zip(documents, keys, strict=True):
            reading.add(document, key)
            bar.update()
    saved = KeywordIndex.build(reading.passages, reading.file_titles, reading.problems)
    if reading.is_repeatable:
        cache.put({whole: saved})
    return KeywordIndex(saved)


def _digests(documents: Sequence[Document], cache: Cache, progress: bool) -> Iterator[str]:
    """Yield a hash of each file, which is opened only if its stamp is new."""
    stamps = [key_of(str(document.path.absolute()), document.stamp) for document in documents]
    cache.claim("stamps", stamps)
    known, new = dict(cache.get_many(stamps)), {}
    try:
        with progress_bar("Looking for changes", len(documents), progress) as bar:
            for document, stamp in zip(documents, stamps, strict=True):
                if stamp not in known:
                    is_settled = time.time_ns() - max(document.stamp[:2]) > _SETTLED_NANOSECONDS
                    try:
                        with document.path.open("rb") as file:
                            known[stamp] = hashlib.file_digest(file, "sha256").digest()
                    except OSError:  # Reading it will say why.
                        known[stamp], is_settled = stamp, False
                    if is_settled:
                        new[stamp] = known[stamp]
                bar.update()
                yield known[stamp].hex()
    finally:
        cache.put(new)


class _Reading:
    """The passages and problems of the files read so far."""

    def __init__(self, size: int, cache: Cache) -> None:
        self._size, self._cache = size, cache
        self.passages: list[Passage] = []
        self.file_titles: list[str] = []
        self.problems: list[str] = []
        # False once the same files could give another result, as after a package is installed.
        self.is_repeatable = True

    def add(self, document: Document, key: bytes) -> None:
        path, name = document.path, " ".join(storable(document.name).split())
        try:
            passages, warnings = json.loads(self._cache.get(key) or self._read(document, key))
        except Exception as error:  # Whatever one file does to its parser, the rest are read.
            self.is_repeatable &= isinstance(error, ValueError) and _is_unchanged(document)
            where = "" if isinstance(error, TextFileError) else f"{path}: "
            self.problems.append(f"Skipped {where}{getattr(error, 'strerror', None) or error}")
            return
        if passages:
            self.problems += [f"In {path}: {warning}" for warning in warnings]
        else:
            self.problems.append(f"Skipped {path}: {'; '.join(warnings) or 'it holds no text'}")
        self.passages += [
            Passage(f"{name}: {place}" if place else name, title, text)
            for place, title, text in passages
        ]
        self.file_titles += [PurePosixPath(name).stem] * len(passages)

    def _read(self, document: Document, key: bytes) -> bytes:
        warnings: list[str] = []
        sections = READERS[document.path.suffix.lower()](document.path, warnings.append)
        passages = split(sections, self._size)
        saved = json.dumps([passages, list(dict.fromkeys(warnings))]).encode()
        if _is_unchanged(document):
            self._cache.put({key: saved})
        else:
            self.is_repeatable = False
        return saved


def _is_unchanged(document: Document) -> bool:
    try:
        with document.path.open("rb"):
            return stamp_of(document.path.stat()) == document.stamp
    except OSError:
        return False
