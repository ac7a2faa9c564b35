"""Answers in a result's own words. Left free, the model may retell the question or miscopy."""

import re
from collections.abc import Iterator

from reactgraph.graphs.protocols.guided import english
from reactgraph.graphs.protocols.guided.chain_end import end_of_chain
from reactgraph.graphs.protocols.guided.english import NUMBER, stems
from reactgraph.graphs.protocols.guided.progress import Progress

_ASKS_VALUE = re.compile(
    r"\b(?:what|which|who|whom|where|when|how (?:many|much))\b|^number of", re.I
)
_ASKS_YES_OR_NO = re.compile(
    r"(?:^|[.,:!] )(?:is|are|was|were|does|did|has|have|(?:do|can|could|will|would)(?! you))\b",
    re.I,
)
_LONGEST_QUOTED = 40  # words
_ASKS_MORE = re.compile(
    r"\b(?:and (?:what|which|who|where|when|how|is|are|tell)|why|explain)\b|\?.*\?", re.I
)
_COUNTED = re.compile(rf"({NUMBER.pattern}) ([A-Za-z]+)")
_ROUND = re.compile(r"\d+(?:\.\d\d?)?")


def quotes(progress: Progress) -> list[str]:
    """The possible answers, or none where the question needs more than one value."""
    question = progress.question
    if progress.open_numbers or progress.searched or progress.results[-1].failed:
        return []
    if _ASKS_YES_OR_NO.search(question) or _ASKS_MORE.search(question):
        return []
    if progress.sums:
        return _worked_out(progress)
    if not _ASKS_VALUE.search(question):
        return []
    return _counted(progress) or _from_record(progress)


def _worked_out(progress: Progress) -> list[str]:
    """The calculator's result, with any unit that was spoken of."""
    last, question = progress.results[-1], progress.question
    is_amount = english.ASKS_AMOUNT.search(question) and not english.CHOOSES.search(question)
    if progress.sums != [last] or not (is_amount and _ROUND.fullmatch(last.text)):
        return []
    if len(progress.found) == 1:  # a word problem may take further steps
        return []
    said = " ".join([question, *(result.body for result in progress.found)])
    units = [word for word in re.findall(r"[A-Za-z]+", said) if stems(word)]
    signed = [sign + last.text for sign in "$£€" if sign in said]
    return list(dict.fromkeys([last.text, *signed, *(f"{last.text} {unit}" for unit in units)]))


def _counted(progress: Progress) -> list[str]:
    """The "18 desks" of "It has 86 seats and 18 desks", where desks are asked for."""
    counts = [
        (number, noun)
        for result in progress.found
        for number, noun in _COUNTED.findall(result.body)
        if stems(noun) == progress.focus
    ]
    is_asked = re.search(r"\bhow many\b|^number of", progress.question, re.I)
    is_plain = len(counts) == 1 and " ".join(counts[0]) in progress.results[-1].body
    is_derived = english.REMAINDER.search(progress.question) or english.TOTAL.search(
        progress.question
    )
    return [counts[0][0], " ".join(counts[0])] if is_asked and is_plain and not is_derived else []


def _from_record(progress: Progress) -> list[str]:
    last, line = progress.results[-1], end_of_chain(progress)
    if not line:
        return []
    text = last.body if line == last.line else line.removeprefix(last.heading).partition(": ")[2]
    needs_count = english.ASKS_COUNT.search(progress.question) and not NUMBER.search(text)
    if needs_count or len(text.split()) > _LONGEST_QUOTED:
        return []
    sentences, subject = re.split(r"(?<=\w{4})\. ", text), " ".join(last.arguments)
    runs = [run for sentence in sentences for run in _runs(sentence, subject)]
    return list(dict.fromkeys([*runs, *(run[1:] for run in runs if re.match(r"[$£€]\d", run))]))


def _runs(sentence: str, subject: str) -> Iterator[str]:
    """A run that opens with the record's subject goes on to say something about it."""
    said = list(re.finditer(r"\S*[^\s,;.]", sentence))
    for start, first in enumerate(said):
        is_subject = english.mentions(subject, first[0])
        for final in said[start:]:
            ends_clause = sentence[final.end() :][:1] != " "
            if not final[0].endswith(":") and (ends_clause or not is_subject):
                yield sentence[first.start() : final.end()]
