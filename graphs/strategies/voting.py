"""Count the votes among answers that are worded differently."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

_NUMBER = re.compile(r"(?<![a-z\d.])-?\d+(?:,\d{3})*(?:\.\d+)?")
_WORD = re.compile(r"[^\W\d]+[+#]*")
_FILLER = {"a", "an", "the", "it", "is", "are", "answer", "so"}
# Words that change what a number means, so "3" does not agree with "3 million" or "not 3".
_DECISIVE = {"no", "not", "never", "t", "hundred", "thousand", "million", "billion", "trillion"}


class _Ballot(NamedTuple):
    numbers: tuple[Decimal, ...]
    words: tuple[str, ...]

    def supports(self, other: "_Ballot") -> bool:
        """ "18" supports "She makes 18 dollars"; "Alice, by 3" does not support "Bob, by 3"."""
        if not self.numbers or self.numbers != other.numbers:
            return self == other
        extra = set(other.words) - set(self.words)
        return set(self.words) <= set(other.words) and not extra & _DECISIVE


def _ballot(answer: str) -> _Ballot:
    text = unicodedata.normalize("NFKC", answer).casefold()
    if "=" in text and _NUMBER.search(result := text.rpartition("=")[2]):
        text = result
    numbers = tuple(Decimal(number.replace(",", "")) for number in _NUMBER.findall(text))
    words = _WORD.findall(text)
    telling = tuple(word for word in words if word not in _FILLER)
    return _Ballot(numbers, telling if telling or numbers else tuple(words or [text.strip()]))


def majority(answers: Sequence[str]) -> tuple[int, int]:
    """The position of the answer with the most support, and its votes.

    A tie goes to the answer whose numbers most others share, and then to the first.
    """
    ballots = [_ballot(answer) for answer in answers]
    votes = [sum(other.supports(ballot) for other in ballots) for ballot in ballots]
    numbers = Counter(ballot.numbers for ballot in ballots if ballot.numbers)
    winner = max(range(len(votes)), key=lambda at: (votes[at], numbers[ballots[at].numbers] or 1))
    return winner, votes[winner]
