"""Tell if a reply has taken a value from a learned example, in place of looking it up."""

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


def is_recited(answer: str, learned: Sequence[BaseMessage], known: Sequence[Source]) -> bool:
    """Whether it has a figure or a name that an example's result holds, and nothing in `known`."""
    shown = [Source(message.text) for message in learned if message.type == "tool"]
    if not shown:
        return False
    unfounded = {claim for claim, at in find_support(answer, known).items() if at is None}
    copied = {claim for claim, at in find_support(answer, shown).items() if at is not None}
    names = {name for source in shown for name in _names(source.text) if name in answer}
    return bool(unfounded & copied) or any(
        is_held(name, [Source(answer)]) and not is_held(name, known) for name in names
    )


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
