"""A cell means what a person sees in it, in every kind of workbook."""

from zipfile import ZipFile

import pytest
import xlwt
from openpyxl.utils.datetime import CALENDAR_MAC_1904, to_excel

from reactgraph.files.tables import read_records, read_tables
from reactgraph.files.text import TextFileError
from reactgraph.files.workbooks import read_sheets
from reactgraph.files.workbooks.formats import shower

from support.office import SHEETS, cells_of, made_strict, whole_workbook, workbook

SHOWN = {
    "Fares": [
        ["Boston", "$10", "1.50 €", "7%", "01240"],
        ["Osaka", "¥1500", "-2.00 €", "50%", "90210"],
        ["Bonn", "€4.50", "3", "", ""],
    ],
    "Hours": [
        ["day", "7:30", "0:30", "06:00:00", "2026-03-04", ""],
        ["night", "38:15", "0:30", "22:00:00", "2026-03-15", ""],
    ],
    "Income": [["fees", "1000"], ["gifts", "2000"]],
    "Costs": [["rent", "100"], ["power", "200"]],
    "Versions": [["3.1", "1"], ["3.10", "70"]],
}


def contents(path):
    return {
        table.label or table.sheet: [
            [cell for name, cell in row.fields.items() if cell or not name.startswith("column ")]
            for row in table.rows
        ]
        for table in read_tables(path)
    }


@pytest.mark.parametrize("kind", ["usual", "strict", "1904"])
def test_xlsx(tmp_path, kind):
    book, path = whole_workbook(), tmp_path / "a.xlsx"
    book.iso_dates = kind == "strict"
    if kind == "1904":
        book.epoch = CALENDAR_MAC_1904
    book.save(path)
    assert contents(made_strict(path) if kind == "strict" else path) == SHOWN | {
        "Sites": [["Mill", "Upper Mill\nNorth Bank"], ["Pool", "10⁴"], ["Pool", "~~40~~ 55"]],
        "Tools": [["saw", "2"], ["axe", "3"]],
    }


def test_xls(tmp_path):
    book = xlwt.Workbook()
    for name, rows in SHEETS.items():
        sheet = book.add_sheet(name)
        for row, column, value, shown in cells_of(rows):
            stored = value if isinstance(value, str | int | float) else to_excel(value)
            sheet.write(row, column, stored, xlwt.easyxf(num_format_str=shown))
    sheet = book.add_sheet("Site")
    sheet.write(0, 0, "site")
    sheet.write(0, 1, "remark")
    sheet.write_merge(1, 2, 0, 0, "Pool")
    sheet.write_rich_text(1, 1, ["10", ("4", xlwt.easyfont("escapement superscript"))])
    sheet.write_rich_text(2, 1, [("40", xlwt.easyfont("struck_out on")), "55"])
    book.save(tmp_path / "a.xls")
    site = [["Pool", "10⁴"], ["Pool", "~~40~~ 55"]]
    assert contents(tmp_path / "a.xls") == SHOWN | {"Site": site}


def ods(path, rows, after=""):
    spaces = {name: name for name in ("office", "table", "text", "style")} | {"n": "datastyle"}
    declared = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in spaces.items()
    )
    with ZipFile(path, "w") as archive:
        archive.writestr(
            "content.xml",
            f"""<office:document-content {declared}>
            <n:time-style style:name="N" n:truncate-on-overflow="false"><n:hours/></n:time-style>
            <style:style style:name="long" style:data-style-name="N"/>
            <style:style style:name="up"><style:text-properties style:text-position="super 58%"/>
            </style:style><table:table table:name="My sheet">{rows}</table:table>{after}
            </office:document-content>""",
        )
    return path


def ods_row(*cells, repeated=1):
    """A cell is its text, or its text and its attributes."""
    pairs = (cell if isinstance(cell, tuple) else (cell, "") for cell in cells)
    xml = "".join(
        f"<table:table-cell {a}><text:p>{t}</text:p></table:table-cell>" for t, a in pairs
    )
    return f'<table:table-row table:number-rows-repeated="{repeated}">{xml}</table:table-row>'


def test_ods(tmp_path):
    def typed(kind, value, name="value"):
        return f'office:value-type="{kind}" office:{name}="{value}"'

    hours = typed("time", "PT07H30M00S", "time-value")
    cells = {
        "¥1500": ("¥1,500", typed("currency", 1500)),
        "-4.50 €": ("-4,50\xa0€", typed("currency", -4.5)),
        "12000": ("12k", typed("float", 12000)),
        "01240": ("01240", typed("float", 1240)),
        "7.25%": ("7%", typed("percentage", 0.0725)),
        "2026-03-04": ("4.3.26", typed("date", "2026-03-04", "date-value")),
        "07:30:00": ("07:30", hours),
        "7:30": ("7:30", f'{hours} table:style-name="long"'),
        "38:15": ("14:15", typed("time", "PT38H15M00S", "time-value")),
        "10⁴ a b": '10<text:span text:style-name="up">4</text:span> a<text:s/>b',
    }
    rows = ods_row("", repeated=3) + ods_row("kind", "value")
    rows += ods_row(("all", 'table:number-rows-spanned="2"'), "x") + ods_row("", "y")
    rows += "".join(ods_row("cell", cell) for cell in cells.values())
    rows += ods_row(("", 'table:number-columns-repeated="16384"'), repeated=10**6)
    named = """<table:database-range table:name="Kinds"
        table:target-range-address="'My sheet'.A4:'My sheet'.B16"/>"""
    assert contents(ods(tmp_path / "a.ods", rows, named)) == {
        "Kinds": [["all", "x"], ["all", "y"], *(["cell", shown] for shown in cells)]
    }


