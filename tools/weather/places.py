"""Choose a place among the results of Open-Meteo's geocoder."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel

# The geocoder finds a name only in the language that it is asked in. The first script wins.
_LANGUAGES_OF_SCRIPT = {
    "HIRAGANA": ("ja",),
    "KATAKANA": ("ja",),
    "HANGUL": ("ko",),
    "CJK": ("zh", "ja"),
    "CYRILLIC": ("ru", "uk", "bg"),
    "ARABIC": ("ar", "fa"),
    "GREEK": ("el",),
    "HEBREW": ("he",),
    "THAI": ("th",),
    "DEVANAGARI": ("hi",),
}
# Names match by prefix. "Bath" must beat Bathinda, yet a hamlet must not beat a capital.
_WHOLE_NAME_WEIGHT = 20


class Place(BaseModel):
    name: str
    latitude: float
    longitude: float
    admin1: str = ""
    country: str = ""
    timezone: str = "UTC"
    population: int = 0

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (self.name, self.admin1, self.country))))

    def today(self) -> date:
        try:
            return datetime.now(ZoneInfo(self.timezone)).date()
        except (ZoneInfoNotFoundError, ValueError):
            return datetime.now(UTC).date()


def searches(place: str, language: str) -> Iterator[tuple[str, str]]:
    """The (name, language) pairs to ask the geocoder for, likeliest first."""
    name, comma, region = unicodedata.normalize("NFKC", place).strip().partition(",")
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in name}
    languages = next(
        (codes for script, codes in _LANGUAGES_OF_SCRIPT.items() if script in scripts),
        (language, "en"),
    )
    names = [name]
    if "CJK" in scripts:
        # Two characters must match exactly, and 台北 may be listed as 台北市 or 臺北市.
        names += [name.removesuffix("市") if name.endswith("市") else f"{name}市"]
        names += [each.translate(str.maketrans("台臺", "臺台")) for each in names]
    for code in dict.fromkeys(languages):
        for each in dict.fromkeys(names):
            yield f"{each}{comma}{region}", code


def choose(asked: str, found: list[Place]) -> tuple[Place, list[Place]]:
    """The likeliest place, and the others that have the same name."""
    whole_name = re.compile(rf"{re.escape(_plain(asked.partition(',')[0]))}(?!\w)")
    namesakes = [place for place in found if whole_name.match(_plain(place.name))]
    best = max(
        found,
        key=lambda place: (
            (place.population + 1) * (_WHOLE_NAME_WEIGHT if place in namesakes else 1)
        ),
    )
    others = {str(place): place for place in namesakes if str(place) != str(best)}
    return best, list(others.values())


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
