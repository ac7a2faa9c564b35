"""What the model benchmarks share: their options, one results file a contestant, and a table."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from reactgraph.evals import Example, Report, ResumeError, evaluate
from reactgraph.evals.scorers import Scorers
from reactgraph.models import ChatLocal, load_model

RESULTS = Path(__file__).parent / "results"
NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
os.environ.update(NO_TELEMETRY)


def options(
    doc: str | None, contestants: Iterable[str], limit: int | None
) -> argparse.ArgumentParser:
    names = list(contestants)
    parser = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--contestants", nargs="+", choices=names, default=names)
    add("--model", default="local", help="default: local")
    add("--limit", type=int, default=limit, help=f"questions to ask; default: {limit or 'all'}")
    add("--concurrency", type=int, default=1, help="questions at once; default: 1")
    add("--results", type=Path, default=RESULTS, help="default: benchmarks/results")
    add("--restart", action="store_true", help="drop these contestants' saved results")
    return parser


def ready_model(spec: str) -> BaseChatModel:
    """Loaded now, so that no question's time includes it."""
    model = load_model(spec)
    return model.load() if isinstance(model, ChatLocal) else model


def compare(
    name: str,
    args: argparse.Namespace,
    build: Callable[[str], Any],
    examples: Sequence[Example],
    scorers: Scorers,
    settings: Mapping[str, Any],
) -> Report:
    """Run each chosen contestant. Files are separate, so a slow one can run later or on fewer."""
    folder, settings = args.results / name, {"model": args.model, **settings}
    results = []
    for contestant in args.contestants:
        path = folder / f"{contestant}.jsonl"
        if args.restart:
            path.unlink(missing_ok=True)
        try:
            results += evaluate(
                {contestant: build(contestant)},
                examples,
                scorers=scorers,
                results=path,
                settings=settings,
                limit=args.limit,
                concurrency=args.concurrency,
                progress=True,
            ).results
        except ResumeError as error:
            raise SystemExit(f"{error} Pass --restart, or another --results.") from None
    report = Report(results, settings)
    (folder / "report.html").write_text(report.to_html(name), encoding="utf-8")
    print(f"\n{name}\n{report.to_table()}\nTraces: {folder / 'report.html'}")
    return report
