from datetime import datetime

import openpyxl
import pytest

from reactgraph.files.tables import read_records, read_tables
from reactgraph.files.text import TextFileError, decode


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Crème\n台北", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        *(("Crème\n台北", name) for name in ("utf-16-le", "utf-16-be")),
        ("Crème brûlée – 5 €\n£3, “naïve”", "cp1252"),
        ("region;amount\nKöln;12,5 €", "cp1252"),
        ("\x1b[32mpassed\x1b[0m", "utf-8"),
        ("¿Cuánto cuesta? Größe, ação, 5 m³", "cp1252"),
        ("Zażółć gęślą jaźń. Sklep był wczoraj zamknięty, a dziś działa.", "cp1250"),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy u řeky.", "cp1250"),
        ("Магазин открыт с девяти утра до шести вечера.", "cp1251"),
        ("Το κατάστημα ανοίγει στις εννέα το πρωί.", "cp1253"),
        ("東京の店は午前九時に開きます。日曜日は休みです。", "cp932"),
        ("我们的商店每天上午九点开门，星期天休息。", "gbk"),
        ("我們的商店每天上午九點開門，星期天休息。", "cp950"),
        ("우리 가게는 매일 오전 아홉 시에 문을 엽니다.", "cp949"),
    ],
)
def test_decodes(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("data", [b"PK\3\4\0\0\0\0", "ab".encode("utf-16")[:-1]])
def test_refuses_what_is_not_text(data):
    with pytest.raises(TextFileError, match="save it as UTF-8"):
        decode(data)


def records(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_records(tmp_path / name, **options)


@pytest.mark.parametrize("columns", [(), ("question", "answer")])
@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.csv", 'question,answer\n"Why, then?",4\n', 2),
        ("A.CSV", "Question ; ANSWER\r\nWhy, then?;4\r\n;\r\n", 2),
        ("a.tsv", "question\tanswer\n\n\t\nWhy, then?\t4", 4),
        ("a.csv", "sep=|\nquestion|answer\nWhy, then?|4", 3),
        ("a.csv", 'My quiz,\n\nquestion,answer\n"Why, then?",4', 4),
        ("a.csv", 'question, answer\n"Why, then?", "4" \nquestion, answer', 2),
        ("a.jsonl", '\n{"Question": "Why, then?", "answer": "4"}\n\n', 2),
        ("a.json", '[\n\n {"question": "Why, then?",\n "answer": "4"}\n]', 3),
        ("a.json", '{"version": 1,\n"data": [\n{"question": "Why, then?", "answer": "4"}]}', 3),
        ("a.csv", "```csv\nquestion;answer\nWhy, then?;4\n```\n", 3),
        ("a.txt", '{"question": "Why, then?", "answer": "4"}', 1),
    ],
)
def test_reads_the_same_record(tmp_path, name, text, line, columns):
    assert records(tmp_path, name, text, columns=columns) == [
        (line, {"question": "Why, then?", "answer": "4"})
    ]


def test_lines_count_breaks_inside_cells(tmp_path):
    assert records(tmp_path, "a.csv", 'a,b\n"1\n2",3\n4') == [
        (2, {"a": "1\n2", "b": "3"}),
        (4, {"a": "4", "b": ""}),
    ]


def test_unnamed_and_repeated_columns_are_kept(tmp_path):
    [record] = records(tmp_path, "a.csv", ",a,a\n0,1,2")
    assert record.fields == {"column 1": "0", "a": "1", "a 3": "2"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "a,b\n1,2\n1,200,3\n4,5", "line 3: 3 cells under a header of 2"),
        ("a.csv", 'a,b\n"open,2\n3,4', "line 2: a quoted cell"),
        ("a.csv", "a,A\n1,2", "line 1: two columns are named 'a'"),
        ("a.jsonl", '{"a": 1}\n{"a": }', "line 2: not valid JSON"),
        ("a.jsonl", '{"a": 1}\n"text"', "line 2: expected an object"),
    ],
)
def test_errors_name_the_file_and_line(tmp_path, name, text, message):
    with pytest.raises(TextFileError, match=f"{name}, {message}"):
        records(tmp_path, name, text, columns=["a"])


