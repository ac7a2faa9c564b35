"""A vector for each passage, computed once for each text and model."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from langchain_core.embeddings import Embeddings

from reactgraph.files.documents.passages import Passage
from reactgraph.tools.search_documents.cache import Cache, key_of
from reactgraph.tools.search_documents.embeddings import OnnxEmbeddings, model_name
from reactgraph.tools.search_documents.keywords import KeywordIndex
from reactgraph.tools.search_documents.progress import progress_bar

_BATCH = 64
_STORED = "<f2"
_PROBE = "Which of the 12 offices is open on a Sunday?"
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]*\)")
# A word in Latin letters, or one letter of another script.
_WORD = re.compile(r"[A-Za-zÀ-ɏḀ-ỿ]{2,}|[^\W\x00-\x7f]")


class MeaningIndex:
    """Each batch of vectors is saved as it is done, so an interrupted start loses little."""

    def __init__(
        self, model: Embeddings, passages: KeywordIndex, cache: Cache, progress: bool
    ) -> None:
        self.model = model
        name = model_name(model)
        probe = _stable_probe(model, name, cache)
        version = key_of(name, probe.tobytes().hex()).hex()
        numbers: dict[bytes, list[int]] = defaultdict(list)
        for number, passage in enumerate(passages):
            numbers[key_of(version, _embedded_text(passage))].append(number)
        cache.claim(version, numbers)
        self.name = f"{name} {len(probe)}"
        self._vectors = np.zeros((len(passages), len(probe)), np.float32)

        def take_saved(keys: Sequence[bytes]) -> list[bytes]:
            for key, saved in cache.get_many(keys):
                self._vectors[numbers.pop(key)] = np.frombuffer(saved, _STORED)
            return [key for key in keys if key in numbers]

        missing = take_saved(list(numbers))
        with progress_bar("Indexing passages by meaning", len(missing), progress) as bar:
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                if keys := take_saved(batch):  # Another process may have got there first.
                    texts = [_embedded_text(passages[numbers[key][0]]) for key in keys]
                    vectors = dict(zip(keys, _unit(model.embed_documents(texts)), strict=True))
                    for key, vector in vectors.items():
                        self._vectors[numbers[key]] = vector
                    cache.put({key: vector.tobytes() for key, vector in vectors.items()})
                bar.update(len(batch))

    def similarities(self, query: str) -> np.ndarray:
        """The cosine between `query` and each passage."""
        vector = _unit([self.model.embed_query(query)])[0].astype(np.float32)
        # Not `@`, whose threads take longer to wake on a busy machine than the sum takes.
        cosines: np.ndarray = np.einsum("ij,j->i", self._vectors, vector)
        return cosines

    def understands(self, query: str, found: Iterable[str]) -> bool:
        """False where an English model meets another language, in which its scores are noise.

        A query is too short to judge by more than its letters. What its keywords `found` says more.
        """
        model = self.model
        if not (isinstance(model, OnnxEmbeddings) and model.is_english):
            return True
        asked = [word.isascii() for word in _WORD.findall(query)]
        known = [
            word.isascii() and model.knows(word)
            for text in found
            for word in _WORD.findall(text)
            if word.islower() or not word.isascii()  # Names are foreign in any language.
        ]
        return sum(asked) >= 0.75 * len(asked) and sum(known) >= 0.65 * len(known)


def _embedded_text(passage: Passage) -> str:
    return _LINK_TARGET.sub("", f"{passage.title}\n{passage.text}".strip())


def _unit(vectors: Sequence[Sequence[float]]) -> np.ndarray:
    matrix = np.array(vectors, np.float32)
    if not np.isfinite(matrix).all():
        raise ValueError("the model gave a vector that is not a number")
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return (matrix / np.where(lengths, lengths, 1)).astype(_STORED)


def _stable_probe(model: Embeddings, name: str, cache: Cache) -> np.ndarray:
    """The vector of a fixed text, which tells apart two models that go by one name.

    A hosted model's answers vary a little, so the saved vector stands while they are close.
    """
    probe = _unit([model.embed_query(_PROBE)])[0]
    key = key_of("probe", name, len(probe))
    cache.claim(name, [key])
    saved = np.frombuffer(cache.get(key) or b"", _STORED)
    if saved.shape == probe.shape and np.linalg.norm(saved - probe.astype(np.float32)) < 0.02:
        return saved
    cache.put({key: probe.tobytes()})
    return probe  # type: ignore[no-any-return]
