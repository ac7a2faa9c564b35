import os
import socket
import subprocess
import sys

import pytest

from reactgraph.tools import SearchDocuments

from support.documents import TopicEmbeddings, folder

NOTES = {
    "a.md": "Annual leave is 27 days.",
    "b.md": "The salary is transferred on the 25th.",
    "c.md": "Ticket HD-4471 is about a jammed printer.",
}


def sources(tool, query):
    return [shown[1:].partition("]")[0] for shown in tool.invoke(query).split("\n\n")]


def test_meaning_finds_other_words_and_a_code_outweighs_it(tmp_path):
    tool = SearchDocuments(folder(tmp_path, NOTES), embeddings=TopicEmbeddings())
    assert sources(tool, "vacation") == ["a.md"]
    assert sources(tool, "did anyone close hd-4471 during my vacation and get pay")[0] == "c.md"
    assert tool.invoke("puppy").startswith("No passage")


def test_a_model_that_fails_is_reported_once_without_its_key(tmp_path, caplog, monkeypatch):
    def refuse(text):
        raise RuntimeError("401 for sk-4f9a8b7c6d5e4f3a2b1c")

    monkeypatch.setenv("SOME_API_KEY", "sk-4f9a8b7c6d5e4f3a2b1c")
    model = TopicEmbeddings()
    failing_later = SearchDocuments(folder(tmp_path, NOTES), embeddings=model)
    model.embed_query = refuse
    for tool in (failing_later, SearchDocuments(tmp_path, embeddings=model)):
        assert [sources(tool, "salary") for _ in range(2)] == [["b.md"]] * 2
    assert caplog.text.count("keywords alone, not by meaning: 401") == 2
    assert "sk-4f9a" not in caplog.text


def test_with_no_network_the_default_says_so_once_and_searches_by_keywords(tmp_path):
    code = (
        "import sys; from reactgraph.tools import SearchDocuments;"
        "print(SearchDocuments(sys.argv[1]).batch(['salary', 'leave']))"
    )
    offline = {"HF_HUB_CACHE": str(tmp_path), "REACTGRAPH_EMBEDDINGS": ""}
    command = [sys.executable, "-c", code, folder(tmp_path / "docs", NOTES)]
    with socket.socket() as refusing:  # bound, but not listening
        refusing.bind(("127.0.0.1", 0))
        offline["HF_ENDPOINT"] = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        run = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)
    assert "25th" in run.stdout
    (line,) = run.stderr.splitlines()
    assert line.startswith("Searching by keywords alone")
    assert "could not be downloaded" in line


def test_too_many_passages_are_searched_by_keywords(tmp_path, caplog):
    model = TopicEmbeddings()
    tool = SearchDocuments(folder(tmp_path, NOTES), embeddings=model, max_embedded_passages=2)
    assert (sources(tool, "salary"), model.embedded) == (["b.md"], [])
    assert "max_embedded_passages" in caplog.text


def test_a_model_is_named_by_a_string(tmp_path, monkeypatch):
    folder(tmp_path, NOTES)
    for wrong in ("minilm", "nobody:model", "./no/such/folder"):
        with pytest.raises(ValueError, match=wrong):
            SearchDocuments(tmp_path, embeddings=wrong)
    with pytest.raises(TypeError, match="not bool"):
        SearchDocuments(tmp_path, embeddings=True)
    models = {"openai:small": TopicEmbeddings()}
    monkeypatch.setattr("langchain.embeddings.init_embeddings", models.get)
    assert sources(SearchDocuments(tmp_path, embeddings="openai:small"), "wage") == ["b.md"]


def test_the_default_model_reads_english_and_leaves_other_languages_to_keywords(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.delenv("REACTGRAPH_EMBEDDINGS")
    others = {
        "zh1.txt": "員工每年有十四天特別休假。",
        "zh2.txt": "薪水在每月五日發放，遇休假日提前。",
        "ja1.txt": "給料は毎月二十五日に支払われます。",
        "ja2.txt": "有給休暇は年に二十日です。",
        "vi1.txt": "Nhân viên được nghỉ phép mười hai ngày mỗi năm.",
        "vi2.txt": "Lương được trả vào ngày năm hằng tháng.",
    }
    both = SearchDocuments(folder(tmp_path, NOTES | others))
    if "could not be downloaded" in caplog.text:
        pytest.skip("the default embeddings model is not on disk, and there is no network")
    keywords = SearchDocuments(tmp_path, embeddings=None)
    assert sources(both, "How much vacation do I get?")[0] == "a.md"
    assert sources(both, "When am I paid?")[0] == "b.md"
    for query in ("休假有幾天", "給料はいつ", "nghỉ phép mấy ngày", "nghi phep may ngay", "地震"):
        assert both.invoke(query) == keywords.invoke(query)
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
