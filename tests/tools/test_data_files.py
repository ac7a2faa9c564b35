"""`Sql` on CSV, Excel and Parquet files."""

import copy
from decimal import Decimal

import duckdb
import openpyxl
import pytest
from langchain_core.tools import ToolException

from reactgraph.tools import Sql
from reactgraph.tools.sql.data_files import loading

from support.office import whole_workbook


@pytest.fixture
def folder(tmp_path):
    """Opens texts as the tables of one folder, which starts the engine once for them all."""

    def open_all(settings=None, **texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        return Sql(tmp_path, **settings or {})

    return open_all


def rows(tool, query):
    return tool.fetch(query, chars=10**6, rows=None).rows


def column(tool, table, name="x"):
    return [value for (value,) in rows(tool, f"SELECT {name}::VARCHAR FROM {table}")]


def test_cells_read_as_their_writer_meant(folder):
    meant = {
        "a;x\nN;1.200,25\nS;3": ["1200.25", "3.00"],
        'a,x\nN,"1,200.25"\nS,"12,34,567"': ["1200.25", "1234567.00"],
        "a;x\nN;1\xa0200,5 €\nS;−3 €": ["1200.5", "-3.0"],
        "a,x\nN,($5.50)\nS,7-\nE,1'000": ["-5.50", "-7.00", "1000.00"],
        "a,x\n1,b\n2,c\n3,": ["b", "c", None],
        "a,x\nN,1.200\nS,1.5e2\nE,４": ["1.200", "150.000", "4.000"],
        "a,x\nN,01234\nS,90210": ["01234", "90210"],
        "a,x\nN,12345678901234567890\nS,1": ["12345678901234567890", "1"],
        "a,x\nN,+4915112345678\nS,+4915112345679": ["+4915112345678", "+4915112345679"],
        "a,x\nN,12E3\nS,90210": ["12E3", "90210"],
        "a,x\nN,7:30\nS,10:15": ["07:30", "10:15"],
        "a,x\nN,NA\nS,None": ["NA", "None"],
        "a,x\nN,TRUE\nS,": ["true", None],
        "a,x\nN,01/02/2026\nS,01/13/2026": ["2026-01-02", "2026-01-13"],
        "a,x,y\nN,01/02/2026,13/02/2026": ["2026-02-01"],
        "a,x\nN,1.2.2026\nS,3 Feb 2026\nE,2026年2月4日": ["2026-02-01", "2026-02-03", "2026-02-04"],
        "a,x\nN,2026-02-01T00:10+05:30": ["2026-01-31 18:40:00"],
        "a,x\nN,1/31/2026 12:05 AM": ["2026-01-31 00:05:00"],
        'x\n"two\nlines"\nCafe\u0301': ["two\nlines", "Café"],
    }
    tool = folder(**{f"t{number}": text for number, text in enumerate(meant)})
    assert {text: column(tool, f"t{number}") for number, text in enumerate(meant)} == meant
    assert tool.notes("") == []


def test_doubts_reach_the_model_and_the_user(folder, caplog):
    doubts = {
        "dates": ("a,x\nN,01/02/2026", ["2026-02-01"], "line 2: '01/02/2026' in x does not tell"),
        "commas": ("a;x\nN;1,200", ["1.200"], "is read as 1.200"),
        "points": ("a;x;y\nN;1.200;0,5\nS;950;7", ["1200", "950"], "is read as 1200"),
        "short": ("a,b,x\nN,1,2\nS,3", ["2", None], "line 3 has too few cells"),
        "saldo": ("d;x\n02.01.2026;-1\n15.01.2026;4\nSaldo:;3", ["-1", "4"], "line 4 is the total"),
        "gaps": ("a,x\nN,1\nS,n/a", ["1", None], "line 3: 'n/a'"),
        "codes": ("a,x\nN,1\nS,2\nE,2b", ["1", "2", "2b"], "line 4: '2b' in x is not a number"),
        "money": ("a,x\nN,$1\nS,$2\nE,€4", ["$1", "$2", "€4"], "another unit"),
        "summed": ("a,x\nN,1\nS,4\nTotal,5", ["1", "4"], "line 4 is the total"),
        "blank": ("a,x\nN,1\nS,4\n,5", ["1", "4"], "line 4 is the total"),
        "maybe": ("a,x\nN,1\nS,4\nYhteensä,5", ["1", "4", "5"], "looks like a total"),
        "brand": ("a,x\nShell,1\nTotal,7", ["1", "7"], "looks like a total"),
        "parts": ("a,x\nN,1\nSubtotal,1\nS,9", ["1", "1", "9"], "looks like a subtotal"),
        "units": ("a,x\n,kg\nN,1\nS,4\nSource: scales", ["1", "4"], "x in kg"),
        "versions": ("a,x\nN,3.1\nS,3.10", ["3.1", "3.10"], "line 3: '3.10' in x stands beside"),
        "padded": ("a,x\nN,3.9\nS,3.10", ["3.90", "3.10"], "wrong if it is a version"),
        "powers": ("a,x\nN,1\nS,2\nE,10⁴", ["1", "2", "10⁴"], "'10⁴' in x is not a number"),
        "hours": ("a,x\nN,7:30\nS,38:15\nTotal,45:45", ["7.50", "38.25"], "hours and minutes"),
        "budget": ("a,x\nN,1\nS,4\n\nCosts,\nE,9", ["1", "4", None, "9"], "head a section"),
        "year": ("a,x\nN,1\nS,4\n\nCosts,2025\nE,9", ["1", "4", "2025", "9"], "line 5 (Costs)"),
        "names": ("Roe, X\nDoe, Jane", ["Jane"], "has (Roe, X) as its header"),
        "cases": ("x\nNorth\nnorth", ["North", "north"], "both 'North' and 'north'"),
    }
    tool = folder(**{name: text for name, (text, _, _) in doubts.items()})
    for name, (_, values, words) in doubts.items():
        assert column(tool, name) == values
        assert words in tool.invoke(f"SELECT x FROM {name}")
        assert words in caplog.text
    assert "Note" not in tool.invoke("SELECT count(*) FROM dates")


def test_settings_settle_what_is_open(folder):
    tool = folder({"day_first": False, "decimal_mark": ","}, t="x;y\n01/02/2026;1.200")
    assert rows(tool, "FROM t") == [("2026-01-02", 1200)]
    assert tool.notes("") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,x\nN,1\nS,2,9\nE,3", "line 3: 3 cells"),
        ("a,x\nN,1.5\nS,about 2\nE,3", "line 3: 'about 2' in x is not a number"),
        ("a;x\nN;1,5\nS;2.5", "line 3: '2.5' in x is not written like '1,5'"),
        ("a;x\nN;950\nS;1.200", "line 3: '1.200' in x can mean 1.200 or 1200"),
        ("a,x\nN,13/01/2026\nS,01/13/2026", "line 3: .* not written like"),
        ("a,x\nN,2026-01-01\nS,2026-02-30\nE,2026-01-03", "line 3: .* is not a date"),
        ("", "empty"),
    ],
)
def test_a_file_that_cannot_be_read_right_is_refused(folder, text, message):
    with pytest.raises(ValueError, match=message):
        folder(sales=text)


