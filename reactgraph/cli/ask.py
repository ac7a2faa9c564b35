"""`reactgraph ask`."""

import sys
from typing import Annotated

import typer

from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options import AgentOptions, with_agent_options
from reactgraph.cli.run_options import (
    DEFAULT_USER,
    Db,
    OutputOptions,
    Thread,
    User,
    check_writable,
    with_output_options,
)


@with_output_options
@with_agent_options
def ask_command(
    question: Annotated[
        list[str], typer.Argument(metavar="QUESTION", help="The question, or - to read it in.")
    ],
    options: AgentOptions,
    output: OutputOptions,
    record: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Save the run for: reactgraph replay", rich_help_panel="Output"
        ),
    ] = None,
    thread: Thread = None,
    db: Db = None,
    user: User = DEFAULT_USER,
) -> int:
    """Answer one question.

    The answer alone goes to standard output, and the steps go to standard error.

    \b
    Examples:
      reactgraph ask "What is 15% of 1,240?" --tools calculator
      reactgraph ask "What does a late return cost?" --docs handbook/ --check grounded
      reactgraph ask "Hello" --base-url http://localhost:11434/v1 --model qwen3
      reactgraph ask "Refund order 7" --tools shop.py --approve refund --thread order-7
    """
    check_writable("--record", record)
    text = _read_question(question)
    from reactgraph.cli.opening import open_session

    with open_session(options, output, thread=thread, db=db, user=user, record=record) as session:
        return session.ask(text)


def _read_question(words: list[str]) -> str:
    from reactgraph.files.text import decode

    with as_usage_error():
        text = decode(sys.stdin.buffer.read()) if words == ["-"] else " ".join(words)
    if not text.strip():
        raise UsageError("The question is empty.")
    # Bytes that are not text arrive as lone surrogates, which can be neither sent nor saved.
    return text.strip().encode(errors="replace").decode()
