"""Cut sections into short passages."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from langchain_text_splitters import RecursiveCharacterTextSplitter

from reactgraph.files.documents.sections import Section, one_line

# Whole paragraphs where they fit, else sentences, else words, else characters.
_BORDERS = [r"\n", r"(?:[.!?] |[。！？])", " ", ""]


class Passage(NamedTuple):
    """`source` is cited. `title` holds the headings above the text, and is searched with it."""

    source: str
    title: str
    text: str


def split(sections: Iterable[Section], size: int) -> Iterator[Passage]:
    """Yield passages of at most `size` characters, whose source is their place in the file."""
    for section in sections:
        place, title, text = map(storable, section[:3])
        for piece in _rows(text, size) if section.grid else _prose(text, size):
            yield Passage(one_line(place), title, piece)


def storable(text: str) -> str:
    """JSON and file names can hold half a surrogate pair, which cannot be saved or sent."""
    return text.encode(errors="replace").decode()


def _prose(text: str, size: int) -> list[str]:
    lines = "\n".join(line.strip() for line in text.split("\n"))
    paragraphs = "\n".join(filter(None, map(one_line, lines.split("\n\n"))))
    return [piece.replace("\n", " ") for piece in _cut(paragraphs, size)]


def _rows(text: str, size: int) -> list[str]:
    """Repeat a table's first row over each piece, since it may name the columns."""
    first, _, rest = text.partition("\n")
    if len(first) >= size // 2:
        return _cut(text, size)
    return [f"{first}\n{piece}" for piece in _cut(rest, size - len(first) - 1)]


def _cut(text: str, size: int) -> list[str]:
    if len(text) <= size:
        return [text] if text else []
    return _splitter(size).split_text(text)


@lru_cache(maxsize=16)
def _splitter(size: int) -> RecursiveCharacterTextSplitter:
    return RecursiveCharacterTextSplitter(
        _BORDERS, keep_separator="end", is_separator_regex=True, chunk_size=size, chunk_overlap=0
    )
