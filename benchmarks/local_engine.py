"""The local engine: loading, reading, writing, stopping and peak memory.

Run: python -m benchmarks.local_engine [--model SOURCE] [--threads N]
"""

import argparse
import resource
import sys
import time
from collections.abc import Sequence

from reactgraph.models import ChatLocal

_TEXT = " ".join(f"Shelf {number} holds {number * 7 % 23} jars." for number in range(12))
_ENDLESS = 'root ::= "la " root'


def seconds_to_stop(model: ChatLocal, prompt: str, after: float) -> float:
    """From closing a stream until the process has been idle for a tenth of a second."""
    stream, start = model.stream(prompt, grammar=_ENDLESS), time.monotonic()
    while time.monotonic() - start < after:
        next(stream)
    closed = time.monotonic()
    stream.close()  # type: ignore[attr-defined]
    while True:
        idle_since, used = time.monotonic(), time.process_time()
        time.sleep(0.1)
        if time.process_time() - used < 0.01:
            return idle_since - closed


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=ChatLocal.model_fields["model"].default)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args(argv)
    start = time.monotonic()
    model = ChatLocal(model=args.model, threads=args.threads).load()
    print(f"Loading: {time.monotonic() - start:.1f} s")
    reply = model.invoke(f"{_TEXT}\nDescribe a pantry.", max_tokens=40)
    timings = reply.response_metadata["timings"]
    print(f"Reading: {timings['prompt_per_second']:.1f} tokens a second")
    print(f"Writing: {timings['predicted_per_second']:.1f} tokens a second")
    print(f"Stopping while it writes: {seconds_to_stop(model, 'Sing.', 4):.1f} s")
    print(f"Stopping while it reads: {seconds_to_stop(model, _TEXT[::-1] * 4, 2):.1f} s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
