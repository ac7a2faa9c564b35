"""Total a year of sales by month and region, chart them, and write a report.

Run: python examples/analyst.py [MODEL] [FOLDER]
Needs: pip install '.[local,data,chart]'
"""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from reactgraph import create_agent
from reactgraph.tools import Chart, Files, Sql
from reactgraph.trace import watch

TASK = (
    "Draw a line chart of the sales amount by month and region. Then find each region's total. "
    "Then write report.md, with the totals and the chart."
)
# How each region's orders change in size over the year.
GROWTH = {"North": 0.6, "South": -0.3, "East": 0.1, "West": 1.2}


def write_sales(path, rows=50_000):
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["order_id", "day", "region", "product", "quantity", "amount"])
        for order in range(1, rows + 1):
            days, quantity = chance.randrange(365), chance.randint(1, 9)
            region = chance.choice(list(GROWTH))
            product = chance.choice(["Tent", "Stove", "Lamp", "Mat"])
            amount = quantity * chance.uniform(10, 90) * (1 + GROWTH[region] * days / 365)
            day = date(2025, 1, 1) + timedelta(days)
            writer.writerow([order, day, region, product, quantity, f"{amount:.2f}"])


def main(model="local", folder=None):
    workspace = Path(folder or mkdtemp(prefix="sales-report-", dir="."))
    with TemporaryDirectory() as data:
        write_sales(Path(data, "sales.csv"))
        sql = Sql(Path(data, "sales.csv"))
        tools = [sql, Chart(workspace, database=sql), Files(workspace, database=sql)]
        result = watch(create_agent(model, tools), TASK)
    report = workspace / "report.md"
    if not report.exists():
        print(f"The model wrote no report ({result['stop_reason']}).")
        return 1
    print(f"The report is in {report}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:3]))
