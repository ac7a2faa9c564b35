"""Sections, and the outline that readers build them with."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, repeat
from typing import Literal, NamedTuple

Warn = Callable[[str], None]
Unit = Literal["line", "page", "paragraph"]

# Every passage of a section carries its heading, so a longer one is cut, and kept in the text.
MAX_HEADING_CHARS = 150


class Section(NamedTuple):
    """Text with the `place` to cite and the `title` of what it is about.

    Blank lines part the paragraphs of `text`. A `grid` has one table row on each line.
    `numbers` says, for each line of `text`, in which `unit` of the file it stands.
    """

    place: str
    title: str
    text: str
    grid: bool = False
    unit: Unit = "line"
    numbers: Sequence[int] = ()


class Outline:
    """Collects a document's headings, paragraphs and tables in reading order.

    A reader that knows lines or pages sets `at`, and each newline in a paragraph starts the next.
    For the others, paragraphs are counted from their heading.
    """

    def __init__(self, unit: Unit = "paragraph") -> None:
        self.at = 1
        self._unit = unit
        self._sections: list[Section] = []
        self._headings: dict[int, str] = {}
        self._paragraphs: list[str] = []
        self._numbers: list[int] = []
        self._is_bare = False

    def heading(self, level: int, text: str) -> None:
        if not (text := one_line(text)):
            return
        self._close(ends_branch=level <= max(self._headings, default=0))
        self._headings = {depth: kept for depth, kept in self._headings.items() if depth < level}
        self._headings[level] = text[:MAX_HEADING_CHARS]
        self._is_bare = True
        if self._unit == "paragraph":
            self.at = 1
        if len(text) > MAX_HEADING_CHARS:
            self.paragraph(text)

    def paragraph(self, text: str) -> None:
        if not text.strip():
            return
        self._paragraphs.append(text)
        self._is_bare = False
        if self._unit != "paragraph":
            self._numbers += range(self.at, self.at + text.count("\n") + 2)
            return
        is_open = False
        for line in [*text.split("\n"), ""]:
            self._numbers.append(self.at)
            self.at += is_open and not line.strip()
            is_open = bool(line.strip())

    def table(
        self, rows: Iterable[Sequence[str]], *, has_header: bool, numbers: Iterable[int] = ()
    ) -> None:
        """Add a table. Under a header, each row names its columns and so can stand alone.

        `numbers` has the line or page of each row. Without them, the table is one paragraph.
        """
        filled = [
            (number, cells)
            for number, row in zip(numbers or repeat(self.at), rows, strict=False)
            if any(cells := [one_line(cell) for cell in row])
        ]
        if len(filled) < 2 or max(len(row) for _, row in filled) == 1:
            for self.at, row in filled:
                self.paragraph(" | ".join(filter(None, row)))
        elif has_header:
            (self.at, header), *body = filled
            if unused := [
                name
                for column, name in enumerate(header)
                if name and not any(column < len(row) and row[column] for _, row in body)
            ]:
                self.paragraph(" | ".join(unused))
            for self.at, row in body:
                names = [*header, *[""] * (len(row) - len(header))]
                self.paragraph(labelled(zip(names, row, strict=False)) + ".")
        else:
            self._close(ends_branch=False)
            self._numbers = [number for number, _ in filled]
            self._add("\n".join(" | ".join(row) for _, row in filled), grid=True)
            self._is_bare = False
            self.at += 1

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
        title = " / ".join(dict.fromkeys(titles))
        self._sections.append(Section(place, title, text, grid, self._unit, self._numbers))
        self._numbers = []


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
