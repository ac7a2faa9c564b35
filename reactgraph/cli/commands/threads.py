"""`reactgraph threads`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reactgraph.cli.console import emit, emit_json, emit_table, printing, say, shorten
from reactgraph.cli.errors import CommandError
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.help import Commands
from reactgraph.cli.options.run import (
    Db,
    Json,
    OutputOptions,
    User,
    check_distinct,
    inherit,
    with_output_options,
)
from reactgraph.cli.session.page import page_on_failure, save_page

if TYPE_CHECKING:
    from reactgraph.cli.storage.threads import SavedThreads
    from reactgraph.trace import Trace

ThreadId = Annotated[str, typer.Argument(metavar="ID", help="As in: reactgraph threads")]

app = Commands()


@app.callback(invoke_without_command=True)
def _threads(context: typer.Context, db: Db = None, json: Json = False) -> None:
    """List, show, resume and delete saved conversations.

    \b
    Examples:
      reactgraph threads
      reactgraph threads show order-7 --html order-7.html
      reactgraph threads resume order-7 --allow refund
    """
    if context.invoked_subcommand is None:
        list_threads(db, json)
    inherit(context, db=db, json=json)


@app.command("list")
def list_threads(
    db: Db = None,
    json: Json = False,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 50,
) -> None:
    """List the threads, the most recently used first."""
    from reactgraph.cli.storage.database import open_database
    from reactgraph.cli.storage.threads import SavedThreads

    with open_database(db, create=False) as database:
        threads, ids = SavedThreads(database), database.thread_ids()
        rows = [_overview(threads, thread) for thread in ids[:limit]]
    if json:
        emit_json(rows)
    elif rows:
        cells = [(r["id"], r["status"], _local(r["updated"]), shorten(r["question"])) for r in rows]
        emit_table(("ID", "STATUS", "UPDATED", "LAST QUESTION"), cells)
    else:
        say("No threads yet. Start one with: reactgraph chat")
    if len(ids) > limit:
        say(f"{len(ids) - limit} more. Raise --limit to see them.")


def _overview(threads: "SavedThreads", thread: str) -> dict[str, Any]:
    from reactgraph.cli.storage.threads import status_of
    from reactgraph.trace import Trace

    try:
        state = threads.state(thread)
    except CommandError:  # one bad thread must not hide the others
        return {"id": thread, "status": "damaged", "updated": None, "question": ""}
    question = Trace(state).question or ""
    return {
        "id": thread,
        "status": status_of(state),
        "updated": state.created_at,
        "question": question,
    }


def _local(moment: str | None) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}" if moment else ""


@app.command("show")
@with_output_options
def show_thread(thread: ThreadId, output: OutputOptions, db: Db = None) -> None:
    """Show a conversation, and the steps of its last question, or of all with --html."""
    from reactgraph.cli.storage.database import open_database
    from reactgraph.cli.storage.threads import SavedThreads, status_of
    from reactgraph.trace import Trace

    check_distinct({"--html": output.html, "--db": db})
    with page_on_failure(output), open_database(db, create=False) as database:
        threads = SavedThreads(database)
        threads.require([thread])
        state, whole = threads.state(thread), threads.trace(thread, output.thought_view)
    save_page(whole, output)
    last = Trace(state, thoughts=output.thought_view)
    turns = [turn for turn in whole.turns() if turn.question is not None]
    if output.json:
        rest = {"turns": list(map(_gist, turns)), "thread_usage": state.values.get("thread_usage")}
        emit_json({"id": thread, "status": status_of(state), **rest, **last.to_dict()})
    else:
        for turn in turns if output.quiet else turns[:-1]:
            _emit_gist(turn)
        if not output.quiet:
            with printing():
                last.print()


def _gist(turn: "Trace") -> dict[str, Any]:
    from reactgraph.trace.row_maker import decision_of

    calls: dict[object, dict[str, Any]] = {}
    decisions = []
    for step in turn.steps:
        if step["type"] == "action":
            calls[step["id"]] = {"name": step["name"], "args": step["args"]}
        elif step["type"] == "observation" and (decision := decision_of(step)):
            call = step.get("edited") or calls.get(step["id"], {"name": step["name"]})
            decisions.append({"decision": decision, **call})
    ending = {name: getattr(turn, name) for name in ("answer", "sources", "stop_reason", "error")}
    return {"question": turn.question, **ending, "decisions": decisions}


def _emit_gist(turn: "Trace") -> None:
    from reactgraph.trace.rows import call_text

    lines = [("Question", turn.question)]
    lines += [(each["decision"].title(), call_text(each)) for each in _gist(turn)["decisions"]]
    lines += [("Answer", turn.answer or "(none)")]
    lines += [("Source", each["source"]) for each in turn.sources]
    if turn.stop_reason != "answered":
        lines += [("Ending", ": ".join(filter(None, [turn.summary()[0], turn.error])))]
    for label, text in lines:
        emit(f"{label:<12}{text or '(none)'}".replace("\n", "\n" + " " * 12))
    emit("")


@app.command("resume")
@with_output_options
@with_agent_options
def resume_thread(
    thread: ThreadId,
    options: AgentOptions,
    output: OutputOptions,
    reject: Annotated[
        bool,
        typer.Option("--reject", help="Reject the waiting calls, and go on."),
    ] = False,
    reply: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Answer a tool's question, or say why you --reject."),
    ] = None,
    db: Db = None,
    user: User = None,
) -> int:
    """Finish a run that paused, failed or was interrupted.

    The thread's own options apply, except for those that you give here.

    \b
    Examples:
      reactgraph threads resume order-7
      reactgraph threads resume order-7 --allow refund
      reactgraph threads resume order-7 --reject --reply "Offer a voucher instead"
    """
    check_distinct({"--html": output.html, "--db": db})
    with page_on_failure(output):
        from reactgraph.cli.session.opening import open_session
        from reactgraph.cli.session.pauses import Decider

        decider = Decider(reject=reject, replies=[] if reply is None else [reply])
        with open_session(
            options, output, decider, thread=thread, db=db, user=user, is_resuming=True
        ) as session:
            return session.resume()


@app.command("delete")
def delete_threads(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As in: reactgraph threads")],
    db: Db = None,
) -> None:
    """Delete threads for good, with the lessons that were learnt in them."""
    from reactgraph.cli.storage.database import open_database
    from reactgraph.cli.storage.threads import SavedThreads

    with open_database(db, create=False) as database:
        threads = SavedThreads(database)
        threads.require(ids)
        threads.delete(ids)
    say("\n".join(f"Deleted {thread}." for thread in dict.fromkeys(ids)))
