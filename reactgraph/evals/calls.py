"""Judge what an agent did: the calls that a row demands, and those that it forbids."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from reactgraph.trace.events import is_step
from reactgraph.trace.rows import call_text

ANY_OTHER = "*"

_QUOTED = r"\"(?:[^\"\\]|\\.)*+\"|'(?:[^'\\]|\\.)*+'"
_CALL = re.compile(rf"([\w.*-]++) *+(\((?:{_QUOTED}|[^()\"'])*+\))?[\s,;|]*+")
_JSON_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class Call:
    """A tool's name, and any arguments that matter."""

    name: str
    args: Mapping[str, Any] = field(default_factory=dict)

    def is_of(self, tool: str) -> bool:
        """A name that differs only in how it was typed must not let a forbidden call through."""
        return normalize("NFKC", self.name).rstrip(".").casefold() == tool.casefold()

    def matches(self, action: Mapping[str, Any]) -> bool:
        given = action["args"] if isinstance(action.get("args"), Mapping) else {}
        return self.is_of(str(action.get("name"))) and all(
            name in given and _is_same(given[name], value) for name, value in self.args.items()
        )

    def __str__(self) -> str:
        return call_text({"name": self.name, "args": self.args}) if self.args else self.name


def read_calls(cell: object) -> tuple[Call, ...]:
    """Read `lookup, refund(order=7)`, or a list of such texts or of {"name", "args"}."""
    try:
        return tuple(_read(cell))
    except (ValueError, SyntaxError, TypeError):
        example = 'lookup, refund(order=7, reason="late")'
        raise ValueError(f"cannot read the calls {str(cell)[:80]!r}. Write: {example}") from None


def call_problems(
    steps: Sequence[Mapping[str, Any]], required: Sequence[Call], forbidden: Sequence[Call]
) -> list[str]:
    """A call counts once the agent asks for it: nobody approves or rejects in an evaluation."""
    asked = list(_actions(steps))
    unmatched = [action for action, is_sound in asked if is_sound]
    problems = []
    # The most exacting first, so that a bare name does not take the call that another needs.
    for call in sorted(required, key=lambda call: -len(call.args)):
        if action := next(filter(call.matches, unmatched), None):
            unmatched.remove(action)
        else:
            problems.append(f"Did not call {call}.")
    is_closed = Call(ANY_OTHER) in forbidden
    for action, _ in asked:
        is_unasked = is_closed and not any(call.matches(action) for call in required)
        if is_unasked or any(call.matches(action) for call in forbidden):
            problems.append(f"Called {call_text(action)}, which is forbidden.")
    return problems


def _actions(steps: Iterable[Any]) -> Iterator[tuple[Mapping[str, Any], bool]]:
    """Each real request, an inner agent's too, and whether it could have run as it stood."""
    steps = list(filter(is_step, steps))
    results = [step for step in steps if step["type"] == "observation"]
    unsound = {_place(step) for step in results if step.get("status") in ("invalid", "skipped")}
    for step in steps:
        artifact = step.get("artifact")
        if step["type"] == "action" and not step.get("simulated"):
            yield step, _place(step) not in unsound
        elif isinstance(artifact, Mapping) and isinstance(artifact.get("steps"), list):
            yield from _actions(artifact["steps"])


def _place(step: Mapping[str, Any]) -> tuple[Any, ...]:
    return step["attempt"], step["iteration"], step.get("id")


def _is_same(given: object, wanted: object) -> bool:
    """A model may write 7 as "7", and the tool gets the same."""
    return given == wanted or str(given) == str(wanted)


def _read(cell: object) -> Iterator[Call]:
    if isinstance(cell, Mapping):
        args = cell.get("args", cell.get("arguments")) or {}
        args = json.loads(args) if isinstance(args, str) else args
        if not isinstance(cell.get("name"), str):
            raise ValueError
        yield Call(cell["name"], dict(args))
    elif isinstance(cell, list | tuple):
        for each in cell:
            yield from _read(each)
    elif (text := "" if cell is None else str(cell).strip()).startswith(("[", "{")):
        try:
            data = json.loads(text)
        except ValueError:
            data = ast.literal_eval(text)  # as pandas writes a list
        yield from _read(data)
    else:
        position = 0
        while position < len(text):
            if not (match := _CALL.match(text, position)):
                raise ValueError
            yield Call(match[1], _arguments(match[2] or "()"))
            position = match.end()


def _arguments(text: str) -> dict[str, Any]:
    call = ast.parse(f"tool{text}", mode="eval").body
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError
    return {
        str(each.arg): _JSON_WORDS.get(each.value.id, each.value.id)
        if isinstance(each.value, ast.Name)
        else ast.literal_eval(each.value)
        for each in call.keywords
    }
