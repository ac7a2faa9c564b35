"""The options and the user that a thread remembers."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langgraph.store.base import BaseStore, PutOp

from reactgraph.cli.agents.user_code import split_reference
from reactgraph.cli.errors import CommandError, UsageError
from reactgraph.cli.options.agent import AgentOptions

# A new option needs no new format: a record that lacks it gets the default.
OPTIONS_FORMAT = 1

_NAMESPACE = ("reactgraph", "threads")
_SERVED = ("reactgraph", "served")  # where the server keeps a thread's title
_DELETED_AT_ONCE = 500  # a statement takes only so many parameters
_NEVER_SAVED = {"allow", "given"}
# Typing the first of these discards what was saved for the others.
_DEPENDENT = {
    "model": ("base_url", "thinking", "thinking_budget", "context_window", "prices"),
    "tools": ("docs", "database", "workspace", "mcp", "smtp"),
}


def restore_options(
    store: BaseStore, thread_id: str, typed: AgentOptions
) -> tuple[AgentOptions, str | None]:
    """The thread's options, with those that were typed in their place, and its user."""
    record = _record(store, thread_id)
    replaced = typed.given.union(*(_DEPENDENT.get(name, ()) for name in typed.given))
    for name in set(record["withheld"]) - replaced:
        raise UsageError(
            f"Give --{name.replace('_', '-')} again. It may hold a password or a key, so it "
            "was not saved with the thread."
        )
    known = {each.name for each in fields(AgentOptions)} - _NEVER_SAVED - replaced
    saved: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in record["options"].items()
        if name in known
    }
    return replace(typed, **saved), record.get("user")


def save_options(store: BaseStore, thread_id: str, options: AgentOptions, user: str) -> None:
    """Call it while the thread is held, since another command may have saved meanwhile."""
    earlier = _record(store, thread_id)["options"].get("guarded", ())
    # A guard outlasts any later --approve or --tools, so that it cannot be dropped by accident.
    guarded = tuple(sorted({*earlier, *options.guarded, *options.approve}))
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
    record = {"format": OPTIONS_FORMAT, "options": kept, "withheld": withheld, "user": user}
    store.put(_NAMESPACE, thread_id, record)


def delete_options(store: BaseStore, thread_ids: Sequence[str]) -> None:
    for start in range(0, len(thread_ids), _DELETED_AT_ONCE):
        chosen = thread_ids[start : start + _DELETED_AT_ONCE]
        store.batch([PutOp(at, each, None) for at in (_NAMESPACE, _SERVED) for each in chosen])


def _record(store: BaseStore, thread_id: str) -> dict[str, Any]:
    item = store.get(_NAMESPACE, thread_id)
    if item and item.value["format"] > OPTIONS_FORMAT:
        raise CommandError("This thread was saved by a newer reactgraph. Upgrade to use it.")
    return item.value if item else {"options": {}, "withheld": []}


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

    def if_folder(name: str | None) -> str | None:
        is_folder = name and name.lower() != "none" and Path(name).expanduser().is_dir()
        return absolute(name) if name and is_folder else name

    return replace(
        options,
        model=after_colon(options.model, "local"),
        tools=tuple(map(tool, options.tools)) or ("none",) * ("tools" in options.given),
        docs=tuple(map(absolute, options.docs)),
        mcp=tuple(map(absolute, options.mcp)),
        database=options.database and absolute(options.database),
        workspace=options.workspace and absolute(options.workspace),
        embeddings=if_folder(options.embeddings),
        charts=absolute(options.charts),
        prompts=options.prompts and absolute(options.prompts),
        check=after_colon(options.check, "tests", "sql"),
        folder=options.folder if options.folder and "tools" not in options.given else absolute("."),
    )
