"""Find what an answer rests on, by the words and numbers that it shares with the observations."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

# A word's stem, a number's value, or two of those in a row.
Term = str | float | tuple[str | float, str | float]

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # \w lacks them
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])"
# Five letters of a word match most of its inflections, in any language.
_TOKEN = re.compile(
    rf"({_LETTER}{{1,5}}){_LETTER}*+"
    r"|((?!0)\d{1,3}(?:[.,'’]\d{3}(?!\d))+|\d{1,15})(?:[.,](\d+))?"
    rf"|([{_UNSPACED}])"
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nt]")
_SENTENCE = re.compile(r"(?<=[^\W\d_]{3}[.!?])\s|(?<=\d[.!?])\s(?=[^\W\da-z])|[\n。！？।]")
# "[source] text", though not a line of a log, a numbered reference or a JSON list.
_PASSAGE = re.compile(r"""\[(?![\d\s.,:TZ+-]*\]|["'{\[])([^\n]+?)\] (.*)""", re.DOTALL)

_TEXT_CHARS, _CALL_CHARS = 1000, 200
_HOLDERS = 50  # a term that more passages hold points to none of them
_ASKED = 0.25  # the worth of a term that the question has too
_ENOUGH = 0.3  # the share of a sentence that a passage must explain


class Source(TypedDict):
    """`source` is a document and a place in it, a URL, or else the call."""

    tool_call_id: str
    source: str
    text: str


class Passage(NamedTuple):
    call_id: str
    source: str
    text: str
    label: str  # empty for a plain result
    given: str  # the call's arguments
    known: int  # how many passages the model had seen when it made the call


def sources_of(answer: str, steps: Sequence[Mapping[str, Any]], question: str = "") -> list[Source]:
    """The passages and results that `answer` rests on, in its order.

    Each sentence takes the passages that explain most of it. The arguments of their calls are
    then explained in the same way, from what was seen before, which follows a chain.
    """
    found = list(passages(steps))
    if not found:
        return []
    asked = _terms(question or found[0].given)
    claims = [_terms(sentence) for sentence in _SENTENCE.split(answer)]
    said = {term: worth for claim in claims for term, worth in claim.items()}
    held = [_terms(f"{each.label}\n{each.text}", each.given, is_evidence=True) for each in found]
    holders: dict[Term, list[int]] = {}
    for number, terms in enumerate(held):
        for term in terms:
            holders.setdefault(term, []).append(number)

    used: dict[int, Mapping[Term, float]] = {}  # with what each was used for
    for claim in claims:
        for number in _explain(claim, asked, holders, len(found), used):
            used.setdefault(number, claim)
    plain = [number for number, each in enumerate(found) if not each.label]
    for number in plain:  # a short result that the answer repeats, though another says the same
        if sum(w for t, w in held[number].items() if t in said) > sum(held[number].values()) / 2:
            used.setdefault(number, said)
    if not used and len(found) - 1 in plain:  # "yes", or an answer in another language
        used = {number: said for number in plain if found[number].known == found[-1].known}

    chain = list(used)
    for number in chain:  # it grows
        if found[number].known:
            given = _terms(found[number].given)
            for earlier in _explain(given, asked, holders, found[number].known, used):
                if earlier not in used:
                    used[earlier] = given
                    chain.append(earlier)
    return [
        Source(
            tool_call_id=each.call_id,
            source=each.source,
            text=each.text if len(each.text) <= _TEXT_CHARS else _excerpt(each.text, used[number]),
        )
        for number in chain
        for each in [found[number]]
    ]


def passages(steps: Sequence[Mapping[str, Any]]) -> Iterator[Passage]:
    """What real tools returned, cut where the tool marked a passage, and each only once."""
    calls: dict[str, tuple[Mapping[str, Any], int]] = {}
    seen: set[tuple[str, str]] = set()
    count = 0
    for step in steps:
        if step["type"] == "action":
            calls[step["id"]] = step["args"], count
        if step["type"] != "observation" or step["status"] != "ok" or step.get("simulated"):
            continue
        args, known = calls.get(step["id"], ({}, count))
        artifact = step["artifact"] if isinstance(step.get("artifact"), Mapping) else {}
        if {"steps", "stop_reason"} <= artifact.keys():
            start = count  # an agent's own words prove nothing, but its observations do
            for inner in passages(artifact["steps"]):
                before = start + inner.known if inner.known else known
                yield inner._replace(call_id=step["id"], known=before)
                count += 1
            continue
        ran, text = step.get("edited") or {"name": step["name"], "args": args}, step["text"]
        written = {
            k: json.dumps(v, ensure_ascii=False, default=str) for k, v in ran["args"].items()
        }
        listed = ", ".join(f"{name}={value}" for name, value in written.items())
        call = f"{ran['name']}({listed[:_CALL_CHARS]}{'…' * (len(listed) > _CALL_CHARS)})"
        if step.get("reused") and any(source == call for source, _ in seen):
            continue
        parts = [each.groups() for each in map(_PASSAGE.match, text.split("\n\n")) if each]
        if artifact.get("type") == "passage":  # a file, with its own blank lines
            parts = [(artifact["source"], text.split(f"[{artifact['source']}] ", 1)[-1])]
        elif sum(len(label + body) for label, body in parts) <= len(text) / 4:
            parts = [("", text)]
        given = "\n".join(written.values())
        for label, body in parts:
            if (key := (label or call, body.strip())) not in seen:
                seen.add(key)
                yield Passage(step["id"], *key, label, given, known)
                count += 1


def _terms(text: str, echoes: str = "", *, is_evidence: bool = False) -> dict[Term, float]:
    """Each term in order, with its worth. Short words are common in every language.

    In evidence, a number also stands for its roundings, and one in `echoes` proves nothing.
    """
    text = _ESCAPE.sub(lambda match: chr(int(match[1] or "a", 16)), text)
    terms: dict[Term, float] = {}
    last: str | float = ""
    for stem, whole, decimals, sign in _TOKEN.findall(
        unicodedata.normalize("NFKC", text).casefold()
    ):
        token: str | float = stem or sign
        if whole:
            token = value = float(re.sub(r"\D", "", whole) + "." + decimals)
            terms[value] = 2 if value > 12 or decimals else 1
            if is_evidence and decimals:
                terms.update({round(value, places): 0 for places in range(3)} | {value: 2})
                terms.setdefault(round(value * 100, 6), 0)
        else:
            terms[token] = (0.1, 0.1, 0.2, 0.6, 1)[len(stem) - 1] if stem else 0.2
        if last != "":
            terms[last, token] = 0.2 + min(terms[last], terms[token], 1) / 2
        last = token
    for term in _terms(echoes) if echoes else ():
        if isinstance(term, float):
            terms.pop(term, None)
    return terms


def _explain(
    claim: Mapping[Term, float],
    asked: Mapping[Term, float],
    holders: Mapping[Term, Sequence[int]],
    known: int,
    used: Mapping[int, object],
) -> list[int]:
    """The few of the first `known` passages that hold most of `claim`, in the claim's order."""
    worth = {term: each * (_ASKED if term in asked else 1) for term, each in claim.items()}
    enough = _ENOUGH * sum(worth.values())
    open_terms = {
        term: numbers
        for term in worth
        if (numbers := [each for each in holders.get(term, ())[:_HOLDERS] if each < known])
    }
    places = {term: place for place, term in enumerate(worth)}
    chosen: dict[int, int] = {}
    while open_terms and len(chosen) < _HOLDERS:
        gains: Counter[int] = Counter()
        for term, numbers in open_terms.items():
            gains.update(dict.fromkeys(numbers, worth[term]))
        # A figure needs a source, however long its sentence is.
        with_figure = {
            number
            for term, numbers in open_terms.items()
            if isinstance(term, float) and term not in asked and worth[term] > 1
            for number in numbers
        }
        able = [each for each in gains if gains[each] >= enough or each in with_figure]
        if not able:
            break
        best = max(able, key=lambda each: (gains[each], each in used, -each))
        taken = [term for term, numbers in open_terms.items() if best in numbers]
        chosen[best] = places[max(taken, key=lambda term: worth[term])]
        for term in taken:
            del open_terms[term]
    return sorted(chosen, key=lambda number: chosen[number])


def _excerpt(text: str, claim: Mapping[Term, float]) -> str:
    """The stretch of a long text that has most of `claim`."""
    start = max(
        range(0, len(text), _TEXT_CHARS // 2),
        key=lambda at: sum(claim.get(term, 0) for term in _terms(text[at : at + _TEXT_CHARS - 80])),
    )
    end = start + _TEXT_CHARS - 80
    # Widen it to whole words, so that no number is cut in two.
    head = re.search(r"[\w.,]*\Z", text[max(start - 39, 0) : start])
    tail = re.match(r"[\w.,]*", text[end : end + 39])
    start, end = start - len(head[0] if head else ""), end + len(tail[0] if tail else "")
    return f"{'…' * (start > 0)}{text[start:end].strip()}{'…' * (end < len(text))}"
