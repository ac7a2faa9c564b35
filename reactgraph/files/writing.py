"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which becomes `path` if the block ends well.

    A file that is replaced keeps its mode, a link is followed, and an `OSError` names `path`.
    """
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
        yield target
        return
    with _draft_of(target.resolve()) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target.resolve())


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `OSError` that `replacing` would, before the work that fills the file."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder, not a file.")
    if target.is_file() or not target.exists():
        with _draft_of(target.resolve()) as draft:
            draft.write_bytes(b"\n")


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".{uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(target)) from error
    finally:
        with suppress(OSError):
            draft.unlink()
