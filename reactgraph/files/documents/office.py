"""What Word, Excel and PowerPoint files share: the archive, and drawings with text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from reactgraph.extras import MissingExtraError, require
from reactgraph.files.documents.sections import Outline, Warn
from reactgraph.files.workbooks import MAX_UNPACKED_BYTES

# These files are parsed whole, which takes about ten times the size of their XML in memory.
MAX_XML_BYTES = 200_000_000

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


@contextmanager
def open_office(path: Path, *, max_xml_bytes: int = MAX_XML_BYTES) -> Iterator[IO[bytes]]:
    """Open a file that unpacks within the limits. Whatever goes wrong becomes a ValueError."""
    with path.open("rb") as file:
        if file.read(4) == _COMPOUND_FILE:
            raise ValueError("it needs a password, or is in Office's format from before 2007")
        with _reading(), ZipFile(file) as archive:
            sizes = [(member.filename, member.file_size) for member in archive.infolist()]
        if sum(size for _, size in sizes) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB")
        if sum(size for name, size in sizes if name.endswith((".xml", ".rels"))) > max_xml_bytes:
            raise ValueError(f"its text unpacks to more than {max_xml_bytes // 10**6} MB")
        with _reading():
            yield file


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


def drawn_text(element: Any) -> list[str]:
    """The paragraphs in a shape, a table cell or a diagram."""
    return [
        "".join(run.text or " " for run in paragraph.iter(f"{DRAWING}t", f"{DRAWING}br"))
        for paragraph in element.iter(f"{DRAWING}p")
    ]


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
