import json
import sqlite3
import sys
from dataclasses import fields

import pytest

from reactgraph import Budget
from reactgraph.cli.agents.building import agent_settings, build_agent
from reactgraph.cli.agents.toolset import tool_names
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.models import ChatLocal
from reactgraph.testing import ScriptedModel, call

from support import mcp_server
from support.providers import PROTOCOLS, answer, use

SUM = (use("calculator", "I should add.", expression="2+3"), answer("It is 5."))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_answer_alone_is_on_standard_output(cli, serve, protocol, folder):
    server = serve(*SUM)
    end = cli("ask", "2+3?", *server.flags, "--tools", "calculator", "--protocol", protocol)
    assert (end.status, end.out) == (0, "It is 5.\n")
    assert "Model: scripted (from --model)" in end.err
    assert "I should add." in end.err and "2+3" in end.err
    assert server.seen[0].protocol == protocol
    assert not (folder / "data").exists()


def test_json_is_one_object(cli, serve):
    result = cli("ask", "2+3?", *serve(*SUM).flags, "-t", "calculator", "--json").json
    assert result.keys() == {"answer", "sources", "stop_reason", "usage", "steps"}
    assert (result["answer"], result["usage"]["tool_calls"]) == ("It is 5.", 1)


def test_a_limit_gives_status_3_and_an_answer(cli, serve):
    end = cli("ask", "2+3?", *serve(*SUM).flags, "-t", "calculator", "--max-iterations", 1, "-q")
    assert (end.status, end.out) == (3, "It is 5.\n")
    assert "limit" in end.err and "I should add." not in end.err


def test_a_provider_failure_gives_status_1_and_no_answer(cli, serve):
    end = cli("ask", "Hi", *serve(key="other").flags, "-t", "none", "-q")
    assert end.status == 1
    assert "API key" in end.error


def test_hidden_thoughts_are_in_no_output(cli, serve, folder):
    flags = ("-t", "calculator", "--json", "--html", "run.html", "--thoughts")
    for view, expected in (("collapsed", True), ("hidden", False)):
        end = cli("ask", "2+3?", *serve(*SUM).flags, *flags, view)
        outputs = (end.out, end.err, (folder / "run.html").read_text())
        assert ["I should add." in text for text in outputs] == [expected] * 3


def test_escape_codes_stay_text(cli, serve):
    said = "a\x1b[2Jb\x9bc 台北"
    server = serve(answer(said), answer(said))
    plain, exact = (cli("ask", "Hi", *server.flags, "-t", "none", *f) for f in ((), ["--json"]))
    assert not {"\x1b", "\x9b"} & set(plain.out + plain.err + exact.out)
    assert "台北" in plain.out and exact.json["answer"] == said


def test_the_question_can_be_piped_in(cli, serve):
    server = serve(answer("Oui"))
    assert cli("ask", "-", *server.flags, "-t", "none", piped="Café?".encode("utf-16")).status == 0
    assert "Café?" in server.seen[0].news


def test_options_reach_the_request(cli, serve, monkeypatch):
    server = serve(answer("Arr"))
    monkeypatch.setenv("REACTGRAPH_MODEL", "named")
    flags = ("--base-url", server.base_url, "--system", "Be a pirate.", "--thinking", "-t", "none")
    assert "named (from REACTGRAPH_MODEL)" in cli("ask", "Hi", *flags).err
    assert "Be a pirate." in server.seen[0].system
    assert server.seen[0].body["reasoning_effort"] == "medium"


