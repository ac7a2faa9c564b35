import re
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from langchain_core.tools import ToolException
from pydantic import ValidationError

from reactgraph.tools.weather import Weather

from support.loopback import Response, json_response
from support.web_services import OpenMeteo


@pytest.fixture
def service():
    with OpenMeteo() as server:
        yield server


def weather(service, place="Taipei", start=None, end=None):
    arguments = {"place": place, "start_date": start, "end_date": end}
    return Weather(**service.settings).invoke(arguments)


def taipei_day(offset=0):
    return str(datetime.now(ZoneInfo("Asia/Taipei")).date() + timedelta(offset))


def rows(text):
    return re.findall(r"^(\d{4}-\d\d-\d\d), ", text, re.M)


def test_no_dates_gives_now_and_three_days(service):
    text = weather(service)
    assert text.startswith("Weather in Taipei, Taiwan\n")
    assert "light rain, 21.4 °C, feels like 19.8 °C, humidity 71%, wind 14.2 km/h" in text
    assert rows(text) == [taipei_day(offset) for offset in range(3)]
    assert "(today, forecast; " in text
    assert text.endswith("Source: Open-Meteo.com (CC BY 4.0)")


@pytest.mark.parametrize("dates", [("2024-08-01", "2024-08-31"), ("2024-08", None)])
def test_a_past_month_comes_from_the_archive_with_totals(service, dates):
    text = weather(service, "Taipei", *dates)
    assert service.requests[-1].path == "/v1/archive"
    assert len(rows(text)) == 31
    assert "\n2024-08-03, 20.3, 30.3, 12.5, rain\n" in text
    assert "mean high 31.6 °C, precipitation 125 mm in all, on 10 of the days" in text
    assert "forecast" not in text


def test_yesterday_is_local_and_avoids_the_lagging_archive(service):
    text = weather(service, start="yesterday")
    assert rows(text) == [taipei_day(-1)]
    assert not any(word in text for word in ("?", "Now", "forecast"))


def test_the_longest_period_joins_archive_and_forecast(service):
    last = datetime.now(UTC).date() + timedelta(15)  # in UTC, whatever the date in Taipei
    days = [str(last - timedelta(before)) for before in range(91, -1, -1)]
    text = weather(service, start=days[0], end=days[-1])
    assert rows(text) == days
    with pytest.raises(ToolException, match=f"Give dates from 1940-01-01 to {last}"):
        weather(service, start=str(last + timedelta(1)))
    assert "?" not in text
    assert text.endswith("(CC BY 4.0)")


def test_a_missing_value_is_not_shown_as_zero(service):
    service.days[date(2024, 8, 3)] = {"precipitation_sum": None}
    text = weather(service, start="2024-08-02", end="2024-08-04")
    assert "2024-08-03, 20.3, 30.3, ?, rain" in text
    assert "Over 2 days with data" in text


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("台北", "臺北市, Taipei, Taiwan"),
        ("東京", "東京, Tokyo, Japan"),
        ("Москва", "Москва, Moscow, Russia"),
        ("paris，Texas", "Paris, Texas, United States"),
        ("Paris, Texas, United States", "Paris, Texas, United States"),
        ("Bath", "Bath, England, United Kingdom"),
        ("Bouvet Island", "Bouvet Island"),
    ],
)
def test_finds_the_place_that_was_meant(service, asked, found):
    text = weather(service, asked)
    assert text.startswith(f"Weather in {found}\n")
    assert "Other places" not in text


def test_an_ambiguous_name_takes_the_largest_place_and_lists_the_others(service):
    text = weather(service, "Paris")
    assert text.startswith("Weather in Paris, Île-de-France, France\n")
    assert "was meant: Paris, Texas, United States\n" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Atlantis"], "No place called 'Atlantis'.*Check the spelling"),
        (["Taipei", "last August"], "YYYY-MM-DD; today is"),
        (["Taipei", "2024-13"], "not a date"),
        (["Taipei", "2024-08-02", "2024-08-01"], "on or before"),
        (["Taipei", "1939-12-31"], "from 1940-01-01"),
        (["Taipei", "2999-01-01"], "Today is"),
        (["Taipei", "2024-01", "2024-12"], "at most 92 days"),
    ],
)
def test_bad_input_says_what_to_change(service, arguments, message):
    with pytest.raises(ToolException, match=message):
        weather(service, *arguments)


