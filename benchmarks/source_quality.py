"""How well an answer's sources are found, on HotpotQA (Yang et al. 2018). It needs no model.

Run: python -m benchmarks.source_quality QUESTIONS.jsonl WIKI.jsonl
Each question is searched for by keywords, and then each supporting title that this missed. The
gold answer is then given. Recall is over the supporting paragraphs that were retrieved.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reactgraph.grounding.sources import passages, sources_of
from reactgraph.tools import SearchDocuments

REFUSAL = "I could not find that in the documents."


def searches(search: SearchDocuments, row: dict[str, Any]) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    for query in (row["question"], *row["supporting_titles"]):
        if query not in titles([each.source for each in passages(steps)]):
            call = {"id": str(len(steps)), "name": search.name}
            steps.append({"type": "action", **call, "args": {"query": query}})
            text = search.invoke(query)
            steps.append({"type": "observation", **call, "status": "ok", "text": text})
    return steps


def titles(sources: Sequence[str]) -> set[str]:
    return {source.partition(": ")[2] for source in sources}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("wiki", type=Path)
    args = parser.parse_args(argv)
    search = SearchDocuments(args.wiki, embeddings=None)
    rows = [json.loads(line) for line in args.questions.read_text("utf-8").splitlines()]
    retrieved = relevant = named = right = refusals = 0
    for row in rows:
        steps, gold = searches(search, row), set(row["supporting_titles"])
        found = titles([each.source for each in passages(steps)])
        used = titles(
            [each["source"] for each in sources_of(row["answer"], steps, row["question"])]
        )
        retrieved, relevant = retrieved + len(found), relevant + len(found & gold)
        named, right = named + len(used), right + len(used & gold)
        refusals += bool(sources_of(REFUSAL, steps, row["question"]))
    print(f"{len(rows)} questions")
    print(f"Every passage retrieved: precision {relevant / retrieved:.2f}, recall 1.00")
    print(f"Sources: precision {right / named:.2f}, recall {right / relevant:.2f}")
    print(f"Refusals that were given a source: {refusals}")


if __name__ == "__main__":
    main()
