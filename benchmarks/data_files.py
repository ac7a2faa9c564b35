"""Time and peak memory for opening a CSV file and grouping it, against DuckDB alone.

Each run is a new process, timed from before DuckDB is imported, with the engine's process counted.
DuckDB alone reads with sample_size=-1, since `Sql` too checks every cell's type.
Fails if a clean file takes over twice the time. Needs Linux.

Run: python -m benchmarks.data_files
"""

import csv
import json
import os
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (50_000, 500_000)
RUNS = 5
TARGET_RATIO = 2
QUERY = "SELECT strftime(day, '%Y-%m'), region, sum(amount) FROM sales GROUP BY ALL ORDER BY ALL"


def peak_megabytes(process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(reader: str, path: str) -> dict[str, float]:
    from reactgraph.tools import Calculator, Sql

    Calculator().invoke("1")  # An agent has loaded LangChain's callbacks already.
    memory, cpu, start = peak_megabytes("self"), cpu_seconds(), time.perf_counter()
    if reader == "Sql":
        tool = Sql(path)
        opened = time.perf_counter()
        tool.invoke(QUERY)
    else:
        import duckdb

        connection = duckdb.connect()
        connection.execute(f"CREATE TABLE sales AS FROM read_csv('{path}', sample_size = -1)")
        opened = time.perf_counter()
        connection.execute(QUERY).fetchall()
    end = time.perf_counter()
    engines = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    memory = sum(map(peak_megabytes, ["self", *engines])) - memory
    for engine in map(int, engines):  # A child's time is counted when it has ended.
        os.kill(engine, 9)
        os.waitpid(engine, 0)
    return {"open": opened - start, "query": end - opened, "cpu": cpu_seconds() - cpu, "MB": memory}


def write_german(source: Path, target: Path) -> None:
    """The same rows with a title, semicolons, 31.01.2025 and decimal commas."""
    with source.open() as clean, target.open("w", newline="") as file:
        rows, writer = csv.reader(clean), csv.writer(file, delimiter=";")
        writer.writerows([["Sales in 2025"], [], next(rows)])
        for order, day, *middle, amount in rows:
            dotted = ".".join(reversed(day.split("-")))
            writer.writerow([order, dotted, *middle, amount.replace(".", ",")])


def run(reader: str, path: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.data_files", reader, str(path)]
    return json.loads(subprocess.check_output(command))


def report(name: str, runs: list[dict[str, float]]) -> float:
    median = {key: statistics.median(each[key] for each in runs) for key in runs[0]}
    print(
        f"  {name}: open {median['open']:.2f} s, query {median['query']:.3f} s, "
        f"CPU {median['cpu']:.2f} s, {median['MB']:.0f} MB more at the peak"
    )
    return median["open"] + median["query"]


def main() -> int:
    write_sales = runpy.run_path(str(Path(__file__).parents[1] / "examples/analyst.py"))[
        "write_sales"
    ]
    ratios = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            clean, german = Path(one, "sales.csv"), Path(other, "sales.csv")
            write_sales(clean, size)
            write_german(clean, german)
            pairs = [(run("DuckDB", clean), run("Sql", clean)) for _ in range(RUNS)]
            print(f"{size:,} rows")
            alone = report("DuckDB alone", [pair[0] for pair in pairs])
            ratios.append(report("Sql, clean file", [pair[1] for pair in pairs]) / alone)
            report("Sql, German file (one run)", [run("Sql", german)])
            print(f"  A clean file takes {ratios[-1]:.2f} times as long as with DuckDB alone")
    return int(max(ratios) > TARGET_RATIO)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        sys.exit(main())
