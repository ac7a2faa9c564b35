"""How often search_documents has the right passage among its first three.

Run: python -m benchmarks.search_quality [--hotpotqa QUESTIONS.jsonl WIKI.jsonl] [--embeddings NAME]
Fails if keywords and meaning together find under 70% of the handbook's answers.
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from reactgraph.tools import SearchDocuments
from reactgraph.tools.search_documents.embeddings import DEFAULT_MODEL
from reactgraph.tools.search_documents.ranking import best

HANDBOOK = Path(__file__).parent / "search_handbook"
TARGET = 0.7

# A question, and the places that answer it.
Questions = list[tuple[str, list[str]]]


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def shown_by(tool: SearchDocuments) -> Callable[[str], list[str]]:
    return lambda query: tool.invoke(query).split("\n\n")


def shown_by_meaning(tool: SearchDocuments) -> Callable[[str], list[str]]:
    """The tool has no such setting, so this reads its cosines."""
    passages, meaning = tool._keywords, tool._meaning
    if meaning is None:
        raise SystemExit("The embeddings model could not be loaded.")
    return lambda query: [
        f"[{passages[number].source}] " for number in best(meaning.similarities(query), 3)
    ]


def measure(name: str, path: Path, questions: Questions, model: str, first: int = 3) -> float:
    """Print a row of the table, and return the share that both together find."""
    both = SearchDocuments(path, embeddings=model)
    keywords = SearchDocuments(path, embeddings=None)
    cells = []
    for search in (shown_by(keywords), shown_by_meaning(both), shown_by(both)):
        found = []
        for question, places in questions:
            shown = tuple(search(question)[:first])
            sources = [f"[{path.name}: {' '.join(place.split())}" for place in places]
            starts = [(f"{source}] ", f"{source}, line") for source in sources]
            found += [any(each.startswith(start) for each in shown) for start in starts]
        share = sum(found) / len(found)
        cells.append(f"{sum(found)} ({share:.0%})")
    print(f"| {name}, of {len(found)} | {' | '.join(cells)} |")
    return share


def orders(path: Path) -> Questions:
    """Write 500 rows that differ in little but their code, and ask for 60 of them."""
    randomness = random.Random(0)
    codes = [f"SO-{number}" for number in randomness.sample(range(40_000, 45_000), 500)]
    columns = (("Leeds", "York", "Hull"), ("sent", "returned"), ("spade", "hose", "bench"))
    rows = [",".join([code, *map(randomness.choice, columns), "1"]) for code in codes]
    path.write_text("\n".join(["order,town,status,item,quantity", *rows]))
    forms = ("{}", "order {}", "Has the bench in {} come back from York yet?")
    return [(forms[n % 3].format(code), [f"line {n + 2}"]) for n, code in enumerate(codes[:60])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotpotqa", nargs=2, type=Path, metavar=("QUESTIONS", "WIKI"))
    parser.add_argument("--embeddings", default=DEFAULT_MODEL)
    args = parser.parse_args()
    print("| Found in the first three | Keywords | Meaning | Both |\n|---|---|---|---|")
    asked = [(q["question"], [q["heading"]]) for q in read_lines(HANDBOOK / "questions.jsonl")]
    share = measure("Paraphrased questions", HANDBOOK / "handbook.md", asked, args.embeddings)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.csv")
        measure("Order codes, in first place", path, orders(path), args.embeddings, first=1)
    if args.hotpotqa:
        questions, wiki = args.hotpotqa
        asked = [(q["question"], q["supporting_titles"]) for q in read_lines(questions)]
        measure("HotpotQA's supporting paragraphs", wiki, asked, args.embeddings)
    return int(share < TARGET)


if __name__ == "__main__":
    sys.exit(main())
