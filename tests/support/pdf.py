"""Build small, real PDF files."""

import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def make_pdf(pages: list[str]) -> bytes:
    """One page for each string, in Windows-1252 characters. An empty string gives a blank page."""

    def content(text):
        lines = " ".join(f"<{line.encode('cp1252').hex()}> Tj T*" for line in text.splitlines())
        return f"BT /F1 11 Tf 14 TL 50 800 Td {lines} ET"

    return drawn_pdf([content(text) for text in pages])


def drawn_pdf(pages: list[str]) -> bytes:
    """One page for each string of PDF's drawing operators."""
    font = _dictionary(
        Type=NameObject("/Font"),
        Subtype=NameObject("/Type1"),
        BaseFont=NameObject("/Helvetica"),
        Encoding=NameObject("/WinAnsiEncoding"),
    )
    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(595, 842)
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        content = DecodedStreamObject()
        content.set_data(text.encode())
        page.replace_contents(content)
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def _dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})