def test_an_invented_argument_is_not_answered_with_todays_weather(service):
    with pytest.raises(ValidationError, match="date"):
        Weather(**service.settings).invoke({"place": "Taipei", "date": "2024-08-01"})


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (json_response({"error": True, "reason": "Daily limit"}, 429), "Daily limit.*again later"),
        (Response("<h1>Bad gateway</h1>", 502), "HTTP 502"),
        (Response("<h1>Hotel Wi-Fi login</h1>"), "unexpected reply"),
    ],
)
def test_service_failures(service, response, message):
    service.queued.append(response)
    with pytest.raises(ToolException, match=message):
        weather(service)


def test_settings_come_from_the_environment(service, monkeypatch):
    more = {"REACTGRAPH_WEATHER_UNITS": "imperial", "REACTGRAPH_OPEN_METEO_KEY": "s3cret"}
    for name, value in (service.env | more).items():
        monkeypatch.setenv(name, value)
    tool = Weather()
    assert tool.forecast_url.startswith(service.url)
    assert tool.geocoding_url.startswith(service.url)
    assert "low °F, high °F, precipitation in" in tool.invoke("London")
    assert service.requests[-1].query["temperature_unit"] == "fahrenheit"
    assert service.requests[-1].query["apikey"] == "s3cret"
    assert "s3cret" not in repr(tool)


@pytest.mark.parametrize(
    ("asked", "ranked", "meant"),
    [
        ("Victoria", [("Victoria", 90_000), ("Victoria de Durango", 500_000)], "Victoria"),
        ("Ely", [("Ely", 200), ("Elyria", 50_000)], "Ely"),
        ("Rio", [("Rio", 5000), ("Rio de Janeiro", 6_000_000)], "Rio de Janeiro"),
        ("Roma", [("Rome", 2_300_000), ("Roma", 7000), ("Romania", 19_000_000, "PCLI")], "Rome"),
        ("Sierra", [("Sierra", 300), ("Sierra Leone", 8_000_000, "PCLI")], "Sierra"),
        ("Bombay", [("Mumbai", 12_000_000), ("Bombay Beach", 300)], "Mumbai"),
    ],
)
def test_a_larger_place_does_not_win_by_beginning_with_the_name(service, asked, ranked, meant):
    fields = ("name", "population", "feature_code")
    results = [dict(zip(fields, row, strict=False), latitude=51.51) for row in ranked]
    service.queued.append(json_response({"results": results}))
    assert weather(service, asked).startswith(f"Weather in {meant}\n")


def test_a_region_is_picked_from_a_long_list_in_the_language_of_a_locale(service):
    paris = {"name": "Paris", "latitude": 51.51, "country": "France", "population": 2_000_000}
    results = [paris, paris | {"country": "Canada", "population": 12_000}]
    service.queued.append(json_response({"results": results}))
    text = Weather(**service.settings, language="fr-CA").invoke("Paris, Canada")
    assert text.startswith("Weather in Paris, Canada\n")
    assert service.requests[0].query == {"name": "Paris, Canada", "language": "fr", "count": "100"}


def test_a_countrys_weather_is_said_to_be_of_one_point(service):
    country = {"name": "Chile", "latitude": 51.51, "feature_code": "PCLI"}
    service.queued.append(json_response({"results": [country]}))
    assert "one point" in weather(service, "Chile")


@pytest.mark.live
def test_live():
    assert "Now (" in Weather().invoke("台北")
    assert len(rows(Weather().invoke({"place": "Taipei", "start_date": "2024-08"}))) == 31
