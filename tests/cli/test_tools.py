import json
import sys

import pytest

from reactgraph.cli.agents.building import build_agent, build_tools
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.testing import ScriptedModel, call

from support.providers import PROTOCOLS, answer, use

MARK = "from langchain_core.tools import tool, StructuredTool\n"
SUMS = "from reactgraph.tools import Calculator\n"
PAY = 'def pay():\n    """Pay."""\n'
REFUND = 'def refund():\n    """Refund."""\n    return pay\n'


@pytest.mark.parametrize(
    ("source", "offered"),
    [
        (f"{PAY}{REFUND}TOOLS = [refund]\n__all__ = ['pay']", ["refund"]),
        (f"{PAY}{REFUND}TOOLS = {{'r': refund}}", ["refund"]),
        (f"{PAY}{REFUND}TOOLS = refund", ["refund"]),
        (f"{PAY}{REFUND}LIMIT = 5\n__all__ = ['refund', 'LIMIT']", ["refund"]),
        ("from vault import pay\n__all__ = ['pay']", ["pay"]),
        (f"{MARK}{PAY}@tool\n{REFUND}", ["refund"]),
        (f"{MARK}{PAY}{REFUND}guarded = StructuredTool.from_function(refund)", ["refund"]),
        (f"from vault import pay\n{REFUND}", ["refund"]),
        (f"from vault import *\n{MARK}@tool\n{REFUND}", ["refund"]),
        (f"import vault\npay = vault.pay\n{REFUND}", ["refund"]),
        (f"{SUMS}pay = Calculator()\n{REFUND}", ["refund"]),
        (f"{SUMS}{MARK}sums = Calculator()\n@tool\n{PAY}", ["calculator", "pay"]),
        (
            f"import functools\n@functools.wraps(print)\ndef show(): ...\n{PAY}{REFUND}",
            ["pay", "refund"],
        ),
    ],
)
def test_a_file_offers_its_tools_and_not_their_helpers(cli, folder, source, offered, monkeypatch):
    monkeypatch.delitem(sys.modules, "vault", raising=False)
    (folder / "vault.py").write_text(f"{MARK}@tool\n{PAY}")
    (folder / "own.py").write_text(source)
    assert [tool["name"] for tool in cli("tools", "-t", "own.py", "--json").json] == offered


def test_a_function_that_is_left_out_is_named(cli, folder):
    (folder / "own.py").write_text(f"{MARK}{PAY}@tool\n{REFUND}")
    assert "left out: pay." in cli("tools", "-t", "own.py").err


def test_an_allowed_tool_is_still_not_repeated(refunds):
    options = AgentOptions(tools=("shop.py",), approve=("refund",), allow=("refund",))
    model = ScriptedModel([call("refund", order=7), call("refund", order=7), "Done"])
    build_agent(options, model=model).invoke("Go")
    assert refunds() == ["7"]


def test_embeddings_are_chosen_and_remembered(cli, serve, folder, monkeypatch):
    (folder / "fees.md").write_text("A late return costs 4 euros.")
    (tool, _) = build_tools(AgentOptions(docs=("fees.md",)))
    assert tool.embeddings == "none"  # the environment's
    monkeypatch.setenv("REACTGRAPH_EMBEDDINGS", "no such model")
    server = serve(answer("A"), answer("B"))
    ask = ("ask", "Hi", *server.flags, "--docs", "fees.md")
    assert "no embeddings model 'no such model'" in cli(*ask).error
    assert cli(*ask, "--embeddings", "none", "--thread", "t").out == "A\n"
    assert cli("ask", "Hi", "--thread", "t").out == "B\n"


