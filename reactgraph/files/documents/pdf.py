"""A PDF, page by page."""

from pathlib import Path

from reactgraph.extras import require
from reactgraph.files.documents.sections import Section, Warn, numbered
from reactgraph.files.extract import open_pdf, read_pdf_page


def read_pdf(path: Path, warn: Warn) -> list[Section]:
    sections, pictures, damaged = [], [], []
    with open_pdf(path.read_bytes()) as pdf:
        for number, stored in enumerate(pdf.pages, 1):
            try:
                page = read_pdf_page(stored)
            except require("pypdf", "documents").errors.DependencyError:
                raise
            except Exception:  # pypdf raises errors of every kind on a damaged page.
                damaged.append(number)
                continue
            sections.append(Section(f"page {number}", "", page.text))
            if page.is_picture:
                pictures.append(number)
        if attached := list(pdf.attachments):
            warn(f"attachments are not searched: {', '.join(attached)}")
    if pictures:
        warn(f"{numbered('page', pictures)}: a scan or picture, which needs OCR to be searched")
    if damaged:
        warn(f"{numbered('page', damaged)}: damaged, and not searched")
    return sections
