"""Find the numbers, dates, URLs and quotations in an answer, and the source that holds each."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from urllib.parse import unquote

from reactgraph.grounding.figures import (
    SCALE_WORD,
    SCALES,
    Moment,
    Number,
    Reading,
    blank,
    numbers,
    take_moments,
)

# Not NFKC, which would turn 10² into 102.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    **dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" ")),
    ord("−"): ord("-"),
}
_LIST_COMMA = re.compile("(?<![０-９])，|，(?![０-９]{3})")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nt]")
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"`\[\]|\\“”«»、。「」『』【】]+", re.IGNORECASE)
_LIST_ITEM = re.compile(
    r"^[ \t>#*-]{0,12}\(?(\d{1,3})(?:[.)]\**[ \t]+(?=\S)|[、)]|\.(?=[^\W\d]))", re.MULTILINE
)
_REFERENCE = re.compile(
    r"\bstep \d{1,2}\b|(?:(?<=\S)\[\^?\d{1,2}\]|(?<=[\w.])(?<!\bis) \[\d\])(?=[.,\s\[]|$)",
    re.IGNORECASE,
)
_IN_A_NAME = re.compile(r"[A-Za-z_]\Z(?<!USD|EUR|GBP|JPY|CNY|RMB|CHF|VND|TWD)")  # H2O, not USD5
_FOREIGN_DATE = re.compile(r"\b(\d{1,2})\.? (?:de )?[^\W\d]{3,12} (?:de )?(\d{4})\b")
FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`|\A\s*[\[{]\s*[\"{].*", re.DOTALL)
_QUOTATION = re.compile(
    r'(?<!\d)"[^"\n]+"|„[^„“”\n]+[“”]|“[^“”]+”|«[^«»]+»|»[^«»\n]+«|「[^「」]+」|『[^『』]+』'
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))++['’](?!\w)"
)
_OMISSION = re.compile(r"\.{3}|…|\[[^\[\]]*\]")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_RUN = 5  # A quotation is matched by each run of this many words.
_SPELLED = re.split(
    " ",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty",
)


@dataclass(frozen=True)
class Source:
    """`echoes` is what the tool was given: a number in it proves nothing by coming back."""

    text: str
    echoes: str = ""


def find_support(answer: str, sources: Sequence[Source], today: str = "") -> dict[str, int | None]:
    """Map each claim to the position of a source that holds it. `today` comes after the last."""
    index = _Index(sources, today)
    support: dict[str, int | None] = {}
    for _, claim, source in sorted(_claims(_plain(answer), index), key=lambda each: each[0]):
        if support.get(claim) is None:
            support[claim] = source
    return support


def without_code_and_urls(text: str) -> str:
    """A name in single backticks stays: that is how files are often written."""
    return _URL.sub(lambda url: url[0][len(_trim(url[0])) :], FENCED.sub("", text))


def _claims(text: str, index: "_Index") -> Iterator[tuple[int, str, int | None]]:
    for match in _URL.finditer(text):
        url = _trim(match[0])
        yield match.start(), url, index.exact.get(_address(url))
    text = _URL.sub(blank, text)
    for match in _QUOTATION.finditer(_CODE.sub(blank, text)):
        if len(_words(match[0])) > 1:  # one word in quotes is a name or a term
            yield match.start(), match[0].replace("\0", ""), index.quotation(match[0])
    moments, text = take_moments(_without_numbering(text))
    for match, meanings in moments:
        unit = re.match("[月日号號分]?", match.string[match.end() : match.end() + 1])
        written = match[0].rstrip(". ") + (unit[0] if unit else "")
        any_month = [(kind, year, None, day) for kind, year, _, day in meanings]
        yield match.start(), written, _first(map(index.exact.get, meanings + any_month))
    for number in numbers(text):
        if not _IN_A_NAME.search(text[max(number.start - 3, 0) : number.start]):
            yield number.start, number.text, index.number(number)


def _without_numbering(text: str) -> str:
    """A list counts from 1, so the number in "42. That is all." is a claim."""
    expected = {0, 1}

    def drop(match: re.Match[str]) -> str:
        if int(match[1]) not in expected:
            return match[0]
        expected.add(int(match[1]) + 1)
        return blank(match)

    return _REFERENCE.sub(blank, _LIST_ITEM.sub(drop, text))


class _Index:
    """What the sources hold, arranged so that no claim needs a pass over them."""

    def __init__(self, sources: Sequence[Source], today: str) -> None:
        self.exact: dict[str | Moment, int] = {}
        self._values: dict[Decimal, int] = {}
        self._scales: set[int | None] = set()
        self._texts = [_plain(_ESCAPE.sub(_unescape, source.text)) for source in sources]
        self._runs: dict[int, dict[tuple[str, ...], set[int]]] = {}
        for position, source in enumerate(sources):
            self._add(position, self._texts[position], _plain(source.echoes))
        for _, meanings in take_moments(today)[0]:
            self._add_moments(len(sources), meanings)
        self._sorted = sorted(self._values)

    def _add(self, position: int, text: str, echoes: str) -> None:
        for url in map(_trim, _URL.findall(text)):
            for address in (_address(url), _address(url).partition("/")[0]):
                self.exact.setdefault(address, position)
        self._scales.update(SCALES.get(word.lower()) for word in SCALE_WORD.findall(text))
        moments, text = take_moments(_URL.sub(blank, text))
        for day, year in _FOREIGN_DATE.findall(text):  # "5. März 1999": the month is not read
            self.exact.setdefault(("date", int(year), None, int(day)), position)
        values = set()
        for _, meanings in moments:
            self._add_moments(position, meanings)
            values |= {Decimal(part) for part in meanings[0][1:] if part}
        for number in numbers(text):
            values |= _values(number)
            if not number.readings:
                self.exact.setdefault(number.text, position)
        words = set(_words(text))
        values |= {Decimal(value) for value, word in enumerate(_SPELLED) if word in words}
        echoed = {abs(value) for number in numbers(echoes) for value in _values(number)}
        for value in values:
            if abs(value) not in echoed:
                self._values.setdefault(value, position)
                self._values.setdefault(abs(value), position)  # -5 supports "fell by 5"

    def _add_moments(self, position: int, meanings: list[Moment]) -> None:
        for kind, first, second, third in meanings:
            self.exact.setdefault((kind, first, second, third), position)
            if kind == "date":
                for year, day in ((first, None), (None, third), (None, None)):
                    self.exact.setdefault((kind, year, second, day), position)
                if first:
                    self.exact.setdefault(str(first), position)
            elif first:  # "2:30 in the afternoon"
                self.exact.setdefault((kind, first % 12, second, None), position)

    def number(self, number: Number) -> int | None:
        # A calculator's 5.5 supports "5.5 million" when the sources speak of millions.
        in_scale = number.scale is not None and number.scale in self._scales
        source = _first(map(self._near, number.readings + (number.bare if in_scale else [])))
        if source is None and number.parts and all(p in self._values for p in number.parts):
            return self._values[number.parts[0]]
        return self.exact.get(number.text) if source is None else source

    def _near(self, reading: Reading) -> int | None:
        if reading.value in self._values:
            return self._values[reading.value]
        at = bisect_left(self._sorted, reading.value)
        return _first(
            self._values[value]
            for value in self._sorted[max(at - 1, 0) : at + 1]
            if abs(value - reading.value) <= reading.slack
        )

    def quotation(self, text: str) -> int | None:
        holders = set(range(len(self._texts)))
        for words in filter(None, map(_words, _OMISSION.split(text))):
            size = min(len(words), _RUN)
            if size not in self._runs:
                self._runs[size] = {}
                for position, source in enumerate(self._texts):
                    for run in _runs(_words(source), size):
                        self._runs[size].setdefault(run, set()).add(position)
            for run in _runs(words, size):
                holders &= self._runs[size].get(run, set())
        return min(holders, default=None)


def _first(sources: Iterable[int | None]) -> int | None:
    return next((source for source in sources if source is not None), None)


def _values(number: Number) -> set[Decimal]:
    return {*(reading.value for reading in number.readings), *number.parts}


def _plain(text: str) -> str:
    return _LIST_COMMA.sub("、", unicodedata.normalize("NFC", text)).translate(_PLAIN)


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else "\n"


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: list[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[offset:] for offset in range(size)), strict=False)


def _trim(url: str) -> str:
    """Drop what belongs to the sentence: punctuation, a link's bracket, words with no space."""
    url = re.split(r"(?<=[A-Za-z0-9])[\u3040-\u9fff]", url, maxsplit=1)[0]
    depth = 0
    for position, character in enumerate(url):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            url = url[:position]
            break
    return url.rstrip(".,;:!?'’*}")


def _address(url: str) -> str:
    bare = re.sub(r"^(?:https?://)?(?:www\.)?", "", url.partition("#")[0], flags=re.IGNORECASE)
    host, _, path = bare.partition("/")
    return f"{host.lower()}/{unquote(path)}".rstrip("/")
