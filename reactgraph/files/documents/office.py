"""What Word and PowerPoint files share: the archive, charts and diagrams."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from reactgraph.extras import MissingExtraError, require
from reactgraph.files.documents.sections import Outline, Warn
from reactgraph.files.drawings import drawn_text
from reactgraph.files.workbooks import COMPOUND_FILE, MAX_UNPACKED_BYTES

# These files are parsed whole, which takes about ten times the size of their XML in memory.
MAX_XML_BYTES = 200_000_000

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
# What a file holds twice, for older programs.
FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_STRICT = re.compile(rb"(?<=[\"']http://)purl\.oclc\.org/ooxml/(\w+)/")


@contextmanager
def open_office(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that unpacks within the limits. Whatever goes wrong becomes a ValueError."""
    with path.open("rb") as file:
        if file.read(4) == COMPOUND_FILE:
            raise ValueError("it needs a password, or is in Office's format from before 2007")
        with _reading(), ZipFile(file) as archive:
            sizes = [(member.filename, member.file_size) for member in archive.infolist()]
        if sum(size for _, size in sizes) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB")
        if sum(size for name, size in sizes if name.endswith((".xml", ".rels"))) > MAX_XML_BYTES:
            raise ValueError(f"its text unpacks to more than {MAX_XML_BYTES // 10**6} MB")
        with _reading():
            yield _transitional(file)


def _transitional(file: IO[bytes]) -> IO[bytes]:
    """Strict Open XML has other namespaces, which the libraries do not know."""
    with ZipFile(file) as archive:
        if not _STRICT.search(archive.read("_rels/.rels")):
            return file
        with ZipFile(copy := io.BytesIO(), "w") as rewritten:
            for name in archive.namelist():
                data = archive.read(name)
                if name.endswith((".xml", ".rels")):
                    data = _STRICT.sub(rb"schemas.openxmlformats.org/\1/2006/", data)
                rewritten.writestr(name, data)
    return copy


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except Exception as error:  # The libraries raise errors of every kind on damaged files.
        raise ValueError(f"it is damaged, or not what its name says ({error})") from error


def parse_xml(data: bytes) -> Any:
    etree = require("lxml.etree", "documents")
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


def linked_parts(part: Any) -> Iterator[tuple[str, Any]]:
    """Yield each part that `part` links to in its file, with the kind of link."""
    for link in part.rels.values():
        if not link.is_external:
            yield link.reltype.rpartition("/")[2], link.target_part


def add_graphics(outline: Outline, part: Any, warn: Warn) -> None:
    """Add the charts and diagrams of a slide or a document."""
    for kind, linked in linked_parts(part):
        if kind in ("chart", "diagramData"):
            graphic = parse_xml(linked.blob)
            outline.paragraph("\n".join(drawn_text(graphic)))
            for series in graphic.iter(f"{_CHART}ser"):
                outline.paragraph(_series_text(series))
        elif kind in ("oleObject", "package", "aFChunk"):
            warn("files that are embedded in it are not searched")


def _series_text(series: Any) -> str:
    def points(tag: str) -> dict[str, str]:
        found = series.iterfind(f"{_CHART}{tag}//{_CHART}pt")
        return {point.get("idx"): point.findtext(f"{_CHART}v", "") for point in found}

    name = series.findtext(f"{_CHART}tx//{_CHART}v", "")
    labels, values = points("cat") or points("xVal"), points("val") or points("yVal")
    return "; ".join(f"{name} {labels.get(at, '')}: {value}" for at, value in values.items())
