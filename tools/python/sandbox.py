"""Run untrusted Python in Monty: no files, no network, bounded time and memory."""

import ast
import os
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from reactgraph.extras import require

if TYPE_CHECKING:
    from pydantic_monty import MontyRuntimeError, MontySyntaxError

DEFAULT_TIMEOUT = 10.0
DEFAULT_MEMORY = 256 * 2**20
_MAX_OUTPUT_BYTES = 2**20
_MAX_MESSAGE_CHARS = 1000
_SHOWN_FRAMES = 4
# A worker that does not stop itself at the time limit is killed this much later.
_GRACE_SECONDS = 2


@dataclass(frozen=True)
class SandboxResult:
    """What the code printed, the value of its last expression, and its error if it failed."""

    output: str
    value: object = None
    error: str | None = None


def run_python(
    code: str,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    max_memory: int = DEFAULT_MEMORY,
    echo: bool = False,
) -> SandboxResult:
    """Run `code` in a fresh process. `timeout` is in seconds and `max_memory` in bytes.

    `echo` prints the last value in place of returning it. That happens under the limits, because
    a small value can have a vast repr.
    """
    monty = require("pydantic_monty", "sandbox")
    printed = monty.CollectString(_MAX_OUTPUT_BYTES)
    limits = {
        "max_feed_duration_secs": timeout,
        "max_total_sleep_secs": timeout,
        "max_memory": max_memory,
    }
    try:
        with (
            monty.Monty(max_processes=1, request_timeout=timeout + _GRACE_SECONDS) as pool,
            pool.checkout(limits=limits, os_policy={"timezone": _local_zone()}) as session,
        ):
            value = session.feed_run(_echoing(code) if echo else code, print_callback=printed)
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        return SandboxResult(printed.output, error=_describe(error, code))
    except monty.MontyError as error:
        if getattr(error, "timed_out", False):
            return SandboxResult(printed.output, error=f"TimeoutError: over {timeout:g} seconds")
        return SandboxResult(printed.output, error=f"The sandbox stopped: {error}")
    return SandboxResult(printed.output, value)


def _local_zone() -> str | dict[str, object]:
    """This machine's time zone by name, or its present offset where it has no name."""
    setting = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    path = os.path.realpath(setting) if setting.startswith("/") else setting
    try:
        return ZoneInfo(path.rpartition("zoneinfo/")[2]).key
    except (LookupError, ValueError, OSError):
        now = time.localtime()
        return {"offset_seconds": now.tm_gmtoff, "name": now.tm_zone}


def _echoing(code: str) -> str:
    """Make a final expression print itself, without moving any line."""
    try:
        *_, last = ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code  # The sandbox reports it.
    if not isinstance(last, ast.Expr):
        return code
    lines = code.encode().splitlines(keepends=True)
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[: last.col_offset] + b"_ = " + line[last.col_offset :]
    return b"".join(lines).decode() + "\nif _ is not None: print(repr(_))"


def _describe(error: "MontyRuntimeError | MontySyntaxError", code: str) -> str:
    """Give the error, then each line that led to it, outermost first."""
    source = code.split("\n")
    frames = []
    for frame in error.traceback():
        if 0 < frame.line <= len(source):
            named = frame.function_name not in (None, "<module>")
            place = f"line {frame.line}" + (f", in {frame.function_name}" if named else "")
            frames.append(f"  {place}: {source[frame.line - 1].strip()[:_MAX_MESSAGE_CHARS]}")
    frames = list(dict.fromkeys(frames))  # Recursion repeats its lines.
    if len(frames) > _SHOWN_FRAMES:
        frames[1 : 1 - _SHOWN_FRAMES] = ["  ..."]
    return "\n".join([error.display("type-msg")[:_MAX_MESSAGE_CHARS], *frames])
