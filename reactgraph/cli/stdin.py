"""Read what is piped in."""

import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reactgraph.cli.console import say
from reactgraph.cli.errors import UsageError

# Several times the largest context window.
MAX_BYTES = 20_000_000
IDLE_SECONDS = 3

_TOO_LONG = f"is over {MAX_BYTES // 10**6} MB. Save it as a file, and give that as --docs."


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def require_open() -> None:
    if sys.stdin is None:
        raise UsageError("Standard input is closed, so there is nothing to read.")


def read_text() -> str:
    """All of standard input, however long it takes to come."""
    from reactgraph.files.text import TextFileError, decode

    require_open()
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise UsageError(f"Standard input {_TOO_LONG}")
    try:
        return decode(data) if data else ""
    except TextFileError as error:
        raise UsageError(f"Standard input is {error}, or give the file as --docs.") from error


def read_lines() -> Iterator[str]:
    while line := sys.stdin.readline(MAX_BYTES + 1):
        if len(line) > MAX_BYTES:
            raise UsageError(f"A line of standard input {_TOO_LONG}")
        yield line


def is_meant_for_us() -> bool:
    """Whether to read standard input unasked. A command also inherits inputs that are not."""
    if sys.stdin is None or is_terminal():
        return False
    try:
        number = sys.stdin.fileno()
    except OSError:  # text in memory, from a program that calls us
        return True
    file = os.fstat(number)
    if stat.S_ISREG(file.st_mode):
        position = os.lseek(number, 0, os.SEEK_CUR)
        if 0 < position < file.st_size:  # as in `while read line; do ...; done < file`
            say("Standard input was left alone, as another program is reading it. To send it: -")
        return position == 0
    if os.name != "posix" or _is_readable(number, IDLE_SECONDS):
        return True
    if stat.S_ISFIFO(file.st_mode) and _may_be_a_pipeline(number):
        say("Waiting for standard input. To ask without it, add: </dev/null")
        return True
    if _is_readable(number, 0):  # its writer ended just now
        return True
    say(
        f"Standard input was silent for {IDLE_SECONDS} s, and is not sent. "
        "To wait for it, add - after the question. To skip it, add: </dev/null"
    )
    return False


def _is_readable(number: int, seconds: float) -> bool:
    return bool(select.select([number], [], [], seconds)[0])


def _may_be_a_pipeline(number: int) -> bool:
    """A slow command in a pipeline runs beside us. A pipe that is merely left open belongs to a
    program that started us. Only Linux tells which it is."""
    try:
        pipe, ancestors = Path(f"/proc/self/fd/{number}").readlink(), set(_ancestors())
    except OSError:
        return True
    others = (each for each in Path("/proc").glob("[0-9]*") if each.name not in ancestors)
    return any(_writes_to(pipe, process) for process in others)


def _ancestors() -> Iterator[str]:
    process = str(os.getpid())
    while process != "0":
        yield process
        process = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1].decode()


def _writes_to(pipe: Path, process: Path) -> bool:
    with suppress(OSError):  # it has ended, or is another user's
        for link in (process / "fd").iterdir():
            with suppress(OSError):
                if link.readlink() == pipe and link.lstat().st_mode & stat.S_IWUSR:
                    return True
    return False