def test_a_report_from_a_data_file_goes_to_the_thread_s_workspace(cli, serve, folder, monkeypatch):
    pytest.importorskip("duckdb")
    (folder / "sales.csv").write_text("region;amount\nNorth;1,50\nNorth;2,25\n")
    (folder / "out").mkdir()
    (folder / "out/report.md").write_text("old")
    write = use("files", action="write", path="report.md", content="3.75")
    read = use("files", action="read", path="report.md")
    server = serve(use("sql", query="SELECT sum(amount) FROM sales"), write, read, answer("Done"))
    flags = (*server.flags, "--database", "sales.csv", "--workspace", "out", "--thread", "t")
    assert cli("ask", "Report", *flags).status == 4
    assert server.seen[0].tool_names == ["sql", "chart", "files", "calculator"]
    assert "3.75" in server.seen[1].news and (folder / "out/report.md").read_text() == "old"
    monkeypatch.chdir(folder / "data")
    # Only the replacement asks: the reading after it does not.
    assert cli("threads", "resume", "t", typed="y\n").out == "Done\n"
    assert (folder / "out/report.md").read_text() == "3.75"


@pytest.mark.parametrize("typed", ["y\n", "n\n"])
def test_a_tool_s_own_rule_for_approval_is_replayed(cli, serve, folder, typed):
    (folder / "a.md").write_text("old")
    writes = (use("files", action="write", path=name, content="new") for name in ("b.md", "a.md"))
    flags = (*serve(*writes, answer("Done")).flags, "--workspace", ".", "--json")
    first = cli("ask", "Go", *flags, "--record", "r", typed=typed)
    assert first.err.count("needs approval") == 1
    assert _statuses(cli("replay", "r", "--json")) == _statuses(first)


def _statuses(end):
    return [(s["name"], s["status"]) for s in end.json["steps"] if s["type"] == "observation"]


def test_the_lines_that_make_a_reader_stay_lines(cli, serve, postgres_url):
    end = cli("ask", "Hi", *serve().flags, "--database", postgres_url)
    assert end.status == 2
    assert any(line.strip().startswith("CREATE ROLE") for line in end.err.splitlines())


@pytest.fixture
def many(folder):
    text = "Look up one field of one record in the company's ledger, by its number."
    lines = (f'def ledger_{n}(number: int, field: str):\n    """{text}"""\n' for n in range(80))
    (folder / "many.py").write_text("".join(lines))
    return ("-t", "calculator,many.py,shop.py")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_many_tools_are_searched_through_a_pause_and_a_replay(cli, serve, many, refunds, protocol):
    script = (use("tool_search", query="refund"), use("refund", order=7), answer("Done"))
    server = serve(*script, answer("Yes"), *script)
    flags = (*server.flags, *many, "--protocol", protocol, "--approve", "refund")
    end = cli("ask", "Go", *flags, "--thread", "t")
    assert (end.status, refunds()) == (4, [])
    assert "Tools: calculator, 84 found by tool search." in end.err and "Warning" not in end.err
    assert cli("threads", "resume", "t", "--allow", "refund").out == "Done\n"
    assert cli("ask", "Sure?", "--thread", "t").out == "Yes\n"
    sent = [json.dumps(seen.body) for seen in server.seen]
    assert ["Refund an order" in text for text in sent] == [False, True, True, True]
    assert not any("ledger_" in text for text in sent) and "calculator" in sent[0]

    first = cli("ask", "Go", *flags, "--record", "r", "--json", typed="y\n")
    assert _statuses(first) == [("tool_search", "ok"), ("refund", "ok")]
    assert _statuses(cli("replay", "r", "--json")) == _statuses(first)
    assert refunds() == ["7", "7"]


def test_tool_search_can_be_chosen_and_the_choice_is_remembered(cli, serve, many):
    server = serve(*[answer("Hi")] * 3)
    cli("ask", "Hi", *server.flags, "-t", "calculator", "--tool-search")
    cli("ask", "Hi", *server.flags, *many, "--no-tool-search", "--thread", "t")
    cli("ask", "Hi", "--thread", "t")
    assert server.seen[0].tool_names == ["tool_search"]
    assert [len(seen.tool_names) for seen in server.seen[1:]] == [85, 85]
