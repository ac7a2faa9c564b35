import json

import pytest
from langchain_core.tools import ToolException

from reactgraph.tools import SearchDocuments

from support.documents import TopicEmbeddings, folder
from support.pdf import make_pdf

HANDBOOK = """# Handbook
## Parking
Spaces cost 40 EUR
a month.

```
# not a heading
```
## Leave
Staff get 25 days. Parking is free on those days.
## Prices
| Item | Price |
|---|---|
| Kettle | 30 |
## Closed on Sundays
"""


def test_ranks_by_stem_and_title_and_names_the_source(tmp_path):
    tool = SearchDocuments(folder(tmp_path, {"hr/handbook.md": HANDBOOK}))
    assert tool.invoke({"query": "Where is it that I can park?"}) == (
        "[hr/handbook.md: Parking] Spaces cost 40 EUR a month. # not a heading\n\n"
        "[hr/handbook.md: Leave] Staff get 25 days. Parking is free on those days."
    )
    assert tool.invoke("kettles") == "[hr/handbook.md: Prices] Item: Kettle; Price: 30."
    assert tool.invoke("sunday").endswith("] Closed on Sundays")
    assert len(tool.invoke("handbook").split("\n\n")) == 3


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [
        ("A.TXT", "The café opens at 9.\r\n".encode("utf-16"), "A.TXT"),
        ("a.md", "# Hours\r\nThe café opens at 9.".encode("cp1252"), "a.md: Hours"),
        ("a.jsonl", json.dumps({"title": "Hours", "text": "café: 9"}), "a.jsonl: Hours"),
        ("a.json", json.dumps([{"place": "café", "opens": 9}]), "a.json: line 1"),
        ("a.csv", "Place;Opens\nshop;8\ncafé;9\n", "a.csv: line 3"),
        ("a.html", "<script>cafe()</script><p>The café opens at 9.</p>".encode("cp1252"), "a.html"),
        (
            "a.eml",
            "Subject: Hours\nContent-Type: text/plain; charset=utf-8\n\ncafé: 9",
            "a.eml: Hours",
        ),
        ("a.PDF", make_pdf(["Contents", "", "The café opens at 9."]), "a.PDF: page 3"),
    ],
    ids=range(8),
)
def test_reads_each_kind_of_file(tmp_path, name, content, source):
    found = SearchDocuments(folder(tmp_path, {name: content})).invoke("CAFE")
    assert found.startswith(f"[{source}] ")
    assert "café" in found
    assert "9" in found
    assert "cafe()" not in found


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("台北的人口是多少？", "zh"),
        ("猫は", "ja"),
        ("ﾎﾃﾙ", "ja"),
        ("서울", "ko"),
        ("iPhone價格", "tw"),
        ("москва", "ru"),
    ],
)
def test_other_scripts(tmp_path, query, source):
    files = {
        "zh.txt": "台北市人口約兩百五十萬。",
        "tw.txt": "北部的台灣門市販售iPhone。",
        "ja.txt": "東京のホテルに猫がいます。",
        "ko.txt": "서울은 한국의 수도입니다.",
        "ru.txt": "Москва стоит на реке.",
    }
    assert SearchDocuments(folder(tmp_path, files)).invoke(query).startswith(f"[{source}.txt]")


def test_passages_keep_their_size_and_lose_nothing(tmp_path):
    text = "Tea is hot. " * 20 + "茶很熱。" * 30 + "tea " * 50
    tool = SearchDocuments(folder(tmp_path, {"a.txt": text}), passage_chars=50, max_passages=99)
    passages = [found.partition("] ")[2] for found in tool.invoke("tea 茶").split("\n\n")]
    assert max(map(len, passages)) <= 50
    assert sorted("".join("".join(passages).split())) == sorted("".join(text.split()))


def test_query_is_only_text(tmp_path):
    tool = SearchDocuments(folder(tmp_path, {"a.txt": "To be or not to be"}))
    for query in ('NOT "be* (title: OR', "to be"):
        assert tool.invoke(query) == "[a.txt] To be or not to be"
    assert tool.invoke("zebra") == tool.invoke("?!") != tool.invoke("be")
    with pytest.raises(ToolException, match="empty"):
        tool.invoke(" ")


@pytest.mark.parametrize("embeddings", [None, TopicEmbeddings()], ids=["keywords", "both"])
def test_the_one_row_with_every_word_comes_first_however_common_they_are(tmp_path, embeddings):
    rows = [f"{n},Leeds,sent," if n % 100 else f"{n},York,returned," for n in range(16_000)]
    wanted = "77777,Leeds,returned,a remark that makes this the longest row"
    folder(tmp_path, {"a.csv": "\n".join(["order,town,status,remark", *rows, wanted])})
    tool = SearchDocuments(tmp_path, embeddings=embeddings, max_passages=1)
    assert "77777" in tool.invoke("Leeds returned")


def test_whatever_is_left_out_is_named_at_every_start(tmp_path, caplog):
    bad = {"bad.pdf": "%PDF-1.4", "bad.txt": b"\0\0\0\1", "bad.json": "[{", "bad.docx": "PK"}
    bad |= {"empty.md": "", "scan.png": "tea", "old.doc": "tea", "README": "tea"}
    docs = folder(tmp_path / "docs", bad | {"good.txt": "tea", ".git/x.txt": "tea", "~$a.docx": ""})
    (docs / "drive").symlink_to(folder(tmp_path / "elsewhere", {"a.txt": "tea"}))
    (docs / "gone.txt").symlink_to("nowhere")
    (docs / "loop").symlink_to(docs)
    (docs / "red\x1b[31m.bin").touch()
    for _ in range(2):
        caplog.clear()
        assert SearchDocuments(docs).invoke("tea") == "[good.txt] tea"
        told = "\n".join(caplog.messages)
        assert [name for name in [*bad, "drive", "gone.txt"] if name not in told] == []
        assert "old.doc (save as .docx)" in told
        assert [word for word in ("loop", ".git", "~$", "\x1b") if word in told] == []


def test_several_paths_from_several_threads(tmp_path):
    folder(tmp_path, {"a/notes.txt": "tea", "b/notes.txt": "coffee"})
    tool = SearchDocuments([tmp_path / "a", str(tmp_path / "b")], tmp_path / "a/notes.txt")
    assert tool.batch(["tea", "coffee"] * 20) == ["[a/notes.txt] tea", "[b/notes.txt] coffee"] * 20


def test_wrong_path_raises_at_construction(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        SearchDocuments(tmp_path / "missing")
    with pytest.raises(ValueError, match="Nothing to search"):
        SearchDocuments(tmp_path)
    with pytest.raises(ValueError, match=r"a\.txt: larger than max_file_bytes"):
        SearchDocuments(folder(tmp_path, {"a.txt": "tea"}), max_file_bytes=2)
