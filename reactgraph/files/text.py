"""Read text as people, Windows and spreadsheets save it."""

from pathlib import Path

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("big5hkscs", "gb18030"),
    *(f"cp{page}" for page in (*range(1250, 1258), 874, 932, 949)),
)


class TextFileError(ValueError):
    """A file cannot be read. The message gives the cause, and the line where there is one."""


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or a Windows code page, with every line ending as `\\n`."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError:
        raise TextFileError("not text in a known encoding; save it as UTF-8") from None
    if "\0" in text:
        raise TextFileError("not text, since it holds NUL bytes; save it as UTF-8")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """Return the decoded text of a file. Errors name the file."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise TextFileError(f"{path}: {error.strerror}") from None
    except TextFileError as error:
        raise TextFileError(f"{path}: {error}") from None
