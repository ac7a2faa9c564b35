"""Sections, and the outline that readers build them with."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

Warn = Callable[[str], None]

# Every passage of a section carries its heading, so a longer one is cut, and kept in the text.
MAX_HEADING_CHARS = 150


class Section(NamedTuple):
    """Text with the `place` to cite and the `title` of what it is about.

    Blank lines part the paragraphs of `text`. A `grid` has one table row on each line.
    """

    place: str
    title: str
    text: str
    grid: bool = False


class Outline:
    """Collects a document's headings, paragraphs and tables in reading order."""

    def __init__(self) -> None:
        self._sections: list[Section] = []
        self._headings: dict[int, str] = {}
        self._paragraphs: list[str] = []
        self._is_bare = False

    def heading(self, level: int, text: str) -> None:
        if not (text := one_line(text)):
            return
        self._close(ends_branch=level <= max(self._headings, default=0))
        self._headings = {depth: kept for depth, kept in self._headings.items() if depth < level}
        self._headings[level] = text[:MAX_HEADING_CHARS]
        self._is_bare = True
        if len(text) > MAX_HEADING_CHARS:
            self.paragraph(text)

    def paragraph(self, text: str) -> None:
        if text.strip():
            self._paragraphs.append(text)
            self._is_bare = False

    def table(self, rows: Iterable[Sequence[str]], *, has_header: bool) -> None:
        """Add a table. Under a header, each row names its columns and so can stand alone."""
        filled = [cells for row in rows if any(cells := [one_line(cell) for cell in row])]
        if len(filled) < 2 or max(map(len, filled)) == 1:
            for row in filled:
                self.paragraph(" | ".join(filter(None, row)))
        elif has_header:
            header, *body = filled
            if unused := [
                name
                for column, name in enumerate(header)
                if name and not any(column < len(row) and row[column] for row in body)
            ]:
                self.paragraph(" | ".join(unused))
            for row in body:
                names = [*header, *[""] * (len(row) - len(header))]
                self.paragraph(labelled(zip(names, row, strict=False)) + ".")
        else:
            self._close(ends_branch=False)
            self._add("\n".join(" | ".join(row) for row in filled), grid=True)
            self._is_bare = False

    def sections(self) -> list[Section]:
        """End the document."""
        self._close(ends_branch=True)
        return self._sections

    def _close(self, *, ends_branch: bool) -> None:
        if self._is_bare and ends_branch:  # A heading with nothing under it is still content.
            self.paragraph(self._headings[max(self._headings)])
        if self._paragraphs:
            self._add("\n\n".join(self._paragraphs))
            self._paragraphs = []

    def _add(self, text: str, *, grid: bool = False) -> None:
        titles = list(self._headings.values())
        place = titles[-1] if titles else ""
        self._sections.append(Section(place, " / ".join(dict.fromkeys(titles)), text, grid))


def one_line(text: str) -> str:
    return " ".join(text.replace("\xad", "").split())


def labelled(fields: Iterable[tuple[str, str]]) -> str:
    """Write a row as `Item: Kettle; Price: 30`."""
    return "; ".join(f"{name}: {value}" if name else value for name, value in fields if value)


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """Write rising numbers as `pages 2-4, 9`."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    ranges = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' if len(numbers) > 1 else ''} {', '.join(ranges)}"
