"""Current, forecast and past weather from Open-Meteo."""

import calendar
import re
from datetime import UTC, date, datetime, timedelta
from statistics import fmean
from typing import Literal

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, Field, SecretStr

from reactgraph.tools.weather.places import Place, choose, searches
from reactgraph.tools.web.base import Arguments, ServiceUrl, WebTool, from_env, parse_day
from reactgraph.tools.web.http import Session, Shape

_FIRST_DAY = date(1940, 1, 1)
_MAX_DAYS = 92
_FORECAST_DAYS = 16
# The archive lags five days, so the last week comes from the forecast service.
_ARCHIVE_LAG = timedelta(7)
_CREDIT = "Source: Open-Meteo.com (CC BY 4.0)"
_UNIT_LABELS = {"metric": ("°C", "mm", "km/h"), "imperial": ("°F", "in", "mph")}
_IMPERIAL = {
    "temperature_unit": "fahrenheit",
    "precipitation_unit": "inch",
    "wind_speed_unit": "mph",
}
_LOW, _HIGH, _PRECIPITATION = "temperature_2m_min", "temperature_2m_max", "precipitation_sum"
_CHANCE, _CODE = "precipitation_probability_max", "weather_code"
_SKIES: dict[float | None, str] = {
    0: "clear",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    **dict.fromkeys((45, 48), "fog"),
    **dict.fromkeys((51, 53, 55), "drizzle"),
    **dict.fromkeys((56, 57), "freezing drizzle"),
    61: "light rain",
    63: "rain",
    65: "heavy rain",
    **dict.fromkeys((66, 67), "freezing rain"),
    71: "light snow",
    73: "snow",
    75: "heavy snow",
    77: "snow grains",
    **dict.fromkeys((80, 81, 82), "rain showers"),
    **dict.fromkeys((85, 86), "snow showers"),
    95: "thunderstorm",
    **dict.fromkeys((96, 99), "thunderstorm with hail"),
}

_Days = dict[date, dict[str, float | None]]


class _Arguments(Arguments):
    place: str = Field(description="City or City, Country")
    start_date: str | None = Field(None, description="YYYY-MM-DD; omit for now")
    end_date: str | None = None


class _Places(BaseModel):
    results: list[Place] = []


class _Refusal(BaseModel):
    reason: str = ""


class _Now(BaseModel):
    time: str
    temperature_2m: float | None = None
    apparent_temperature: float | None = None
    relative_humidity_2m: float | None = None
    wind_speed_10m: float | None = None
    weather_code: float | None = None


class _Daily(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, list[float | None]]
    time: list[date]


class _Report(BaseModel):
    current: _Now | None = None
    daily: _Daily

    def days(self) -> _Days:
        days: _Days = {day: {} for day in self.daily.time}
        for variable, values in (self.daily.model_extra or {}).items():
            for row, value in zip(days.values(), values, strict=False):
                row[variable] = value
        return days


