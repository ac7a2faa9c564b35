import csv
import re
import runpy
from collections import Counter
from decimal import Decimal
from pathlib import Path

from PIL import Image

from reactgraph.testing import ScriptedModel, call

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/analyst.py"))


def test_a_csv_file_becomes_a_report_with_a_chart_of_four_series(tmp_path):
    def write(request):
        totals = re.findall(r"(?m)^(\w+) \| ([\d.]+)$", request.text)
        picture = re.search(r"!\[.*\)", request.text)[0]
        lines = [f"- {region}: {total}" for region, total in totals]
        return call("files", action="write", path="report.md", content="\n".join([*lines, picture]))

    by_month = "SELECT date_trunc('month', day), region, sum(amount) FROM sales GROUP BY ALL"
    model = ScriptedModel(
        [
            call("chart", kind="line", title="Sales by month", query=by_month),
            call("sql", query="SELECT region, sum(amount) FROM sales GROUP BY region"),
            write,
            "See report.md.",
        ]
    )
    assert EXAMPLE["main"](model, tmp_path) == 0

    EXAMPLE["write_sales"](tmp_path / "sales.csv")
    totals = Counter()
    for row in csv.DictReader((tmp_path / "sales.csv").read_text().splitlines()):
        totals[row["region"]] += Decimal(row["amount"])
    *lines, link = (tmp_path / "report.md").read_text().splitlines()
    assert set(lines) == {f"- {region}: {total}" for region, total in totals.items()}
    picture = Image.open(tmp_path / re.search(r"\((.*)\)", link)[1]).convert("RGB")
    strong = [c for n, c in picture.getcolors(10**6) if n > 300 and max(c) - min(c) > 110]
    assert len(strong) == 4


def test_a_model_that_only_talks_is_a_failure(tmp_path):
    assert EXAMPLE["main"](ScriptedModel("Sales were good."), tmp_path) == 1
