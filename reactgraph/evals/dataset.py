"""Questions and their expected answers."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reactgraph.evals import columns
from reactgraph.evals.calls import Call, read_calls
from reactgraph.evals.conversations import conversation_of, split_row
from reactgraph.files.tables import read_records


@dataclass(frozen=True)
class Example:
    """One question. Any of `answers` is right; `fields` is its whole row, by lower-case name.

    In a conversation, `history` holds the messages that are given, and `earlier` the turns that
    the agent answers before this one. `hint` reaches the agent as a note, not as the user's words.
    """

    id: str
    question: str
    answers: tuple[str, ...] = ()
    tests: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    place: str = field(default="", compare=False)
    must_call: tuple[Call, ...] = ()
    must_not_call: tuple[Call, ...] = ()
    history: tuple[Mapping[str, Any], ...] = ()
    earlier: tuple["Example", ...] = ()
    hint: str = ""

    @property
    def turns(self) -> tuple["Example", ...]:
        return (*self.earlier, self)

    @property
    def checked_turns(self) -> list["Example"]:
        """Those that say what is right. If none does, the last."""
        turns = [t for t in self.turns if t.answers or t.tests or t.must_call or t.must_not_call]
        return turns or [self]

    @property
    def answer(self) -> str:
        """The first expected answer."""
        return self.answers[0] if self.answers else ""

    @property
    def judges_only_calls(self) -> bool:
        return bool(self.must_call or self.must_not_call) and not (self.answers or self.tests)

    @property
    def fingerprint(self) -> str:
        context = [*self.history, *(turn.fingerprint for turn in self.earlier)]
        return digest(self.question, self.answers, self.tests, self.fields, *context)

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
        (place, row if isinstance(row, Example) else split_row(_fields(row, place), place))
        for place, row in rows
    ]
    table = [turn for _, row in read if not isinstance(row, Example) for turn in row[1]]
    questions = columns.question_columns(table, question_column, name)
    answers = columns.answer_columns(table, answer_column, name)
    conversations: dict[str | int, Example] = {}
    for number, (place, row) in enumerate(read, 1):
        if isinstance(row, Example):
            conversations[number] = row
            continue
        history, cells = row
        *earlier, last = (_example(each, place, number, questions, answers) for each in cells)
        earlier = [replace(turn, fields={**last.fields, **turn.fields}) for turn in earlier]
        # A row that brings its own context stands alone.
        key = (not history and not earlier and conversation_of(cells[-1])) or number
        if begun := conversations.get(key):
            earlier, last = [*begun.earlier, replace(begun, earlier=())], replace(last, id=begun.id)
        conversations[key] = replace(last, history=tuple(history), earlier=tuple(earlier))
    examples: dict[str, Example] = {}
    for example in conversations.values():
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
