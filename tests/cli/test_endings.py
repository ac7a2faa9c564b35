"""Every turn of a thread keeps its ending, in the terminal, in JSON and on the page."""

import shutil
import signal
import threading
from pathlib import Path

import pytest

from support.providers import OpenAIServer, answer, use

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def interrupt():
    """A server's reply that presses Ctrl-C, and never comes."""
    released = threading.Event()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)

    def reply(seen):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(60)
        return answer("Late")

    yield reply
    released.set()
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("db", ["sqlite", "postgres"])
def test_each_turn_shows_its_stop_reason_error_and_decision(
    cli, serve, interrupt, folder, request, db
):
    place = ("--db", "own.db" if db == "sqlite" else request.getfixturevalue("postgres_url"))
    down = OpenAIServer.error(500, "Boiler burst.", headers={"retry-after-ms": "1"})
    rest = iter([use("refund", order=7), answer("Not refunded"), answer("Bye")])

    def reply(seen):
        if "Refund it" in seen.text:
            return next(rest)
        return interrupt(seen) if "Stop it" in seen.text else down

    server = serve(use("refund", order=1), use("refund", order=2), answer("Two"), *[reply] * 12)
    flags = (*server.flags, "-t", "shop.py", "--approve", "refund", "--max-iterations", 2)
    typed = "Capped\ny\ne\n5\n\nDown\nStop it\nRefund it\nn too late\nThanks\n"
    cli("chat", *flags, *place, "--thread", "t", "--html", "chat.html", typed=typed)

    turns = cli("threads", "show", "t", *place, "--json").json["turns"]
    assert [t["stop_reason"] for t in turns] == ["max_iterations", None, None, *["answered"] * 2]
    decisions = [(d["decision"], d["args"]["order"]) for t in turns for d in t["decisions"]]
    assert decisions == [("approved", 1), ("edited", 5), ("rejected", 7)]
    shown = cli("threads", "show", "t", *place, "--html", "t.html").out
    for view in (shown, (folder / "t.html").read_text(), (folder / "chat.html").read_text()):
        story = ["iteration limit", "Failed", "Boiler burst.", "Interrupted", "Rejected"]
        assert sorted(story, key=view.index) == story and "Earlier turn" not in view


def test_the_last_turn_says_why_it_is_unfinished(cli, serve, interrupt):
    server = serve(OpenAIServer.error(401, "Wrong key."), interrupt, answer("Done"))
    cli("ask", "Hi", *server.flags, "-t", "none", "--thread", "t")
    *_, summary = cli("threads", "show", "t").out.splitlines()
    assert "Wrong key." in cli("threads", "show", "t", "--json").json["error"]
    assert summary.startswith("Failed")
    assert cli("threads", "resume", "t").status == 130
    assert cli("threads", "show", "t").out.splitlines()[-1].startswith("Interrupted")
    assert cli("threads", "resume", "t").out == "Done\n"


@pytest.mark.parametrize("version", [1, 2])
def test_a_thread_of_an_older_release_shows_what_it_has(cli, serve, version):
    shutil.copy(FIXTURES / f"threads-v{version}.sqlite", "old.db")
    flags = (*serve(*[answer("Hello")] * 3).flags, "-t", "none", "--db", "old.db")
    endings = {"finished": "Answered", "paused": "Left while paused", "crashed": "Interrupted"}
    for thread, ending in endings.items():
        assert cli("ask", "Hi", *flags, "--thread", thread).status == 0
        cli("threads", "show", thread, "--db", "old.db", "--html", "old.html")
        page = Path("old.html").read_text()
        assert page.index(f">{ending}<") < page.index("Hello")
