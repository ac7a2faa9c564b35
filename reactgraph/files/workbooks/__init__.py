"""The sheets of .xlsx, .xls and .ods files, with each cell as a person sees it."""

from collections.abc import Collection, Iterator
from pathlib import Path
from zipfile import ZipFile

from reactgraph.extras import MissingExtraError
from reactgraph.files.blocks import tables_in
from reactgraph.files.rows import Table
from reactgraph.files.text import TextFileError
from reactgraph.files.workbooks.ods import Ods
from reactgraph.files.workbooks.sheets import Sheet
from reactgraph.files.workbooks.xls import xls_sheets
from reactgraph.files.workbooks.xlsx import Xlsx

MAX_UNPACKED_BYTES = 500_000_000
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Yield each sheet, or raise a TextFileError that names the file and the cause."""
    try:
        for sheet in _sheets(path):
            sheet.fill_merged()
            yield sheet
    except MissingExtraError:
        raise
    except (TextFileError, OSError) as error:
        raise TextFileError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    except Exception as error:  # A damaged file raises errors of every kind.
        raise TextFileError(
            f"{path}: it is damaged, needs a password or is not a workbook ({error})"
        ) from error


def sheet_tables(sheet: Sheet, columns: Collection[str]) -> list[Table]:
    tables = tables_in(sheet.rows, columns, sheet.tables)
    for table in tables:
        table.sheet = sheet.name
    return tables


def _sheets(path: Path) -> Iterator[Sheet]:
    """By content, since many a workbook has the ending of another kind."""
    with path.open("rb") as file:
        if file.read(4) == COMPOUND_FILE:
            yield from xls_sheets(COMPOUND_FILE + file.read())
            return
        with ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TextFileError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB")
            kind = Ods if "content.xml" in archive.namelist() else Xlsx
            yield from kind(archive).sheets()
