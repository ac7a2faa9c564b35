"""Find the files that a text cites, and check that each was read and says what is claimed."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reactgraph.grounding.claims import Source, find_support, without_code_and_urls
from reactgraph.grounding.sources import SENTENCE_END, UNSPACED, Passage, Terms, overlap, terms_of

_SPACED = rf"(?:(?![{UNSPACED}])[\w./@-])"
_FILE = re.compile(
    rf"(?:(?<![{UNSPACED}])[{UNSPACED}]++|(?<!{_SPACED}){_SPACED}{{1,255}}?)"
    r"\.(?:md|markdown|rst|txt|pdf|docx?|odt|rtf|xlsx?|ods|pptx?|[ct]sv|jsonl?|html?|eml|parquet"
    r"|sqlite|db)(?![A-Za-z0-9_]|\.[a-z])",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"[\[【(（][^\[\]【】()（）\n]{1,300}+[\]】)）]")
_AFTER_THE_STOP = re.compile(rf"([.!?。！？])((?: ?{_BRACKETS.pattern})++)")
_HEADING = re.compile(r"(?:[^:：]{1,24}[:：]|\d{1,2}\.)?\W*+")  # "Source:", a bullet, or nothing
_PLACE = re.compile(r"\W*+|[:,].*")  # what may follow the name in such a line
_FILES_A_RESULT = 20  # one that names more is a listing


class _Document(NamedTuple):
    text: str
    terms: Terms


class _Statement(NamedTuple):
    text: str
    files: list[str]
    # The opening bracket of each file that is set apart as a citation; "" on a line of its own.
    brackets: dict[str, str]


def files_in(text: str) -> list[str]:
    """The names of the documents in a text."""
    return list(dict.fromkeys(_FILE.findall(unicodedata.normalize("NFC", text))))


def is_same_file(one: str, other: str) -> bool:
    """Either may have more folders before it, or words in a script that has no spaces."""
    short, long = sorted((one.casefold().lstrip("./"), other.casefold().lstrip("./")), key=len)
    joint = long[-len(short) - 1 :][:2]
    return short == long or (
        long.endswith(short) and (joint[0] == "/" or bool(re.search(f"[{UNSPACED}]", joint)))
    )


def check_citations(text: str, found: Sequence[Passage], known: str) -> dict[str, str | None]:
    """Map each cited file to what is wrong with the citation, or to None.

    `known` is all that the model was told. A name in square brackets is always a citation. One
    in a sentence may be a mere suggestion, and counts only if that sentence repeats a document.
    """
    if not (statements := _statements(text)):
        return {}
    documents = _documents(found)
    read = {name for each in found for name in files_in(each.label)[:1]}
    mentioned = [*documents, *files_in(known)]
    faults: dict[str, str | None] = {}
    for statement, names, brackets in statements:
        cited = {each for each in documents if any(is_same_file(each, name) for name in names)}
        better = _better_document(statement, cited, documents)
        for name in names:
            is_square, fault = brackets.get(name) in ("[", "【"), None
            if not any(is_same_file(name, each) for each in mentioned):
                if not (is_square or better or (read and name in brackets)):
                    continue
                fault = "no tool returned such a file"
            elif better and (is_square or any(is_same_file(name, each) for each in read)):
                fault = f"what it is cited for is in {better}"
            faults[name] = faults.get(name) or fault
    return faults


def _statements(text: str) -> list[_Statement]:
    """The sentences that name files. A line of citations alone is for all that came before it."""
    statements: list[_Statement] = []
    uncited: list[str] = []
    for sentence in SENTENCE_END.split(_AFTER_THE_STOP.sub(r"\2\1", without_code_and_urls(text))):
        if not (names := files_in(sentence)):
            uncited += [] if _HEADING.fullmatch(sentence) else [sentence]
            continue
        brackets = {
            name: each[0] for each in _BRACKETS.findall(sentence) for name in files_in(each)
        }
        words = _BRACKETS.sub(lambda each: "" if _FILE.search(each[0]) else each[0], sentence)
        before, *after = _FILE.split(words)
        words = " ".join([before, *after])
        if _HEADING.fullmatch(before) and _PLACE.fullmatch(after[-1]):
            brackets, words = dict.fromkeys(names, "") | brackets, "\n".join([*uncited, *after])
            if statements and not uncited:
                last = statements.pop()
                words, names, brackets = (
                    last.text + words,
                    last.files + names,
                    last.brackets | brackets,
                )
        statements.append(_Statement(words, names, brackets))
        uncited = []
    return statements


def _documents(found: Sequence[Passage]) -> dict[str, _Document]:
    """The text seen of each file. A plain result belongs to each file that it or its call names."""
    texts: dict[str, list[str]] = {}
    for each in found:
        whole = f"{each.label}\n{each.text}" if each.label else f"{each.given}\n{each.text}"
        for name in files_in(each.label)[:1] if each.label else files_in(whole)[:_FILES_A_RESULT]:
            texts.setdefault(name, []).append(whole)
    joined = {name: "\n".join(parts) for name, parts in texts.items()}
    return {name: _Document(text, terms_of(text)) for name, text in joined.items()}


def _better_document(
    statement: str, cited: set[str], documents: Mapping[str, _Document]
) -> str | None:
    """A file that holds a figure or much of `statement` which the cited ones lack.

    None if those add something of their own, as when a sentence draws on two files.
    """
    said = terms_of(statement)
    others = {name: each.terms for name, each in documents.items() if name not in cited}
    if not said or not others:
        return None
    own = {term: said[term] for term in said if any(term in documents[n].terms for n in cited)}
    best = max(others, key=lambda name: overlap(said, others[name]))
    both = overlap(own, others[best])
    total = sum(said.values())
    if sum(own.values()) - both > total / 5:
        return None
    gained = {term: said[term] for term in said if term in others[best] and term not in own}
    if sum(gained.values()) > total / 2:
        return best
    if not any(isinstance(term, float) for term in gained):
        return None
    # The cited file may have the figure in another form, such as "four" or "1.2 million".
    texts = [Source(documents[name].text) for name in (*cited, best)]
    return best if len(cited) in find_support(statement, texts).values() else None
