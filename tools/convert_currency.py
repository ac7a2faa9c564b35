"""Convert money at the central banks' reference rates that Frankfurter publishes."""

import datetime as dt
import re
from decimal import ROUND_HALF_UP, Context, Decimal

from langchain_core.tools import ArgsSchema, ToolException
from pydantic import BaseModel, Field

from reactgraph.tools.web.base import Arguments, ServiceUrl, WebTool, from_env, parse_day
from reactgraph.tools.web.http import Session

# A JSON number holds 15 digits exactly, and two of them are cents.
_MAX_AMOUNT = 1e13
# Frankfurter rounds a rate to five or six decimals, so one below this has too few digits.
_SMALL_RATE = Decimal("0.1")
_EXACT = Context(prec=60, rounding=ROUND_HALF_UP)


class _Arguments(Arguments):
    amount: float
    from_currency: str = Field(description="code such as USD")
    to_currency: str
    date: str | None = Field(None, description="YYYY-MM-DD, for a past rate")


class _Rate(BaseModel):
    date: dt.date
    rate: Decimal = Field(ge=0, lt=10**20)


class _Refusal(BaseModel):
    message: str


class ConvertCurrency(WebTool):
    """Convert an amount, and give the rate and its date."""

    name: str = "convert_currency"
    description: str = "Convert an amount of money to another currency."
    args_schema: ArgsSchema | None = _Arguments

    base_url: ServiceUrl = from_env("CURRENCY_URL", "https://api.frankfurter.dev/v2")

    def _answer(
        self,
        session: Session,
        amount: float,
        from_currency: str,
        to_currency: str,
        date: str | None = None,
    ) -> str:
        if not abs(amount) < _MAX_AMOUNT:
            raise ToolException(
                f"The amount must be a number below {_MAX_AMOUNT:,.0f}. Give it in millions."
            )
        base, quote = _code(from_currency), _code(to_currency)
        day = _past_day(date) if date and date.lower() != "latest" else None
        published = self._rate(session, base, quote, day)
        rate, shown = published.rate, f"{published.rate:f} {quote}"
        if rate < _SMALL_RATE:
            published = self._rate(session, quote, base, day)
            if not published.rate:
                raise ToolException(
                    f"Frankfurter has no {base} to {quote} rate. Use another source."
                )
            rate = _EXACT.divide(1, published.rate)
            digits = rate.normalize(Context(prec=5))
            shown = f"{digits:f} {quote} (1 {quote} = {published.rate:f} {base})"
        given = Decimal(str(amount))
        converted = _rounded(_EXACT.multiply(given, rate))
        substitute = f" (none was published for {day})" if day and day != published.date else ""
        return (
            f"{given.normalize(_EXACT):f} {base} = {converted:f} {quote}\n"
            f"1 {base} = {shown} on {published.date}{substitute}. "
            "Source: Frankfurter, central bank reference rates."
        )

    def _rate(self, session: Session, base: str, quote: str, day: dt.date | None) -> _Rate:
        params = {"date": day.isoformat()} if day else {}
        reply = session.call(f"{self.base_url}/rate/{base}/{quote}", params)
        if reply.status == 422:
            raise ToolException(
                f"Frankfurter refused: {reply.parse(_Refusal).message[:200]}. "
                "Use ISO 4217 codes such as USD, EUR or TWD."
            )
        if reply.status == 404:
            advice = f" for {day}. Try a later date, or none" if day else ". Use another source"
            raise ToolException(f"Frankfurter has no {base} to {quote} rate{advice}.")
        reply.raise_for_status()
        return reply.parse(_Rate)


def _code(currency: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", currency):
        raise ToolException(
            f"{currency[:40]!r} is not a currency code. Use three letters, such as USD, EUR or TWD."
        )
    return currency.upper()


def _past_day(text: str) -> dt.date:
    today = dt.date.today()
    day = parse_day(text, today)
    # It is already tomorrow at some central banks.
    if day > today + dt.timedelta(1):
        raise ToolException(f"{day} is in the future. Leave the date out for the latest rate.")
    return day


def _rounded(value: Decimal) -> Decimal:
    """To the cent, or to three digits where a cent would hide the value."""
    exponent = value.adjusted() - 2 if 0 < abs(value) < Decimal("0.1") else -2
    return value.quantize(Decimal(1).scaleb(exponent), context=_EXACT)
