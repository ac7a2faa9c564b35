"""Dates as people write them: 2026-01-31, 31.01.2026, 1/31/26 9:30 PM or 31 Jan 2026."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import NamedTuple

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_TIME = r"""(?:(?:T|,?\ +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<part>\.\d+)?)?
    \ ?(?P<half>[AP]M)?\ ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"""
_SPELLINGS = [
    re.compile(day + _TIME, re.VERBOSE | re.IGNORECASE)
    for day in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})[年년]\ ?(?P<month>\d\d?)[月월]\ ?(?P<day>\d\d?)[日일]",
        r"(?P<day>\d\d?)\.\ ?(?P<month>\d\d?)\.\ ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>[01]\d)\.(?P<year>\d\d)",
        r"(?P<day>\d\d?)(?P<either>[-/])(?P<month>\d\d?)(?P=either)(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)[-\ ](?P<month>[a-z]{3,9})\.?[-\ ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.?\ (?P<day>\d\d?),?\ (?P<year>\d{4})",
    )
]


class Moment(NamedTuple):
    """Its ISO spelling if the day comes first, and if the month does; "" if it cannot be."""

    day_first: str
    month_first: str
    has_zone: bool
    has_short_year: bool


def read_moment(cell: str) -> Moment | None:
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _SPELLINGS)), None)
    if not match:
        return None
    parts = match.groupdict()
    day, month = int(parts["day"]), parts["month"]
    month_number = int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0)
    as_written = _iso(parts, month_number, day)
    swapped = _iso(parts, day, month_number) if "either" in parts else as_written
    if not as_written and not swapped:
        return None
    return Moment(as_written, swapped, bool(parts["zone"]), len(parts["year"]) == 2)


def _iso(parts: dict[str, str], month: int, day: int) -> str:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 50 else 1900
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].upper() == "PM" else 0)
    microsecond = int((parts["part"] or ".")[1:7].ljust(6, "0"))
    try:
        moment = datetime(year, month, day, hour, minute, second, microsecond)
        if (zone := parts["zone"] or "Z")[0] in "+-":
            offset = timedelta(hours=int(zone[1:3]), minutes=int(zone[3:].lstrip(":") or 0))
            local = moment.replace(tzinfo=timezone(-offset if zone[0] == "-" else offset))
            moment = local.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return ""
    return moment.isoformat(" ") if parts["hour"] else moment.date().isoformat()
