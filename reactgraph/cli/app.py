"""The commands, and how the process ends."""

import atexit
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from reactgraph.cli.commands import (
    ask,
    chat,
    evaluate,
    learn,
    lessons,
    ollama,
    replay,
    serve,
    threads,
    tools,
)
from reactgraph.cli.console import plain_warnings, say
from reactgraph.cli.errors import FAILED, INTERRUPTED, WRONG_USAGE, CommandError, describe
from reactgraph.cli.options.help import Commands
from reactgraph.cli.signals import run_interruptibly

_SECONDS_TO_EXIT = 1

app = Commands(
    is_root=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("ask")(ask.ask_command)
app.command("chat")(chat.chat_command)
app.command("serve")(serve.serve_command)
app.command("eval")(evaluate.evaluate_command)
app.command("learn")(learn.learn_command)
app.command("replay")(replay.replay_command)
app.command("tools")(tools.tools_command)
app.command("ollama")(ollama.ollama_command)
app.add_typer(threads.app, name="threads")
app.add_typer(lessons.app, name="lessons")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """ReAct agents that show every thought, always stop, and never act twice.

    \b
    Examples:
      reactgraph ask "What is 15% of 1,240?"
      reactgraph ask "What does a late return cost?" --docs handbook/
      reactgraph ask "Chart sales by month" --database sales.csv --workspace out/
      reactgraph chat --model openai:gpt-5.4-mini --tools weather,my_tools.py
      reactgraph serve --config agent.toml
      reactgraph eval questions.csv --tools calculator

    Exit status: 0 answered, 1 failed, 2 wrong usage, 3 stopped at a limit, 4 paused.
    """
    if version:
        from importlib.metadata import version as installed

        print(f"reactgraph {installed('reactgraph')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(WRONG_USAGE)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    try:
        with plain_warnings():
            return app(arguments, prog_name="reactgraph", standalone_mode=False) or 0
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "reactgraph")
        say(f"Error: {' '.join(error.format_message().split()).rstrip('.')}. See: {path} --help")
        return error.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("REACTGRAPH_DEBUG"):
            raise
        say(f"Error: {describe(error)}")
        return error.status if isinstance(error, CommandError) else FAILED


def main() -> NoReturn:
    _prepare_streams()
    status = run_interruptibly(run)
    _drop_unwritten_output()
    # Python waits for every thread that a tool left running, and only then runs exit handlers.
    watchdog = threading.Timer(_SECONDS_TO_EXIT, _exit_now, [status])
    watchdog.daemon = True
    atexit.register(watchdog.cancel)
    watchdog.start()
    sys.exit(status)


def _prepare_streams() -> None:
    for number, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            # Writes fail as on any closed stream, and no file of ours can take its number.
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            setattr(sys, name, os.fdopen(number, "w", closefd=False))
        if reconfigure := getattr(getattr(sys, name), "reconfigure", None):
            reconfigure(errors="backslashreplace")


def _drop_unwritten_output() -> None:
    """Python would try it again at exit, and replace the exit status with its own."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _exit_now(status: int) -> None:
    if getattr(threading, "_SHUTTING_DOWN", True):  # else a caller has caught SystemExit
        atexit._run_exitfuncs()
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(status)
