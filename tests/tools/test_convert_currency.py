import pytest
from langchain_core.tools import ToolException

from reactgraph.tools.convert_currency import ConvertCurrency

from support.loopback import json_response
from support.web_services import Frankfurter


@pytest.fixture
def service():
    with Frankfurter() as server:
        yield server


def convert(service, amount=100, base="EUR", quote="USD", **more):
    arguments = {"amount": amount, "from_currency": base, "to_currency": quote, **more}
    return ConvertCurrency(**service.settings).invoke(arguments)


def test_gives_the_amount_the_rate_its_date_and_the_source(service):
    assert convert(service, 50, "usd", " twd", date="2024-03-01") == (
        "50 USD = 1600.00 TWD\n"
        "1 USD = 32 TWD on 2024-03-01. Source: Frankfurter, central bank reference rates."
    )


@pytest.mark.parametrize(
    ("amount", "rate", "result"),
    [
        (1, "1.005", "1.01"),  # Binary floating point gives 1.00.
        (1, "0.00003912", "0.0000391"),
        (-10, "1.25", "-12.50"),
        (0, "1.25", "0.00"),
        ("9999999999999.99", "3", "29999999999999.97"),
    ],
)
def test_arithmetic_is_decimal(service, amount, rate, result):
    service.per_euro["USD"] = rate
    assert convert(service, amount).startswith(f"{amount} EUR = {result} USD\n")


def test_says_when_the_rate_is_from_an_earlier_day(service):
    assert "2024-03-01 (none was published for 2024-03-03)" in convert(service, date="2024-03-03")


@pytest.mark.parametrize("date", [None, "", "latest"])
def test_no_date_means_the_latest_rate(service, date):
    assert "125.00 USD" in convert(service, date=date)
    assert service.requests[0].query == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"base": "../x"}, "not a currency code"),
        ({"quote": "dollars"}, "not a currency code"),
        ({"amount": float("nan")}, "must be a number"),
        ({"amount": 1e300}, "must be a number below"),
        ({"date": "01/02/2024"}, "YYYY-MM-DD"),
        ({"date": "2999-01-01"}, "in the future"),
    ],
)
def test_bad_input_is_refused_before_any_request(service, arguments, message):
    with pytest.raises(ToolException, match=message):
        convert(service, **arguments)
    assert not service.requests


def test_service_errors_say_what_to_try(service):
    with pytest.raises(ToolException, match=r"invalid currency: NTD\. Use ISO 4217"):
        convert(service, quote="NTD")
    with pytest.raises(ToolException, match=r"no EUR to USD rate for 1950-01-02\. Try a later"):
        convert(service, date="1950-01-02")
    service.queued.append(json_response({"status": 503, "message": "deadline"}, 503))
    with pytest.raises(ToolException, match=r"HTTP 503.*try again later"):
        convert(service)


@pytest.mark.parametrize(
    ("per_euro", "shown"),
    [
        ("31250", "32000.00 EUR\n1 XTS = 0.000032 EUR"),
        ("4000000", "250.00 EUR\n1 XTS = 0.00000025"),
        ("28500", "35087.72 EUR\n1 XTS = 0.000035088 EUR (1 EUR = 28500 XTS)"),
    ],
)
def test_a_rate_that_the_service_rounds_away_comes_from_the_inverse_pair(service, per_euro, shown):
    service.per_euro["XTS"] = per_euro
    assert shown in convert(service, 10**9, "XTS", "EUR", date="2024-03-01")
    assert service.requests[-1].query == {"date": "2024-03-01"}


@pytest.mark.live
def test_live():
    arguments = {"amount": 1, "from_currency": "EUR", "to_currency": "USD", "date": "2024-03-01"}
    assert "1 EUR = 1.08 USD" in ConvertCurrency().invoke(arguments)