def test_every_limit_is_an_option_with_the_library_s_default():
    assert {f.name for f in fields(Budget)} <= {f.name for f in fields(AgentOptions)}
    assert agent_settings(AgentOptions())["budget"] == Budget()
    priced = agent_settings(AgentOptions(prices="0.15, 2", max_cost=1))["budget"]
    assert priced == Budget(max_cost=1, prices={"input": 0.15, "output": 2})


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--tools", "calculater"], "Did you mean calculator?"),
        (["--tools", "missing.py"], "No such file: missing.py"),
        (["--tools", "shop.py:nothing"], "has no 'nothing'"),
        (["--tools", "no_such_module:x"], "no_such_module"),
        (["--tools", "sql"], "--database"),
        (["--docs", "nowhere"], "nowhere"),
        (["--mcp", "nowhere.json"], "nowhere.json"),
        (["--smtp", "ann:secret@127.0.0.1"], "REACTGRAPH_SMTP_PASSWORD"),
        (["--approve", "refund"], "--approve names refund"),
        (["--allow", "refund"], "--allow names refund"),
        (["--max-iterations", "0"], "--max-iterations must be"),
        (["--max-iterations", "many"], "--max-iterations"),
        (["--timeout", "nan"], "--timeout must be"),
        (["--max-cost", "1"], "--prices 0.15,0.6"),
        (["--prices", "cheap"], "--prices takes"),
        (["--thinking-budget", "2000"], "no thinking budget"),
        (["--strategy", "guess"], "cot-sc"),
        (["--protocol", "smoke"], "native"),
        (["--language", "xx"], "zh-Hans"),
        (["--prompts", "nowhere"], "nowhere"),
        (["--check", "vibes"], "tests:FILE"),
        (["--check", "tests:nowhere.py"], "nowhere.py"),
        (["--max-attempts", "2"], "needs --check"),
        (["--thoughts", "loud"], "collapsed"),
        (["--html", "nowhere/run.html"], "no folder nowhere"),
        (["--record", "."], "is a folder"),
        (["--record", "r", "--html", "./r"], "must be different files"),
        (["--embeddings", "none"], "needs --docs"),
        (["--workspace", ".", "--charts", "c"], "no use with --workspace"),
        (["--tools", "files"], "--workspace"),
        (["--user", " "], "--user is empty"),
        (["--thread", ""], "thread's id"),
        (["--thread", "t", "--db", "mysql://127.0.0.1/x"], "postgresql://"),
        (["--modle", "x"], "--model"),
    ],
)
def test_wrong_input_gets_one_line_before_any_model_call(cli, serve, flags, cause):
    server = serve()
    end = cli("ask", "Hi", *server.flags, "-t", "calculator", *flags)
    assert end.status == 2
    assert cause in end.error
    assert not server.seen


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["ask"], "QUESTION"), (["ask", " "], "empty"), (["ask", "Hi", "-m", "gpt"], "provider")],
)
def test_a_wrong_question_or_model(cli, arguments, cause):
    end = cli(*arguments)
    assert end.status == 2 and cause in end.error


def test_default_tools_are_few_and_follow_the_settings():
    assert tool_names(AgentOptions()) == ["calculator", "wikipedia", "web_search"]
    assert tool_names(AgentOptions(docs=("d",))) == ["search_documents", "calculator"]
    assert tool_names(AgentOptions(database="d", tools=("Chart, sql",))) == ["sql", "chart"]
    assert tool_names(AgentOptions(tools=("none",))) == []


def test_an_unreadable_document_is_one_warning(cli, serve, folder):
    (folder / "docs").mkdir()
    (folder / "docs/fees.md").write_text("A late return costs 4 euros.")
    (folder / "docs/broken.pdf").write_bytes(b"%PDF-1.4 nothing")
    server = serve(use("search_documents", query="late"), answer("4 euros"))
    end = cli("ask", "Late fee?", *server.flags, "--docs", "docs", "-q")
    assert end.out == "4 euros\n" and "costs 4 euros" in server.seen[1].news
    (warning,) = end.err.splitlines()
    assert warning.startswith("Warning: ") and "broken.pdf" in warning


@pytest.mark.parametrize("reference", ["tools.py", "tools.py:double", "tools:double"])
def test_a_folder_s_own_tools_file(cli, serve, folder, reference, monkeypatch):
    monkeypatch.delitem(sys.modules, "tools", raising=False)
    (folder / "tools.py").write_text(
        "from os.path import join\nprint('loading')\n"
        "def double(n: int): return 2 * n\ndef _helper(): ...\ndef main(): ...\n"
    )
    server = serve(use("double", n=21), answer("42"))
    end = cli("ask", "Twice 21?", *server.flags, "--tools", f"calculator,{reference}")
    sys.modules.pop("tools", None)
    assert end.out == "42\n"
    assert server.seen[0].tool_names == ["calculator", "double"]
    assert server.seen[1].news == "42"


