"""SmolLM3-3B behind a real Ollama: the demo's question, then the everyday tasks.

Run: python -m benchmarks.ollama_server [--threads 2] [--contestants reactgraph] [--limit 5]
Ollama is installed with micromamba, and runs on a free loopback port for as long as this does.
Run it again to go on where it stopped. benchmarks.everyday gives the in-process figures.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import everyday, harness
from reactgraph.models import load_model
from reactgraph.models.local.weights import DEFAULT_SOURCE, find_gguf
from reactgraph.models.servers.smollm3 import add_to_ollama
from tests.support import servers

QUESTION = "What do 14 nights in the Heron cabin cost?"
CAMPSITE = Path(__file__).parents[1] / "examples" / "campsite"
ANSWER = re.compile(r"\b1[,.\s]?204\b")


def demo(spec: str) -> str:
    command = [sys.executable, "-m", "reactgraph", "ask", QUESTION, "--docs", str(CAMPSITE)]
    began = time.monotonic()
    answer = subprocess.run([*command, "--model", spec], stdout=subprocess.PIPE, text=True).stdout
    if not answer.strip():
        raise SystemExit("The demo gave no answer.")
    verdict = "right" if ANSWER.search(answer) else "WRONG"
    return f"Demo: {verdict} in {time.monotonic() - began:.0f} s: {answer.strip()}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--weights", default=DEFAULT_SOURCE, help="as for local:SOURCE; default: SmolLM3-3B")
    add("--threads", type=int, help="default: Ollama's choice")
    add("--results", type=Path, default=harness.RESULTS / "ollama")
    add("--restart", action="store_true", help="drop the saved results")
    args, for_everyday = parser.parse_known_args()
    file, saved = find_gguf(args.weights), args.results / "demo.txt"
    args.results.mkdir(parents=True, exist_ok=True)
    with servers.ollama(file, {}) as address:
        os.environ["OLLAMA_HOST"] = address
        name = re.sub(r"[^a-z0-9]+", "-", Path(args.weights).name.lower())[:40].strip("-")
        spec = add_to_ollama(name, file=file, threads=args.threads)
        load_model(spec).invoke("Hi", options={"num_predict": 1})  # so that no time includes it
        if args.restart or not saved.exists():
            saved.write_text(demo(spec), encoding="utf-8")
        print(saved.read_text(encoding="utf-8"), flush=True)
        place = ["--model", spec, "--results", str(args.results)]
        everyday.main([*place, *["--restart"] * args.restart, *for_everyday])


if __name__ == "__main__":
    main()
