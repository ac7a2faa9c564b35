"""`reactgraph lessons`."""

from dataclasses import asdict
from typing import Annotated

import typer

from reactgraph.cli.console import emit_json, emit_table, say, shorten
from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.help import Commands
from reactgraph.cli.options.run import DEFAULT_USER, Db, Json, User, inherit

app = Commands()


@app.callback(invoke_without_command=True)
def _lessons(context: typer.Context, db: Db = None, user: User = None, json: Json = False) -> None:
    """List and delete what the agent has learnt under --check.

    A critique that led to a passing answer is kept, and recalled for similar questions.
    """
    if context.invoked_subcommand is None:
        list_lessons(db, user, json)
    inherit(context, db=db, user=user, json=json)


@app.command("list")
def list_lessons(db: Db = None, user: User = None, json: Json = False) -> None:
    """List the lessons."""
    from reactgraph import Lessons
    from reactgraph.cli.storage.database import open_database

    with open_database(db, create=False) as database:
        lessons = Lessons(database.store, user or DEFAULT_USER).list()
    if json:
        emit_json([asdict(lesson) for lesson in lessons])
    elif lessons:
        rows = [(lesson.id, shorten(lesson.question, 40), lesson.text) for lesson in lessons]
        emit_table(("ID", "QUESTION", "LESSON"), rows)
    else:
        say("No lessons yet. One is kept when a retry under --check passes.")


@app.command("delete")
def delete_lessons(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As in: reactgraph lessons")],
    db: Db = None,
    user: User = None,
) -> None:
    """Delete lessons for good."""
    from reactgraph import Lessons
    from reactgraph.cli.storage.database import open_database

    with open_database(db, create=False) as database:
        lessons = Lessons(database.store, user or DEFAULT_USER)
        for unknown in set(ids) - {lesson.id for lesson in lessons.list()}:
            raise UsageError(f"There is no lesson {unknown!r}. See: reactgraph lessons")
        for lesson_id in dict.fromkeys(ids):
            lessons.delete(lesson_id)
            say(f"Deleted {lesson_id}.")
