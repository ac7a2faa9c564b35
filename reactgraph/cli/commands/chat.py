"""`reactgraph chat`."""

import secrets
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from reactgraph.cli import signals, stdin
from reactgraph.cli.console import emit_json, emit_table, say
from reactgraph.cli.errors import ANSWERED, CommandError, describe
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.run import (
    Db,
    OutputOptions,
    Thread,
    User,
    check_distinct,
    with_output_options,
)
from reactgraph.cli.session.page import page_on_failure

if TYPE_CHECKING:
    from reactgraph.cli.session.turns import Session

_HELP = (
    "Ctrl-C stops an answer, /resume goes on with it, /cost shows what was spent, and /exit or "
    "Ctrl-D leaves."
)
_COUNTS = ("model_calls", "tool_calls", "input_tokens", "cached_tokens", "output_tokens")


@with_output_options
@with_agent_options
def chat_command(
    options: AgentOptions,
    output: OutputOptions,
    thread: Thread = None,
    db: Db = None,
    user: User = None,
) -> int:
    """Talk with the agent. The conversation is saved as a thread.

    \b
    Examples:
      reactgraph chat --docs handbook/
      reactgraph chat --thread trip --tools weather,convert_currency
    """
    stdin.require_open()
    check_distinct({"--html": output.html, "--db": db})
    thread = f"chat-{secrets.token_hex(3)}" if thread is None else thread
    with page_on_failure(output):
        from reactgraph.cli.session.opening import open_session

        with open_session(options, output, thread=thread, db=db, user=user) as session:
            session.page_has_all_turns = True
            return _converse(session) if stdin.is_terminal() else _read_script(session)


def _read_script(session: "Session") -> int:
    """One message a line. The first that is not answered ends the chat, with its status."""
    say(f"Thread: {session.thread}")
    for line in stdin.read_lines():
        if _is_goodbye(line):
            break
        if status := _take(session, line):
            return status
    return ANSWERED


def _converse(session: "Session") -> int:
    say(f"Thread: {session.thread}. {_HELP}")
    session.way_on = "/resume"
    if session.is_unfinished():
        say("The last question is unfinished. Type /resume, or a new message to cancel it.")
    while (line := _prompt()) is not None and not _is_goodbye(line):
        try:
            _take(session, line)
        except KeyboardInterrupt:
            if signals.must_end():
                break
        except CommandError as error:
            say(f"Error: {describe(error)}")
    if session.state().values.get("messages"):
        say(f"To come back: {session.command('chat', flag='--thread')}")
    return ANSWERED


def _take(session: "Session", line: str) -> int:
    line = line.strip().removeprefix("\ufeff").encode(errors="replace").decode()
    if line == "/resume":
        if session.is_unfinished():
            return session.resume()
        say("There is nothing to resume.")
    elif line == "/cost":
        _show_cost(session)
    elif line.startswith("/") and line[1:].isalpha():
        say(_HELP)
    elif line:
        return session.ask(line)
    return ANSWERED


def _show_cost(session: "Session") -> None:
    values = session.state().values
    spent = {key: values.get(key) for key in ("usage", "thread_usage")}
    if session.output.json:
        emit_json(spent)
    elif not any(spent.values()):
        say("Nothing has been spent yet.")
    else:
        named = {"Last question": spent["usage"], "Whole thread": spent["thread_usage"]}
        rows = [(label, *_cells(usage)) for label, usage in named.items() if usage]
        emit_table(("", *(name.replace("_", " ").upper() for name in _COUNTS), "COST"), rows)
        if any(u and u["model_calls"] and u["cost"] is None for u in spent.values()):
            say("A model's price is unknown. Give it as --prices IN,OUT.")


def _cells(usage: dict[str, Any]) -> list[str]:
    cost = usage["cost"] if usage["model_calls"] else 0
    price = "unknown" if cost is None else f"${cost:,.{6 if 0 < cost < 0.001 else 4}f}"
    return [*(f"{usage.get(name, 0):,}" for name in _COUNTS), price]


def _is_goodbye(line: str) -> bool:
    return line.strip().lower() in ("/exit", "/quit", "exit", "quit")


def _prompt() -> str | None:
    try:
        if sys.stdout.isatty():
            with suppress(ImportError):
                import_module("readline")  # gives `input` editing and history
            return input("\n> ")
        say("\n> ", end="")
        return sys.stdin.readline() or None
    except (EOFError, KeyboardInterrupt):
        say("")
        return None
