"""Read the numbers, dates and times in a text, in the ways that people write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

# ("date", year, month, day), where a part may be None, or ("time", hour, minute, None).
Moment = tuple[str, int | None, int | None, int | None]

SCALES = {
    word: exponent
    for exponent, words in {
        3: "thousand 千 nghìn ngàn",
        4: "万 萬",
        6: "million mn 百万 百萬 triệu",
        7: "千万 千萬",
        8: "亿 億",
        9: "billion bn tỷ tỉ",
        12: "trillion 兆 万亿 萬億",
    }.items()
    for word in words.split()
}
_LETTER_SCALES = {"k": 3, "m": 6, "b": 9}  # or kelvin, metres and bytes
_SCALE = "|".join(sorted(SCALES, key=len, reverse=True))
SCALE_WORD = re.compile(rf"(?<![a-z])(?:{_SCALE})(?=s?(?![a-z]))", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?P<minus>(?<![a-z\d)%-])-[$€£¥]?)?"
    r"(?P<digits>(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+|['’ ]\d{3}(?!\d))*)"
    r"(?:e(?P<power>[+-]?\d{1,3})(?!\d)| ?[×x*] ?10\^(?P<tens>-?\d{1,3})(?!\d))?"
    r"(?:(?P<myriads>[兆億亿万萬](?:\d{1,4}[億亿万萬千]){0,3}\d{1,4}[億亿万萬千]?(?![\d.]\d))"
    rf"| ?(?P<scale>{_SCALE})(?![a-z米克瓦])|(?P<letter>[kmb])\b"
    r"| ?(?P<percent>%|per ?cent\b|phần trăm|パーセント))?",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?:about|around|roughly|approx\S*|nearly|almost|over|[~≈]|[约約][为為有]?|およそ|khoảng|gần)\W{0,3}$",
    re.IGNORECASE,
)
_WRITTEN = (  # a pattern, and the decimal mark that it implies
    (re.compile(r"\d*(?:\.\d+)?"), "."),
    (re.compile(r"[1-9]\d{0,2}(?:(?:[,'’ ]\d{3})+|(?:,\d\d)+,\d{3})(?:\.\d+)?"), "."),
    (re.compile(r"[1-9]\d{0,2}(?:[.'’ ]\d{3})+(?:,\d+)?"), ","),
    (re.compile(r"(?![1-9]\d{0,2},\d\d0$)\d+,\d+"), ","),  # "1,200" is never 1.2
)
_MAX_DIGITS = 400

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"\b(?P<m>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|(?-i:May)|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY, _YEAR = r"(?P<d>3[01]|[12]\d|0?[1-9])", r"(?P<y>[12]\d{3})"
_MONTH_NUMBER, _ORDINAL = r"(?P<m>1[0-2]|0?[1-9])", "(?:st|nd|rd|th)?"
_HOUR, _HALF = r"(?P<h>2[0-4]|[01]?\d)", r" ?(?P<half>[ap])\.?m\b"
_MOMENTS = [
    re.compile(rf"(?<!\d)(?<!\d\.)(?:{pattern})(?!\d|\.\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/.]{_MONTH_NUMBER}[-/.]{_DAY}",
        rf"{_DAY}[-/.](?P<either>3[01]|[12]\d|0?[1-9])[-/.]{_YEAR}",
        rf"{_DAY}{_ORDINAL}(?: of |[ -]){_MONTH}(?:,?[ -]{_YEAR})?",
        rf"{_MONTH} {_DAY}{_ORDINAL}\b(?:,? {_YEAR})?",
        rf"{_MONTH},? {_YEAR}",
        rf"(?:{_DAY} )?tháng {_MONTH_NUMBER}(?:(?: năm |, |/){_YEAR})?",
        rf"(?:{_YEAR} ?年 ?)?{_MONTH_NUMBER} ?(?=月)(?:月 ?{_DAY} ?(?=[日号號]))?",
        rf"{_HOUR}:(?P<min>[0-5]\d)(?::[0-5]\d(?:\.\d+)?)?(?:{_HALF})?",
        rf"{_HOUR}{_HALF}",
        rf"(?P<half>午後|下午|晚上)?{_HOUR}(?:[時时点點]| giờ )(?P<min>[0-5]?\d)",
    )
]


@dataclass(frozen=True)
class Reading:
    """One meaning of a written number, and how far off it may be through rounding."""

    value: Decimal
    slack: Decimal


@dataclass(frozen=True)
class Number:
    """`bare` is the number without its scale word, and `parts` is the digits read as a list."""

    start: int
    text: str
    readings: list[Reading]
    bare: list[Reading]
    scale: int | None
    parts: list[Decimal]


def blank(match: re.Match[str]) -> str:
    """Take a match out of a text without moving the rest."""
    return "\0" * len(match[0])


def take_moments(text: str) -> tuple[list[tuple[re.Match[str], list[Moment]]], str]:
    """Each date and time with its possible meanings, and the text without them."""
    found = []
    for pattern in _MOMENTS:
        if matches := list(pattern.finditer(text)):
            found += [(match, _meanings(match.groupdict())) for match in matches]
            text = pattern.sub(blank, text)
    return found, text


def _meanings(parts: dict[str, str | None]) -> list[Moment]:
    year, day, either, hour, minute = (
        int(digits) if (digits := parts.get(name)) else None
        for name in ("y", "d", "either", "h", "min")
    )
    if hour is not None:
        if half := parts.get("half"):
            hour = hour % 12 + (0 if half in "aA" else 12)
        return [("time", hour, minute or 0, None)]
    if either:
        return [("date", year, either, day), ("date", year, day, either)]
    month = str(parts["m"]).casefold()
    return [("date", year, int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1, day)]


def numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        digits, start = match["digits"], match.start()
        before, after = text[max(start - 16, 0) : start], text[match.end() : match.end() + 2]
        bare = _readings(digits, hedged=bool(_HEDGE.search(before)))
        if match["minus"]:
            bare = [Reading(-each.value, each.slack) for each in bare]
        in_row = before[-1:] in (",", "[") or re.match(r",\S", after)
        pieces = re.split("[, ]" if in_row or not bare else " ", digits)
        parts = [each.value for piece in pieces for each in _readings(piece)[:1]]
        if len(pieces) == 1 or len(parts) < len(pieces):  # the latter: a version, an address
            parts = []
        scale = SCALES.get((match["scale"] or "").lower())
        yield Number(start, match[0], _scaled(bare, match, scale), bare, scale, parts)


def _readings(digits: str, *, hedged: bool = False) -> list[Reading]:
    readings = []
    for pattern, mark in _WRITTEN if len(digits) <= _MAX_DIGITS else ():
        if pattern.fullmatch(digits):
            written, _, decimals = digits.partition(mark)
            whole = re.sub(r"\D", "", written)
            place = -len(decimals)
            # "1,200" and "about 40" may be rounded. The year 2020 and a plain 40 are not.
            if not decimals and (hedged or whole != written or len(whole) > 4):
                zeros = len(whole) - len(whole.rstrip("0"))
                place = max(min(zeros, len(whole) - (1 if hedged else 2)), 0)
            value = Decimal(f"{whole or 0}.{decimals}")
            readings.append(Reading(value, Decimal(5).scaleb(place - 1)))
    return readings


def _scaled(bare: list[Reading], match: re.Match[str], scale: int | None) -> list[Reading]:
    if myriads := match["myriads"]:  # 1億2000万
        groups = re.findall(r"(\d+)(\D?)", myriads[1:])
        rest = sum(Decimal(digits).scaleb(SCALES.get(unit, 0)) for digits, unit in groups)
        slack = _readings(groups[-1][0], hedged=True)[0].slack.scaleb(SCALES.get(groups[-1][1], 0))
        return [Reading(each.value.scaleb(SCALES[myriads[0]]) + rest, slack) for each in bare]
    powers = [int(match["power"] or match["tens"] or 0) + (scale or 0)]
    if match["percent"]:
        powers.append(-2)
    if match["letter"]:
        powers.append(_LETTER_SCALES[match["letter"].casefold()])
    return [
        Reading(each.value.scaleb(power), each.slack.scaleb(power))
        for power in powers
        for each in bare
    ]
