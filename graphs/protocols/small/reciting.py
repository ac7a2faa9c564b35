"""Find what a reply has taken from a learned example, in place of looking it up."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from langchain_core.messages import BaseMessage

from reactgraph.grounding.arguments import is_held
from reactgraph.grounding.claims import Source, find_support

_JSON_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"(\s*:)?')
_PHRASE = re.compile(r"[^\W\d_]+(?: [^\W\d_]+)*")
_VALUE_CHARS = range(2, 81)


def recited(answer: str, learned: Sequence[BaseMessage], known: Sequence[Source]) -> list[str]:
    """The figures and names in `answer` that an example's result holds, and nothing in `known`."""
    shown = [Source(message.text) for message in learned if message.type == "tool"]
    if not shown:
        return []
    support = find_support(answer, shown)
    unfounded = {claim for claim, at in find_support(answer, known).items() if at is None}
    # Not a single digit, which may be a count.
    figures = [c for c, at in support.items() if at is not None and c in unfounded and len(c) > 1]
    names = dict.fromkeys(name for source in shown for name in _names(source.text))
    used = (name for name in names if name in answer and is_held(name, [Source(answer)]))
    return [*figures, *(name for name in used if not is_held(name, known))]


def _names(result: str) -> Iterator[str]:
    """A record's values, and capitalised words in a row. In lower case, any reply may share one."""
    for match in _JSON_VALUE.finditer(result):
        with suppress(ValueError):
            value = "" if match[1] else json.loads(match[0])
            if len(value) in _VALUE_CHARS and not value.islower() and _PHRASE.search(value):
                yield value
    for phrase in _PHRASE.findall(result):
        for is_capitalised, words in groupby(phrase.split(), str.istitle):
            if is_capitalised and " " in (name := " ".join(words)):
                yield name
