"""A finished call: whether it found anything, how it is shown, and the values that it offers."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from reactgraph.graphs.protocols.guided.english import FILLER, clauses, names, stems, things, words
from reactgraph.graphs.protocols.guided.kinds import telling
from reactgraph.graphs.protocols.step import Call, ToolSpec

_NOTHING = re.compile(
    r"\W*(?:error\b|unknown\b|no \w+ |none\W*$|null$|$)|.*\b(?:not found|returned nothing)", re.I
)
_LABELLED = re.compile(
    r"(?=\b([A-Za-z_]+)(?::|=| is)? +#?([\w-]+)((?: [a-z]+){1,2}(?=[,;.\n]| \||$))?)"
)
_FIELD = re.compile(r"[A-Za-z_ ]{1,30}: [^:,;]+")
_LONGEST_MISS = 200
_LONGEST_VALUE = 60
_LONGEST_SHOWN_ARGUMENTS = 60


class Value(NamedTuple):
    """Something that could be an argument, with the words that say what it is."""

    text: str
    label: str = ""
    # A word that is an argument only where its label fits the parameter.
    needs_label: bool = False
    was_passed: bool = False


@dataclass(frozen=True)
class Result:
    call: Call
    text: str
    is_error: bool = False

    @property
    def failed(self) -> bool:
        text = self.text.strip()
        return self.is_error or (len(text) < _LONGEST_MISS and bool(_NOTHING.match(text)))

    def is_from(self, tools: Sequence[ToolSpec]) -> bool:
        return any(tool.name == self.call.name for tool in tools)

    @property
    def arguments(self) -> list[str]:
        return [str(value) for value in self.call.args.values()]

    @property
    def is_for_sentence(self) -> bool:
        arguments = ", ".join(self.arguments)
        return len(arguments) > _LONGEST_SHOWN_ARGUMENTS or arguments.endswith("?")

    @property
    def is_record(self) -> bool:
        """Whether each clause is a label with its whole value, as no list or address is."""
        parts = clauses(self.body)
        return all(re.search(r"[:=]| \d", part) for part in parts) and "[" not in self.body

    @property
    def heading(self) -> str:
        """As few tokens as will do: on a CPU, reading is most of the wait."""
        return self.call.name + ("" if self.is_for_sentence else f"({', '.join(self.arguments)})")

    @cached_property
    def body(self) -> str:
        data = self._data
        if isinstance(data, dict) and data:
            return ", ".join(f"{key.replace('_', ' ')}: {value}" for key, value in data.items())
        if isinstance(data, list) and data and all(isinstance(each, str) for each in data):
            return ", ".join(data)
        lines = self.text.splitlines()
        text = ", ".join(lines) if all(map(_FIELD.fullmatch, lines)) else self.text
        text = text if "\n" in text else text.replace(" | ", ", ")
        return re.sub(r"(?:^|(?<= ))(\w+)=(?=\w)", r"\1: ", text)

    @property
    def line(self) -> str:
        return f"{self.heading}: {self.body}"

    @cached_property
    def values(self) -> list[Value]:
        passed = [
            Value(str(value), name if telling(name) else self.call.name, was_passed=True)
            for name, value in self.call.args.items()
        ]
        is_sentence = self._data is None and self.text.endswith(".") and "\n" not in self.text
        unnamed = map(Value, things(self.text) if is_sentence else ())
        # Bare names take the place of the words that found them.
        values = self._listed if self.is_bare else [*self._returned, *unnamed, *passed]
        return [each for each in values if 0 < len(each.text) <= _LONGEST_VALUE]

    @property
    def is_bare(self) -> bool:
        """Whether it is names and nothing else."""
        return self.body.replace("\n", ", ") == ", ".join(value.text for value in self._returned)

    @property
    def _listed(self) -> list[Value]:
        """Those of `rooms_by_floor(floor)` are rooms."""
        label = " ".join(word for word in words(self.call.name) if word not in self.call.args)
        return [Value(value.text, label) for value in self._returned]

    @cached_property
    def _returned(self) -> list[Value]:
        return list(_in_text(self.text) if self._data is None else _in_data(self._data, ""))

    @cached_property
    def _data(self) -> Any:
        try:
            return json.loads(self.text) if self.text.startswith(("{", "[")) else None
        except (ValueError, RecursionError):
            return None


def _in_data(data: Any, label: str) -> Iterator[Value]:
    if isinstance(data, dict):
        for key, inner in data.items():
            yield from _in_data(inner, key)
    elif isinstance(data, list):
        for inner in data:
            yield from _in_data(inner, label)
    elif data is not None:
        yield Value(str(data), label, needs_label=not isinstance(data, str))


def _in_text(text: str) -> Iterator[Value]:
    named = names(text)
    for name in named:
        before, _, after = text.partition(name)
        label = re.split(r"[,;(|\n]|\. ", before)[-1].split()[-2:]
        is_counted = label and label[-1].isdecimal()  # "18 Hosta plants"
        noun = re.match(r" [a-z]+", after) if before.endswith(" the ") else None  # "the Blue crew"
        label += noun[0].split() if noun else []
        yield Value(name, " ".join(after.split()[:1] if is_counted else label))
    for label, word, rest in _LABELLED.findall(text):
        if word not in FILLER and not any(word in name for name in named):
            is_phrase = word.islower() and all(map(stems, rest.split()))
            yield Value(word + rest if is_phrase else word, label, needs_label=True)
