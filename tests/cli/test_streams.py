"""Standard input and output, and the files that a command writes."""

import errno
import io
import os
import pty
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from reactgraph.cli import stdin
from reactgraph.cli.app import run
from reactgraph.cli.session import page
from reactgraph.models import ChatLocal

from support.providers import OpenAIServer, answer, use

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells this about a pipe.")


@pytest.fixture
def ask(serve, monkeypatch):
    """Ask with this file as standard input. Gives the status, and what the model read."""

    def command(file, *words):
        server = serve(answer("Noted"))
        monkeypatch.setattr(sys, "stdin", file)
        monkeypatch.setattr(stdin, "IDLE_SECONDS", 0.05)
        status = run(["ask", *words, *server.flags, "-t", "none"])
        return status, server.seen[0].news if server.seen else None

    return command


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        (["Sum", "up"], "Sum up\n\n  Café\nroof"),
        (["3", "-", "2", "-"], "3 - 2\n\n  Café\nroof"),
        ([], "  Café\nroof"),
    ],
)
def test_piped_text_follows_the_question(ask, folder, words, sent):
    (folder / "notes").write_bytes("  Café\r\nroof\r\n".encode("utf-16"))
    with (folder / "notes").open() as notes:
        status, read = ask(notes, *words)
    assert status == 0 and read.endswith(sent)


def test_a_file_that_a_shell_loop_is_reading_is_left_alone(ask, folder, capsys):
    (folder / "questions").write_text("One?\nTwo?\n")
    with (folder / "questions").open() as questions:
        os.read(questions.fileno(), 5)
        assert "Two?" not in ask(questions, "One?")[1]
        assert questions.read() == "Two?\n"
    assert "left alone" in capsys.readouterr().err


@on_linux
def test_an_idle_pipe_is_given_up_and_a_slow_command_is_waited_for(ask, capsys):
    reader, writer = os.pipe()
    with os.fdopen(reader) as idle, os.fdopen(writer, "w"):
        assert ask(idle, "Hi")[0] == 0
    assert "is not sent" in capsys.readouterr().err
    with subprocess.Popen(
        ["sh", "-c", "sleep 1; echo late"], stdout=subprocess.PIPE, text=True
    ) as slow:
        assert ask(slow.stdout, "Hi")[1].endswith("Hi\n\nlate")


def test_input_that_is_endless_closed_or_no_text_is_refused(ask, capsys, cli, serve):
    with Path("/dev/zero").open() as endless:
        assert ask(endless, "Hi") == (2, None)
    assert "over 20 MB" in capsys.readouterr().err
    assert ask(None, "-") == (2, None) and run(["chat"]) == 2
    assert capsys.readouterr().err.count("Standard input is closed") == 2
    assert ask(None, "Hi")[0] == 0
    capsys.readouterr()
    assert "not text" in cli("ask", "Hi", piped=b"\x89PNG\0\0\0\xff" * 9).error
    endless_line = b"y" * (stdin.MAX_BYTES + 1)
    assert "over 20 MB" in cli("chat", *serve().flags, "-t", "none", piped=endless_line).err


@pytest.fixture
def terminal():
    """The descriptor at which a person types and reads, and the program's end."""
    person, program = pty.openpty()
    with ExitStack() as stack:
        stack.callback(os.close, person)
        yield person, stack.enter_context(os.fdopen(program, "w"))


def test_an_approval_is_typed_although_the_question_was_piped(
    cli, serve, refunds, terminal, monkeypatch
):
    person, screen = terminal
    monkeypatch.setattr(sys, "stderr", screen)
    os.write(person, b"y\n")
    server = serve(use("refund", order=7), answer("Done"))
    flags = (*server.flags, "-t", "shop.py", "--approve", "refund", "-q")
    assert (cli("ask", "Refund", *flags, piped=b"n\n").out, refunds()) == ("Done\n", ["7"])


def test_markdown_is_rendered_on_a_terminal_only(cli, serve, terminal, monkeypatch):
    person, screen = terminal
    flags = (*serve(*[answer("It is **five**.")] * 2).flags, "-t", "none")
    assert cli("ask", "Hi", *flags).out == "It is **five**.\n"
    monkeypatch.setattr(sys, "stdout", screen)
    cli("ask", "Hi", *flags)
    shown = os.read(person, 1000).decode()
    assert "five" in shown and "**" not in shown


class Full(io.StringIO):
    def write(self, text):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_stream_that_fails_loses_nothing_else(cli, serve, folder, monkeypatch):
    flags = (*serve(*[answer("It is 42.")] * 2).flags, "-t", "none", "--html", "run.html")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Full())
        end = cli("ask", "Hi", *flags)
    assert end.status == 1 and "standard output: No space" in end.err
    assert "It is 42." in (folder / "run.html").read_text()
    monkeypatch.setattr(sys, "stderr", Full())
    end = cli("ask", "Hi", *flags)
    assert (end.status, end.out) == (0, "It is 42.\n")


@on_linux
def test_a_pipe_with_no_reader_is_found_before_the_run(cli, serve, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    server = serve()
    with os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert "nobody reads it" in cli("ask", "Hi", *server.flags).error
    assert not server.seen


@pytest.mark.parametrize("room", [0, 1])
def test_a_full_disk_is_found_before_the_run_or_leaves_the_answer(cli, serve, monkeypatch, room):
    writes = iter(range(room))

    def write_text(path, text):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device", path)

    monkeypatch.setattr(page, "write_text", write_text)
    server = serve(answer("42"))
    end = cli("ask", "Hi", *server.flags, "-t", "none", "--html", "run.html", "-q")
    assert (end.status, end.out, len(server.seen)) == (1, "42\n" * room, room)
    (line,) = end.err.splitlines()
    assert "run.html: No space" in line


def test_the_page_is_always_this_run_s(cli, serve, folder, monkeypatch):
    pages, file = [], folder / "run.html"

    def fail(seen):
        pages.append(file.read_text())
        return OpenAIServer.error(401, "No.")

    flags = ("-t", "none", "--html", file, "--thread", "t")
    cli("ask", "First?", *serve(answer("Old answer"), fail).flags, *flags)
    assert cli("ask", "Second?", *flags).status == 1
    assert "Second?" in pages[0] and "Old answer" not in pages[0]  # as a killed run leaves it
    assert "API key" in file.read_text() and "Old answer" not in file.read_text()

    def interrupt(model):
        raise KeyboardInterrupt

    monkeypatch.setattr(ChatLocal, "load", interrupt)
    assert cli("ask", "Third?", *flags, "-m", "local").status == 130
    assert "Third?" in (text := file.read_text()) and "Interrupted" in text
    assert cli("ask", "Fourth?", *flags, "--samples", "0").status == 2
    assert file.read_text() == text