def test_a_long_file_reads_the_same_by_the_quick_way(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "SAMPLE_ROWS", 4)
    start = "Title\n\na,d,n,x\n" + "".join(f"N,2026-01-0{n},{n},{n}.5\n" for n in range(1, 5))
    endings = [
        *("S,2026-02-01,7,1\n,,,\n", "S,2026-02-01,7,1.255", "S,2026-02-01,007,1", "S,,7"),
        *(" S ,2026-02-01, 7,1", "S,31.01.2026,7,1", 'S,2026-02-01,7,"1,200.5"', '"",,7,n/a'),
        *("a,d,n,x\nS,,7,1", "Total,,10,12.0", ",,10,12.0", "S,,7,1,9", "\nA note,,,"),
        *('"S ""x""\ny",,7,1', 'S"x,,7,1', "S,2026-02-30,7,1", "Cafe\u0301,,7,1", "S,,7,1,"),
    ]
    texts = {f"t{number}_": start + ending for number, ending in enumerate(endings)}
    quick, load_if_clean = [], loading.Loader._load_if_clean

    def spy(*arguments):
        quick.append(load_if_clean(*arguments))
        return quick[-1]

    def contents():
        tool = folder(**texts)
        tables = [name for (name,) in rows(tool, "SELECT table_name FROM duckdb_tables()")]
        return {name: (tool.invoke(f"DESC {name}"), rows(tool, f"FROM {name}")) for name in tables}

    monkeypatch.setattr(loading.Loader, "_load_if_clean", spy)
    first = contents()
    monkeypatch.setattr(loading.Loader, "_load_if_clean", lambda *_: False)
    assert contents() == first
    assert quick[0] and not all(quick)
    assert len(first) == len(endings) - 2


