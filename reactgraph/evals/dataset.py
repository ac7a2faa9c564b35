"""Questions and their expected answers."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reactgraph.files.tables import read_records

# Names for each column. Where a file has several, the first wins.
_QUESTION = ("question", "questions", "prompt", "input", "query")
_ANSWER = (
    "answer",
    "answers",
    "expected",
    "expected_answer",
    "expected_output",
    "target",
    "reference",
    "output",
)
_TESTS = ("tests", "test_list", "test")
_ID = ("id", "task_id")
_COLUMNS = {
    spelling
    for name in (*_QUESTION, *_ANSWER, *_TESTS, *_ID)
    for spelling in (name, name.replace("_", " "))
}


@dataclass(frozen=True)
class Example:
    """One question. Any of `answers` is right; `fields` is its whole row, by lower-case name."""

    id: str
    question: str
    answers: tuple[str, ...] = ()
    tests: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    place: str = field(default="", compare=False)

    @property
    def answer(self) -> str:
        """The first expected answer."""
        return self.answers[0] if self.answers else ""

    @property
    def fingerprint(self) -> str:
        return _digest(self.question, self.answers, self.tests, self.fields)

    def problem(self, text: str) -> ValueError:
        return ValueError(f"{self.place or f'question {self.id}'}: {text}")


Source = str | os.PathLike[str] | Iterable[Example | Mapping[str, Any]]


def load_examples(source: Source) -> list[Example]:
    """Read a JSON Lines, JSON, CSV or TSV file, or dicts. A bad row raises `ValueError`."""
    if isinstance(source, str | os.PathLike):
        records = read_records(Path(source).expanduser(), columns=_COLUMNS)
        name = str(source)
        rows: list[tuple[str, object]] = [(f"{name}, line {at}", row) for at, row in records]
    else:
        name, rows = "the list", [(f"row {at}", row) for at, row in enumerate(source, 1)]
    if not rows:
        raise ValueError(f"There are no questions in {name}. Rows need a question and an answer.")
    examples: dict[str, Example] = {}
    for number, (place, row) in enumerate(rows, 1):
        example = row if isinstance(row, Example) else _example(row, place, number)
        if first := examples.get(example.id):
            raise example.problem(f"the id {example.id!r} is already used ({first.place}).")
        examples[example.id] = example
    return list(examples.values())


def choose(examples: Sequence[Example], limit: int | None, seed: int | None) -> list[Example]:
    """The first `limit`, after a shuffle if there is a seed. A higher limit only adds to them."""
    if seed is not None:
        examples = sorted(examples, key=lambda example: _digest(seed, example.id))
    return list(examples[:limit])


def _example(row: object, place: str, number: int) -> Example:
    if not isinstance(row, Mapping):
        raise ValueError(f"{place}: expected a dict with a question and an answer, not {row!r}.")
    fields = {"_".join(str(name).lower().split()): value for name, value in row.items()}
    questions, ids = _cell(fields, _QUESTION, place), _cell(fields, _ID, place)
    if not any(name in fields for name in _QUESTION):
        raise ValueError(f"{place}: there is no 'question' among: {', '.join(fields)[:200]}.")
    if len(questions) != 1:
        raise ValueError(f"{place}: the question is {'a list' if questions else 'empty'}.")
    return Example(
        id=ids[0] if ids else str(number),
        question=questions[0],
        answers=_cell(fields, _ANSWER, place),
        tests="\n".join(_cell(fields, _TESTS, place)),
        fields=fields,
        place=place,
    )


def _cell(fields: Mapping[str, Any], names: Sequence[str], place: str) -> tuple[str, ...]:
    """The texts under the first of `names` that the row has: none, one, or those of a list."""
    name = next((name for name in names if name in fields), None)
    value = None if name is None else fields[name]
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(each, Mapping | list) for each in values):
        raise ValueError(f"{place}: {name!r} must be text, a number or a list of them.")
    return tuple(text for each in values if each is not None and (text := str(each).strip()))


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
