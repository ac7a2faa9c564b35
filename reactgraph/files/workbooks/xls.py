"""Excel's binary format from before 2007."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from reactgraph.extras import require
from reactgraph.files.blocks import Area
from reactgraph.files.marks import Look, marked
from reactgraph.files.workbooks.formats import LOCAL_DATES, Shower, shower
from reactgraph.files.workbooks.sheets import Sheet

_ESCAPEMENTS: dict[int, Look] = {1: "raised", 2: "lowered"}


def xls_sheets(data: bytes) -> Iterator[Sheet]:
    xlrd = require("xlrd", "data")
    book = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    codes = {key: each.format_str for key, each in book.format_map.items() if each.format_str}
    showers: list[Shower] = [
        shower(codes.get(xf.format_key) or LOCAL_DATES.get(xf.format_key, ""), book.datemode == 1)
        for xf in book.xf_list
    ]

    def text(cell: Any, fonts: list[tuple[int, int]] | None) -> str:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return showers[int(cell.xf_index)](cell.value)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return str(bool(cell.value)).lower()
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
        written: str = cell.value
        if fonts:
            starts = [(0, book.xf_list[cell.xf_index].font_index), *fonts, (len(written), 0)]
            written = marked(
                (written[start:end], _look(book.font_list[font]))
                for (start, font), (end, _) in pairwise(starts)
            )
        return written.replace("\r\n", "\n").strip()

    for stored in book.sheets():
        sheet, fonts = Sheet(stored.name), stored.rich_text_runlist_map
        for row, cells in enumerate(stored.get_rows()):
            sheet.add(row + 1, [text(cell, fonts.get((row, at))) for at, cell in enumerate(cells)])
        for top, bottom, left, right in stored.merged_cells:
            sheet.merged.append(Area(top + 1, left, bottom, right - 1))
        for (row, column), note in stored.cell_note_map.items():
            sheet.notes.append((xlrd.cellname(row, column), note.text))
        yield sheet


def _look(font: Any) -> Look:
    return "struck" if font.struck_out else _ESCAPEMENTS.get(font.escapement, "")
