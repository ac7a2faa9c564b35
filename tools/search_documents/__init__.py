"""Keyword search over the user's own files."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, ConfigDict, PositiveInt, PrivateAttr

from reactgraph.extras import MissingExtraError
from reactgraph.files.text import TextFileError
from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.search_documents.index import PassageIndex
from reactgraph.tools.search_documents.passages import READERS, Passage, read_passages

logger = logging.getLogger(__name__)

# People expect these to be searched, so they are not passed over in silence as images are.
_OFFICE_SUFFIXES = {".doc", ".docx", ".odt", ".rtf", ".xls", ".xlsx", ".ods", ".ppt", ".pptx"}
_KINDS = "Markdown, text, HTML, PDF, CSV, TSV, JSON or JSON Lines"


class _Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    query: str


class SearchDocuments(ReadOnlyTool):
    """Searches files and folders, which are read and indexed once, when the tool is made."""

    name: str = "search_documents"
    description: str = "Search the user's documents by keywords."
    args_schema: ArgsSchema | None = _Arguments

    paths: tuple[Path, ...]
    max_passages: PositiveInt = 3
    passage_chars: PositiveInt = 600
    max_file_bytes: PositiveInt = 200_000_000

    _index: PassageIndex = PrivateAttr()

    def __init__(
        self, path: str | Path | Sequence[str | Path], *more: str | Path, **settings: Any
    ) -> None:
        given = [path] if isinstance(path, str | os.PathLike) else path
        settings["paths"] = [Path(each).expanduser() for each in (*given, *more)]
        super().__init__(**settings)
        self._index = PassageIndex(self._read_all())

    def _run(self, query: str) -> str:
        if not str(query).strip():
            raise ToolException("The query is empty. Give a few keywords.")
        passages = self._index.search(str(query), self.max_passages)
        if not passages:
            return "No passage has these words. Try other keywords."
        return "\n\n".join(f"[{passage.source}] {passage.text}" for passage in passages)

    def _read_all(self) -> list[Passage]:
        files: dict[Path, tuple[Path, str]] = {}
        for root in self.paths:
            if not root.exists():
                raise FileNotFoundError(f"No such file or folder: {root}")
            base = root if root.is_dir() and len(self.paths) == 1 else root.parent
            for file in _documents_under(root) if root.is_dir() else [root]:
                files.setdefault(file.resolve(), (file, file.relative_to(base).as_posix()))
        passages: list[Passage] = []
        problems: list[str] = []
        for file, name in files.values():
            try:
                passages += self._read(file, name)
            except TextFileError as error:
                problems.append(str(error))
            except (OSError, ValueError, ToolException, MissingExtraError) as error:
                problems.append(f"{file}: {error}")
        if not passages:
            cause = "; ".join(problems[:3]) or f"Add {_KINDS} files."
            raise ValueError(f"Nothing to search in {', '.join(map(str, self.paths))}. {cause}")
        for problem in problems:
            logger.warning("Skipped %s", problem)
        return passages

    def _read(self, file: Path, name: str) -> list[Passage]:
        if file.suffix.lower() not in READERS:
            raise ValueError(f"this kind of file is not read; save it as {_KINDS}")
        if file.stat().st_size > self.max_file_bytes:
            raise ValueError(f"larger than max_file_bytes ({self.max_file_bytes:,})")
        passages = read_passages(file, name, self.passage_chars)
        if not passages:
            raise ValueError("it holds no text")
        return passages


def _documents_under(root: Path) -> Iterator[Path]:
    def warn(error: OSError) -> None:
        logger.warning("Skipped %s: %s", error.filename, error.strerror)

    for folder, subfolders, names in os.walk(root, onerror=warn):
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and name != "node_modules"
        )
        for name in sorted(names):
            suffix = Path(name).suffix.lower()
            is_document = suffix in READERS or suffix in _OFFICE_SUFFIXES
            if is_document and not name.startswith((".", "~$")):
                yield Path(folder, name)
