"""Search the user's own files by keywords and by meaning."""

import logging
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, PrivateAttr, SkipValidation

from reactgraph.files.citing import cited, paragraphs
from reactgraph.redaction import Redactor
from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.search_documents.cache import Cache, key_of
from reactgraph.tools.search_documents.embeddings import (
    DEFAULT_MODEL,
    embeddings_loader,
)
from reactgraph.tools.search_documents.folders import find_documents
from reactgraph.tools.search_documents.indexing import index_documents
from reactgraph.tools.search_documents.keywords import KeywordIndex, Matches
from reactgraph.tools.search_documents.meaning import MeaningIndex
from reactgraph.tools.search_documents.ranking import best, by_both, by_keywords

logger = logging.getLogger(__name__)

_KINDS = "Word, Excel, PowerPoint, PDF, HTML, Markdown, text, CSV or JSON"


class _Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    query: str


class SearchDocuments(ReadOnlyTool):
    """Searches files and folders as they are when the tool is made.

    `embeddings` is a LangChain `Embeddings`, a model's name, or None for keywords alone.
    The index is kept in the user's cache, so only what has changed is read again.
    """

    shape = "search"

    name: str = "search_documents"
    description: str = (
        "Search the user's documents with a question or keywords. "
        "They know better than your memory, so search before you state a fact."
    )
    args_schema: ArgsSchema | None = _Arguments

    paths: tuple[Path, ...]
    embeddings: SkipValidation[Embeddings | str | None] = Field(
        default_factory=lambda: os.environ.get("REACTGRAPH_EMBEDDINGS") or DEFAULT_MODEL,
        repr=False,
        exclude=True,
    )
    max_passages: PositiveInt = 3
    passage_chars: PositiveInt = 600
    max_file_bytes: PositiveInt = 200_000_000
    max_embedded_passages: PositiveInt = 100_000
    progress: bool = True

    _keywords: KeywordIndex = PrivateAttr()
    _meaning: MeaningIndex | None = PrivateAttr(default=None)
    _model_has_failed: bool = PrivateAttr(default=False)

    def __init__(
        self, path: str | Path | Sequence[str | Path], *more: str | Path, **settings: Any
    ) -> None:
        given = [path] if isinstance(path, str | os.PathLike) else path
        settings["paths"] = [Path(each).expanduser() for each in (*given, *more)]
        super().__init__(**settings)
        load_model = embeddings_loader(self.embeddings)
        documents, problems = find_documents(self.paths, self.max_file_bytes)
        owner = key_of(self.passage_chars, [str(root.resolve()) for root in self.paths])
        with closing(Cache(owner)) as cache:
            self._keywords = index_documents(documents, self.passage_chars, cache, self.progress)
            self._report([*self._keywords.problems, *problems])
            if load_model is None:
                return
            try:
                if len(self._keywords) > self.max_embedded_passages:
                    raise ValueError(
                        f"{len(self._keywords):,} passages are more than max_embedded_passages "
                        f"({self.max_embedded_passages:,})"
                    )
                self._meaning = MeaningIndex(load_model(), self._keywords, cache, self.progress)
            except Exception as error:  # Any provider, any error: keywords still work.
                self._warn_of_model(error)

    @property
    def fingerprint(self) -> str:
        """Changes when the documents' passages or the embeddings model in use do."""
        model = self._meaning and self._meaning.name
        return key_of(model, list(self._keywords)).hex()

    def _run(self, query: str) -> str:
        query = str(query).encode(errors="replace").decode()
        if not query.strip():
            raise ToolException("The query is empty. Give a question or a few keywords.")
        numbers = best(self._scores(query, self._keywords.match(query)), self.max_passages)
        if not numbers:
            return "No passage has these words. Try other keywords."
        passages = (self._keywords[number] for number in numbers)
        return paragraphs(*(cited(passage.source, passage.text) for passage in passages))

    def _scores(self, query: str, matches: Matches) -> np.ndarray:
        scores = by_keywords(matches)
        if self._meaning is None:
            return scores
        first = [self._keywords[number].text for number in best(scores, 1)]
        if not self._meaning.understands(query, first):
            return scores
        try:
            return by_both(matches, self._meaning.similarities(query))
        except Exception as error:
            self._warn_of_model(error)
            return scores

    def _report(self, problems: list[str]) -> None:
        if not len(self._keywords):
            cause = "; ".join(problems[:3]) or f"Add {_KINDS} files."
            where = ", ".join(map(str, self.paths))
            raise ValueError(_printable(f"Nothing to search in {where}. {cause}"))
        for problem in problems:
            logger.warning("%s", _printable(problem))

    def _warn_of_model(self, error: Exception) -> None:
        if not self._model_has_failed:
            self._model_has_failed = True
            cause = Redactor([self.embeddings])(str(error) or type(error).__name__)
            logger.warning("Searching by keywords alone, not by meaning: %s", _printable(cause))


def _printable(text: str) -> str:
    """File names and their contents must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)
