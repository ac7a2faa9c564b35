"""Find the identifiers, addresses and numbers in a call's arguments that no source holds."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from reactgraph.grounding.claims import Source, find_support
from reactgraph.grounding.figures import take_moments

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_URL = re.compile(r"https?://\S+")
_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w#./:-]+|\+?\d[\d-]{5,}", re.ASCII)
_ARITHMETIC = re.compile(r"[\d\s.,()%^*/+-]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:[\d:.+Z-]+)?)?")
# How programs name a parameter that holds an identifier: id, userIds, order_no, email.
_ID_PARAMETER = re.compile(
    r"(?:^|_)(?i:ids?|uuid|no|number|e_?mail(?:_address)?|url)$|[a-z](?:Ids?|IDs?|Number|Email|Url)$"
)
# What a model writes in place of a value that it lacks: customer_email, <address>, {name}.
_PLACEHOLDER = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+|[<\[{]+[A-Za-z][A-Za-z _]*[>\]}]+")
# People write small counts as words, and no language's words are read here.
_LARGEST_COUNT = 12
_CONVERSION_FACTORS = {24, 60, 100, 365, 1000}


class Value(NamedTuple):
    text: str
    is_identifier: bool
    in_formula: bool = False
    may_be_words: bool = False  # "in progress" holds in_progress


def invented_values(args: Mapping[str, Any], sources: Sequence[Source]) -> list[Value]:
    """Dates, times and free text are not checked, except for the email addresses in a text."""
    values = list(dict.fromkeys(_values("", args)))
    amounts = "; ".join(value.text for value in values if not value.is_identifier)
    support = find_support(amounts, sources) if amounts else {}

    def is_given(value: Value) -> bool:
        if not value.is_identifier:
            return support.get(value.text, 0) is not None
        if args.get(value.text) == value.text:  # the schema holds a parameter's own name
            return False
        spellings = {value.text, value.text.replace("_", " ") if value.may_be_words else value.text}
        return any(is_held(each, sources) for each in spellings)

    return [value for value in values if not is_given(value)]


def _values(name: str, value: Any) -> Iterator[Value]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _values(str(key), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _values(name, inner)
    elif value is not None and not isinstance(value, bool):
        text = str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()
        yield from _values_in(name, text, is_number=not isinstance(value, str))


def _values_in(name: str, text: str, *, is_number: bool) -> Iterator[Value]:
    if not text or _ISO_DATE.fullmatch(text) or not take_moments(text)[1].strip("\0"):
        return
    is_code = not is_number and (_URL.fullmatch(text) or _CODE.fullmatch(text))
    if is_code or _ID_PARAMETER.search(name):
        yield Value(text, is_identifier=True)
    elif _PLACEHOLDER.fullmatch(text):
        yield Value(text, is_identifier=True, may_be_words=True)
    elif _ARITHMETIC.fullmatch(text):
        numbers = _NUMBER.findall(text)
        for number in numbers:
            is_count = number.isdigit() and float(number) <= _LARGEST_COUNT
            if not is_count and not (len(numbers) > 1 and float(number) in _CONVERSION_FACTORS):
                yield Value(number, is_identifier=False, in_formula=len(numbers) > 1)
    else:
        yield from (Value(address, is_identifier=True) for address in _EMAIL.findall(text))


def is_held(identifier: str, sources: Sequence[Source]) -> bool:
    """Whether a source has it whole, in any letter case, and not merely as an echo."""
    pattern = _pattern(re.sub(r"^https?://", "", _folded(identifier)))
    return any(
        pattern.search(_folded(source.text)) and not pattern.search(_folded(source.echoes))
        for source in sources
    )


def _pattern(identifier: str) -> re.Pattern[str]:
    """A code may be written with other separators: "ab 12" holds "AB-12"."""
    is_code = _CODE.fullmatch(identifier)
    parts = re.findall(r"\d+|[a-z]+", identifier) if is_code else [identifier]
    before = r"(?<!\d)" if parts[0][:1].isdigit() else "(?<![a-z])"
    after = r"(?!\d)" if parts[-1][-1:].isdigit() else "(?![a-z])"
    return re.compile(before + r"[\W_]{0,3}".join(map(re.escape, parts)) + after)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