class Weather(WebTool):
    """The weather now, up to 16 days ahead, or on any day since 1940."""

    name: str = "weather"
    description: str = "Get a place's weather: now, the forecast, or past dates."
    args_schema: ArgsSchema | None = _Arguments

    geocoding_url: ServiceUrl = from_env(
        "GEOCODING_URL", "https://geocoding-api.open-meteo.com/v1/search"
    )
    forecast_url: ServiceUrl = from_env("FORECAST_URL", "https://api.open-meteo.com/v1/forecast")
    archive_url: ServiceUrl = from_env(
        "ARCHIVE_URL", "https://archive-api.open-meteo.com/v1/archive"
    )
    api_key: SecretStr | None = from_env("OPEN_METEO_KEY", None)
    units: Literal["metric", "imperial"] = from_env("WEATHER_UNITS", "metric")
    language: str = "en"
    """The language of place names in Latin letters. Other scripts are recognised."""

    def _answer(
        self,
        session: Session,
        place: str,
        start_date: str | None = None,
        end_date: str | None = None,
    ) -> str:
        found, others = self._locate(session, place)
        today = found.today()
        start, end = _period(start_date, end_date, today)
        days: _Days = {}
        lines = [f"Weather in {found}"]
        if found.is_country:
            lines.append("This is one point in the middle of the country. A city is more exact.")
        recent = today - _ARCHIVE_LAG
        if start < recent:
            last = min(end, recent - timedelta(1))
            days |= self._report(session, found, start, last, archive=True).days()
        if end >= recent:
            report = self._report(session, found, max(start, recent), end, archive=False)
            days |= report.days()
            if report.current and start <= today <= end:
                lines.append(self._describe_now(report.current))
        if all(value is None for row in days.values() for value in row.values()):
            raise ToolException(f"Open-Meteo has no data for {start} to {end}. Try other dates.")
        lines += self._table(days, today)
        if start_date and len(days) > 1:
            lines += self._summary(days)
        if others:
            names = "; ".join(map(str, others[:3]))
            lines.append(f"Other places of this name, if one of them was meant: {names}")
        return "\n".join([*lines, _CREDIT])

    def _locate(self, session: Session, place: str) -> tuple[Place, list[Place]]:
        for name, language in searches(place, self.language):
            # The region may be applied only after the list is cut to its length.
            count = 100 if "," in name else 10
            params: dict[str, str | float] = {"name": name, "language": language, "count": count}
            if found := self._ask(session, self.geocoding_url, params, _Places).results:
                return choose(name, place, found)
        raise ToolException(
            f"No place called {place[:80]!r} was found. Check the spelling, or give the English "
            "name of the city alone or as 'City, Country'."
        )

    def _report(
        self, session: Session, place: Place, start: date, end: date, archive: bool
    ) -> _Report:
        variables = ",".join((_LOW, _HIGH, _PRECIPITATION, _CODE))
        params: dict[str, str | float] = {
            "latitude": place.latitude,
            "longitude": place.longitude,
            "timezone": "auto",
            "start_date": start.isoformat(),
            "end_date": end.isoformat(),
            "daily": variables if archive else f"{variables},{_CHANCE}",
            **(_IMPERIAL if self.units == "imperial" else {}),
        }
        if not archive:
            params["current"] = ",".join(name for name in _Now.model_fields if name != "time")
        url = self.archive_url if archive else self.forecast_url
        return self._ask(session, url, params, _Report)

    def _ask(
        self, session: Session, url: str, params: dict[str, str | float], shape: type[Shape]
    ) -> Shape:
        key = {"apikey": self.api_key.get_secret_value()} if self.api_key else {}
        reply = session.call(url, {**params, **key})
        if reply.status != 200:
            reply.raise_for_status(reply.parse(_Refusal).reason if reply.body[:1] == b"{" else "")
        return reply.parse(shape)

    def _describe_now(self, now: _Now) -> str:
        degrees, _, speed = _UNIT_LABELS[self.units]
        return (
            f"Now ({now.time.replace('T', ' ')} local): {_SKIES.get(now.weather_code, '?')}, "
            f"{_number(now.temperature_2m)} {degrees}, "
            f"feels like {_number(now.apparent_temperature)} {degrees}, "
            f"humidity {_number(now.relative_humidity_2m)}%, "
            f"wind {_number(now.wind_speed_10m)} {speed}"
        )

    def _table(self, days: _Days, today: date) -> list[str]:
        degrees, depth, _ = _UNIT_LABELS[self.units]
        lines = [f"date, low {degrees}, high {degrees}, precipitation {depth}, sky"]
        for day, row in days.items():
            numbers = ", ".join(_number(row.get(name)) for name in (_LOW, _HIGH, _PRECIPITATION))
            line = f"{day}, {numbers}, {_SKIES.get(row.get(_CODE), '?')}"
            if day >= today:
                chance = row.get(_CHANCE)
                odds = "" if chance is None else f"; {chance:g}% chance of precipitation"
                line += f" ({'today, ' if day == today else ''}forecast{odds})"
            lines.append(line)
        return lines

    def _summary(self, days: _Days) -> list[str]:
        """Models add up long columns badly."""
        degrees, depth, _ = _UNIT_LABELS[self.units]
        complete = [
            (low, high, fallen)
            for row in days.values()
            if (low := row.get(_LOW)) is not None
            and (high := row.get(_HIGH)) is not None
            and (fallen := row.get(_PRECIPITATION)) is not None
        ]
        if not complete:
            return []
        lows, highs, depths = zip(*complete, strict=True)
        return [
            f"Over {len(complete)} days with data: mean low {fmean(lows):.1f} {degrees}, "
            f"mean high {fmean(highs):.1f} {degrees}, precipitation {round(sum(depths), 2):g} "
            f"{depth} in all, on {sum(each > 0 for each in depths)} of the days"
        ]


def _number(value: float | None) -> str:
    return "?" if value is None else f"{value:g}"


def _period(start_date: str | None, end_date: str | None, today: date) -> tuple[date, date]:
    if not start_date and not end_date:
        return today, today + timedelta(2)
    start, end = _span(start_date or "today", today)
    if end_date:
        end = _span(end_date, today)[1]
    # The service counts the days from the date in UTC.
    last_day = datetime.now(UTC).date() + timedelta(_FORECAST_DAYS - 1)
    if end < start:
        raise ToolException(f"Give a start_date on or before the end_date, {end}.")
    if start < _FIRST_DAY or end > last_day:
        raise ToolException(f"Give dates from {_FIRST_DAY} to {last_day}. Today is {today}.")
    if (end - start).days >= _MAX_DAYS:
        raise ToolException(f"Ask for at most {_MAX_DAYS} days at a time.")
    return start, end


def _span(text: str, today: date) -> tuple[date, date]:
    """The first and last day of a date, or of a month such as 2026-08."""
    if not re.fullmatch(r"\d{4}-\d\d", text):
        day = parse_day(text, today)
        return day, day
    first = parse_day(f"{text}-01", today)
    last = first.replace(day=calendar.monthrange(first.year, first.month)[1])
    return first, min(last, today) if first <= today else last
