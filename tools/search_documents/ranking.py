"""How keywords and meaning add up to one order. A score of 0 leaves a passage out."""

import numpy as np

from reactgraph.tools.search_documents.keywords import Matches

# What is added to a passage's cosine, at most. docs/benchmarks.md says how these were chosen.
_WORDS, _ALL_WORDS, _CODE = 0.4, 0.15, 1.0
_UNRELATED_COSINE = 0.15


def by_keywords(matches: Matches) -> np.ndarray:
    """Passages with every word come first, and BM25 orders them and the rest."""
    scores: np.ndarray = matches.scores + (matches.complete > 0) * matches.scores.max()
    return scores


def by_both(matches: Matches, cosines: np.ndarray) -> np.ndarray:
    """Meaning leads. Keywords are squared, so that a word shared by chance adds next to nothing."""
    shared = np.clip(matches.scores, matches.complete, 1)
    words = _WORDS * shared**2 + _ALL_WORDS * matches.complete**2
    scores = np.maximum(cosines, 0) + words + _CODE * matches.codes**3
    return np.where((matches.scores > 0) | (cosines > _UNRELATED_COSINE), scores, 0)


def best(scores: np.ndarray, limit: int) -> list[int]:
    """The numbers of the best passages, best first, and equals in the order of the files."""
    order = np.argsort(-scores, kind="stable")[:limit]
    return [int(number) for number in order if scores[number] > 0]