def test_a_small_file_that_stands_for_billions_of_cells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("reactgraph.files.workbooks.sheets.MAX_CELLS", 10**6)
    rows = ods_row(("x", 'table:number-columns-repeated="16384"'), repeated=10**6)
    with pytest.raises(TextFileError, match=r"a\.ods: a sheet has over 1 million cells"):
        list(read_sheets(ods(tmp_path / "a.ods", rows)))


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', -5, "-$5.00"),
        ("[$CHF]\\ #,##0.00;[Red]-#,##0.00", 1.005, "CHF 1.005"),
        ('0.0 "kg"', 2, "2.0 kg"),
        ('#,##0,"k"', 12_000, "12000"),
        ('0"%"', 7, "7%"),
        ("0.0%;[Red]-0.0%", 0.07, "7%"),
        ("0.00E+00", 1500, "1500"),
        ("# ?/?", 1.5, "1.5"),
        ("[$-409]General", 3, "3"),
        ("[h]:mm:ss", 1.5 + 5 / 86_400, "36:00:05"),
        ("mm:ss.0", 90.5 / 86_400, "0:01:30.5"),
        ("[$-F800]dddd\\, mmmm\\ dd", 46_085.5, "2026-03-04 12:00:00"),
        ("@", 3, "3"),
    ],
)
def test_a_format_shows_its_unit_and_rounds_nothing(code, value, shown):
    assert shower(code, False)(value) == shown


def layout(path, text):
    rows = [line.split(",") for line in text.split("\n")]
    if path.suffix == ".csv":
        path.write_text(text)
    else:
        typed = [[int(cell) if cell.isdigit() else cell or None for cell in row] for row in rows]
        workbook({"Sheet": typed}).save(path)
    return [(table.label, len(list(table.rows))) for table in read_tables(path)]


FEES = "fees,1000\ngifts,2000\n"


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_tables_that_share_a_sheet_are_told_apart(tmp_path, name):
    expected = {
        f"In\nitem,sum\n{FEES}\nOut\nitem,sum\nrent,1": [("In", 2), ("Out", 1)],
        f"In\nitem,sum\n{FEES}Out\nitem,sum\nrent,1": [("In", 2), ("Out", 1)],
        f"Club\n\nIn\n\nitem,sum\n{FEES}\n\nOut\n\nitem,sum\nrent,1": [("In", 2), ("Out", 1)],
        f"source,got\n{FEES}\nday,who,paid\n2026-01-05,Ann,1": [("", 2), ("", 1)],
        f"In,2025\n{FEES}\nOut,2025\nrent,1": [("", 2), ("", 1)],
        "In,,,Out\na,got,,b,paid\nx,1,,y,2\n,,,z,3": [("In", 1), ("Out", 2)],
        "In\na,b,sum\nx,y,1\n\nOut,in euros\na,b,sum\nz,y,2": [("In", 1), ("", 1)],
        # Each of these is one table.
        "town,q1,q2,,all\nOslo,1,2,,3\nRome,3,4,,7": [("", 2)],
        f"item,sum\n{FEES}\nrent,2000\nfood,4": [("", 4)],
        "town,item,n\nOslo,a,1\nOslo,b,2\n\nRome,a,open\nRome,c,5": [("", 4)],
        "Report,Sales\nMade,2026-01-05\nBy,Ann\n\ntown,sum\nOslo,5\nRome,6": [("", 2)],
        "name,town,note\nAnn,Oslo,x\nBob,Rome,y\n\nTeam B\nCy,Bern\nDi,Bonn": [("", 5)],
    }
    assert {text: layout(tmp_path / name, text) for text in expected} == expected


def test_no_question_of_an_evaluation_is_taken_for_another_header(tmp_path):
    rows = [["question", "answer"], ["1+1?", 2], ["2+2?", 4], [], ["Capital?", "Oslo"], ["3+3?", 6]]
    workbook({"Sheet": [*rows, ["Fare?", (4.5, "[$€-2]0.00")]]}).save(tmp_path / "a.xlsx")
    records = read_records(tmp_path / "a.xlsx", columns={"question", "answer"})
    assert [record.fields["answer"] for record in records] == ["2", "4", "Oslo", "6", "€4.50"]


@pytest.mark.parametrize(
    "text",
    [
        "Name\nSmith, John\nDoe, Jane\nCher",
        '"Smith, John"\n"Doe, Jane"\nCher',
        "Name\nSmith, John, 3\nDoe, Jane, 4\nCher",
    ],
)
def test_one_column_with_commas_keeps_every_row(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    [rows] = contents(tmp_path / "a.csv").values()
    assert rows == [[line.strip('"')] for line in text.split("\n")[-3:]]