def test_files_and_sheets_are_tables_and_a_bad_one_is_named(folder, tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.title = "May"
    for row in [("Rates",), ("zip", "rate", "share"), ("01234", 1.234, 0.07)]:
        book.active.append(row)
    book.active["C3"].number_format = "0%"
    book.create_sheet("towns").append(["zip"])
    book.save(tmp_path / "rates.xlsx")
    (tmp_path / "old.xlsb").touch()
    (tmp_path / "~$rates.xlsx").touch()
    duckdb.sql("SELECT 5 AS n").write_parquet(str(tmp_path / "Stock [2026].parquet"))
    tool = folder(towns="zip,order\n01234,Lenox", broken="a,b\n1,2\n1,2,3\n4,5")
    assert "towns_csv(zip varchar e.g. '01234', \"order\" varchar e.g. 'Lenox')" in tool.description
    assert "titled 'Rates'" in tool.description
    assert rows(tool, "FROM may JOIN towns_csv USING (zip)") == [
        ("01234", Decimal("1.234"), Decimal("0.07"), "Lenox")
    ]
    assert rows(tool, 'FROM "Stock [2026]", stock_2026, rates_towns') == []
    assert "old.xlsb: save it as .xlsx" in caplog.text and "~$" not in caplog.text
    with pytest.raises(ToolException, match=r"broken\.csv, line 3"):
        tool.invoke("FROM broken")


def test_a_workbook_gives_the_figures_that_it_shows(tmp_path):
    whole_workbook().save(tmp_path / "club.xlsx")
    tool = Sql(tmp_path / "club.xlsx")
    sums = [f'(SELECT sum("2025") FROM {name})' for name in ("income", "costs")]
    assert rows(tool, f"SELECT {', '.join(sums)}, sum(count) FROM tools") == [(3000, 300, 5)]
    assert column(tool, "fares", "fare") == ["$10", "¥1500", "€4.50"]
    with pytest.raises(ToolException, match="'¥1500' in fare has another unit"):
        tool.invoke("SELECT sum(fare) FROM fares")
    assert "fee decimal in €" in tool.description and "worked decimal in hours" in tool.description
    assert rows(tool, "SELECT sum(worked), sum(rest), arg_max(team, worked) FROM hours") == [
        (Decimal("45.75"), 1, "night")
    ]


def test_versions_and_hours_are_seen_late_in_a_long_file(folder, monkeypatch):
    monkeypatch.setattr(loading, "SAMPLE_ROWS", 3)
    tool = folder(v="a,x\nN,3.1\nN,3.11\nN,3.9\nN,3.10", h="a,x\nN,7:30\nN,8:00\nN,9:00\nN,38:15")
    assert (column(tool, "v")[-1], column(tool, "h")[-1]) == ("3.10", "38.25")
    assert column(tool, "v")[0] == "3.1"


def test_a_query_changes_nothing_and_reads_no_file(folder, tmp_path):
    tool = folder(sales="a,x\nN,41")
    for query in [
        "DELETE FROM sales",
        "SELECT 1; DROP TABLE sales",
        "EXPLAIN ANALYZE DELETE FROM sales",
        "CREATE OR REPLACE TABLE sales AS PIVOT sales ON a USING sum(x)",
        f"COPY (PIVOT sales ON a USING sum(x)) TO '{tmp_path}/new.csv'",
        f"FROM '{tmp_path}/sales.csv'",
        f"FROM read_text('{tmp_path}/sales.csv')",
        'FROM "enable_logging" /* */ ()',
        "SET enable_external_access = true",
        "PIVOT (FROM sales, query('SELECT 1')) ON a USING sum(x)",
        "LOAD httpfs",
    ]:
        with pytest.raises(ToolException):
            tool.invoke(query)
    assert tool.invoke("PIVOT sales ON a USING sum(x)").endswith("N\n41")
    assert [path.name for path in tmp_path.iterdir()] == ["sales.csv"]


def test_values_keep_their_meaning(folder):
    tool = folder(t="x\n0.1\n0.2")
    query = (
        "SELECT sum(x) = 0.3, age(date '2024-03-01', date '1990-01-15'), 'infinity'::date FROM t"
    )
    assert rows(tool, f"{query}; -- done") == [(True, "34 years 1 month 17 days", "infinity")]


def test_the_tables_outlive_a_slow_query_and_follow_the_file(folder, tmp_path):
    tool = copy.deepcopy(folder({"timeout": 0.5}, t="x\n1"))
    assert "Only the first" in tool.invoke("FROM range(100_000_000_000)")
    with pytest.raises(ToolException, match=r"over 0\.5 seconds"):
        tool.invoke("SELECT sum(hash(range)) FROM range(100_000_000_000)")
    assert column(tool, "t") == ["1"]
    (tmp_path / "t.csv").write_text("x\n22")
    assert column(tool, "t") == ["22"]
