"""An analyst's ten questions on a CSV file of 20,000 generated rows: figures, charts and reports.

The questions are model-written, and the answers are computed from the rows. A chart counts if a
picture was saved, and a report if it holds the figures and links a picture where one was asked for.

Run: python -m benchmarks.analyst
"""

import csv
import random
import re
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, NamedTuple

from benchmarks import harness
from reactgraph import Budget, create_agent
from reactgraph.evals import Example, Report
from reactgraph.tools import Chart, Files, Sql

VETS = {"Brennan": 4, "Okafor": 6, "Lindqvist": 7, "Tanaka": 3}
USUAL_KG = {"dog": 24, "cat": 4.5, "rabbit": 2}


class Job(NamedTuple):
    """`expected` must be in the report if there is one, and otherwise in the answer."""

    question: str
    expected: Sequence[str | float] = ()
    chart: bool = False
    report: str | None = None


def visits(count: int = 20_000) -> list[dict[str, Any]]:
    chance = random.Random(0)
    return [
        {
            "visit_id": number,
            "visit_date": date(2024, 1, 1) + timedelta(int(chance.triangular(0, 366, 150))),
            "vet": chance.choices(list(VETS), list(VETS.values()))[0],
            "species": (species := chance.choices(list(USUAL_KG), [5, 4, 1])[0]),
            "weight_kg": (weight := round(USUAL_KG[species] * chance.uniform(0.4, 1.6), 1)),
            "bill": chance.randint(30, 140) + 2 * int(weight),
        }
        for number in range(1, count + 1)
    ]


def jobs(rows: list[dict[str, Any]]) -> list[Job]:
    def billed(column: str) -> Counter[str]:
        totals: Counter[str] = Counter()
        for row in rows:
            totals[row[column]] += row["bill"]
        return totals

    vets = Counter(row["vet"] for row in rows)
    rabbits = Counter(row["vet"] for row in rows if row["species"] == "rabbit")
    cats = [row["bill"] for row in rows if row["species"] == "cat"]
    october = sum(row["bill"] for row in rows if row["visit_date"].month == 10)
    heavy = sum(row["weight_kg"] > 30 for row in rows)
    return [
        Job("How many visits did Okafor handle?", [vets["Okafor"]]),
        Job("Which vet had the most rabbit visits?", [rabbits.most_common(1)[0][0]]),
        Job("What do we charge for a cat's visit, on average?", [sum(cats) / len(cats)]),
        Job("How much did we bill altogether in October?", [october]),
        Job("In how many visits did the animal weigh more than 30 kg?", [heavy]),
        Job("I need a bar chart comparing the average bill across species.", chart=True),
        Job("Plot the number of visits per month, with one line for each species.", chart=True),
        Job(
            "Put together workload.md, listing how many visits each vet handled.",
            list(vets.values()),
            report="workload.md",
        ),
        Job(
            "How much did each vet bill in total? Put the amounts and a chart of them in "
            "billing.md.",
            list(billed("vet").values()),
            chart=True,
            report="billing.md",
        ),
        Job(
            "Show how our billing splits between species as a pie chart, and write it up in "
            "species.md with the chart and the total billed for each.",
            list(billed("species").values()),
            chart=True,
            report="species.md",
        ),
    ]


def is_done(job: Job, answer: str, folder: Path) -> bool:
    pictures = [path.name for path in folder.glob("*.png")]
    if job.chart and not pictures:
        return False
    if job.report:
        if not (folder / job.report).is_file():
            return False
        answer = (folder / job.report).read_text("utf-8")
        if job.chart and not any(name in answer for name in pictures):
            return False
    stated = [float(each) for each in re.findall(r"\d+(?:\.\d+)?", answer.replace(",", ""))]
    return all(
        each in answer if isinstance(each, str) else any(abs(each - n) <= 0.5 for n in stated)
        for each in job.expected
    )


def main(argv: Sequence[str] | None = None) -> Report:
    parser = harness.options(__doc__, ["reactgraph"], None)
    parser.add_argument("--seconds", type=float, default=300.0, help="a question; default: 300")
    args = parser.parse_args(argv)
    model, rows = harness.ready_model(args.model), visits()
    by_question = {job.question: job for job in jobs(rows)}
    folders: dict[str, Path] = {}
    with TemporaryDirectory() as root:
        with Path(root, "visits.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        sql = Sql(Path(root, "visits.csv"))

        def ask(question: str) -> Any:
            folders[question] = folder = Path(mkdtemp(dir=root))
            tools = [sql, Chart(folder, database=sql), Files(folder, database=sql)]
            return create_agent(model, tools, budget=Budget(timeout=args.seconds)).invoke(question)

        def done(answer: Any, example: Example) -> bool:
            return is_done(by_question[example.question], answer or "", folders[example.question])

        examples = [
            Example(str(number), job.question, tuple(map(str, job.expected)) or ("a chart",))
            for number, job in enumerate(by_question.values(), 1)
        ]
        settings = {"seconds": args.seconds}
        return harness.compare("analyst", args, lambda _: ask, examples, {"done": done}, settings)


if __name__ == "__main__":
    main()
