import json
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from reactgraph import create_agent
from reactgraph.cli.session.pauses import Decider
from reactgraph.cli.session.turns import Session
from reactgraph.cli.storage.database import open_database
from reactgraph.cli.storage.threads import SavedThreads
from reactgraph.testing import ScriptedModel, call

from support.providers import OpenAIServer, answer, use

SAVED_OPTIONS = Path(__file__).parents[1] / "fixtures/thread-options-v1.json"
OPTIONS_AT = ("reactgraph", "threads")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return "own.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def test_threads_go_on_and_are_listed_shown_and_deleted(cli, serve, db, refunds):
    server = serve(answer("Hi Ann"), use("refund", "Now.", order=7), answer("Yo"), answer("Done"))
    flags = (*server.flags, "--db", db, "-t", "shop.py", "--approve", "refund")
    cli("ask", "I am Ann", *flags, "--thread", "one")
    assert cli("ask", "Refund", "--db", db, "--thread", "one").status == 4
    assert "I am Ann" in server.seen[1].text
    cli("ask", "Hey", *flags, "--thread", "two")

    listed = cli("threads", "--db", db, "list", "--json").json
    assert [(t["id"], t["status"], t["question"]) for t in listed] == [
        ("two", "answered", "Hey"),
        ("one", "paused", "Refund"),
    ]
    assert "paused" in cli("threads", "--db", db).out
    shown = cli("threads", "show", "one", "--db", db).out
    assert all(text in shown for text in ("I am Ann", "Hi Ann", "Now.", "order=7", "Paused"))
    assert "Now." not in cli("threads", "show", "one", "--db", db, "--thoughts", "hidden").out

    assert cli("threads", "resume", "one", "--db", db, typed="y\n").out == "Done\n"
    assert refunds() == ["7"]
    assert "Did you mean 'one'?" in cli("threads", "delete", "two", "onee", "--db", db).error
    assert cli("threads", "delete", "one", "--db", db).status == 0
    assert [t["id"] for t in cli("threads", "--db", db, "--json").json] == ["two"]
    with open_database(db, create=False) as database:
        assert [item.key for item in database.store.search(OPTIONS_AT)] == ["two"]


def test_looking_creates_nothing(cli, folder):
    assert cli("threads", "--json").json == cli("lessons", "--json").json == []
    assert [cli("threads", verb, "x").status for verb in ("show", "resume", "delete")] == [2] * 3
    assert "no database" in cli("threads", "--db", "typo.db").error
    assert [path.name for path in folder.iterdir()] == ["shop.py"]


def test_a_failed_run_is_resumed(cli, serve, refunds, folder):
    server = serve(use("refund", order=7), OpenAIServer.error(401, "No."), answer("Done"))
    end = cli("ask", "Go", *server.flags, "-t", "shop.py", "--thread", "t", "--html", "t.html")
    assert end.status == 1 and "reactgraph threads resume t" in end.err
    assert "refunded 7" in (folder / "t.html").read_text()
    assert cli("threads", "--json").json[0]["status"] == "unfinished"
    assert (cli("threads", "resume", "t").out, refunds()) == ("Done\n", ["7"])


