"""Find what an answer rests on, by the words and numbers that it shares with the observations."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict
from urllib.parse import unquote

# A word's stem, a number's value, or two of those in a row.
Term = str | float | tuple[str | float, str | float]
Terms = Mapping[Term, float]  # each with its worth

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # \w lacks them
_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[{_MARKS}])"
# Five letters of a word match most of its inflections, in any language.
_TOKEN = re.compile(
    rf"({_LETTER}{{1,5}}){_LETTER}*+"
    r"|((?!0)\d{1,3}(?:[.,'’]\d{3}(?!\d))+|\d{1,15})(?:[.,](\d+))?"
    rf"|([{UNSPACED}])"
)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nt]")
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[^\W\d]\.)(?<!\b[A-Z][a-z]\.)\s(?![a-z])|[\n。！？।]")
# "[source] text", though not a line of a log, a numbered reference or a JSON list.
_PASSAGE = re.compile(r"""\[(?![\d\s.,:TZ+-]*\]|["'{\[]|\w+=)([^\n]+?)\] (.*)""", re.DOTALL)

_TEXT_CHARS, _SHORT_CHARS, _CALL_CHARS = 1000, 300, 200
_WORTH_BY_LENGTH = (0.2, 0.1, 0.1, 0.2, 0.6, 1.0)  # the first is for a script with no spaces
_HOLDERS = 50  # of the passages that hold a common term, only the first are weighed
_ASKED = 0.25  # the worth of a term that the question has too
_BARE_TERMS = 3  # two words, such as "yes": too few to tell what they rest on
_LEADS = 2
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
    asked = terms_of(question or found[0].given)
    claims = [terms_of(sentence) for sentence in SENTENCE_END.split(answer)]
    said = {term: worth for claim in claims for term, worth in claim.items()}
    held = [terms_of(f"{each.label}\n{each.text}", each.given, is_evidence=True) for each in found]
    holders: dict[Term, list[int]] = {}
    for number, terms in enumerate(held):
        for term in terms:
            holders.setdefault(term, []).append(number)

    # Of passages that say the same, the one nearest to the question is meant.
    nearness = [math.fsum(asked[term] for term in asked.keys() & terms.keys()) for terms in held]

    used: dict[int, Terms] = {}  # with what each was used for
    for claim in claims:
        for number in _explain(claim, asked, holders, nearness):
            used.setdefault(number, claim)
    plain = [number for number, each in enumerate(found) if not each.label]
    explained = {term for number in used for term in held[number]}
    for number in plain:  # A short result was asked for with an aim, so a word of it is enough.
        shared = {term: worth for term, worth in held[number].items() if term in said}
        is_repeated = sum(shared.values()) > sum(held[number].values()) / 2
        adds = any(w > 0.5 and t not in explained and t not in asked for t, w in shared.items())
        if is_repeated or (adds and len(found[number].text) <= _SHORT_CHARS):
            used.setdefault(number, said)
    if not used and len(found) - 1 in plain:  # "yes", or an answer in another language
        used = {number: said for number in plain if found[number].known == found[-1].known}
    is_unused = any(each.label and number not in used for number, each in enumerate(found))
    if is_unused and (used or len(said) <= _BARE_TERMS):
        used |= dict.fromkeys(_leads(found, held, list(used), asked, said), asked)

    chain = list(used)
    for number in chain:  # it grows
        if found[number].known:
            given = {t: w for t, w in terms_of(found[number].given).items() if t not in asked}
            for earlier in _explain(given, asked, holders, nearness[: found[number].known]):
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
        if not isinstance(step, Mapping) or "type" not in step:
            continue  # in some other tool's artifact
        if step["type"] == "action":
            calls[step["id"]] = step["args"], count
        if step["type"] != "observation" or step["status"] != "ok" or step.get("simulated"):
            continue
        args, known = calls.get(step["id"], ({}, count))
        artifact = step["artifact"] if isinstance(step.get("artifact"), Mapping) else {}
        if "stop_reason" in artifact and isinstance(artifact.get("steps"), list):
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
        if (
            artifact.get("type") == "passage" and "source" in artifact
        ):  # a file, with its own blank lines
            parts = [(artifact["source"], text.split(f"[{artifact['source']}] ", 1)[-1])]
        elif sum(len(label + body) for label, body in parts) <= len(text) / 4:
            parts = [("", text)]
        given = "\n".join(written.values())
        for label, body in parts:
            if (key := (label or call, body.strip())) not in seen:
                seen.add(key)
                yield Passage(step["id"], *key, label, given, known)
                count += 1


def terms_of(text: str, echoes: str = "", *, is_evidence: bool = False) -> dict[Term, float]:
    """Each term in order, with its worth. Short words are common in every language.

    In evidence, a number also stands for its roundings, and one in `echoes` proves nothing.
    """
    text = _ESCAPE.sub(lambda match: chr(int(match[1] or "a", 16)), text)
    text = unicodedata.normalize("NFKC", text).casefold()
    terms: dict[Term, float] = {}
    last: str | float = ""
    last_worth = 0.0
    for stem, whole, decimals, sign in _TOKEN.findall(text):
        token: str | float = stem or sign
        worth = _WORTH_BY_LENGTH[len(stem)]
        if whole:
            token = value = float(re.sub(r"\D", "", whole) + "." + decimals)
            worth = 2 if value > 12 or decimals else 1
            if is_evidence and decimals:
                for rounded in (
                    *(round(value, places) for places in range(3)),
                    round(value * 100, 6),
                ):
                    terms.setdefault(rounded, 0)
        terms[token] = worth
        if last_worth:
            terms[last, token] = 0.2 + min(last_worth, worth, 1) / 2
        last, last_worth = token, worth
    for term in terms_of(echoes) if echoes else ():
        if isinstance(term, float):
            terms.pop(term, None)
    return terms


def _explain(
    claim: Terms,
    asked: Terms,
    holders: Mapping[Term, Sequence[int]],
    nearness: Sequence[float],
) -> list[int]:
    """The few passages that hold most of `claim`, in its order. `nearness` has one for each."""
    known = len(nearness)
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
        best = max(able, key=lambda each: (gains[each], nearness[each], -each))
        taken = [term for term, numbers in open_terms.items() if best in numbers]
        chosen[best] = places[max(taken, key=lambda term: worth[term])]
        for term in taken:
            del open_terms[term]
    return sorted(chosen, key=lambda number: chosen[number])


def _leads(
    found: Sequence[Passage],
    held: Sequence[Terms],
    used: Sequence[int],
    asked: Terms,
    said: Terms,
) -> list[int]:
    """The passages that lead from the question to those that were used, or to a bare "yes".

    One holds a part of the question that they lack. Less of it will do if the question or the
    answer names the passage's title, or if it and a used passage name one another's.
    """
    titles = [_title(each.label) for each in found]
    taken = list(used)
    for _ in range(_LEADS):
        lacking = {t: w for t, w in asked.items() if not any(t in held[each] for each in taken)}
        total, scores = sum(asked.values()) or 1, {}
        labels, nearest = {"", *(found[each].label for each in taken)}, taken[:_HOLDERS]
        for number, (title, terms) in enumerate(zip(titles, held, strict=True)):
            if found[number].label not in labels:
                is_named = _names(asked, title) or _names(said, title)
                is_linked = any(_names(held[n], title) or _names(terms, titles[n]) for n in nearest)
                scores[number] = overlap(lacking, terms) / total + is_named / 4 + is_linked / 5
        if max(scores.values(), default=0) >= _ENOUGH:
            taken.append(max(scores, key=lambda each: scores[each]))
    return taken[len(used) :]


def _title(label: str) -> Terms:
    """A passage's heading, or else the last part of its path or URL. A position is no title."""
    name, _, place = label.partition(": ")
    title = place or re.sub(r"[#?].*|\.\w+$", "", unquote(name)).rpartition("/")[2]
    return terms_of(re.sub(r"[ _]\(.*|, .*|^[a-z]+ \d[\d-]*\b.*", "", title))


def _names(text: Terms, title: Terms) -> bool:
    return overlap(title, text) > 0.7 * sum(title.values())


def overlap(part: Terms, whole: Terms) -> float:
    """The worth of the terms of `part` that `whole` has."""
    return math.fsum(part[term] for term in part.keys() & whole.keys())


def _excerpt(text: str, claim: Terms) -> str:
    """The stretch of a long text that has most of `claim`."""
    start = max(
        range(0, len(text), _TEXT_CHARS // 2),
        key=lambda at: overlap(claim, terms_of(text[at : at + _TEXT_CHARS - 80])),
    )
    end = start + _TEXT_CHARS - 80
    # Widen it to whole words, so that no number is cut in two.
    head = re.search(r"[\w.,]*\Z", text[max(start - 39, 0) : start])
    tail = re.match(r"[\w.,]*", text[end : end + 39])
    start, end = start - len(head[0] if head else ""), end + len(tail[0] if tail else "")
    return f"{'…' * (start > 0)}{text[start:end].strip()}{'…' * (end < len(text))}"
