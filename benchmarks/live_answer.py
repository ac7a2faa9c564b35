"""CPU time of `watch` for a streamed answer, in a terminal and in a notebook.

Run: python -m benchmarks.live_answer
The agent is a list of events, so only the view is timed. The notebook's view draws a frame for
every tenth piece, as it would at 100 pieces a second.
"""

import io
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import count
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from reactgraph.trace import Trace, live, watch

LINE = "- The **Heron** cabin sleeps four, and costs 86 EUR a night.\n"


def streaming(size: int) -> SimpleNamespace:
    answer = LINE * (size // len(LINE))

    def stream(*_: Any, **__: Any) -> Iterator[dict[str, Any]]:
        for start in range(0, len(answer), 4):
            piece = {"type": "answer_delta", "text": answer[start : start + 4]}
            yield {"type": "custom", "data": piece}
        last = {"type": "answer", "attempt": 1, "iteration": 1, "stop_reason": "answered"}
        yield {"type": "custom", "data": {**last, "text": answer}}

    return SimpleNamespace(stream=stream)


def seconds(size: int) -> float:
    start = time.process_time()
    with redirect_stdout(io.StringIO()):
        watch(streaming(size), "Which cabins are there?")
    return time.process_time() - start


def notebook_seconds(size: int) -> float:
    output = SimpleNamespace(update=lambda trace: trace._repr_html_())
    modules = {
        "IPython": SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=True)),
        "IPython.display": SimpleNamespace(display=lambda *_, **__: output),
    }
    clock = SimpleNamespace(monotonic=count(0, 0.01).__next__)
    with patch.dict(sys.modules, modules), patch.object(live, "time", clock):
        return seconds(size)


def main() -> None:
    seconds(100)  # imports
    Trace([]).to_html()
    for size in (12_500, 25_000, 50_000, 100_000):
        print(
            f"{size:>7,} B  terminal {seconds(size):.2f} s  notebook {notebook_seconds(size):.2f} s"
        )


if __name__ == "__main__":
    main()
