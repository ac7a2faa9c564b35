"""Answer a paused run: from the options, or by asking at the terminal."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from jsonschema import ValidationError, validate
from langgraph.types import Interrupt

from reactgraph.cli import stdin
from reactgraph.cli.console import as_json, say
from reactgraph.cli.errors import UsageError

_Ask = Callable[[str], str]


class NobodyToAskError(Exception):
    """There is no terminal, or its input has ended."""


def calls_in(pause: Interrupt) -> list[Mapping[str, Any]]:
    """The calls that wait for approval. A tool's own question has none."""
    return list(pause.value.get("action_requests", ())) if isinstance(pause.value, Mapping) else []


def describe_pause(pause: Interrupt) -> str:
    if calls := calls_in(pause):
        return "\n".join(map(_describe_call, calls))
    question = pause.value if isinstance(pause.value, str) else as_json(pause.value)
    schema = f"\nReply in JSON: {as_json(pause.response_schema, None)}"
    text = f"A tool asks: {question}{schema if pause.response_schema else ''}"
    return text.replace("\n", "\n  ")


def _describe_call(call: Mapping[str, Any]) -> str:
    return f"{call['name']} needs approval to run with {as_json(call['args'])}"


@dataclass
class Decider:
    """
    Attributes:
        reject, replies: They answer the pause at which a thread was left, and no later one.
        stdin_is_spent: It brought the question, so the person is at the terminal of the steps.
    """

    allow: Sequence[str] = ()
    can_stay_paused: bool = False
    reject: bool = False
    replies: list[str] = field(default_factory=list)
    stdin_is_spent: bool = False

    def decide(self, pauses: Sequence[Interrupt]) -> dict[str, Any]:
        """The value that resumes each pause, by its id."""
        try:
            return {pause.id: self._resolve(pause) for pause in pauses}
        finally:
            self.reject, self.replies = False, []

    def _ask(self, prompt: str) -> str:
        if stdin.is_terminal():
            return _ask_at(sys.stdin, prompt)
        if self.stdin_is_spent and sys.stderr.isatty():
            with suppress(OSError), _terminal_of_steps() as terminal:
                return _ask_at(terminal, prompt)
        raise NobodyToAskError

    def _resolve(self, pause: Interrupt) -> Any:
        if calls := calls_in(pause):
            if error := pause.value.get("error"):
                say(str(error))
            return {"decisions": [self._decision(call) for call in calls]}
        if self.replies:
            return _read_reply(self.replies.pop(0), pause)
        while True:
            try:
                return _read_reply(self._ask(f"{describe_pause(pause)}\nYour reply: "), pause)
            except UsageError as error:
                say(str(error))

    def _decision(self, call: Mapping[str, Any]) -> dict[str, Any]:
        if call["name"] in self.allow:
            return {"type": "approve"}
        if self.reject:
            return {"type": "reject", "message": " ".join(self.replies)}
        try:
            return _ask_about(call, self._ask)
        except NobodyToAskError:
            if self.can_stay_paused:
                raise
        say(
            f"{call['name']} did not run: it needs approval, and there is nobody to ask. "
            f"Pass --allow {call['name']}, or --thread ID to decide later."
        )
        return {"type": "reject"}


def _ask_about(call: Mapping[str, Any], ask: _Ask) -> dict[str, Any]:
    preface = f"{_describe_call(call)}\n"
    while True:
        typed = ask(f"{preface}Run it? [y]es, [e]dit, [n]o [and why]: ")
        choice, _, reason = typed.strip().partition(" ")
        choice = choice.lower().rstrip(",.:")
        if choice in ("y", "yes", "a", "approve") and not reason:
            return {"type": "approve"}
        if choice in ("n", "no", "r", "reject"):
            return {"type": "reject", "message": reason}
        if choice in ("e", "edit"):
            edited = {"name": call["name"], "args": _edit(call["args"], ask)}
            return {"type": "edit", "edited_action": edited}
        preface = ""


def _edit(args: Mapping[str, Any], ask: _Ask) -> dict[str, Any]:
    say("Type a new value, as text or JSON, or press Enter to keep one.")
    return {name: _edit_value(name, value, ask) for name, value in args.items()}


def _edit_value(name: str, value: Any, ask: _Ask) -> Any:
    while typed := ask(f"  {name} [{as_json(value, None)}]: "):
        if isinstance(value, str) and not typed.startswith('"'):
            return typed
        try:
            return json.loads(typed)
        except ValueError:
            say('  That is not JSON. Type a value such as 8, true, [1, 2] or "text".')
    return value


def _read_reply(typed: str, pause: Interrupt) -> Any:
    """Text as typed, unless the tool gave a schema."""
    schema = pause.response_schema
    if not isinstance(schema, dict):
        return typed
    reply: Any = typed
    if schema.get("type") == "boolean":
        reply = {"y": True, "yes": True, "n": False, "no": False}.get(typed.strip().lower(), typed)
    if schema.get("type") != "string":
        with suppress(ValueError):
            reply = json.loads(typed)
    try:
        validate(reply, schema)
    except ValidationError as error:
        raise UsageError(f"That reply does not fit: {error.message}.") from error
    return reply


def _terminal_of_steps() -> IO[str]:
    name = os.ttyname(sys.stderr.fileno()) if os.name == "posix" else "CONIN$"
    return Path(name).open(errors="replace")


def _ask_at(terminal: IO[str], prompt: str) -> str:
    say(prompt, end="")
    if not sys.stderr.isatty():  # the steps go to a file, and the person must still see this
        with suppress(OSError, AttributeError), Path(os.ttyname(terminal.fileno())).open("w") as t:
            say(prompt, end="", file=t)
    line = terminal.readline()
    if not line:
        say("")
        raise NobodyToAskError
    return line.rstrip("\r\n")
