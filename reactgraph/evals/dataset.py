"""Questions and their expected answers."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reactgraph.evals import columns
from reactgraph.evals.calls import Call, read_calls
from reactgraph.files.tables import read_records


@dataclass(frozen=True)
class Example:
    """One question. Any of `answers` is right; `fields` is its whole row, by lower-case name."""

    id: str
    question: str
    answers: tuple[str, ...] = ()
    tests: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    place: str = field(default="", compare=False)
    must_call: tuple[Call, ...] = ()
    must_not_call: tuple[Call, ...] = ()

    @property
    def answer(self) -> str:
        """The first expected answer."""
        return self.answers[0] if self.answers else ""

    @property
    def judges_only_calls(self) -> bool:
        return bool(self.must_call or self.must_not_call) and not (self.answers or self.tests)

    @property
    def fingerprint(self) -> str:
        return digest(self.question, self.answers, self.tests, self.fields)

    def problem(self, text: str) -> ValueError:
        return ValueError(f"{self.place or f'question {self.id}'}: {text}")


Source = str | os.PathLike[str] | Iterable[Example | Mapping[str, Any]]


def load_examples(
    source: Source, *, question_column: str | None = None, answer_column: str | None = None
) -> list[Example]:
    """Read a JSON Lines, JSON, CSV or TSV file, or dicts. A bad row raises `ValueError`.

    Columns are found by their usual names, unless you name them.
    """
    if isinstance(source, str | os.PathLike):
        named = {each.lower() for each in (question_column, answer_column) if each}
        records = read_records(Path(source).expanduser(), columns=columns.KNOWN | named)
        name = str(source)
        rows: list[tuple[str, object]] = [(f"{name}, line {at}", row) for at, row in records]
    else:
        name, rows = "the list", [(f"row {at}", row) for at, row in enumerate(source, 1)]
    if not rows:
        raise ValueError(f"There are no questions in {name}. Rows need a question and an answer.")
    read = [
        (place, row if isinstance(row, Example) else _fields(row, place)) for place, row in rows
    ]
    table = [row for _, row in read if not isinstance(row, Example)]
    questions = columns.question_columns(table, question_column, name)
    answers = columns.answer_columns(table, answer_column, name)
    examples: dict[str, Example] = {}
    for number, (place, row) in enumerate(read, 1):
        example = (
            row if isinstance(row, Example) else _example(row, place, number, questions, answers)
        )
        if first := examples.get(example.id):
            raise example.problem(f"the id {example.id!r} is already used ({first.place}).")
        examples[example.id] = example
    return list(examples.values())


def choose(examples: Sequence[Example], limit: int | None, seed: int | None) -> list[Example]:
    """The first `limit`, after a shuffle if there is a seed. A higher limit only adds to them."""
    if seed is not None:
        examples = sorted(examples, key=lambda example: digest(seed, example.id))
    return list(examples[:limit])


def _fields(row: object, place: str) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise ValueError(f"{place}: expected a dict with a question and an answer, not {row!r}.")
    return {columns.column_name(name): value for name, value in row.items()}


def _example(
    fields: dict[str, Any], place: str, number: int, question_in: list[str], answer_in: list[str]
) -> Example:
    questions, ids = _cell(fields, question_in, place), _cell(fields, columns.ID, place)
    if not any(name in fields for name in question_in):
        raise ValueError(f"{place}: there is no 'question' among: {', '.join(fields)[:200]}.")
    if len(questions) != 1:
        raise ValueError(f"{place}: the question is {'a list' if questions else 'empty'}.")
    return Example(
        id=ids[0] if ids else str(number),
        question=questions[0],
        answers=_cell(fields, answer_in, place),
        tests="\n".join(_cell(fields, columns.TESTS, place)),
        fields=fields,
        place=place,
        must_call=_calls(fields, columns.MUST_CALL, place),
        must_not_call=_calls(fields, columns.MUST_NOT_CALL, place),
    )


def _calls(fields: Mapping[str, Any], names: Sequence[str], place: str) -> tuple[Call, ...]:
    cells = [value for name, value in fields.items() if name.replace("-", "_") in names]
    try:
        return tuple(call for cell in cells for call in read_calls(cell))
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _cell(fields: Mapping[str, Any], names: Sequence[str], place: str) -> tuple[str, ...]:
    """The texts under the first of `names` that the row has: none, one, or those of a list."""
    name = next((name for name in names if name in fields), None)
    value = None if name is None else fields[name]
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(each, Mapping | list) for each in values):
        raise ValueError(f"{place}: {name!r} must be text, a number or a list of them.")
    return tuple(text for each in values if each is not None and (text := str(each).strip()))


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
