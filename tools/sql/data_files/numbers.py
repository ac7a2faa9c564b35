"""Numbers as people write them: 1,200.50 or 1.200,50 or (1 200,50 €)."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from reactgraph.files.cells import Amount, StoredNumber
from reactgraph.files.marks import with_small_digits_apart

_CURRENCY = r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₫₽₺₪฿])"
_WRITTEN = re.compile(
    rf"""(?P<open>\()? (?P<sign>[-+])?
    (?:(?P<before>{_CURRENCY}|(?:USD|EUR|GBP|CHF|JPY|CNY)(?=\ ))\ ?)? (?P<inner_sign>-)?
    (?P<digits>[.,]?\d(?:[\d.,'’\ ]{{0,60}}\d)?) (?P<exponent>[eE][-+]?\d{{1,3}})?
    (?:\ ?(?P<symbol>{_CURRENCY}|[%円元]) | \ (?P<word>[^\W\d]{{1,4}}))?
    (?P<last_sign>-)? (?(open)\))""",
    re.VERBOSE,
)
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_SIMPLE = re.compile(rf"{_PLAIN.pattern}([.,])[0-9]{{1,2}}")
_DIGITS = {
    # Groups of two before the last three are India's.
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[,'’ ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[.'’ ]\d{3})+)(?:,(\d+))?"),
}
_NOT_DIGITS = str.maketrans("", "", ".,'’ ")
# Leading zeros, a phone number, more digits than any count has, or a part number such as 12E3.
_CODE = re.compile(r"0\d[\d ]*|\+\d[\d ]{7,}|\d{19,}|\d+E\d+")


class Number(NamedTuple):
    """Its plain spelling under each decimal mark; "" where that mark cannot be meant."""

    point: str
    comma: str
    unit: str = ""

    def with_mark(self, mark: str) -> str:
        return self.point if mark == "." else self.comma


def is_code(cell: str) -> bool:
    return bool(_CODE.fullmatch(cell))


def read_number(cell: str) -> Number | None:
    if _PLAIN.fullmatch(cell):
        return Number(cell, cell)
    if isinstance(cell, Amount):
        plain = f"{Decimal(cell.number):f}"
        return Number(plain, plain, cell.unit)
    if isinstance(cell, StoredNumber):
        value = Decimal(cell[:-1]).scaleb(-2) if cell.endswith("%") else Decimal(cell)
        return Number(f"{value:f}", f"{value:f}") if value.is_finite() else None
    if simple := _SIMPLE.fullmatch(cell):  # The commonest kind, by a short way.
        return Number(cell, "") if simple[1] == "." else Number("", cell.replace(",", "."))
    if len(cell) > 80 or with_small_digits_apart(cell) != cell:
        return None
    match = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if not match:
        return None
    is_negative = match["open"] or "-" in (match["sign"], match["inner_sign"], match["last_sign"])
    spellings = []
    for pattern in _DIGITS.values():
        text = ""
        if parts := pattern.fullmatch(match["digits"]):
            whole = parts[1].translate(_NOT_DIGITS)
            value = Decimal(
                f"{'-' if is_negative else ''}0{whole}.{parts[2] or ''}{match['exponent'] or ''}"
            )
            text = f"{value:f}"
        spellings.append(text)
    unit = match["before"] or match["symbol"] or match["word"] or ""
    return Number(spellings[0], spellings[1], unit) if any(spellings) else None
