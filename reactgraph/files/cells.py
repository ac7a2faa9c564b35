"""A cell is text. These kinds of text also know the number that they show."""

from typing import Self


class StoredNumber(str):
    """A cell that the sheet stores as a number, so that its point is a decimal point."""

    __slots__ = ()


class Amount(StoredNumber):
    """A number that is shown with a currency or a unit, or as a duration."""

    number: str
    unit: str

    @classmethod
    def of(cls, shown: str, number: str, unit: str) -> Self:
        amount = cls(shown)
        amount.number, amount.unit = number, unit
        return amount


HOURS = "hours"


def duration(seconds: float) -> Amount:
    """Shown as 38:15, and counted as 38.25 hours."""
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    clock = f"{'-' * (seconds < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}"
    shown = f"{clock}:{rest:06.3f}".rstrip("0").rstrip(".") if rest else clock
    return Amount.of(shown, repr(round(seconds, 3) / 3600), HOURS)
