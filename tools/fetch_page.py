"""Read the main text of a web page or an online PDF."""

import re
import threading
import time
from dataclasses import dataclass

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import Field, field_validator

from reactgraph.files.citing import cited, paragraphs
from reactgraph.files.extract import decode_text, html_to_text, iter_pdf_pages
from reactgraph.tools.web.addresses import public_addresses
from reactgraph.tools.web.base import Arguments, WebTool, from_env, shorten
from reactgraph.tools.web.http import Reply, Session, parse_url
from reactgraph.tools.web.lookup import look_up

_KEPT_DOCUMENTS = 4
_KEPT_SECONDS = 300
_MAX_HTML_BYTES = 15_000_000
_LOOKS_LIKE_HTML = re.compile(rb"<(!doctype html|html|body)\b", re.I)
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")
# Not a field of the tool, which must stay copyable.
_recent_lock = threading.Lock()


class _Arguments(Arguments):
    url: str
    page: int = Field(1, description="part of a long text")
    find: str | None = Field(None, description="show only passages with this word")


@dataclass(frozen=True)
class _Document:
    source: str
    note: str
    pages: list[str]
    read_at: float


class FetchPage(WebTool):
    """The main text of a URL, in pages. Private addresses are refused unless allowed."""

    name: str = "fetch_page"
    description: str = "Read the text of a web page or PDF at a URL."
    args_schema: ArgsSchema | None = _Arguments

    allow_private: bool | tuple[str, ...] = from_env("ALLOW_PRIVATE", False)
    """True for every private address, or the names of the hosts that may be private."""
    max_bytes: int = Field(default=30_000_000, gt=0)
    page_chars: int = Field(default=4000, ge=200, le=7000)
    timeout: float = Field(default=45, gt=0, le=86_400)

    _recent: dict[str, _Document] = {}  # noqa: RUF012 (pydantic copies it for each tool)

    @field_validator("allow_private", mode="before")
    @classmethod
    def _read_hosts(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.lower() in ("1", "true", "yes", "0", "false", "no"):
            return value
        return tuple(host.strip() for host in value.split(","))

    def _answer(self, session: Session, url: str, page: int = 1, find: str | None = None) -> str:
        document = self._document(session, _unbracketed(url), fresh=page <= 1 and not find)
        count = len(document.pages)
        if find:
            parts = (
                (document.source, f"(page {number})" * (count > 1), text)
                for number, text in enumerate(document.pages, 1)
            )
            found = look_up(find, parts, self.page_chars) or (
                f"{find!r} is not in the text. Try another word, or read pages 1 to {count}."
            )
            return paragraphs(found, document.note)
        page = page or 1
        if not 1 <= page <= count:
            raise ToolException(f"There is no page {page}. Ask for a page from 1 to {count}.")
        more = f" For more, use page={page + 1} or find." * (page < count)
        position = f"Page {page} of {count}.{more}" * (count > 1)
        return paragraphs(cited(document.source, document.pages[page - 1]), position, document.note)

    def _document(self, session: Session, url: str, fresh: bool) -> _Document:
        """Later pages and look-ups reuse the download, which keeps page numbers stable too."""
        kept = self._recent.get(url)
        if kept and not fresh and time.monotonic() - kept.read_at < _KEPT_SECONDS:
            return kept
        document = self._download(session, url)
        with _recent_lock:
            self._recent.pop(url, None)
            self._recent[url] = document
            if len(self._recent) > _KEPT_DOCUMENTS:
                del self._recent[next(iter(self._recent))]
        return document

    def _download(self, session: Session, url: str) -> _Document:
        target = parse_url(f"https://{url}" if _BARE_HOST.match(url) else url)
        reply = session.get(target, self.max_bytes, self._resolve)
        reply.raise_for_status()
        source = shorten(str(reply.url.copy_with(userinfo=b"")), 400)
        try:
            if b"%PDF-" in reply.body[:1024]:
                text, note = self._pdf_text(session, reply.body)
            else:
                text, note = _page_text(reply), ""
        except ValueError as error:
            raise ToolException(f"Cannot read {source}: {error}. Use another source.") from error
        return _Document(source, note, _split(text, self.page_chars), time.monotonic())

    def _resolve(self, host: str) -> list[str] | None:
        allowed = self.allow_private
        if allowed is True or (allowed and host in map(str.lower, allowed)):
            return None
        return public_addresses(host)

    def _pdf_text(self, session: Session, data: bytes) -> tuple[str, str]:
        """The start of a very long report is worth more than a timeout."""
        pages = []
        for number, text in enumerate(iter_pdf_pages(data), 1):
            pages.append(f"(PDF p. {number})\n{text}")
            if session.time_left() < self.timeout / 5:
                return "\n".join(pages), f"The time ran out: read only up to PDF p. {number}."
        return "\n".join(pages), ""


def _unbracketed(url: str) -> str:
    """Search results show a URL in brackets, which models copy with it."""
    url = url.strip().removeprefix("[")
    return url.removesuffix("]") if url.count("]") > url.count("[") else url


def _page_text(reply: Reply) -> str:
    kind = reply.headers.get("content-type", "").partition(";")[0].strip().lower()[:80]
    unlabelled = kind in ("", "application/octet-stream")
    if "html" in kind or (kind != "text/plain" and _LOOKS_LIKE_HTML.search(reply.body[:1024])):
        if len(reply.body) > _MAX_HTML_BYTES:
            raise ValueError(f"its HTML is over the limit of {_MAX_HTML_BYTES:,} bytes")
        text = html_to_text(reply.body, reply.charset)
    elif unlabelled or kind.startswith("text/") or kind.endswith(("json", "xml")):
        text = decode_text(reply.body, reply.charset)
    else:
        raise ValueError(f"it is served as {kind}, and holds no HTML, PDF or text")
    if "\0" in text:
        raise ValueError("it is a binary file")
    if not text.strip():
        raise ValueError("it has no text, and may need JavaScript or a login")
    return text.replace("\r\n", "\n").strip()


def _split(text: str, size: int) -> list[str]:
    """Cut at a line end where there is one, else at a sentence end or a space."""
    pages = []
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(mark, start + size // 2, start + size) + 1 for mark in "\n。 ")
        end = next(filter(None, cuts), start + size)
        pages.append(text[start:end].strip())
        start = end
    return [*pages, text[start:].strip()]
