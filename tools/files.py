"""List and read files, and write text files, inside one folder."""

import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator

from reactgraph.extras import MissingExtraError
from reactgraph.files.citing import cited, paragraphs, source_name
from reactgraph.files.delimited import separator_of
from reactgraph.files.documents import OFFICE_SUFFIXES, READERS, SAVE_AS
from reactgraph.files.documents.passages import span, split
from reactgraph.files.headers import is_number
from reactgraph.files.tables import TABLE_SUFFIXES
from reactgraph.files.text import TextFileError, decode
from reactgraph.files.writing import replacing
from reactgraph.tools.sql import Sql, cell_text

MAX_FILE_BYTES = 100_000_000
MAX_SAVED_ROWS = 1_000_000
_MAX_LISTED = 10_000
# Other documents are text, and are read as they stand so that the model can write them back.
_PACKED_SUFFIXES = (*OFFICE_SUFFIXES, ".pdf")
_NOT_TEXT_SUFFIXES = (*_PACKED_SUFFIXES, ".png", ".jpg", ".parquet")
_FORMULA = re.compile(r"\s*[-+=@＝＋－＠]\s*\S")

Action = Literal["list", "read", "write"]
Reply = tuple[str, dict[str, Any] | None]


class _Arguments(BaseModel):
    action: Action
    path: str = Field("", description="Such as report.md")
    content: str | None = Field(None, description="The whole text to write")
    page: PositiveInt = 1

    @field_validator("action", mode="before")
    @classmethod
    def _any_case(cls, action: object) -> object:
        return action.strip().lower() if isinstance(action, str) else action


class _ArgumentsWithQuery(_Arguments):
    query: str = Field("", description="SQL whose result is written as CSV, in place of content")


