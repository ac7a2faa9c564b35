import csv

import openpyxl
import pytest
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Files

from support.agents import THREAD, observations
from support.pdf import make_pdf


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def use(tool, action, path="", **more):
    return tool.invoke({"action": action, "path": path, **more})


def cells(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_writes_lists_and_reads_in_pages(tmp_path):
    tool = Files(tmp_path / "new", page_chars=40)
    assert use(tool, "list") == "There are no files."
    assert use(tool, "Write", "may/台北.md", content="a" * 40 + "end") == "Wrote may/台北.md."
    assert use(tool, "list") == "may/台北.md (43 bytes)"
    assert use(tool, "read", "may/台北.md", page=2) == "Page 2 of 2.\n\n[may/台北.md: line 1] end"
    with pytest.raises(ToolException, match="No such file"):
        use(tool, "read", "june.md")
    with pytest.raises(ToolException, match="Give the content"):
        use(tool, "write", "may/台北.md")


def test_text_is_read_as_it_stands_and_placed_by_its_lines(folder):
    (folder / "a.md").write_text("One\n\n[1] Smith\nFour\nFive and more\n")
    asked = {"type": "tool_call", "id": "1", "name": "files"}
    first = Files(folder, page_chars=22).invoke(
        asked | {"args": {"action": "read", "path": "a.md"}}
    )
    assert first.content == "Page 1 of 2.\n\n[a.md: lines 1-4] One\n\n[1] Smith\nFour\n"
    assert first.artifact == {"type": "passage", "source": "a.md: lines 1-4"}


def test_reads_the_documents_that_search_reads(folder):
    book = openpyxl.Workbook()
    for row in [("part", "count"), ("bolt", 41), ("nut", 7)]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    (folder / "b.pdf").write_bytes(make_pdf(["first", "second"]))
    (folder / "c.docx").write_text("not a document")
    (folder / "d.doc").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    tool = Files(folder, page_chars=200)
    assert use(tool, "read", "a.xlsx") == (
        "[a.xlsx: sheet Sheet, row 2] part: bolt; count: 41\n\n"
        "[a.xlsx: sheet Sheet, row 3] part: nut; count: 7"
    )
    assert use(Files(folder, page_chars=30), "read", "b.pdf", page=2) == (
        "Page 2 of 2.\n\n[b.pdf: page 2] second"
    )
    for name, cause in (("c.docx", "it is damaged"), ("d.doc", r"save it as \.docx")):
        with pytest.raises(ToolException, match=cause):
            use(tool, "read", name)


def test_nothing_outside_or_hidden_is_reached(folder, tmp_path):
    outside = tmp_path / "private.txt"
    outside.write_text("secret")
    (folder / ".env").write_text("secret")
    (folder / "link.txt").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    (folder / "dangling.txt").symlink_to(tmp_path / "new.txt")
    tool = Files(folder)
    for path in ("../private.txt", str(outside), "link.txt", "up/new.txt", "dangling.txt", ".env"):
        for action in ("list", "read", "write"):
            with pytest.raises(ToolException, match=r"outside|hidden"):
                use(tool, action, path, content="changed")
    assert use(tool, "list") == "There are no files."
    assert outside.read_text() == "secret"
    assert not (tmp_path / "new.txt").exists()


def test_a_saved_result_is_whole_and_runs_no_formula(folder, tmp_path):
    long = "x" * 500
    (tmp_path / "notes.csv").write_text(f"note,amount\n=1+1,-2.5\n@SUM(A1),\n-2+3,1\n{long},4")
    tool = Files(folder, database=tmp_path / "notes.csv")
    query = 'SELECT note AS "+A1", amount FROM notes'
    assert "4 rows" in use(tool, "write", "out.csv", query=query)
    assert cells(folder / "out.csv") == [
        ["'+A1", "amount"],
        ["'=1+1", "-2.5"],
        ["'@SUM(A1)", ""],
        ["'-2+3", "1.0"],
        [long, "4.0"],
    ]
    use(tool, "write", "typed.csv", content='a,b\n"=A1,2",-3\n')
    assert cells(folder / "typed.csv")[1] == ["'=A1,2", "-3"]


def test_a_result_that_is_too_long_is_not_saved_in_part(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("reactgraph.tools.files.MAX_SAVED_ROWS", 5)
    (tmp_path / "a.csv").write_text("n\n1")
    with pytest.raises(ToolException, match="Nothing was written"):
        use(Files(folder, database=tmp_path / "a.csv"), "write", "out.csv", query="FROM range(6)")
    assert not list(folder.iterdir())


def write(content):
    return call("files", action="write", path="report.md", content=content)


def agent(folder, *replies, **settings):
    tools = [Files(folder, **settings)]
    return create_agent(ScriptedModel(replies), tools, checkpointer=InMemorySaver())


def test_a_turn_rewrites_its_own_file_freely_but_the_next_turn_asks(folder):
    read = call("files", action="read", path="report.md")
    writer = agent(folder, write("A"), write("B"), write("A"), read, "Done.", write("C"), "Done.")
    assert observations(writer.invoke("Write.", THREAD))[-1] == "[report.md] A"
    assert writer.invoke("Again.", THREAD)["__interrupt__"]
    assert (folder / "report.md").read_text() == "A"
    writer.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert (folder / "report.md").read_text() == "C"


def test_a_file_that_someone_edits_during_the_turn_is_theirs(folder):
    def edit_then_write(_):
        (folder / "report.md").write_text("mine")
        return write("B")

    assert agent(folder, write("A"), edit_then_write).invoke("Write.", THREAD)["__interrupt__"]
    assert (folder / "report.md").read_text() == "mine"


def test_a_saved_result_asks_too(folder):
    (folder / "sales.csv").write_text("n\n1")
    save = call("files", action="write", path="may/../sales.csv", query="SELECT 2")
    assert agent(folder, save, database=folder).invoke("Save.", THREAD)["__interrupt__"]
    assert (folder / "sales.csv").read_text() == "n\n1"