def table(path, text=None):
    if text is not None:
        path.write_text(text)
    [found] = [(each.names, list(each.rows)) for each in read_tables(path)]
    return found


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("Ladder,shelf 4,12\nDrill,shelf 9,30", ["column 1", "column 2", "column 3"], 2),
        ("Oslo,2024,5\nRome,2025,6", ["column 1", "column 2", "column 3"], 2),
        ("town,2024,2025\nOslo,5,6\nRome,7,8", ["town", "2024", "2025"], 2),
        ("town,2026-01,2026-02\nOslo,5,6", ["town", "2026-01", "2026-02"], 1),
        ("Sales, spring\n\ntown,sum\nOslo,5\nRome,6", ["town", "sum"], 2),
        ("Account:,1234\nMade:,2026-01-05\n\ntown,sum\nOslo,5\nRome,6", ["town", "sum"], 2),
        ("Where,,Values\ntown,shop,sum\nOslo,A,5\nRome,B,6", ["town", "shop", "sum"], 2),
        (",A,,B,\ntown,x,y,x,y\nOslo,5,6,7,8", ["town", "A x", "A y", "B x", "B y"], 1),
        ("town,sum\nOslo,open\nRome,5\nBern,6", ["town", "sum"], 3),
        ("town,sum\n\nOslo,open\n\nRome,5\n\nBern,6", ["town", "sum"], 3),
        ("town,sum\n\nOslo,n/a\nRome,5\nBern,6", ["town", "sum"], 3),
        ("sum\n1,5\n2,25", ["sum"], 2),
    ],
)
def test_finds_the_header_or_sees_that_there_is_none(tmp_path, text, names, count):
    found, rows = table(tmp_path / "a.csv", text)
    assert (found, len(rows)) == (names, count)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "tool,note\nSaw,new\nDrill,red, cordless\nFile,old"),
        ("a.csv", 'tool,note\nSaw,new\nDrill,"cordless\nFile,old'),
        ("a.jsonl", '\n{"tool": "Saw"}\n{"tool": "cordless\n{"tool": "File"}'),
    ],
)
def test_a_bad_row_keeps_its_words_and_its_neighbours(tmp_path, name, text):
    _, (first, bad, last) = table(tmp_path / name, text)
    assert (first.fields["tool"], last.fields["tool"]) == ("Saw", "File")
    assert (bad.line, bool(bad.problem), last.problem) == (3, True, "")
    assert "cordless" in str(bad.fields)


def test_a_header_over_rows_that_are_all_too_long_is_no_title(tmp_path):
    with pytest.raises(TextFileError, match="line 2: 3 cells under a header of 2"):
        records(tmp_path, "a.csv", "town,sum\nOslo,1,5\nRome,2,5")


def test_a_sheet_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Spring sales"])
    sheet.append(["town", "zip", "day", "share", "sum"])
    sheet.append(["Lenox", 1240, datetime(2026, 3, 4), 0.07, 0.1 + 0.2])
    sheet.append([None, 90210, datetime(2026, 3, 5, 9, 30), 1, "=E3*2"])
    sheet["B3"].number_format, sheet["D3"].number_format = "00000", "0%"
    sheet.merge_cells("A3:A4")
    book.create_sheet("Empty")
    book.save(tmp_path / "a.xlsx")
    _, (first, second) = table(tmp_path / "a.xlsx")
    assert list(first.fields.values()) == ["Lenox", "01240", "2026-03-04", "7%", "0.3"]
    assert list(second.fields.values()) == ["Lenox", "90210", "2026-03-05 09:30:00", "1", "=E3*2"]
    with pytest.raises(TextFileError, match="sheet Sheet, row 4: a formula has no saved result"):
        read_records(tmp_path / "a.xlsx")


def test_a_damaged_or_huge_workbook_is_refused(tmp_path, monkeypatch):
    with pytest.raises(TextFileError, match=r"a\.xlsx: it is damaged"):
        table(tmp_path / "a.xlsx", "town,sum")
    openpyxl.Workbook().save(tmp_path / "a.xlsx")
    monkeypatch.setattr("reactgraph.files.workbooks.MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TextFileError, match="unpacks to more than"):
        table(tmp_path / "a.xlsx")
