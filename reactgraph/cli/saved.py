"""Saved threads: their state, and the options with which each was run."""

from dataclasses import fields, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from reactgraph.agent import create_agent
from reactgraph.cli.database import Database
from reactgraph.cli.errors import CommandError, UsageError
from reactgraph.cli.loop import wait_for
from reactgraph.cli.options import AgentOptions
from reactgraph.cli.own_tools import split_reference
from reactgraph.graphs.messages import is_from_user
from reactgraph.graphs.reflexion import Reflexion
from reactgraph.testing import ScriptedModel

OPTIONS_FORMAT = 1

_NAMESPACE = ("reactgraph", "threads")
_LONGEST_ID = 200
_NEVER_SAVED = {"allow", "given"}
# Typing the first of these discards what was saved for the others.
_DEPENDENT = {
    "model": ("base_url", "thinking", "thinking_budget", "context_window", "prices"),
    "tools": ("docs", "database", "mcp", "smtp"),
}


def config_of(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}


def status_of(state: StateSnapshot) -> str:
    """The stop reason, "paused" or "unfinished"."""
    return "paused" if state.interrupts else state.values.get("stop_reason") or "unfinished"


def check_thread_id(thread_id: str) -> None:
    if not thread_id.strip() or not thread_id.isprintable() or len(thread_id) > _LONGEST_ID:
        raise UsageError(f"A thread's id is 1 to {_LONGEST_ID} printable characters.")


def exchanges_in(state: StateSnapshot) -> list[dict[str, Any]]:
    """Each question, and its answer if it got one."""
    turns: list[dict[str, Any]] = []
    for message in state.values.get("messages", ()):
        if is_from_user(message):
            turns.append({"question": str(message.text), "answer": None})
        elif turns and message.type != "tool":
            is_answer = message.type == "ai" and not message.tool_calls
            turns[-1]["answer"] = str(message.text) if is_answer else None
    if turns:
        turns[-1]["answer"] = state.values.get("answer")
    return turns


class SavedThreads:
    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def _reader(self) -> Any:
        """A graph with every node, which is all that reading a state takes. It is never run."""
        return create_agent(
            ScriptedModel([]), reflexion=Reflexion(bool), checkpointer=self._database.checkpointer
        )

    def state(self, thread_id: str) -> StateSnapshot:
        try:
            state: StateSnapshot = wait_for(self._reader.aget_state(config_of(thread_id)))
        except Exception as error:
            raise CommandError(
                f"The thread {thread_id!r} is damaged and was left untouched: {error}"
            ) from error
        return state

    def require(self, thread_id: str) -> None:
        known = self._database.thread_ids()
        if thread_id not in known:
            close = get_close_matches(thread_id, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else "See: reactgraph threads"
            raise UsageError(f"There is no thread {thread_id!r}. {hint}")

    def delete(self, thread_id: str) -> None:
        wait_for(self._database.checkpointer.adelete_thread(thread_id))
        self._database.store.delete(_NAMESPACE, thread_id)

    def save_options(self, thread_id: str, options: AgentOptions) -> None:
        self._database.store.put(_NAMESPACE, thread_id, _as_record(options))

    def restore_options(self, thread_id: str, typed: AgentOptions) -> AgentOptions:
        """The thread's options, with those that were typed in their place."""
        item = self._database.store.get(_NAMESPACE, thread_id)
        if item is None:
            return typed
        if item.value["format"] > OPTIONS_FORMAT:
            raise CommandError("This thread was saved by a newer reactgraph. Upgrade to use it.")
        replaced = typed.given.union(*(_DEPENDENT.get(name, ()) for name in typed.given))
        for name in set(item.value["withheld"]) - replaced:
            raise UsageError(
                f"Give --{name.replace('_', '-')} again. It may hold a password or a key, so it "
                "was not saved with the thread."
            )
        known = {each.name for each in fields(AgentOptions)} - _NEVER_SAVED - replaced
        saved: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in item.value["options"].items()
            if name in known
        }
        return replace(typed, **saved)


def _as_record(options: AgentOptions) -> dict[str, Any]:
    # A guard outlasts any later --approve or --tools, so that it cannot be dropped by accident.
    guarded = tuple(sorted({*options.guarded, *options.approve}))
    options = replace(_anchored(options), approve=(), guarded=guarded)
    values = {
        each.name: getattr(options, each.name)
        for each in fields(options)
        if each.name not in _NEVER_SAVED and getattr(options, each.name) != each.default
    }
    kind, _, subject = (options.check or "").partition(":")
    urls = {
        "base_url": options.base_url,
        "database": options.database,
        "check": subject if kind.strip().lower() == "sql" else None,
    }
    withheld = [name for name, url in urls.items() if may_hold_secret(url)]
    kept = {name: value for name, value in values.items() if name not in withheld}
    return {"format": OPTIONS_FORMAT, "options": kept, "withheld": withheld}


def may_hold_secret(text: str | None) -> bool:
    if not text or "://" not in text:
        return False
    url = urlsplit(text.strip())
    login = text.partition("://")[2].rpartition("@")[0]
    return bool(url.query or ":" in login or (login and url.scheme.startswith("http")))


def _anchored(options: AgentOptions) -> AgentOptions:
    """With absolute paths, so that the thread can go on from any folder."""

    def absolute(path: str) -> str:
        return path if "://" in path else str(Path(path).expanduser().absolute())

    def tool(name: str) -> str:
        source = split_reference(name)[0]
        return name.replace(source, absolute(source), 1) if source.lower().endswith(".py") else name

    def after_colon(text: str | None, *kinds: str) -> str | None:
        kind, _, path = (text or "").partition(":")
        is_path = kind.lower() in kinds and path and Path(path).expanduser().exists()
        return f"{kind}:{absolute(path)}" if is_path else text

    return replace(
        options,
        model=after_colon(options.model, "local"),
        tools=tuple(map(tool, options.tools)) or ("none",) * ("tools" in options.given),
        docs=tuple(map(absolute, options.docs)),
        mcp=tuple(map(absolute, options.mcp)),
        database=options.database and absolute(options.database),
        charts=absolute(options.charts),
        prompts=options.prompts and absolute(options.prompts),
        check=after_colon(options.check, "tests", "sql"),
        folder=options.folder if options.folder and "tools" not in options.given else absolute("."),
    )
