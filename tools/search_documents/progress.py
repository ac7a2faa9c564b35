"""Show how far long indexing has come."""

import sys
from typing import Any

from tqdm import tqdm  # type: ignore[import-untyped]

_QUIET_SECONDS = 2


def progress_bar(what: str, total: int, shown: bool) -> Any:
    """A bar on standard error, which appears only once the work has proved slow."""
    stream = sys.stderr
    return tqdm(
        desc=what,
        total=total,
        disable=not shown or stream is None,
        delay=_QUIET_SECONDS,
        mininterval=0.2 if stream and stream.isatty() else _QUIET_SECONDS,
        miniters=1,
        bar_format="{desc}: {n:,} of {total:,}, {remaining} left",
    )
