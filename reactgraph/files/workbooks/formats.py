"""A stored number as its cell's format shows it, but never rounded."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import lru_cache, partial

from reactgraph.files.cells import Amount, StoredNumber, duration

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)
_DIGITS = ("0", "#", "?", "general")
_SIGNS = " \xa0\u202f()+-−"
_DAY = 86_400
# Formats that a file names only by number, and that are dates in East Asia and Thailand.
LOCAL_DATES = dict.fromkeys((*range(27, 37), *range(50, 59), *range(71, 82)), "yyyy-mm-dd")

Shower = Callable[[float], str]


@lru_cache(maxsize=1000)
def shower(code: str, is_1904: bool) -> Shower:
    """What writes a number under one of Excel's format codes."""
    tokens = _TOKEN.findall(code)
    if ";" in tokens:  # Later sections are for negative numbers and zero.
        tokens = tokens[: tokens.index(";")]
    lower = [token.lower() for token in tokens]
    if any(map(_ELAPSED.fullmatch, tokens)):
        return lambda days: duration(days * _DAY)
    if "s" in lower and not {"h", "d", "y"} & {*lower}:  # mm:ss, as of a lap or a song
        return lambda days: duration(days * _DAY) if days < 1 else _moment(days, is_1904)
    if {"y", "m", "d", "h"} & {*lower}:
        return partial(_moment, is_1904=is_1904)
    if "%" in tokens:
        return percentage
    places = [at for at, token in enumerate(lower) if token in _DIGITS]
    if not places:
        return number
    digits, after = "".join(tokens[places[0] : places[-1] + 1]), tokens[places[-1] + 1 :]
    before = _literal(tokens[: places[0]])
    if len(digits) > 1 and not digits.strip("0") and not (before + _literal(after)).strip():
        return lambda value: code_of(value, len(digits))
    # A comma after the digits shows thousands, so the "k" after it is not the stored number's.
    unit = "" if after[:1] == [","] else _literal(after)
    return partial(amount, before=before, after=unit, decimals=digits.partition(".")[2].count("0"))


def _literal(tokens: list[str]) -> str:
    def shown(token: str) -> str:
        if token.startswith("["):  # [$€-407] is a currency, and [Red] a colour.
            return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
        return "" if token[0] in "_*." else token.strip('"').removeprefix("\\")

    return "".join(map(shown, tokens))


def number(value: float) -> StoredNumber:
    """Excel keeps 15 digits; what follows them is noise from binary fractions."""
    return StoredNumber(value if isinstance(value, int) else f"{value + 0.0:.15g}")


def percentage(value: float) -> StoredNumber:
    return StoredNumber(f"{value * 100:.15g}%")


def code_of(value: float, width: int) -> str:
    """A whole number with its leading zeros, such as a zip code."""
    return number(value) if value % 1 else str(int(value)).zfill(width)


def amount(value: float, before: str, after: str, decimals: int) -> StoredNumber:
    before, after, plain = before.lstrip(_SIGNS), after.rstrip(_SIGNS), number(value)
    if not (before or after):
        return plain
    padded = f"{value:.{decimals}f}"
    digits = padded if float(padded) == float(plain) else plain
    shown = f"{'-' * (value < 0)}{before}{digits.lstrip('-')}{after}".replace("\xa0", " ")
    return Amount.of(shown, str(digits), f"{before}{after}".strip(_SIGNS))


def moment_text(moment: datetime) -> str:
    return moment.date().isoformat() if moment.time() == time() else str(moment)


def _epoch(is_1904: bool) -> datetime:
    return datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)


def days_of(written: str, is_1904: bool) -> float:
    """The stored number of a date or time that is written in ISO's way, as Strict files do."""
    epoch = _epoch(is_1904)
    whole = written if "-" in written[:5] else f"{epoch.date()}T{written.removeprefix('T')}"
    return (datetime.fromisoformat(whole).replace(tzinfo=None) - epoch) / timedelta(1)


def _moment(days: float, is_1904: bool) -> str:
    try:
        moment = _epoch(is_1904) + timedelta(milliseconds=round(days * _DAY * 1000))
    except OverflowError:
        return number(days)
    if 0 <= days < 1:
        return str(moment.time())
    # Excel counts a 29 February 1900, which never was.
    return moment_text(moment + timedelta(0 < days < 60 and not is_1904))
