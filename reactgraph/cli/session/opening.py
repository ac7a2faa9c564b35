"""Put a session together: the database, the thread's options, the agent and the recorder."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import StateSnapshot

from reactgraph.cli.agents.building import (
    build_agent,
    build_model,
    build_tools,
    load_weights,
    model_choice,
    protocol_choice,
)
from reactgraph.cli.agents.tool_search import searchable_tools
from reactgraph.cli.console import say
from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.cli.options.run import DEFAULT_USER, OutputOptions
from reactgraph.cli.session.pauses import Decider, calls_in
from reactgraph.cli.session.recording import CommandRecorder
from reactgraph.cli.session.turns import Session
from reactgraph.cli.storage.database import open_database
from reactgraph.cli.storage.thread_options import restore_options, save_options
from reactgraph.cli.storage.threads import SavedThreads, check_thread_id, config_of

# No saved thread can have this id, so deleting one never takes the lessons of unsaved runs.
_UNSAVED = "unsaved\n"


@contextmanager
def open_session(
    options: AgentOptions,
    output: OutputOptions,
    decider: Decider | None = None,
    *,
    thread: str | None,
    db: str | None,
    user: str | None,
    is_resuming: bool = False,
    record: str | None = None,
) -> Iterator[Session]:
    """With no `thread` the conversation is kept in memory, where it can still pause."""
    decider = decider or Decider()
    if thread is not None:
        check_thread_id(thread)
    if user is not None and not user.strip():
        raise UsageError("--user is empty. Give a name, or leave the option out.")
    with ExitStack() as resources:
        database = saved_user = None
        waiting: list[str] = []
        if thread or options.check:
            database = resources.enter_context(open_database(db, create=not is_resuming))
        if thread and database:
            threads = SavedThreads(database)
            state = threads.state(thread)
            if is_resuming:
                threads.require([thread])
                _check_resumable(thread, state, decider)
                waiting = [call["name"] for pause in state.interrupts for call in calls_in(pause)]
            options, saved_user = restore_options(database.store, thread, options)
        user = user or saved_user or DEFAULT_USER
        spec, why = model_choice(options)
        options = replace(options, model=spec)
        model, tools = build_model(options), build_tools(options)
        options = _guarding(waiting, options, tools)
        agent = build_agent(
            options,
            checkpointer=database.checkpointer if thread and database else InMemorySaver(),
            store=database.store if database else None,
            model=model,
            tools=tools,
            load=False,
        )
        if not output.quiet:
            protocol = protocol_choice(agent, model, options)
            say(f"Model: {spec} ({why}). Protocol: {protocol}. Tools: {_listed(tools, options)}.")
        load_weights(model)
        decider = replace(decider, allow=options.allow, can_stay_paused=bool(thread))
        config = config_of(thread or _UNSAVED, user)
        session = Session(agent, config, output, decider, thread, db, database)
        if thread and database:
            session.remember = partial(save_options, database.store, thread, options, user)
        if record:
            session.recorder = CommandRecorder(model, tools, options, user)
            resources.callback(_save_recording, session, Path(record).expanduser())
        yield session


def _save_recording(session: Session, path: Path) -> None:
    if session.recorder and session.has_run:
        session.recorder.save_run(path, session.state(), session.agent.store)


def _guarding(
    waiting: Sequence[str], options: AgentOptions, tools: Sequence[BaseTool]
) -> AgentOptions:
    """A waiting call stays guarded whatever was typed, or rejecting it would run it."""
    has_its_own_tools = options.folder and "tools" not in options.given
    if not has_its_own_tools and (missing := set(waiting) - {tool.name for tool in tools}):
        raise UsageError(f"The thread waits to run {', '.join(missing)}: give it in --tools.")
    # One that has a rule of its own would from now on ask before every call.
    ruled = {tool.name for tool in tools if (tool.metadata or {}).get("needs_approval")}
    return replace(options, guarded=(*options.guarded, *sorted(set(waiting) - ruled)))


def _listed(tools: Sequence[BaseTool], options: AgentOptions) -> str:
    hidden = set(searchable_tools(tools, options.tool_search))
    names = [tool.name for tool in tools if tool.name not in hidden]
    return ", ".join(names + [f"{len(hidden)} found by tool search"] * bool(hidden)) or "none"


def _check_resumable(thread: str, state: StateSnapshot, given: Decider) -> None:
    if state.values.get("stop_reason"):
        raise UsageError(
            f"The thread {thread!r} has nothing to resume. To say more, give it to ask or chat "
            "as --thread."
        )
    if given.reject and not any(map(calls_in, state.interrupts)):
        raise UsageError("--reject has nothing to reject: no call waits for approval.")
    if given.replies and not given.reject and all(map(calls_in, state.interrupts)):
        raise UsageError("--reply has nothing to answer: no tool has asked a question.")