def test_a_broken_tools_file_is_named_with_its_line(cli, folder):
    (folder / "bad.py").write_text("x = 1\nx / 0\n")
    assert "bad.py, line 2: ZeroDivisionError" in cli("tools", "--tools", "bad.py").error


def test_tools_lists_built_in_own_and_mcp_tools(cli, folder):
    assert "needs --docs PATH" in cli("tools").out
    server = {"command": sys.executable, "args": [mcp_server.__file__]}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"test": server}}))
    listed = cli("tools", "--tools", "shop.py:refund", "--mcp", "mcp.json", "--json").json
    assert [tool["name"] for tool in listed][:2] == ["refund", "add_note"]


def test_a_local_model_is_loaded_before_the_run(cli, monkeypatch):
    def fail(model):
        raise OSError("The download failed.")

    monkeypatch.setattr(ChatLocal, "load", fail)
    end = cli("ask", "Hi", "-t", "none")
    assert end.status == 1
    chosen, error = end.err.splitlines()
    assert chosen.startswith("Model: local (no provider's key is set). Protocol: ")
    assert chosen.endswith("Tools: none.") and error == "Error: The download failed."


@pytest.mark.parametrize(("allow", "ran"), [((), []), (("refund",), ["7"])])
def test_allow_works_for_an_agent_that_cannot_pause(refunds, allow, ran):
    options = AgentOptions(tools=("shop.py",), approve=("refund",), allow=allow)
    build_agent(options, model=ScriptedModel([call("refund", order=7), "Done"])).invoke("Go")
    assert refunds() == ran


def test_checks_retry_and_leave_lessons(cli, serve, folder):
    with sqlite3.connect(folder / "shop.db") as database:
        database.execute("CREATE TABLE orders (total)")
    question, check = "Query for order totals", ("-t", "none", "--check", "sql:shop.db")
    right = answer("SELECT total FROM orders")
    server = serve(answer("SELECT sum FROM orders"), "The column is total.", right, right, right)
    assert cli("ask", question, *server.flags, *check).out == "SELECT total FROM orders\n"
    assert "no such column" in server.seen[1].text

    (lesson,) = cli("lessons", "--json").json
    assert lesson["text"] in cli("lessons", "list").out
    assert cli("lessons", "--user", "ann", "list", "--json").json == []
    cli("ask", question, *server.flags, *check)
    assert "The column is total." in server.seen[3].text

    assert cli("lessons", "delete", lesson["id"], "other").status == 2
    assert cli("lessons", "delete", lesson["id"]).status == 0
    cli("ask", question, *server.flags, *check)
    assert "The column is total." not in server.seen[4].text


def test_an_answer_that_fails_its_check_gives_status_3(cli, serve):
    flags = ("-t", "none", "--check", "grounded", "--max-attempts", 1, "--json")
    end = cli("ask", "Price?", *serve(answer("It is 4,512 euros.")).flags, *flags)
    assert (end.status, end.json["stop_reason"]) == (3, "max_attempts")


def test_sources_go_with_the_steps_and_into_the_json_and_the_page(cli, serve, folder):
    (folder / "cabins.md").write_text("# Heron\nThe Heron cabin sleeps four people.\n")
    search = use("search_documents", query="Heron cabin")
    server = serve(search, answer("The Heron cabin sleeps four people."), answer("Bye."))
    end = cli("ask", "How many?", *server.flags, "--docs", "cabins.md", "--thread", "t", "--json")
    (source,) = end.json["sources"]
    assert "cabins.md" in source["source"] and f"Sources     1. {source['source']}" in end.err
    cli("ask", "Thanks", "--thread", "t")
    shown = cli("threads", "show", "t", "--json", "--html", "t.html").json
    assert shown["turns"][0]["sources"] == [source]
    assert "sleeps four people.</mark>" in (folder / "t.html").read_text()
