"""Advice and worked examples as data, and as the text of a folder's `learned.txt`.

Each entry begins with a label at the margin, and its further lines are indented. So no text, such
as a tool's result, can pass for an entry of its own.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

FILE, VERSION = "learned.txt", 1

_LABELS = (
    "Format",
    "Advice",
    "Question",
    "Follow-up",
    "Thought",
    "Action",
    "Observation",
    "Answer",
)
_ENTRY = re.compile(rf"({'|'.join(_LABELS)})[ \t]*[:：] ?(.*)", re.IGNORECASE)
_INDENT = re.compile(r"^(?:\t|[ \xa0]{1,4})")
_ACTION = re.compile(r"([^{]+?)\s*(\{.*)?", re.DOTALL)
_HEADER = """\
# Advice and worked examples for an agent. Edit, add or delete any of them.
# An example is a Question, any Actions each with its Observation, and an Answer.
# A Thought may come before an Action or an Answer. Indent the further lines of an entry.
"""


@dataclass(frozen=True)
class WorkedCall:
    thought: str
    name: str
    args: dict[str, Any]
    result: str


@dataclass(frozen=True)
class WorkedTurn:
    """`thought` is the one before the answer."""

    question: str
    calls: tuple[WorkedCall, ...]
    thought: str
    answer: str


# One turn, or the several of a conversation.
WorkedExample = tuple[WorkedTurn, ...]


@dataclass(frozen=True)
class Learned:
    advice: tuple[str, ...] = ()
    examples: tuple[WorkedExample, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.advice or self.examples)

    def to_text(self) -> str:
        advice = "".join(_entry("Advice", each) for each in self.advice)
        examples = ("".join(_example_entries(each)) for each in self.examples)
        return "\n".join(
            filter(None, [_HEADER + _entry("Format", str(VERSION)), advice, *examples])
        )


def read_learned(text: str, source: str) -> Learned:
    """A mistake raises `ValueError`, which names `source` and the line."""
    reader = _Reader(text, source)
    if (version := reader.take("Format").text) != str(VERSION):
        raise ValueError(
            f"{source} has format {version}, and this release reads {VERSION}. Upgrade reactgraph."
        )
    advice: list[str] = []
    examples: list[WorkedExample] = []
    while reader.entries:
        entry = reader.take("Advice", "Question", *["Follow-up"] * bool(examples))
        if entry.label == "Advice":
            advice.append(entry.text)
        elif entry.label == "Question":
            examples.append((reader.turn(entry.text),))
        else:
            examples[-1] += (reader.turn(entry.text),)
    return Learned(tuple(advice), tuple(examples))


def _example_entries(example: WorkedExample) -> Iterator[str]:
    for position, turn in enumerate(example):
        yield _entry("Follow-up" if position else "Question", turn.question)
        for call in turn.calls:
            yield _entry("Thought", call.thought) if call.thought else ""
            yield _entry("Action", f"{call.name} {_one_line(call.args)}")
            yield _entry("Observation", call.result)
        yield _entry("Thought", turn.thought) if turn.thought else ""
        yield _entry("Answer", turn.answer)


def _one_line(args: dict[str, Any]) -> str:
    text = json.dumps(args, ensure_ascii=False, default=str)
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _entry(label: str, text: str) -> str:
    first, *rest = text.strip().splitlines() or [""]
    lines = [f"{label}: {first}".rstrip(), *(line and f"    {line}" for line in rest)]
    # A control character would make the file no text to an editor, or to us.
    return re.sub("[\0-\x08\x0e-\x1f]", "\ufffd", "\n".join(lines)) + "\n"


class _Entry(NamedTuple):
    line: int
    label: str
    text: str


class _Reader:
    def __init__(self, text: str, source: str) -> None:
        self._source = source
        found: list[tuple[int, str, list[str]]] = []
        for number, line in enumerate(text.split("\n"), 1):
            if match := _ENTRY.fullmatch(line):
                found.append((number, match[1].capitalize(), [match[2]]))
            elif found and (not line or _INDENT.match(line)):
                found[-1][2].append(_INDENT.sub("", line))
            elif line.strip() and not line.startswith("#"):
                labels = ", ".join(f"{label}:" for label in _LABELS)
                raise self._error(number, f"indent this line, or begin it with one of {labels}")
        # The next one is last.
        self.entries = [_Entry(n, label, "\n".join(lines).strip()) for n, label, lines in found][
            ::-1
        ]

    def take(self, *labels: str) -> _Entry:
        wanted = " or ".join(f"{label}:" for label in labels)
        if not self.entries:
            raise ValueError(f"{self._source} ends where {wanted} should come.")
        entry = self.entries.pop()
        if entry.label not in labels:
            raise self._error(entry.line, f"expected {wanted} here, not {entry.label}:")
        if not entry.text and entry.label not in ("Thought", "Observation"):
            raise self._error(entry.line, f"nothing follows {entry.label}:")
        return entry

    def turn(self, question: str) -> WorkedTurn:
        calls: list[WorkedCall] = []
        while True:
            thought, entry = "", self.take("Thought", "Action", "Answer")
            if entry.label == "Thought":
                thought, entry = entry.text, self.take("Action", "Answer")
            if entry.label == "Answer":
                return WorkedTurn(question, tuple(calls), thought, entry.text)
            calls.append(WorkedCall(thought, *self._call(entry), self.take("Observation").text))

    def _call(self, entry: _Entry) -> tuple[str, dict[str, Any]]:
        match = _ACTION.fullmatch(entry.text)
        try:
            if not match or "(" in match[1]:
                raise ValueError
            return match[1], json.loads(match[2] or "{}")
        except (ValueError, RecursionError):
            problem = 'write a tool and its arguments as JSON, as in find_order {"order": 7}'
            raise self._error(entry.line, problem) from None

    def _error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self._source}, line {line}: {problem}")
