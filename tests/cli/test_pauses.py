import re
import shlex

import pytest

from support.providers import Step, answer, use

GUARDED = ("--tools", "shop.py", "--approve", "refund")
REFUND = (use("refund", order=7, note="x"), answer("Done"))


@pytest.mark.parametrize(
    ("typed", "ran", "told"),
    [
        ("y\n", ["7"], "refunded 7"),
        ("\nmaybe\nyes but not 7\nN Offer a Voucher\n", [], "Offer a Voucher"),
        ("e\n8\n\n", ["8"], "refunded 8"),
        ("e\neight\n9\nnew note\n", ["9"], "refunded 9"),
    ],
)
def test_deciding_at_the_terminal(cli, serve, refunds, typed, ran, told):
    server = serve(*REFUND)
    end = cli("ask", "Refund", *server.flags, *GUARDED, typed=typed)
    assert (end.status, end.out, refunds()) == (0, "Done\n", ran)
    assert told in server.seen[1].news


def test_arguments_are_shown_whole_and_inert(cli, serve):
    server = serve(use("refund", order=7, note="\x1b[8m\u202e" + "x" * 9000 + "END"), answer("No"))
    end = cli("ask", "Refund", *server.flags, *GUARDED, "-q", typed="n\n")
    assert "\\u001b[8m\\u202e" + "x" * 9000 + "END" in end.err


@pytest.mark.parametrize("stdin", [{"piped": b"y\n"}, {"typed": ""}])
def test_with_nobody_to_ask_a_single_run_rejects_and_goes_on(cli, serve, refunds, stdin):
    end = cli("ask", "Refund", *serve(*REFUND).flags, *GUARDED, **stdin)
    assert (end.status, end.out, refunds()) == (0, "Done\n", [])
    assert "--allow refund" in end.err


def test_a_thread_stays_paused_until_it_is_allowed(cli, serve, refunds, folder, monkeypatch):
    end = cli("ask", "Refund", *serve(*REFUND).flags, *GUARDED, "--thread", "my order", "--json")
    assert (end.status, end.json["answer"], end.json["stop_reason"]) == (4, None, None)
    assert "reactgraph threads resume 'my order'" in end.err
    monkeypatch.chdir(folder / "data")
    assert (cli("threads", "resume", "my order").status, refunds()) == (4, [])
    end = cli("threads", "resume", "my order", "--allow", "refund")
    assert (end.status, end.out, refunds()) == (0, "Done\n", ["7"])
    assert "nothing to resume" in cli("threads", "resume", "my order").error


def test_other_options_cannot_turn_a_rejection_into_a_run(cli, serve, refunds):
    server = serve(*REFUND)
    cli("ask", "Refund", *server.flags, *GUARDED, "--thread", "t")
    assert "waits to run refund" in cli("threads", "resume", "t", "-t", "calculator").error
    assert "nothing to answer" in cli("threads", "resume", "t", "--reply", "yes").error
    end = cli("threads", "resume", "t", "--approve", "nap", "--reject", "--reply", "Too late")
    assert (end.status, refunds()) == (0, [])
    assert "Too late" in server.seen[1].news


def test_allow_is_not_remembered_and_a_new_message_cancels(cli, serve, refunds):
    server = serve(*REFUND, use("refund", order=8), answer("Fine"))
    first = cli("ask", "Refund", *server.flags, *GUARDED, "--allow", "refund", "--thread", "t")
    assert (first.status, cli("ask", "And 8", "--thread", "t").status) == (0, 4)
    end = cli("ask", "Never mind", "--thread", "t")
    assert (end.out, refunds()) == ("Fine\n", ["7"])
    assert "cancelled" in end.err


def test_a_tool_s_questions_are_asked(cli, serve):
    server = serve(use("city"), use("count"), answer("Done"))
    end = cli("ask", "Go", *server.flags, "-t", "shop.py", typed="Oslo\nfew\n2\n")
    assert "Which city?" in end.err and "does not fit" in end.err
    assert [seen.news for seen in server.seen[1:]] == ["in Oslo", "3"]


def test_a_tool_s_question_with_no_terminal(cli, serve):
    server = serve(use("city"), use("city"), answer("Done"))
    end = cli("ask", "Go", *server.flags, "-t", "shop.py")
    assert end.status == 1 and "--thread" in end.err
    assert cli("ask", "Go", *server.flags, "-t", "shop.py", "--thread", "t").status == 4
    assert cli("threads", "resume", "t", "--reply", "Oslo").out == "Done\n"
    assert server.seen[2].news == "in Oslo"


def test_two_questions_of_one_step_are_answered_in_turn(cli, serve):
    both = Step(calls=[("city", {}), ("count", {})])
    server = serve(both, answer("Done"), both, answer("Done"))
    assert cli("ask", "Go", *server.flags, "-t", "shop.py", "--thread", "t").status == 4
    assert cli("threads", "resume", "t", "--reply", "Oslo").status == 4
    assert cli("threads", "resume", "t", "--reply", "2").out == "Done\n"
    cli("ask", "Go", *server.flags, "-t", "shop.py", "--record", "r", typed="Oslo\n2\n")
    assert server.seen[1].news == server.seen[3].news == "in Oslo\n3"
    assert cli("replay", "r").out == "Done\n"


def test_the_command_for_going_on_works_for_an_id_that_looks_like_a_flag(cli, serve):
    end = cli("ask", "Refund", *serve(*REFUND).flags, *GUARDED, "--thread", "-1001", "--db", "a b")
    command = shlex.split(re.search("To go on: reactgraph (.*)", end.err)[1])
    assert cli(*command, typed="y\n").out == "Done\n"
