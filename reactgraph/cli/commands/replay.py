"""`reactgraph replay`."""

from pathlib import Path
from typing import Annotated

import typer

from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options.run import (
    DEFAULT_USER,
    OutputOptions,
    check_distinct,
    with_output_options,
)
from reactgraph.cli.session.page import page_on_failure


@with_output_options
def replay_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Saved by: ask --record FILE")],
    output: OutputOptions,
    prompts: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Your own prompt templates.")
    ] = None,
    loose: Annotated[
        bool,
        typer.Option("--loose", help="Give the next reply even if a prompt has changed."),
    ] = False,
) -> int:
    """Run a recording again, with no model, no key and no side effects.

    \b
    Examples:
      reactgraph ask "What is 15% of 1,240?" --record run.json
      reactgraph replay run.json --html run.html
    """
    check_distinct({"FILE": file, "--html": output.html})
    with page_on_failure(output):
        from reactgraph.cli.session.pauses import Decider
        from reactgraph.cli.session.recording import Replay
        from reactgraph.cli.session.turns import Session
        from reactgraph.cli.storage.threads import config_of
        from reactgraph.trace.recording import Recording

        with as_usage_error():
            recording = Recording.load(file.expanduser())
        if not recording.inputs():
            raise UsageError(f"{file} holds no run.")
        replay = Replay(recording, prompts=prompts, strict=not loose)
        session = Session(replay.agent, config_of("replay", DEFAULT_USER), output, Decider())
        return session.play(replay.inputs(session.state), recording.question)
