"""What only a real process shows: its imports, signals and exit."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from support.providers import answer, use

# Far less than the 300 seconds for which the tools and the model hang.
PROMPTLY = 30


@contextmanager
def started(*arguments, stdin=subprocess.DEVNULL):
    with subprocess.Popen(
        [sys.executable, "-m", "reactgraph", *arguments],
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A background job starts with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["", "ask", "chat", "threads", "threads resume", "replay"])
def test_help_has_examples(cli, command):
    end = cli(*command.split(), "--help")
    assert end.status == 0 and "Examples:" in end.out


def test_help_imports_nothing_heavy(folder):
    (folder / "tools.py").write_text("raise SystemExit('the wrong tools were imported')")
    command = [sys.executable, "-X", "importtime", "-m", "reactgraph", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert not [name for name in ("langchain", "langgraph", "httpx", "numpy") if name in imports]


@pytest.mark.parametrize(
    ("slow", "sent"), [("tool", signal.SIGINT), ("model", signal.SIGINT), ("model", signal.SIGTERM)]
)
def test_a_signal_ends_a_run_promptly_and_loses_no_step(cli, serve, folder, refunds, slow, sent):
    released = threading.Event()

    def hang(seen):
        (folder / "napping").touch()
        released.wait(300)

    server = serve(use("refund", order=7), use("nap") if slow == "tool" else hang, answer("Done"))
    flags = (*server.flags, "-t", "shop.py", "--thread", "t", "--html", "run.html")
    with started("ask", "Go", *flags) as process:
        while not (folder / "napping").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        process.send_signal(sent)
        try:
            out, err = process.communicate(timeout=PROMPTLY)
        finally:
            released.set()
    assert (process.returncode, out) == (128 + sent, "")
    assert err.endswith("Interrupted. To go on: reactgraph threads resume t\n")
    assert all(text in (folder / "run.html").read_text() for text in ("Interrupted", "refunded 7"))

    result = cli("threads", "resume", "t", "--json").json
    statuses = [step["status"] for step in result["steps"] if step["type"] == "observation"]
    assert statuses == (["ok", "unknown"] if slow == "tool" else ["ok"])
    assert (result["answer"], refunds()) == ("Done", ["7"])


def test_a_chat_ends_with_its_terminal_and_leaves_a_true_page(serve, folder):
    keyboard, terminal = os.openpty()
    server = serve(use("nap"))
    with started(
        "chat", *server.flags, "-t", "shop.py", "--html", "c.html", stdin=terminal
    ) as chat:
        os.write(keyboard, b"Go\n")
        while not (folder / "napping").exists():
            assert chat.poll() is None, chat.stderr.read()
            time.sleep(0.05)
        chat.send_signal(signal.SIGHUP)
        assert chat.wait(PROMPTLY) == 128 + signal.SIGHUP
    os.close(keyboard)
    os.close(terminal)
    assert "Interrupted" in (folder / "c.html").read_text()


def test_a_thread_left_by_a_tool_does_not_keep_the_process(serve, folder):
    (folder / "stuck.py").write_text(
        "import asyncio, atexit, pathlib, time\n"
        "atexit.register(pathlib.Path('tidied').touch)\n"
        "async def stuck(): await asyncio.to_thread(time.sleep, 300)\n"
    )
    server = serve(use("stuck"), answer("Gave up"))
    with started("ask", "Go", *server.flags, "-t", "stuck.py", "--tool-timeout", "0.2") as process:
        out, _ = process.communicate(timeout=3 * PROMPTLY)
    assert (process.returncode, out) == (0, "Gave up\n")
    assert (folder / "tidied").exists()
