"""`reactgraph learn`: make an agent better at a file of questions."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reactgraph.cli.commands.measuring import RowOptions, noting_warnings, second_model
from reactgraph.cli.console import emit, emit_json, say
from reactgraph.cli.errors import STOPPED, CommandError, as_usage_error
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.groups import option, with_options

if TYPE_CHECKING:
    from reactgraph.evals import Learning
    from reactgraph.evals.learning import Learner

_RUN, _PAGE = "Learning", "report.html"


@dataclass(frozen=True)
class LearnOptions:
    out: str = option("learned", _RUN, "FOLDER", "The prompts folder to write.")
    test: str | None = option(None, _RUN, "FILE", "Rows for the final test. By default a part.")
    teacher: str | None = option(None, _RUN, "MODEL", "A stronger model, to make the examples.")
    teacher_url: str | None = option(
        None, _RUN, "URL", "Its server, or none. By default --base-url."
    )
    max_calls: int = option(2000, _RUN, "N", "Model calls in all.")
    max_spend: float | None = option(None, _RUN, "DOLLARS", "In all. By default 5.")
    estimate: bool = option(False, _RUN, None, "Say what it would take, and stop.")
    restart: bool = option(False, _RUN, None, "Set saved runs aside and start again.")
    json: bool = option(False, _RUN, None, "Print the outcome as JSON.")


class _StoppedError(CommandError):
    status = STOPPED


@with_agent_options
@with_options("run", LearnOptions)
@with_options("rows", RowOptions)
def learn_command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Questions and answers, as for eval.")
    ],
    rows: RowOptions,
    run: LearnOptions,
    options: AgentOptions,
) -> None:
    """Learn worked examples and advice from your own questions.

    They are kept only if they help on questions that were held back. A tool with a side effect
    does not run unless --allow names it. Run the same command again to resume.

    \b
    Examples:
      reactgraph learn questions.csv --tools shop.py --out learned/
      reactgraph ask "Where is order 7?" --tools shop.py --prompts learned/
      reactgraph learn questions.csv --model local --teacher openai:gpt-5.4 --estimate
    """
    from reactgraph.files.writing import write_text

    rows.check()
    # The user's scorers and tools may print, and standard output is for the outcome.
    with redirect_stdout(sys.stderr), noting_warnings() as warnings:
        with as_usage_error():
            learner = _learner(file.expanduser(), rows, run, options)
        learning = None if run.estimate else _learn(learner, restart=run.restart)
    if learning is None:
        emit(learner.plan)
        return
    emit_json(learning.to_dict()) if run.json else emit(repr(learning))
    if learning.report:
        learning.report.warnings = list(dict.fromkeys([*warnings, *learning.warnings]))
        page = learner.folder.runs / _PAGE
        write_text(page, learning.report.to_html(f"Learning from {file.name}"))
        say(f"Page: {page}")
    if learning.helped:
        say(f"To use it: --prompts {run.out}")


def _learn(learner: "Learner", *, restart: bool) -> "Learning":
    from reactgraph.evals.learning.runs import LimitError, RunsFailedError

    runs = learner.folder.runs
    if restart and runs.exists():
        names = (runs.with_name(f"{runs.name}.{number}") for number in count(1))
        kept = runs.rename(next(name for name in names if not name.exists()))
        say(f"Earlier runs are now in {kept}")
    (runs / _PAGE).unlink(missing_ok=True)
    try:
        return learner.learn()
    except LimitError as error:
        raise _StoppedError(f"{error} See --max-calls and --max-spend.") from None
    except (Exception, KeyboardInterrupt) as error:
        if runs.exists():
            say(f"The work so far is in {runs}. Run again, without --restart, to resume.")
        if isinstance(error, RunsFailedError):
            raise CommandError(str(error)) from None
        raise


def _learner(file: Path, rows: RowOptions, run: LearnOptions, options: AgentOptions) -> "Learner":
    from reactgraph.cli.agents.building import (
        build_agent,
        build_model,
        load_weights,
        with_chosen_model,
    )
    from reactgraph.evals.dataset import choose
    from reactgraph.evals.learning import Job, Learner
    from reactgraph.evals.learning.plan import split

    test = rows.examples(Path(run.test).expanduser()) if run.test else None
    parts = split(choose(rows.examples(file), rows.limit, rows.seed), test, rows.seed)
    job = Job(
        out=run.out,
        scorers=rows.scorers(options),
        teacher=second_model(run.teacher, run.teacher_url, options),
        allow=options.allow,
        max_calls=run.max_calls,
        max_spend=run.max_spend,
        repeats=rows.repeats,
        concurrency=rows.concurrency,
        progress=True,
    )
    options = with_chosen_model(options)
    model = build_model(options)
    learner = Learner(build_agent(options, model=model, load=False), parts, job)
    if not run.estimate:
        load_weights(model)
    return learner