class Files(BaseTool):
    """In an agent, replacing a file that the turn did not make needs approval."""

    model_config = ConfigDict(extra="forbid")

    name: str = "files"
    description: str = "List or read files, or write a text file, in the working folder."
    args_schema: ArgsSchema | None = _Arguments
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    folder: Path
    database: Sql | None = None
    page_chars: PositiveInt = 7000

    def __init__(
        self, folder: str | Path, *, database: Sql | str | Path | None = None, **settings: Any
    ) -> None:
        settings["folder"] = Path(folder).expanduser().absolute()
        if database is not None:
            settings["database"] = database if isinstance(database, Sql) else Sql(database)
            settings.setdefault("args_schema", _ArgumentsWithQuery)
        super().__init__(**settings)
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"Files need a folder, but {self.folder} is a file.")
        # A write sets the whole file, so it is safe to repeat, and must run when it is repeated.
        declared = {"idempotent": True, "needs_approval": _Replaces(self.folder)}
        declared["reads_with"] = {"action": ["list", "read"]}
        if self.database:
            declared["shape"] = "database"
        self.metadata = declared | (self.metadata or {})

    def _run(
        self,
        action: Action,
        path: str = "",
        content: str | None = None,
        page: int = 1,
        query: str = "",
    ) -> Reply:
        target = _inside(self.folder, path)
        try:
            if action == "write":
                return self._write(target, content, query)
            if action == "list" or target.is_dir():
                listing, position = _page(self._cut(self._list(target)), page)
                return paragraphs(position, listing), None
            return self._read(target, page)
        except OSError as error:
            raise ToolException(f"Cannot {action} {path}: {error.strerror}.") from None
        except (ValueError, MissingExtraError) as error:
            cause = str(error).removeprefix(f"{target}: ").rstrip(".")
            raise ToolException(f"Cannot {action} {path}: {cause}.") from None

    def _cut(self, text: str) -> list[str]:
        """Pages that end with a line, unless that would leave one half empty."""
        pages, start, size = [], 0, self.page_chars
        while len(text) - start > size:
            end = text.rfind("\n", start + size // 2, start + size) + 1 or start + size
            pages.append(text[start:end])
            start = end
        return [*pages, text[start:]]

    def _read(self, target: Path, page: int) -> Reply:
        name, suffix = _name(self.folder.resolve(), target), target.suffix.lower()
        if target.stat().st_size > MAX_FILE_BYTES:
            raise TextFileError(f"it is over {MAX_FILE_BYTES // 10**6} MB")
        if not target.is_file():  # A pipe would never end.
            raise TextFileError("it is not an ordinary file")
        if suffix in (*_PACKED_SUFFIXES, ".eml"):
            return self._read_document(target, name, page), None
        try:
            pages = self._cut(decode(target.read_bytes()))
        except TextFileError:
            if suffix in READERS:
                raise
            advice = f"; the user can save it as {SAVE_AS[suffix]}" if suffix in SAVE_AS else ""
            raise TextFileError(f"it is not text, PDF, Word, Excel or PowerPoint{advice}") from None
        text, position = _page(pages, page)
        if not text:
            return "It is empty.", None
        if position:
            first = 1 + sum(each.count("\n") for each in pages[: page - 1])
            name += ": " + span("line", first, first + text[:-1].count("\n"))
        # The text keeps its blank lines, so the artifact says that it is all one passage.
        artifact = {"type": "passage", "source": source_name(name)}
        return paragraphs(position, f"[{artifact['source']}] {text}"), artifact

    def _read_document(self, target: Path, name: str, page: int) -> str:
        warnings: list[str] = []
        sections = READERS[target.suffix.lower()](target, warnings.append)
        pages = [""]
        for place, _, text in split(sections, max(self.page_chars // 4, 40)):
            passage = cited(f"{name}: {place}" if place else name, text)
            if pages[-1] and len(pages[-1]) + len(passage) + 2 > self.page_chars:
                pages.append("")
            pages[-1] = paragraphs(pages[-1], passage)
        text, position = _page(pages, page)
        notes = "\n".join(f"Note: {warning}." for warning in dict.fromkeys(warnings))
        return paragraphs(position, notes, text or "It holds no text.")

    def _list(self, target: Path) -> str:
        root = self.folder.resolve()
        if not target.exists() and target != root:
            raise FileNotFoundError(0, "No such folder")
        paths = list(islice(_walk(target, root), _MAX_LISTED + 1))
        lines = [f"{_name(root, path)} ({path.stat().st_size} bytes)" for path in paths]
        if len(lines) > _MAX_LISTED:
            lines[-1] = "There are more. List one of the folders."
        return "\n".join(lines) or "There are no files."

    def _write(self, target: Path, content: str | None, query: str) -> Reply:
        name, suffix = _name(self.folder.resolve(), target), target.suffix.lower()
        if name == "." or (target.exists() and not target.is_file()):
            raise ToolException("Give the path of a file, such as report.md.")
        if suffix in _NOT_TEXT_SUFFIXES:
            raise ToolException(f"Only text can be written, not {suffix}. Use .md, .txt or .csv.")
        if query and self.database and not content:
            text, said = _result_as_csv(self.database, query, suffix)
        elif content is None or query:
            raise ToolException(
                f"Give the content{' or a query, not both' if self.database else ''}."
            )
        else:
            text, said = _without_formulas(content) if suffix in TABLE_SUFFIXES else (content, "")
        data = text.encode(errors="replace")
        if len(data) > MAX_FILE_BYTES:
            raise ToolException(f"A file holds at most {MAX_FILE_BYTES // 10**6} MB.")
        is_new = not target.exists()
        with replacing(target) as draft:
            draft.write_bytes(data)
        digest = hashlib.sha256(data).hexdigest()
        artifact = {"type": "saved_file", "path": str(target), "new": is_new, "sha256": digest}
        return f"{'Wrote' if is_new else 'Replaced'} {name}.{said}", artifact


class _Replaces:
    """Whether a call would replace what someone else wrote, before this turn or during it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __call__(self, args: Mapping[str, Any], messages: Sequence[BaseMessage]) -> bool:
        if str(args.get("action")).strip().lower() != "write":
            return False
        try:
            target = _inside(self._folder, str(args.get("path") or ""))
            if not target.is_file():
                return False
            writes = [
                saved
                for message in messages
                if isinstance(message, ToolMessage)
                and isinstance(saved := message.artifact, Mapping)
                and (saved.get("type"), saved.get("path")) == ("saved_file", str(target))
            ]
            if not writes or not writes[0]["new"]:
                return True
            with target.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except ToolException:  # The call will fail in the same way.
            return False
        except OSError:
            return True
        return all(saved["sha256"] != digest for saved in writes)


def _inside(folder: Path, path: str) -> Path:
    """Where `path` leads, through any links. Hidden files hold keys and hooks, so they are out."""
    try:
        root = folder.resolve()
        target = (root / path.strip()).resolve()
    except (RuntimeError, ValueError):  # a loop of links, or a NUL character
        raise ToolException(f"{path!r} is not a usable path.") from None
    if not target.is_relative_to(root):
        raise ToolException(f"{path} is outside the working folder. Give a path such as report.md.")
    if any(part.startswith(".") for part in target.relative_to(root).parts):
        raise ToolException(f"{path} is hidden, and hidden files are not available.")
    return target


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix().encode(errors="replace").decode()


def _walk(top: Path, root: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and path.resolve().is_relative_to(root):
                yield path


def _page(pages: list[str], page: int) -> tuple[str, str]:
    """A page, and a remark on its position if there are others."""
    if page > len(pages):
        raise ToolException(f"There is no page {page}. The last is {len(pages)}.")
    return pages[page - 1], f"Page {page} of {len(pages)}." * (len(pages) > 1)


def _result_as_csv(database: Sql, query: str, suffix: str) -> tuple[str, str]:
    if suffix not in TABLE_SUFFIXES:
        raise ToolException("A query's result needs a path that ends in .csv.")
    result = database.fetch(query, chars=MAX_FILE_BYTES, rows=MAX_SAVED_ROWS)
    if result.truncated:
        raise ToolException(
            f"Nothing was written: the result is over {MAX_SAVED_ROWS} rows or "
            f"{MAX_FILE_BYTES // 10**6} MB. Narrow the query."
        )
    rows = ([_as_text(value) for value in row] for row in (result.columns, *result.rows))
    # Without the byte order mark, Excel reads the file in a local code page.
    text = "\ufeff" + _csv(rows, "\t" if suffix == ".tsv" else ",")
    about = f" It has {len(result.rows)} rows of {', '.join(result.columns)}."
    return text, "\n".join([about, *database.notes(query)])


def _without_formulas(text: str) -> tuple[str, str]:
    separator = separator_of(text)
    rows = list(csv.reader(io.StringIO(text.lstrip("\ufeff"), newline=""), delimiter=separator))
    safe = [[_as_text(cell) for cell in row] for row in rows]
    if safe == rows:
        return text, ""
    return _csv(safe, separator), " Cells that would run as formulas now begin with '."


def _as_text(value: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell."""
    text = "" if value is None else cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not is_number(text.strip()) else text


def _csv(rows: Iterable[list[str]], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()
