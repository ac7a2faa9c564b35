"""Two things that a question sets side by side, to compare them or to add them up."""

import re
from itertools import pairwise, takewhile

from reactgraph.graphs.protocols.guided.english import SPELLED, TOTAL, names, stems

_ARTICLES = rf"(?:(?:the|an?|one|of|for|more|\d+ \w+ of|{SPELLED.pattern}|\d+(?= [a-z])) )*"
_CONTRAST = r",? (?:or|versus|vs\.?|instead of|compared (?:to|with))|(?: \w+){0,3}? than"
_ADDITION = r",? (?:and|plus)|,(?= [\w -]{1,30},? (?:and|or) )"
_SETS_SIDE_BY_SIDE = re.compile(
    r"\b(?:and|or|than|plus|versus|exceeds?|compared?|instead|after|before|apart)\b", re.I
)


def has_two_sides(question: str) -> bool:
    return bool(_SETS_SIDE_BY_SIDE.search(question))


def route_legs(question: str) -> list[tuple[str, str]]:
    start = re.search(r"\bfrom ", question, re.I)
    route = question[start.start() :] if start else ""
    is_route = re.search(r" then (?:\w+ ){0,2}to\b", route)
    return list(pairwise(names(route))) if is_route else []


def paired_with(name: str, text: str, topics: set[str]) -> list[str]:
    """What stands beside a name in "apples and pears", which no capital letter gives away."""
    is_proper = (
        name != name.lower()
        and name in text
        and not text.startswith(name)
        and not TOTAL.search(text)
    )
    link = rf"(?:{_CONTRAST if is_proper else f'{_CONTRAST}|{_ADDITION}'}) {_ARTICLES}"
    noun = r"(?: [a-z]+(?=,? (?:and|or|plus) ))?"  # the "honey" of "clover honey or lime"
    size = len(name.split()) + name.islower()

    def opening(phrase: list[str]) -> list[str]:
        telling = list(takewhile(lambda word: stems(word) or word.isdigit(), phrase[:size]))
        while len(telling) > 1 and stems(telling[-1]) & topics:
            telling.pop()
        return telling if stems(" ".join(telling)) - topics or name.isdigit() else []

    own = rf"\b{re.escape(name)}(?:e?s)?\b"
    after = re.findall(rf"{own}{noun}{link}([\w -]+)", text, re.I)
    # What comes before "than" is seldom the thing compared.
    close = (
        rf",? (?:or|versus|instead of|rather than{'' if is_proper else '|and|plus'}) {_ARTICLES}"
    )
    before = re.findall(rf"(?<![\w-])((?:[\w-]+ ){{0,3}}?[\w-]+){close}{own}", text, re.I)
    others = [" ".join(opening(phrase.split())) for phrase in after]
    others += [" ".join(opening(phrase.split()[::-1])[::-1]) for phrase in before]
    others = [re.sub(r"^\d+ ", "", other) for other in others]
    return [other for other in others if other and other.isdigit() == name.isdigit()]
