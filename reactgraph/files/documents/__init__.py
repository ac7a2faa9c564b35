"""Read a document of any known kind into sections that know where they stand."""

from collections.abc import Callable, Iterable
from pathlib import Path

from reactgraph.files.documents.html import read_html
from reactgraph.files.documents.pdf import read_pdf
from reactgraph.files.documents.plain import read_email, read_markdown, read_plain
from reactgraph.files.documents.records import read_rows, read_workbook
from reactgraph.files.documents.sections import Section, Warn
from reactgraph.files.documents.slides import read_slides
from reactgraph.files.documents.word import read_word
from reactgraph.files.tables import JSON_SUFFIXES, TABLE_SUFFIXES, WORKBOOK_SUFFIXES

__all__ = ["OFFICE_SUFFIXES", "READERS", "SAVE_AS", "Section"]

_WORD, _SLIDES = (".docx", ".docm", ".dotx"), (".pptx", ".pptm")
OFFICE_SUFFIXES = (*_WORD, *_SLIDES, *WORKBOOK_SUFFIXES)
SAVE_AS = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx"),
    **dict.fromkeys((".xlsb", ".numbers"), ".xlsx"),
    **dict.fromkeys((".ppt", ".odp"), ".pptx"),
}

# A reader raises ValueError for a file that it cannot read, and warns of a part that it cannot.
READERS: dict[str, Callable[[Path, Warn], Iterable[Section]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), read_markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), read_plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), read_html),
    **dict.fromkeys((*TABLE_SUFFIXES, *JSON_SUFFIXES), read_rows),
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook),
    **dict.fromkeys(_WORD, read_word),
    **dict.fromkeys(_SLIDES, read_slides),
    ".pdf": read_pdf,
    ".eml": read_email,
}
