import pytest

from reactgraph.files.text import TextFileError, decode, read_records


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("Crème\n台北", name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
        *(("Crème\n台北", name) for name in ("utf-16-le", "utf-16-be")),
        ("Crème brûlée – 5 €\n£3, “naïve”", "cp1252"),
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


def test_a_weak_guess_is_named(tmp_path, caplog):
    for name, text, encoding in [("a.csv", "Zürich", "cp1252"), ("b.csv", "台北", "cp950")]:
        (tmp_path / name).write_text(f"city\n{text}", encoding)
        read_records(tmp_path / name)
    assert "a.csv" not in caplog.text
    assert "b.csv: guessed" in caplog.text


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
