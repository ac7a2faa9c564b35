"""Time and memory of search_documents on generated passages, each start in a new process.

Run: python -m benchmarks.search_speed [--passages 5000 50000] [--words 70] [--keywords]
Fails if a query takes over 100 ms, or if, at the largest size, the second start takes over a
twentieth of the first.
"""

import argparse
import json
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import accumulate, product
from multiprocessing import get_context
from pathlib import Path

from reactgraph.tools import SearchDocuments
from reactgraph.tools.search_documents.embeddings import DEFAULT_MODEL, OnnxEmbeddings

PASSAGES_IN_A_FILE = 100
QUERIES = 50
TARGET_MS = 100
TARGET_RATIO = 20

randomness = random.Random(0)
SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprtvz", "aiou")]
# The commonest words are real, so that the English model takes the text for its own language.
COMMONEST = ["order", "city", "price", "staff", "week", "table", "water", "house", "road", "year"]
RARE = randomness.sample(["".join(parts).title() for parts in product(SYLLABLES, repeat=3)], 60_000)
VOCABULARY = COMMONEST + RARE
# Zipf's law, as in real text. No word is on the stop list, so the commonest are searched too.
CUMULATIVE_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def words(count: int) -> str:
    return " ".join(randomness.choices(VOCABULARY, cum_weights=CUMULATIVE_WEIGHTS, k=count))


def write_file(path: Path, length: int) -> None:
    records = ({"title": words(2), "text": words(length)} for _ in range(PASSAGES_IN_A_FILE))
    path.write_text("\n".join(map(json.dumps, records)))


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Return the elapsed and the CPU seconds. They differ on a busy machine."""
    start, cpu_start = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - start, time.process_time() - cpu_start


def start(name: str, folder: Path, keywords: bool, ask: bool) -> tuple[float, float]:
    """Start the tool on one thread. Return the seconds for that, and for the slowest query."""
    made = []

    def make() -> None:
        model = None if keywords else OnnxEmbeddings(DEFAULT_MODEL, threads=1)
        made.append(SearchDocuments(folder, embeddings=model, progress=False))

    seconds, cpu_seconds = timed(make)
    made[0].invoke("none")  # The first call loads LangChain's callbacks.
    kinds = {
        "3 words": [words(3) for _ in range(QUERIES)],
        "12 words": [words(12) for _ in range(QUERIES)],
        "only the commonest words": [" ".join(COMMONEST[:count]) for count in range(1, 11)],
    }
    lines, slowest = [], 0.0
    for kind, queries in kinds.items() if ask else ():
        elapsed, cpu = zip(*(timed(partial(made[0].invoke, q)) for q in queries), strict=True)
        slowest = max(slowest, *elapsed)
        lines.append(
            f"    {kind}: median {statistics.median(elapsed) * 1000:.0f} ms, "
            f"slowest {max(elapsed) * 1000:.0f} ms "
            f"(CPU: {statistics.median(cpu) * 1000:.0f} and {max(cpu) * 1000:.0f} ms)"
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (10**6 if sys.platform == "darwin" else 10**3)
    heading = f"  {name}: {seconds:.2f} s (CPU: {cpu_seconds:.2f} s), peak {megabytes:.0f} MB"
    print(heading, *lines, sep="\n", flush=True)
    return seconds, slowest


def measure(passages: int, length: int, keywords: bool) -> tuple[float, float]:
    """Return how many times faster the second start was, and the slowest query's seconds."""
    print(f"{passages:,} passages of {length} words", flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes,
    ):
        os.environ["REACTGRAPH_CACHE"] = cache

        def run(name: str, ask: bool = False) -> tuple[float, float]:
            return processes.submit(start, name, Path(folder), keywords, ask).result()

        for number in range(passages // PASSAGES_IN_A_FILE):
            write_file(Path(folder, f"{number}.jsonl"), length)
        first, _ = run("First start")
        second, slowest = run("Second start", ask=True)
        write_file(Path(folder, "0.jsonl"), length)
        run("After one file changed")
        size = sum(file.stat().st_size for file in Path(cache).rglob("*.sqlite"))
        print(f"  On disk: {size / 10**6:.0f} MB. First start / second: {first / second:.0f}")
    return first / second, slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--passages", nargs="+", type=int, default=[5_000, 50_000])
    parser.add_argument("--words", type=int, default=70, help="in a passage; default: 70")
    parser.add_argument("--keywords", action="store_true", help="use no embeddings model")
    args = parser.parse_args()
    results = [measure(count, args.words, args.keywords) for count in sorted(args.passages)]
    is_slow = any(slowest * 1000 > TARGET_MS for _, slowest in results)
    return int(is_slow or results[-1][0] < TARGET_RATIO)


if __name__ == "__main__":
    sys.exit(main())
