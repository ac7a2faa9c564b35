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
# How many times more people a place needs to beat one that has exactly the name asked for.
# Porto must beat Porto Alegre, yet a hamlet called Frankfurt must not beat Frankfurt am Main.
_EXACT_NAME_WEIGHT = 50


class Place(BaseModel):
    name: str
    # The geocoder leaves out a field that is empty or zero.
    latitude: float = 0
    longitude: float = 0
    admin1: str = ""
    country: str = ""
    country_code: str = ""
    feature_code: str = ""
    timezone: str = "UTC"
    population: int = 0

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (self.name, self.admin1, self.country))))

    @property
    def is_country(self) -> bool:
        return self.feature_code.startswith("PCL")

    def today(self) -> date:
        try:
            return datetime.now(ZoneInfo(self.timezone)).date()
        except (ZoneInfoNotFoundError, ValueError):
            return datetime.now(UTC).date()


def searches(place: str, language: str) -> Iterator[tuple[str, str]]:
    """The (name, language) pairs to ask the geocoder for, likeliest first."""
    name, *regions = _parts(place)
    scripts = {unicodedata.name(character, "").partition(" ")[0] for character in name}
    languages = next(
        (codes for script, codes in _LANGUAGES_OF_SCRIPT.items() if script in scripts),
        (re.split("[-_]", language.lower())[0], "en"),
    )
    names = [name]
    if "CJK" in scripts:
        # Two characters must match exactly, and 台北 may be listed as 台北市 or 臺北市.
        names += [name.removesuffix("市") if name.endswith("市") else f"{name}市"]
        names += [each.translate(str.maketrans("台臺", "臺台")) for each in names]
    for code in dict.fromkeys(languages):
        for each in dict.fromkeys(names):
            yield ", ".join([each, *regions[:1]]), code  # It takes one region.


def choose(searched: str, asked: str, found: list[Place]) -> tuple[Place, list[Place]]:
    """The likeliest place, and the others that have the same name. `found` is in order of rank."""
    name = _plain(_parts(searched)[0])
    for region in map(_plain, _parts(asked)[1:]):
        found = [
            place
            for place in found
            if region in map(_plain, (place.admin1, place.country, place.country_code))
        ] or found
    whole_words = re.compile(rf"{re.escape(name)}(?!\w)")
    scores: list[tuple[int, Place]] = []
    for place in found:
        written = _plain(place.name)
        # The geocoder matches prefixes, and other names too: "Roma" finds Rome, and ranks it first.
        by_other_name = not scores and not written.startswith(name)
        if written == name:
            scores.append(((place.population + 1) * _EXACT_NAME_WEIGHT, place))
        elif by_other_name or (whole_words.match(written) and not place.is_country):
            scores.append((place.population, place))
    best = max(scores, key=lambda scored: scored[0])[1] if scores else found[0]
    others = {str(place): place for _, place in scores if str(place) != str(best)}
    return best, list(others.values())


def _parts(place: str) -> list[str]:
    name, *regions = map(str.strip, unicodedata.normalize("NFKC", place).split(","))
    return [name, *filter(None, regions)]


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
