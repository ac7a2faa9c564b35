"""Find the documents under the user's paths, and name what is left out."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from reactgraph.files.documents import READERS, SAVE_AS

_NAMED_OF_A_KIND = 10
_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


class Document(NamedTuple):
    """A file, the name to cite it by, and a stamp that any change to it changes."""

    path: Path
    name: str
    stamp: tuple[int, ...]


def stamp_of(status: os.stat_result) -> tuple[int, ...]:
    return (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


def find_documents(roots: Sequence[Path], max_bytes: int) -> tuple[list[Document], list[str]]:
    """Return the files to read, each once, and a warning for everything else."""
    documents: dict[str, Document] = {}
    problems: list[str] = []
    unknown: dict[str, list[str]] = defaultdict(list)
    for root in roots:
        if not root.exists():
            raise FileNotFoundError(f"No such file or folder: {root}")
        base = root if root.is_dir() and len(roots) == 1 else root.parent
        for path in _files_under(root, roots, problems) if root.is_dir() else [root]:
            name, suffix = path.relative_to(base).as_posix(), path.suffix.lower()
            if suffix not in READERS:
                unknown[suffix].append(name)
                continue
            try:
                status = path.stat()
            except OSError as error:
                problems.append(f"Skipped {path}: {error.strerror}")
                continue
            if not stat.S_ISREG(status.st_mode):
                problems.append(f"Skipped {path}: it is not an ordinary file")
            elif status.st_size > max_bytes:
                problems.append(f"Skipped {path}: larger than max_file_bytes ({max_bytes:,})")
            else:
                documents.setdefault(os.path.realpath(path), Document(path, name, stamp_of(status)))
    if unknown:
        kinds = "; ".join(_kind(suffix, names) for suffix, names in unknown.items())
        problems.append(f"Skipped kinds of file that are not read: {kinds}")
    return list(documents.values()), problems


def _kind(suffix: str, names: list[str]) -> str:
    more = len(names) - _NAMED_OF_A_KIND
    return (
        ", ".join(names[:_NAMED_OF_A_KIND])
        + (f" and {more:,} more" if more > 0 else "")
        + (f" (save as {SAVE_AS[suffix]})" if suffix in SAVE_AS else "")
    )


def _files_under(root: Path, roots: Sequence[Path], problems: list[str]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        problems.append(f"Skipped {error.filename}: {error.strerror}")

    for folder, subfolders, names in os.walk(root, onerror=note):
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and name != "node_modules"
        )
        # A link can lead to a whole home folder, which nobody meant to show to a model.
        for link in filter(Path.is_symlink, (Path(folder, name) for name in subfolders)):
            if not any(link.resolve().is_relative_to(each.resolve()) for each in roots):
                problems.append(f"Skipped {link}: a linked folder; give it as a path of its own")
        for name in sorted(names):
            if not name.startswith((".", "~$")) and name.lower() not in _SYSTEM_FILES:
                yield Path(folder, name)
