"""--config FILE."""

import pytest

from support.providers import use

TOOLS = 'def price(item: str):\n    """Look up a price."""\n    return 12\n'


@pytest.fixture
def project(folder):
    """Writes agent.toml into a folder that is not the current one, and returns the flag."""
    place = folder / "Smith, J"
    place.mkdir()
    (place / "prices.py").write_text(TOOLS)

    def write(text, server=None, encoding="utf-8"):
        model = f'model = "scripted"\nbase-url = "{server.base_url}"\n' if server else ""
        (place / "agent.toml").write_bytes((model + text).encode(encoding))
        return "--config", "Smith, J/agent.toml"

    write.place = place
    return write


@pytest.mark.parametrize("tools", ['["prices.py"]', '"prices.py:price"', '["prices:price"]'])
def test_paths_start_at_the_file(cli, serve, project, tools):
    server = serve(use("price", item="tent"), "It is 12.")
    flags = project(f'tools = {tools}\nhtml = "run.html"\njson = true', server)
    end = cli("ask", "How much?", *flags)
    assert [s["text"] for s in end.json["steps"] if s["type"] == "observation"] == ["12"]
    assert "It is 12." in (project.place / "run.html").read_text()


def test_a_flag_beats_a_commands_table_which_beats_the_top(cli, serve, project):
    server = serve("One.", "Two.", "Three.")
    flags = project('tools = []\nsystem = "Top."\n[ask]\nsystem-prompt = "Table."', server)
    cli("chat", *flags, piped=b"Hi.")
    cli("ask", "Hi.", *flags)
    cli("ask", "Hi.", *flags, "--system", "Flag.")
    prompts = [seen.system.split()[0] for seen in server.seen]
    assert prompts == ["Top.", "Table.", "Flag."]
    assert not any(seen.tool_names for seen in server.seen)


def test_guarding_another_tool_keeps_the_files_guard(cli, serve, project, refunds):
    server = serve(use("refund", order=7), "No.", use("refund", order=8), "Done.")
    flags = project('tools = ["../shop.py"]\napprove = ["refund"]', server)
    cli("ask", "Refund.", *flags, "--approve", "city")
    cli("ask", "Refund.", *flags, "--allow", "refund")
    assert refunds() == ["8"]


def test_one_file_serves_every_command_and_beats_the_environment(cli, serve, project, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_DB", "other.db")
    monkeypatch.setenv("SHOP_DB", "shop.db")
    flags = project('db = {env = "SHOP_DB"}\nprices = [1, 2.5]\nmax_iterations = 3', serve("Hi."))
    assert cli("ask", "Hello.", "--thread", "t", *flags).status == 0
    assert (project.place / "shop.db").exists()
    for words in (("threads", *flags), ("threads", *flags, "list"), ("threads", "list", *flags)):
        assert "Hello." in cli(*words).out
    assert "no database" in cli("threads", "--db", "typed.db", "list", *flags).error
    assert cli("lessons", *flags).status == cli("tools", *flags).status == 0


def test_it_is_never_read_unasked(cli, folder):
    (folder / "agent.toml").write_text("nonsense")
    assert cli("tools").status == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad(cli, project, encoding):
    flags = project('# Préis\r\ntools = ["prices.py"]\r\n', encoding=encoding)
    assert "Look up a price." in cli("tools", *flags).out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max-iteration = 5", "no option 'max-iteration'. Did you mean max-iterations?"),
        ("[eval]\nthread = 't'", "[eval]: there is no option 'thread'"),
        ("config = 'other.toml'", "no option 'config'"),
        ("model = gpt", "line 1"),
        ("model = ['a', 'b']", "model takes one value"),
        ("thinking = 'yes'", "thinking takes true or false"),
        ("model = true", "model takes text"),
        ("db = {env = 'NOT_SET'}", "db needs the variable NOT_SET"),
        ("max-iterations = 'many'", "max-iterations"),
        ("max_cost = 1\nmax-cost = 2", "max-cost is set twice"),
    ],
)
def test_a_mistake_is_named(cli, project, text, cause):
    end = cli("ask", "Hello.", *project(text))
    assert end.status == 2 and cause in end.error


@pytest.mark.parametrize("name", ["missing.toml", "."])
def test_a_file_that_cannot_be_read(cli, name):
    assert cli("ask", "Hello.", "--config", name).status == 2
