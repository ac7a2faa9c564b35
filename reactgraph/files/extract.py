"""The text of a web page or a PDF."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from reactgraph.extras import MissingExtraError, require
from reactgraph.files.pdf_looks import page_text
from reactgraph.files.web_looks import write_looks_out

# A scanned page often has a page number or a stamp in real text.
_STAMP_CHARS = 80
_LIGATURES = str.maketrans(
    {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
)
_SOFT_HYPHEN = re.compile(r"\xad\s*")
_SPLIT_WORD = re.compile(r"\b([^\W\d_]+) ?[-\u2010] *\n *([^\W\d_]+)")
_NO_TEXT = "the PDF has no text; a scan needs OCR first"


class PdfPage(NamedTuple):
    """`is_picture` marks a page whose content is drawn or scanned, with little or no text."""

    text: str
    is_picture: bool


def decode_text(data: bytes, charset: str | None = None) -> str:
    """Decode a page as a browser does. `charset` is what the server declared."""
    declared = f"text/html; charset={charset}" if charset else None
    return str(require("w3lib.encoding", "documents").html_to_unicode(declared, data)[1])


def html_to_text(data: bytes, charset: str | None = None) -> str:
    """Return a page's title and main text, without menus and scripts."""
    trafilatura = require("trafilatura", "web")
    markup = re.sub(r"\A\s*<\?xml[^>]*>", "", decode_text(data, charset))
    if not re.search("<html", markup, re.I):
        markup = f"<html>{markup}</html>"  # trafilatura refuses fragments.
    tree = trafilatura.load_html(markup)
    if tree is None:
        return ""
    write_looks_out(tree)
    title = " ".join((tree.findtext("head/title") or "").split())
    text: str = trafilatura.extract(tree, include_comments=False, favor_recall=True) or ""
    return text if text.startswith(title) else f"{title}\n{text}".strip()


def iter_pdf_pages(data: bytes) -> Iterator[str]:
    """Yield the text of each page of a PDF, or raise a ValueError that names the cause."""
    has_text = False
    with open_pdf(data) as pdf:
        for page in map(read_pdf_page, pdf.pages):
            has_text = has_text or bool(page.text)
            yield page.text
    if not has_text:
        raise ValueError(_NO_TEXT)


@contextmanager
def open_pdf(data: bytes) -> Iterator[Any]:
    """Give a `pypdf.PdfReader`. A fault of the file, while it is read, becomes a ValueError."""
    pypdf = require("pypdf", "documents")
    if b"%PDF-" not in data[:1024]:
        raise ValueError("it is not a PDF")
    try:
        yield pypdf.PdfReader(io.BytesIO(data))
    except pypdf.errors.FileNotDecryptedError as error:
        raise ValueError("the PDF needs a password") from error
    except pypdf.errors.DependencyError as error:
        raise MissingExtraError(f"the PDF needs another package ({error})") from error
    except Exception as error:  # pypdf raises errors of every kind on damaged files.
        raise ValueError(f"the PDF is damaged ({error})") from error


def read_pdf_page(page: Any) -> PdfPage:
    """Read a page's text, then what was typed into its form fields and comments."""
    printed = _rejoined(page_text(page).translate(_LIGATURES).strip())
    is_picture = len(printed) < _STAMP_CHARS and (
        len(page.images) > 0 or (not printed and _is_drawn_on(page))
    )
    text = "\n\n".join([printed, *dict.fromkeys(_typed(page))]).strip()
    # A broken font map yields lone surrogates, which cannot be saved or sent.
    return PdfPage(text.encode(errors="replace").decode(), is_picture)


def _is_drawn_on(page: Any) -> bool:
    """Whether there is more on the page than a rule or a frame, such as letters as outlines."""
    contents = page.get_contents()
    return contents is not None and len(contents.get_data()) > 1000


def _rejoined(text: str) -> str:
    """Join words split across lines. A hyphen stays unless the page has the word without it."""
    text = _SOFT_HYPHEN.sub("", text)
    words = set(re.findall(r"\w+", text.lower()))

    def join(match: re.Match[str]) -> str:
        whole = match[1] + match[2]
        if whole.lower() in words:
            return whole
        continues = match[2].islower() or whole.isupper()
        return f"{match[1]}-{match[2]}" if continues else match[0]

    return _SPLIT_WORD.sub(join, text)


def _typed(page: Any) -> Iterator[str]:
    for reference in page.annotations or ():
        annotation = reference.get_object()
        if not isinstance(annotation, dict):
            continue
        if annotation.get("/Subtype") == "/Widget":
            value = _field_text(_inherited(annotation, "/V"))
            label = _field_text(_inherited(annotation, "/TU") or _inherited(annotation, "/T"))
            if value:
                yield f"{label}: {value}" if label else value
        elif comment := _field_text(_inherited(annotation, "/Contents")):
            yield comment


def _inherited(annotation: Any, key: str) -> Any:
    value = annotation.get_inherited(key)
    return None if value is None else value.get_object()


def _field_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_field_text(item.get_object()) for item in value)
    if not isinstance(value, str):  # nothing, or a signature
        return ""
    if isinstance(value, require("pypdf.generic", "documents").NameObject):  # a box or a button
        return "" if value == "/Off" else str(value[1:])
    return value.strip()
