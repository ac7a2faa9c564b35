"""Turn HTML, PDF and encoded text into plain text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from reactgraph.extras import require
from reactgraph.files.text import decode

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Pages that declare the first encoding are written in the second, and browsers read them so.
_SUPERSETS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_NOT_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "unicode-escape", "undefined", "utf-7"}
_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta[^>]{0,200}?charset|\?xml[^>]{0,200}?encoding)\s*=\s*["']?([\w-]+)""", re.I
)


def decode_text(data: bytes, charset: str | None = None) -> str:
    """Decode by the declared `charset`, unless it is unknown or a byte order mark overrules it."""
    if charset and not data.startswith(_BYTE_ORDER_MARKS):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(charset).name
            if name not in _NOT_CHARSETS:
                return data.decode(_SUPERSETS.get(name, name), errors="replace")
    return decode(data)


def html_to_text(data: bytes, charset: str | None = None) -> str:
    """Return a page's title and main text, without menus and scripts."""
    trafilatura = require("trafilatura", "documents")
    if not charset and (declared := _DECLARED_CHARSET.search(data[:8192])):
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        charset = declared[1].decode().lower().replace("utf-16", "utf-8")
    markup = re.sub(r"\A\s*<\?xml[^>]*>", "", decode_text(data, charset))
    if not re.search("<html", markup, re.I):
        markup = f"<html>{markup}</html>"  # trafilatura refuses fragments.
    tree = trafilatura.load_html(markup)
    if tree is None:
        return ""
    title = " ".join((tree.findtext("head/title") or "").split())
    text: str = trafilatura.extract(tree, include_comments=False, favor_recall=True) or ""
    return text if text.startswith(title) else f"{title}\n{text}".strip()


def pdf_to_pages(data: bytes) -> list[str]:
    """Return the text of each page of a PDF, or raise a ValueError that names the cause."""
    return list(iter_pdf_pages(data))


def iter_pdf_pages(data: bytes) -> Iterator[str]:
    """Yield what `pdf_to_pages` returns, so that a caller can stop between pages."""
    pypdf = require("pypdf", "documents")
    if b"%PDF-" not in data[:1024]:
        raise ValueError("it is not a PDF")
    has_text = False
    try:
        for page in pypdf.PdfReader(io.BytesIO(data)).pages:
            # A broken font map yields lone surrogates, which cannot be saved or sent.
            text = page.extract_text().encode(errors="replace").decode().strip()
            has_text = has_text or bool(text)
            yield text
    except pypdf.errors.FileNotDecryptedError as error:
        raise ValueError("the PDF needs a password") from error
    except pypdf.errors.DependencyError as error:
        raise ValueError(f"the PDF needs another package ({error})") from error
    except Exception as error:  # pypdf raises errors of every kind on damaged files.
        raise ValueError(f"the PDF is damaged ({error})") from error
    if not has_text:
        raise ValueError("the PDF has no text; a scan needs OCR first")
