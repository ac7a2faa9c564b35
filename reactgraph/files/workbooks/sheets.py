"""A sheet as every kind of workbook gives it."""

from dataclasses import dataclass, field

from reactgraph.files.blocks import Area, NamedTable
from reactgraph.files.cells import StoredNumber
from reactgraph.files.headers import Cells
from reactgraph.files.text import TextFileError

MAX_CELLS = 50_000_000
NOT_CALCULATED = "a formula has no saved result; open the workbook in a spreadsheet and save it"


@dataclass
class Sheet:
    """`notes` holds the text of comments with their cell, such as B4, and of text boxes."""

    name: str
    rows: list[Cells] = field(default_factory=list)
    merged: list[Area] = field(default_factory=list)
    tables: list[NamedTable] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)
    _size: int = 0

    def add(self, line: int, cells: list[str], problem: str = "") -> None:
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            self.count(len(cells) + 10)  # A row costs as much memory as ten cells.
            self.rows.append(Cells(line, cells, problem))

    def count(self, cells: int) -> None:
        self._size += cells
        if self._size > MAX_CELLS:
            raise TextFileError(f"a sheet has over {MAX_CELLS // 10**6} million cells")

    def fill_merged(self) -> None:
        """A label merged down several rows holds for each. A number counts once."""
        at_line = {row.line: at for at, row in enumerate(self.rows)} if self.merged else {}
        for top, column, bottom, _ in self.merged:
            if (at := at_line.get(top)) is None or column >= len(self.rows[at].cells):
                continue
            if not (label := self.rows[at].cells[column]) or isinstance(label, StoredNumber):
                continue
            for line, cells, _ in self.rows[at + 1 : at + 1 + bottom - top]:
                if line <= bottom:
                    self.count(max(column + 1 - len(cells), 1))
                    cells.extend([""] * (column + 1 - len(cells)))
                    cells[column] = label
