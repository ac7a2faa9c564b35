"""Does learning from 30 rows of a domain raise the score on its 24 questions?

reactgraph's `learn`, beside DSPy's `BootstrapFewShot` on `dspy.ReAct` (pip install dspy). Both get
the same model, tools, rows, step limit and time limit. Run the same command again to resume.

Run: python -m benchmarks.learning [--domains harbour music_school] [--contestants reactgraph]
"""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.domains import DOMAINS, Question, is_correct
from benchmarks.learning_rows import rows_to_learn
from reactgraph import Budget, create_agent
from reactgraph.evals import Example, Report, compare, evaluate, learn


class Rows:
    def __init__(self, domain: str, limit: int | None, learn_from: int) -> None:
        self.tools, tests = DOMAINS[domain]
        taught = rows_to_learn(domain)[:learn_from]
        self._by_text = {each.question: each for each in (*taught, *tests)}
        self.taught, self.tests = _examples(taught), _examples(tests[:limit])
        self.scorers = {"correct": lambda answer, row: self.is_right(answer, row.question)}

    def is_right(self, answer: str, question: str) -> bool:
        return is_correct(answer, self._by_text[question])


def _examples(questions: Sequence[Question]) -> list[Example]:
    return [Example(each.id, each.question, (each.answer,)) for each in questions]


def ours(model: Any, rows: Rows, folder: Path, args: Any) -> Report:
    budget = Budget(max_iterations=args.steps, timeout=args.seconds)
    agent = create_agent(model, rows.tools, budget=budget)
    learning = learn(
        agent, rows.taught, folder / "learned", scorers=rows.scorers, test=rows.tests, progress=True
    )
    print(learning)
    if learning.report:
        return learning.report
    path = folder / "before.jsonl"
    return evaluate(agent, rows.tests, scorers=rows.scorers, results=path, progress=True)


def dspy_bootstrap(model: Any, rows: Rows, folder: Path, args: Any) -> Report:
    import dspy

    from benchmarks.peers.dspy_engine import TimedReAct

    plain, saved = TimedReAct(model, rows.tools, args.steps, args.seconds), folder / "program.json"
    if not saved.exists():
        start = time.monotonic()
        trainset = [
            dspy.Example(question=row.question, answer=row.answer).with_inputs("question")
            for row in rows.taught
        ]
        optimiser = dspy.BootstrapFewShot(
            metric=lambda row, given, trace=None: rows.is_right(given.answer, row.question),
            max_errors=len(trainset) + 1,
        )
        optimiser.compile(plain, trainset=trainset).save(saved)
        print(f"Compiled in {time.monotonic() - start:.0f} s.")
    compiled = plain.deepcopy()
    compiled.load(saved)

    def measure(name: str, program: Any) -> Report:
        arguments: dict[str, Any] = {"results": folder / f"{name}.jsonl", "progress": True}
        settings = {"model": args.model, "steps": args.steps, "seconds": args.seconds}
        return evaluate(
            program.ask, rows.tests, scorers=rows.scorers, settings=settings, **arguments
        )

    return compare(measure("before", plain), measure("after", compiled))


CONTESTANTS: dict[str, Callable[..., Report]] = {"reactgraph": ours, "dspy": dspy_bootstrap}


def main(argv: Sequence[str] | None = None) -> dict[tuple[str, str], Report]:
    parser = harness.options(__doc__, CONTESTANTS, None)
    parser.add_argument("--domains", nargs="+", choices=DOMAINS, default=["harbour", "ski_resort"])
    parser.add_argument("--learn-from", type=int, default=30, help="rows; default: 30")
    parser.add_argument("--steps", type=int, default=6, help="model turns a question; default: 6")
    parser.add_argument("--seconds", type=float, default=180.0, help="a question; default: 180")
    args = parser.parse_args(argv)
    model, reports = harness.ready_model(args.model), {}
    for name in args.contestants:
        for domain in args.domains:
            folder = args.results / "learning" / domain / name
            if args.restart:
                shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            print(f"\n{domain}, {name}")
            report = CONTESTANTS[name](
                model, Rows(domain, args.limit, args.learn_from), folder, args
            )
            (folder / "report.html").write_text(report.to_html(f"{domain}, {name}"), "utf-8")
            print(f"{report.to_table()}\nTraces: {folder / 'report.html'}", flush=True)
            reports[domain, name] = report
    return reports


if __name__ == "__main__":
    main()