def test_secrets_are_not_saved(cli, serve, folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-hunter2")
    url = serve(answer("A"), answer("B")).base_url.replace("//", "//ann:hunter2@")
    first = cli("ask", "Hi", "-m", "x", "--base-url", url, "-t", "none", "--thread", "t")
    assert first.status == 0 and "hunter2" not in first.err
    assert not any(b"hunter2" in file.read_bytes() for file in (folder / "data").iterdir())
    assert "Give --base-url again" in cli("ask", "Hi", "--thread", "t").error
    end = cli("ask", "Hi", "--thread", "t", "--base-url", url)
    assert end.out == "B\n" and "Tools: none." in end.err


def test_options_saved_in_format_1_are_read_and_newer_ones_refused(cli, serve):
    record, server = json.loads(SAVED_OPTIONS.read_text()), serve(use("calculator", expression="1"))
    with open_database(None, create=True) as database:
        database.store.put(OPTIONS_AT, "old", record)
        database.store.put(OPTIONS_AT, "new", {**record, "format": 2})
    assert cli("ask", "Hi", "--thread", "old", "--base-url", server.base_url).status == 4
    assert server.seen[0].body["model"] == "scripted" and "Be brief." in server.seen[0].system
    assert "newer reactgraph" in cli("ask", "Hi", "--thread", "new").error


def test_a_thread_paused_by_the_library_is_finished_here(cli, serve, refunds):
    def refund(order: int): ...

    with SqliteSaver.from_conn_string("app.db") as saver:
        model = ScriptedModel([call("refund", order=7)])
        agent = create_agent(model, [refund], approve=["refund"], checkpointer=saver)
        agent.invoke("Refund", {"configurable": {"thread_id": "t"}})
    resume = ("threads", "resume", "t", "--db", "app.db", *serve(answer("Done")).flags)
    assert "waits to run refund" in cli(*resume).error
    assert (cli(*resume, "-t", "shop.py", typed="n\n").out, refunds()) == ("Done\n", [])


def _execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def _damage(path, change):
    with open_database(str(path), create=True):
        pass
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda p: p.write_text("x"), "not a database"),
        (lambda p: p.write_text("Dear diary\n" * 500), "not a database"),
        (lambda p: _execute(p, "CREATE TABLE orders (id)"), "another program"),
        (
            lambda p: _execute(p, "PRAGMA journal_mode=WAL; CREATE TABLE checkpoints(x)"),
            "another",
        ),
        (lambda p: _damage(p, lambda data: data[: len(data) // 2]), "damaged"),
        (lambda p: _damage(p, lambda data: data[:4096] + b"\xff" * 4096 + data[8192:]), "damaged"),
    ],
)
def test_a_bad_database_is_left_untouched(cli, folder, make, cause):
    make(path := folder / "bad.db")
    before = path.read_bytes()
    for command in (["threads"], ["lessons"], ["ask", "Hi", "-m", "x", "--thread", "t"]):
        end = cli(*command, "--db", path)
        assert end.status == 1 and cause in end.error and "bad.db" in end.error
    assert path.read_bytes() == before


def test_a_damaged_thread_does_not_hide_the_others(cli, serve, folder):
    server = serve(answer("A"), answer("B"))
    for thread in ("bad", "good"):
        cli("ask", "Hi", *server.flags, "-t", "none", "--thread", thread)
    spoil = "UPDATE checkpoints SET checkpoint = x'c1' WHERE thread_id = 'bad'"
    _execute(folder / "data/threads.db", spoil)
    assert [t["status"] for t in cli("threads", "--json").json] == ["answered", "damaged"]
    assert "damaged" in cli("threads", "show", "bad").error
    assert "damaged" in cli("ask", "Hi", "--thread", "bad").error
    assert cli("threads", "delete", "bad").status == 0


def test_another_program_s_postgres_tables_are_refused(cli, postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE TABLE store (id int)")
        assert "Another program" in cli("threads", "--db", postgres_url).error
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert tables.fetchall() == [("store",)]


def test_chat_keeps_the_conversation_through_a_failure(cli, serve):
    server = serve(answer("Hi Ann"), OpenAIServer.error(401, "No."), answer("Ann"))
    typed = "I am Ann\n\n/what\nWho am I?\n/resume\n/exit\nNever sent\n"
    end = cli("chat", *server.flags, "-t", "none", typed=typed)
    assert (end.status, end.out) == (0, "Hi Ann\nAnn\n")
    assert len(server.seen) == 3 and "I am Ann" in server.seen[2].text
    (thread,) = cli("threads", "--json").json
    assert f"reactgraph chat --thread {thread['id']}" in end.err


def test_piped_chat_cannot_approve(cli, serve, refunds):
    server = serve(answer("Hello"), use("refund", order=7))
    end = cli("chat", *server.flags, "-t", "shop.py", "--approve", "refund", piped=b"Hi\nGo\ny\n")
    assert (end.status, end.out, refunds()) == (4, "Hello\n", [])


def test_a_command_on_a_busy_thread_changes_nothing(cli, serve, folder):
    server = serve(answer("A"), answer("B"))
    cli("ask", "One", *server.flags, "-t", "none", "--thread", "t")
    began, refused = threading.Event(), threading.Event()

    def slowly(request):
        began.set()
        refused.wait(60)
        return "Kept"

    with SqliteSaver.from_conn_string("data/threads.db") as saver, ThreadPoolExecutor() as pool:
        agent = create_agent(ScriptedModel(slowly), checkpointer=saver)
        first = pool.submit(agent.invoke, "Two", {"configurable": {"thread_id": "t"}})
        assert began.wait(60)
        flags = ("--system", "Be rude.", "--html", "r.html", "--record", "r.json", "-q")
        end = cli("ask", "Three", "--thread", "t", *flags)
        deletion = cli("threads", "delete", "t")
        refused.set()
        assert first.result()["answer"] == "Kept"
    assert end.status == 1 and "Another run is at work on thread 't'" in end.error
    assert deletion.status == 1 and "Another run is at work on thread 't'" in deletion.error
    assert not list(folder.glob("r.*"))
    cli("ask", "Four", "--thread", "t")
    assert "Kept" in (text := server.seen[1].text) and "Three" not in text and "rude" not in text


def test_a_thread_keeps_its_user_and_takes_its_lessons_with_it(cli, serve, folder):
    def learning(critique):
        return answer("It is 71,250."), critique, answer("I do not know.")

    server = serve(answer("Hi"), *learning("Do not guess pay."), *learning("Do not guess miles."))
    flags = (*server.flags, "-t", "none", "--check", "grounded", "--user", "ann")
    cli("ask", "Hi", *flags, "--thread", "unsaved")
    cli("ask", "My salary?", "--thread", "unsaved")
    cli("ask", "How far is Oslo?", *flags)
    assert cli("lessons", "--json").json == []
    assert len(cli("lessons", "--user", "ann", "--json").json) == 2
    cli("threads", "delete", "unsaved")
    (lesson,) = cli("lessons", "--user", "ann", "--json").json
    assert lesson["text"] == "Do not guess miles."
    (file,) = (folder / "data").iterdir()
    assert b"salary" not in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_threads_are_listed_once_however_many_are_named():
    listings = []
    with open_database(None, create=False) as database:
        counting = replace(database, thread_ids=lambda: listings.append(1) or ["a", "b", "c"])
        SavedThreads(counting).require(["a", "b", "c"])
    assert listings == [1]


def test_chat_shows_its_cost_and_every_turn(cli, serve, folder):
    server = serve(use("calculator", "Adding.", expression="2+3"), answer("Five"), answer("Bye"))
    flags = (*server.flags, "-t", "calculator", "--prices", "1000000,0", "--thread", "t")
    end = cli("chat", *flags, "--html", "chat.html", typed="/cost\nSum?\nThanks\n/cost\n")
    assert "Nothing has been spent" in end.err
    headings, last, whole = end.out.splitlines()[2:]
    assert "CACHED TOKENS" in headings and last.split()[:4] == ["Last", "question", "1", "0"]
    _, _, calls, tools, read, cached, _, cost = whole.split()
    assert (calls, tools, cached, cost) == ("3", "1", "0", f"${read}.0000")
    assert cli("chat", "--thread", "t", "--json", piped=b"/cost").json["usage"]["model_calls"] == 1
    cli("threads", "show", "t", "--html", "t.html")
    for page in ("chat.html", "t.html"):
        text = (folder / page).read_text()
        assert all(each in text for each in ("Sum?", "Adding.", "Five", "Thanks", "Bye"))


def _another_turn():
    with SqliteSaver.from_conn_string("data/threads.db") as saver:
        agent = create_agent(ScriptedModel(["Not yours"]), checkpointer=saver)
        agent.invoke("Other", {"configurable": {"thread_id": "t"}})


def test_a_command_prints_its_own_answer_when_the_next_one_is_quick(cli, serve, monkeypatch):
    advance = Session._advance
    monkeypatch.setattr(Session, "_advance", lambda *args: (advance(*args), _another_turn()))
    end = cli("ask", "Hi", *serve(answer("Mine")).flags, "-t", "none", "--thread", "t")
    assert (end.status, end.out) == (0, "Mine\n")


def test_an_approval_that_comes_after_another_turn_runs_nothing(cli, serve, refunds, monkeypatch):
    monkeypatch.setattr(Decider, "_ask", lambda *_: _another_turn() or "y")
    flags = (*serve(use("refund", order=7)).flags, "-t", "shop.py", "--approve", "refund", "-q")
    end = cli("ask", "Refund", *flags, "--thread", "t")
    assert (end.status, refunds()) == (1, []) and "Another command" in end.error
