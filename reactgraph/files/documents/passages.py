"""Cut sections into short passages."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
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


def split(sections: Iterable[Section], size: int) -> list[Passage]:
    """Passages of at most `size` characters, whose source is their place in the file.

    Where no heading says enough, lines, pages or paragraphs are added. A whole file needs no place.
    """
    passages: list[Passage] = []
    named = ""
    for section in sections:
        place, title, text = map(storable, section[:3])
        pieces = _rows(text, size) if section.grid else _prose(text, size)
        if not pieces:
            continue
        places = [named := one_line(place)] * len(pieces)
        if section.numbers and (len(pieces) > 1 or not named):
            places = [f"{named}, {each}".removeprefix(", ") for each in _spans(section, pieces)]
        passages += map(Passage, places, [title] * len(pieces), pieces)
    return [passages[0]._replace(source=named)] if len(passages) == 1 else passages


def _spans(section: Section, pieces: list[str]) -> Iterator[str]:
    """Cutting changes only white space, so counting the other characters finds a piece's lines."""
    lines = section.text.split("\n")
    ends = list(accumulate(map(_printed_length, lines)))
    done = 0
    for piece in pieces:
        if section.grid and done:
            piece = piece.removeprefix(f"{lines[0]}\n")
        first = section.numbers[bisect_right(ends, done)]
        done += _printed_length(piece)
        last = section.numbers[bisect_left(ends, done)]
        yield span(section.unit, first, last)


def span(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"


def _printed_length(text: str) -> int:
    return len("".join(text.split())) - text.count("\xad")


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
