"""Cut documents into short passages that know where they come from."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from reactgraph.files.extract import html_to_text, pdf_to_pages
from reactgraph.files.tables import JSON_SUFFIXES, TABLE_SUFFIXES, read_records
from reactgraph.files.text import read_text

_HEADING = re.compile(r"(#{1,6})\s+(.+)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_TABLE_RULE = re.compile(r"\|?\s*:?-+:?\s*(\|\s*:?-+:?\s*)+\|?")


class Passage(NamedTuple):
    source: str
    title: str
    text: str


class _Section(NamedTuple):
    place: str
    title: str
    text: str


def read_passages(path: Path, name: str, size: int) -> list[Passage]:
    """Read one file, cited as `name`, into passages of at most `size` characters."""
    return [
        Passage(
            " ".join(f"{name}: {section.place}".split()) if section.place else name,
            section.title or path.stem,
            text,
        )
        for section in READERS[path.suffix.lower()](path)
        for text in _pack(section.text, size)
    ]


def _pack(text: str, size: int) -> Iterator[str]:
    passage = ""
    for piece in _pieces(text, size):
        if passage and len(passage) + 1 + len(piece) > size:
            yield passage
            passage = ""
        passage = f"{passage} {piece}".lstrip()
    if passage:
        yield passage


def _pieces(text: str, size: int) -> Iterator[str]:
    """Yield whole paragraphs where they fit, else sentences, else runs of words."""
    for block in re.split(r"\n\s*\n", text):
        paragraph = " ".join(block.split())
        for piece in [paragraph] if len(paragraph) <= size else _SENTENCE_END.split(paragraph):
            if len(piece) > size:
                yield from textwrap.wrap(piece, size, break_on_hyphens=False)
            elif piece:
                yield piece


def _sections(markdown: str) -> Iterator[_Section]:
    """Split at headings. A section's title includes the headings above it."""
    headings: dict[int, str] = {}
    lines: list[str] = []
    table_header: list[str] = []
    in_code = False

    def section() -> _Section:
        place = headings[max(headings)] if headings else ""
        return _Section(place, " ".join(headings.values()), "\n".join(lines))

    for line in markdown.split("\n"):
        if line.lstrip().startswith(("```", "~~~")):
            in_code = not in_code
        elif in_code:
            lines.append(line)
        elif heading := _HEADING.match(line):
            level = len(heading[1])
            if headings and level <= max(headings) and not "".join(lines).strip():
                lines = [section().place]  # A heading with nothing under it is still content.
            yield section()
            headings = {depth: text for depth, text in headings.items() if depth < level}
            headings[level] = re.sub(r" #+$", "", heading[2].strip())
            lines, table_header = [], []
        elif lines and _TABLE_RULE.fullmatch(line.strip()):
            table_header = _cells(lines.pop())
        elif table_header and len(cells := _cells(line)) == len(table_header):
            # Each row names its columns, so it still makes sense when the table is cut.
            lines.append(f"\n{_labelled(list(zip(table_header, cells, strict=True)))}.\n")
        else:
            table_header = table_header if "|" in line else []
            lines.append(line)
    if not "".join(lines).strip():
        lines = [section().place]
    yield section()


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.strip().removeprefix("|").removesuffix("|").split("|")]


def _labelled(fields: list[tuple[str, object]]) -> str:
    return "; ".join(f"{name}: {_text(value)}" for name, value in fields if value not in ("", None))


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half a surrogate pair, which cannot be stored or printed.
    return text.encode(errors="replace").decode()


def _read_records(path: Path) -> Iterator[_Section]:
    is_json = path.suffix.lower() in JSON_SUFFIXES
    for line, fields in read_records(path, columns=("title", "text") if is_json else ()):
        title = _text(fields.get("title") or "")
        if is_json and fields.get("text"):
            text = _text(fields["text"])
        else:
            text = _labelled(list(fields.items()))
        yield _Section(title or f"line {line}", title, text)


def _read_pdf(path: Path) -> Iterator[_Section]:
    for number, text in enumerate(pdf_to_pages(path.read_bytes()), 1):
        yield _Section(f"page {number}", "", text)


def _read_html(path: Path) -> Iterator[_Section]:
    return _sections(html_to_text(path.read_bytes()))


def _read_markdown(path: Path) -> Iterator[_Section]:
    return _sections(read_text(path))


def _read_plain(path: Path) -> Iterator[_Section]:
    yield _Section("", "", read_text(path))


READERS: dict[str, Callable[[Path], Iterator[_Section]]] = {
    **dict.fromkeys((".md", ".markdown"), _read_markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), _read_plain),
    **dict.fromkeys((".html", ".htm"), _read_html),
    **dict.fromkeys((*TABLE_SUFFIXES, *JSON_SUFFIXES), _read_records),
    ".pdf": _read_pdf,
}
