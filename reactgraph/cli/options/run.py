"""The options for where a run is saved and how it is shown."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.groups import option, with_options
from reactgraph.files.writing import check_writable

if TYPE_CHECKING:
    from reactgraph.trace import Thoughts

_OUTPUT, _SAVING = "Output", "Threads and lessons"

Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="PATH|URL",
        help="Where threads and lessons are kept: an SQLite file or postgresql://URL.",
        envvar="REACTGRAPH_DB",
        rich_help_panel=_SAVING,
    ),
]
Thread = Annotated[
    str | None,
    typer.Option(
        "--thread",
        metavar="ID",
        help="Start or continue this saved conversation. It remembers its options.",
        rich_help_panel=_SAVING,
    ),
]
User = Annotated[
    str | None,
    typer.Option(
        "--user",
        metavar="NAME",
        help="Whose lessons to use. A thread remembers its user.",
        rich_help_panel=_SAVING,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

# Lessons cross threads only for a named user, so the command line always names one.
DEFAULT_USER = "default"


@dataclass(frozen=True)
class OutputOptions:
    json: bool = option(False, _OUTPUT, None, "Print answer, stop_reason, usage and steps as JSON.")
    html: str | None = option(None, _OUTPUT, "FILE", "Save the trace as one web page.")
    thoughts: str = option("shown", _OUTPUT, "HOW", "shown, collapsed or hidden.")
    quiet: bool = option(False, _OUTPUT, None, "Do not show the steps.", "--quiet", "-q")

    def __post_init__(self) -> None:
        if self.thoughts.lower() not in ("shown", "collapsed", "hidden"):
            raise UsageError(f"--thoughts takes shown, collapsed or hidden, not {self.thoughts!r}.")
        check_output_file("--html", self.html)

    @property
    def thought_view(self) -> "Thoughts":
        return cast("Thoughts", self.thoughts.lower())


with_output_options = with_options("output", OutputOptions)


def check_output_file(flag: str, file: str | None) -> None:
    """Find out before the run, not after it has been paid for."""
    if file is None:
        return
    path = Path(file).expanduser()
    if path.is_dir():
        raise UsageError(f"{flag} takes a file, and {path} is a folder.")
    if not path.parent.is_dir():
        raise UsageError(f"{flag}: there is no folder {path.parent}.")
    try:
        check_writable(path)
    except PermissionError as error:
        raise UsageError(f"{flag}: {path} cannot be written: {error.strerror}.") from error


def check_distinct(files: dict[str, str | Path | None]) -> None:
    """Refuse two of these, by the flag that names each, that are one file."""
    flags: dict[Path, str] = {}
    for flag, file in files.items():
        if file and (first := flags.setdefault(Path(file).expanduser().resolve(), flag)) != flag:
            raise UsageError(f"{first} and {flag} must be different files.")


def inherit(context: typer.Context, **values: object) -> None:
    """Let `threads --db X list` mean the same as `threads list --db X`."""
    context.default_map = {context.invoked_subcommand or "": values}
