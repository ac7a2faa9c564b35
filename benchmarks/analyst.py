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

STATIONS = {"Harbour": 5, "Campus": 8, "Old Town": 4, "Airport": 2}


class Job(NamedTuple):
    """`expected` must be in the report if there is one, and otherwise in the answer."""

    question: str
    expected: Sequence[str | float] = ()
    chart: bool = False
    report: str | None = None


def rides(count: int = 20_000) -> list[dict[str, Any]]:
    chance = random.Random(0)
    return [
        {
            "ride_id": number,
            "day": date(2025, 1, 1) + timedelta(int(chance.triangular(0, 365, 200))),
            "station": chance.choices(list(STATIONS), list(STATIONS.values()))[0],
            "bike": chance.choice(["city", "city", "electric", "cargo"]),
            "minutes": (minutes := chance.randint(3, 90)),
            "fare": 1 + minutes // 10,
        }
        for number in range(1, count + 1)
    ]


def jobs(rows: list[dict[str, Any]]) -> list[Job]:
    def fares(column: str) -> Counter[str]:
        totals: Counter[str] = Counter()
        for row in rows:
            totals[row[column]] += row["fare"]
        return totals

    bikes = Counter(row["bike"] for row in rows)
    airport = [row["minutes"] for row in rows if row["station"] == "Airport"]
    march = sum(row["fare"] for row in rows if row["day"].month == 3)
    return [
        Job("How many rides were on electric bikes?", [bikes["electric"]]),
        Job("Which station took the most in fares?", [fares("station").most_common(1)[0][0]]),
        Job("How long is the average ride from the Airport?", [sum(airport) / len(airport)]),
        Job("What did the fares come to in March?", [march]),
        Job("How many rides lasted over an hour?", [sum(row["minutes"] > 60 for row in rows)]),
        Job("Draw a bar chart of the number of rides from each station.", chart=True),
        Job("Show the fares of each month as a line chart, with a line a station.", chart=True),
        Job(
            "Write bikes.md, with the number of rides for each kind of bike.",
            list(bikes.values()),
            report="bikes.md",
        ),
        Job(
            "Find each station's total fares, chart them, and write report.md with both.",
            list(fares("station").values()),
            chart=True,
            report="report.md",
        ),
        Job(
            "Make a pie chart of fares by kind of bike. Then write fares.md, with the chart and "
            "the totals.",
            list(fares("bike").values()),
            chart=True,
            report="fares.md",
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
    model, rows = harness.ready_model(args.model), rides()
    by_question = {job.question: job for job in jobs(rows)}
    folders: dict[str, Path] = {}
    with TemporaryDirectory() as root:
        with Path(root, "rides.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        sql = Sql(Path(root, "rides.csv"))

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
