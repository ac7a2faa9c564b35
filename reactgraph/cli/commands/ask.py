"""`reactgraph ask`."""

from typing import Annotated

import typer

from reactgraph.cli import stdin
from reactgraph.cli.console import require_reader
from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.run import (
    Db,
    OutputOptions,
    Thread,
    User,
    check_distinct,
    check_output_file,
    with_output_options,
)
from reactgraph.cli.session.page import page_on_failure


@with_output_options
@with_agent_options
def ask_command(
    options: AgentOptions,
    output: OutputOptions,
    question: Annotated[
        list[str] | None,
        typer.Argument(metavar="QUESTION", help="The question. What is piped in follows it."),
    ] = None,
    record: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Save the run for: reactgraph replay", rich_help_panel="Output"
        ),
    ] = None,
    thread: Thread = None,
    db: Db = None,
    user: User = None,
) -> int:
    """Answer one question.

    The answer alone goes to standard output, and the steps go to standard error.

    \b
    Examples:
      reactgraph ask "What is 15% of 1,240?" --tools calculator
      reactgraph ask "What does a late return cost?" --docs handbook/ --check grounded
      cat notes.txt | reactgraph ask "Sum this up"
      reactgraph ask "Hello" --base-url http://localhost:11434/v1 --model qwen3
      reactgraph ask "Refund order 7" --tools shop.py --approve refund --thread order-7
    """
    check_output_file("--record", record)
    check_distinct({"--html": output.html, "--record": record, "--db": db})
    if not (thread or record or output.html):
        require_reader()
    with page_on_failure(output, " ".join(question or ())):
        typed, piped = _read_question(question or [])
        if not (text := "\n\n".join(filter(None, (typed, piped)))):
            raise UsageError("The question is empty. Give a QUESTION, or pipe one in.")
        from reactgraph.cli.session.opening import open_session
        from reactgraph.cli.session.pauses import Decider

        decider = Decider(stdin_is_spent=bool(piped))
        with open_session(
            options, output, decider, thread=thread, db=db, user=user, record=record
        ) as session:
            return session.ask(text)


def _read_question(words: list[str]) -> tuple[str, str]:
    """What was typed, and what was piped in. A first or last word "-" insists on the latter."""
    insists = "-" in (*words[:1], *words[-1:])
    if insists:
        words = words[1:] if words[0] == "-" else words[:-1]
    piped = stdin.read_text() if insists or stdin.is_meant_for_us() else ""
    # Bytes that are not text arrive as lone surrogates, which can be neither sent nor saved.
    typed = " ".join(words).strip().encode(errors="replace").decode()
    return typed, piped.lstrip("\n").rstrip()
