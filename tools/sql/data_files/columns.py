"""Give each column a type, and each of its cells the plain spelling of that type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from reactgraph.files.cells import StoredNumber
from reactgraph.files.text import TextFileError
from reactgraph.tools.sql.data_files.dates import Moment, read_moment
from reactgraph.tools.sql.data_files.numbers import Number, is_code, read_number

T = TypeVar("T")

_MISSING = re.compile(
    r"n/?a|n\.a\.|nan|null|none|\\N|[-–—.?]+|0000-00-00.*|#(n/a|[a-z/0]+[!?])", re.IGNORECASE
)
_LIKE_A_CODE = re.compile(r"(?=.*\d)[\w./-]+")
_VERSION = re.compile(r"\d{1,4}(?:\.(?:0|[1-9]\d?))?")
_MOST_EXACT_DECIMALS = 6
_MOST_EXACT_DIGITS = 30
_TRIED_FIRST = 100


class Conventions(NamedTuple):
    """What the user says of files that could be read in two ways."""

    decimal_mark: Literal[".", ","] | None = None
    day_first: bool | None = None


@dataclass
class Column:
    """`plain` maps a cell to the spelling that DuckDB reads; other cells stay as they are."""

    name: str
    cells: list[str]
    type: str = "VARCHAR"
    plain: dict[str, str] = field(default_factory=dict)
    unit: str = ""
    doubts: list[str] = field(default_factory=list)


def is_missing(cell: str) -> bool:
    return not cell or bool(_MISSING.fullmatch(cell))


def set_types(
    columns: Sequence[Column], place: Callable[[int], str], separator: str, given: Conventions
) -> None:
    """Type a table's columns, or raise TextFileError. `place` says where a row's index stands."""
    numbers: list[tuple[Column, dict[str, Number]]] = []
    moments: list[tuple[Column, dict[str, Moment]]] = []
    for column in columns:
        counts = Counter(column.cells)
        del counts[""]
        missing = [cell for cell in counts if _MISSING.fullmatch(cell)]
        for cell in missing:
            del counts[cell]
        if counts and {cell.lower() for cell in counts} <= {"true", "false"}:
            column.type, column.plain = "BOOLEAN", {cell: cell.lower() for cell in counts}
        elif dates := _all_dates(column, counts, place):
            moments.append((column, dates))
        elif values := _all_numbers(column, counts, place):
            numbers.append((column, values))
        else:
            column.plain = {cell: _tidy(cell) for cell in counts if not cell.isascii()}
            continue
        if missing:
            column.plain |= dict.fromkeys(missing, "")
            column.doubts.append(f"{_at(column, missing[0], place)} and its like are read as NULL")
    # What one column shows of the writer's habits holds for those that leave it open.
    marks = [_fitting(values.values()) for _, values in numbers]
    for (column, values), own in zip(numbers, marks, strict=True):
        _set_numbers(column, values, _mark(column, values, own, marks, place, separator, given))
    orders = [_fitting(dates.values()) for _, dates in moments]
    for (column, dates), own in zip(moments, orders, strict=True):
        _set_dates(column, dates, _order(column, dates, own, orders, place, separator, given))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _at(column: Column, cell: str, place: Callable[[int], str]) -> str:
    return f"{place(column.cells.index(cell))}: {cell[:40]!r} in {column.name}"


def _read(counts: Counter[str], read: Callable[[str], T | None]) -> tuple[dict[str, T], float]:
    """Return the cells that can be read, and their share of the column."""
    values: dict[str, T] = {}
    for tried, cell in enumerate(counts):
        if (value := read(cell)) is not None:
            values[cell] = value
        elif tried > _TRIED_FIRST and not values:
            break
    return values, sum(counts[cell] for cell in values) / max(counts.total(), 1)


def _all_dates(
    column: Column, counts: Counter[str], place: Callable[[int], str]
) -> dict[str, Moment]:
    dates, share = _read(counts, read_moment)
    if share == 1:
        return dates
    if share >= 0.5:
        where = _at(column, next(cell for cell in counts if cell not in dates), place)
        # Codes such as 12-10-44 can pass for dates with short years.
        if share > 0.5 and not all(date.has_short_year for date in dates.values()):
            raise TextFileError(f"{where} is not a date; correct or empty the cell")
        column.doubts.append(f"{where} is not a date, so the column is text, and sorts as text")
    return {}


def _all_numbers(
    column: Column, counts: Counter[str], place: Callable[[int], str]
) -> dict[str, Number]:
    values, share = _read(counts, read_number)
    if share < 0.5:
        return {}
    has_fractions = any("." in value.point + value.comma for value in values.values())
    if not has_fractions and any(is_code(c) for c in values if not isinstance(c, StoredNumber)):
        return {}
    if has_fractions and _are_versions(column, counts, place):
        return {}
    units = Counter(value.unit for value in values.values())
    usual = units.most_common(1)[0][0]
    is_sign = (symbol := max(units)) != "%" and not symbol.isalpha()
    is_format = all(isinstance(cell, StoredNumber) for cell in values)
    if len(units) == 2 and "" in units and (is_sign or is_format):
        usual = symbol  # A currency sign or a cell's format is often set only here and there.
        odd = [cell for cell in counts if cell not in values]
    else:
        odd = [cell for cell in counts if cell not in values or values[cell].unit != usual]
    if not odd:
        column.unit = usual
        return values
    where = _at(column, odd[0], place)
    is_words = odd[0] not in values and not any(map(_LIKE_A_CODE.fullmatch, odd))
    if has_fractions and share > 0.5 and is_words:
        raise TextFileError(f"{where} is not a number; correct or empty the cell")
    cause = "has another unit than the rest" if odd[0] in values else "is not a number"
    column.doubts.append(f"{where} {cause}, so the column is text, and sorts as text")
    return {}


def could_be_versions(cells: Iterable[str]) -> bool:
    return all(_VERSION.fullmatch(cell) for cell in cells if cell)


def _are_versions(column: Column, counts: Counter[str], place: Callable[[int], str]) -> bool:
    """No program writes both 3.9 and 3.10 for numbers, though a person may."""
    if not could_be_versions(counts):
        return False
    decimals = {cell: len(cell.partition(".")[2]) for cell in counts if "." in cell}
    shortest = min(decimals.values())
    padded = [cell for cell in decimals if cell.endswith("0") and decimals[cell] > shortest]
    if twin := next((cell for cell in padded if cell.rstrip("0") in counts), None):
        column.doubts.append(
            f"{_at(column, twin, place)} stands beside {twin.rstrip('0')!r}, as versions do, "
            "so the column is text; cast it if they are one number"
        )
    elif padded:
        column.doubts.append(
            f"{_at(column, padded[0], place)} is read as the number {padded[0].rstrip('0')}, "
            "which is wrong if it is a version"
        )
    return twin is not None


def _fitting(values: Iterable[Number | Moment]) -> set[int]:
    """Which of the two readings, 0 and 1, suit every value."""
    values = list(values)
    return {reading for reading in (0, 1) if all(value[reading] for value in values)}


def _settled(own: set[int], everywhere: list[set[int]]) -> int | None:
    shown = {min(each) for each in ([own] if len(own) == 1 else everywhere) if len(each) == 1}
    return shown.pop() if len(shown) == 1 else None


def _two_ways(column: Column, values: dict[str, T], place: Callable[[int], str]) -> TextFileError:
    firsts = [next(c for c, v in values.items() if not v[reading]) for reading in (0, 1)]  # type: ignore[index]
    early, late = sorted(firsts, key=column.cells.index)
    return TextFileError(
        f"{_at(column, late, place)} is not written like {early!r}; write the column in one way"
    )


def _mark(
    column: Column,
    values: dict[str, Number],
    own: set[int],
    everywhere: list[set[int]],
    place: Callable[[int], str],
    separator: str,
    given: Conventions,
) -> str:
    if not own:
        raise _two_ways(column, values, place)
    open_cell = next((cell for cell, value in values.items() if value.point != value.comma), None)
    if len(own) == 1 or open_cell is None:
        return ".,"[min(own)]
    if given.decimal_mark:
        return given.decimal_mark
    settled, where = _settled(own, everywhere), _at(column, open_cell, place)
    if settled is not None:
        mark = ".,"[settled]
    elif separator == ";" and "," in open_cell:
        mark = ","
    elif separator == "," or (separator != ";" and "." in open_cell):
        mark = "."
    else:
        point, comma, _ = values[open_cell]
        raise TextFileError(
            f"{where} can mean {point} or {comma}; save the file without thousands separators, "
            "or give decimal_mark"
        )
    if settled != 0 and (mark == "," or "," in open_cell):
        column.doubts.append(f"{where} is read as {values[open_cell].with_mark(mark)}")
    return mark


def _set_numbers(column: Column, values: dict[str, Number], mark: str) -> None:
    plain = {cell: value.with_mark(mark) for cell, value in values.items()}
    decimals = max(len(text.partition(".")[2]) for text in plain.values())
    length = max(map(len, plain.values()))
    if not decimals and length <= 18:
        column.type = "BIGINT"
        is_serial = all(20_000 < int(text) < 60_000 for text in plain.values())
        if is_serial and re.search(r"(?<![a-z])(date|day)(?![a-z])", column.name.lower()):
            column.doubts.append(
                f"{column.name} seems to hold a spreadsheet's day numbers; "
                "add one to DATE '1899-12-30' for its date"
            )
    elif decimals <= _MOST_EXACT_DECIMALS and length <= _MOST_EXACT_DIGITS:
        column.type = f"DECIMAL(38,{decimals})"  # so that sums of money are exact
    else:
        column.type = "DOUBLE"
    column.plain |= {cell: text for cell, text in plain.items() if cell != text}


def _order(
    column: Column,
    dates: dict[str, Moment],
    own: set[int],
    everywhere: list[set[int]],
    place: Callable[[int], str],
    separator: str,
    given: Conventions,
) -> bool:
    """Whether the day comes first."""
    if not own:
        raise _two_ways(column, dates, place)
    open_cell = next((cell for cell, date in dates.items() if date[0] != date[1]), None)
    if len(own) == 1 or open_cell is None:
        return min(own) == 0
    if given.day_first is not None:
        return given.day_first
    if (settled := _settled(own, everywhere)) is not None:
        return settled == 0
    # American spreadsheets write no leading zeros, and no semicolons.
    day_first = separator == ";" or not any(re.match(r"\d/|\d+/\d/", cell) for cell in dates)
    column.doubts.append(
        f"{_at(column, open_cell, place)} does not tell day from month, and nor does any other; "
        f"it is read {'day' if day_first else 'month'} first, as {dates[open_cell][not day_first]}"
    )
    return day_first


def _set_dates(column: Column, dates: dict[str, Moment], day_first: bool) -> None:
    plain = {
        cell: date.day_first if day_first else date.month_first for cell, date in dates.items()
    }
    column.type = "TIMESTAMP" if any(" " in text for text in plain.values()) else "DATE"
    column.plain |= plain
    zones = {date.has_zone for date in dates.values()}
    column.unit = "UTC" if True in zones else ""
    if len(zones) == 2:
        column.doubts.append(
            f"{column.name} has times with and without a zone; the latter count as UTC"
        )
    if short := next((cell for cell, date in dates.items() if date.has_short_year), None):
        column.doubts.append(
            f"{column.name} has two-digit years; {short!r} is read as {plain[short]}"
        )
