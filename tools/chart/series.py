"""What a chart shows, and how a query's result becomes that."""

import math
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from reactgraph.tools.sql import cell_text

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].+)?)?")
_MOST_VALUES_TOLD = 12


class Data(NamedTuple):
    """Each series has one value for each label. NaN is a gap."""

    labels: list[str]
    series: dict[str, list[float]]
    label_name: str = ""
    value_name: str = ""


def in_words(data: Data) -> str:
    """A model may not see the picture, so it is told the values if they are few."""
    if len(data.labels) * len(data.series) > _MOST_VALUES_TOLD:
        return f"{', '.join(data.series)} at {len(data.labels)} labels"
    told = []
    for name, values in data.series.items():
        points = zip(data.labels, values, strict=True)
        drawn = (f"{label} {cell_text(value)}" for label, value in points if not math.isnan(value))
        told.append(f"{name or data.value_name}: {', '.join(drawn)}")
    return "; ".join(told)


def as_dates(labels: list[str]) -> list[datetime]:
    """The labels as moments, if all are ISO dates or months."""
    if all(map(_ISO_DATE.fullmatch, labels)):
        with suppress(ValueError):
            days = (f"{label}-01" if len(label) == 7 else label for label in labels)
            return [datetime.fromisoformat(day).replace(tzinfo=None) for day in days]
    return []


def as_numbers(labels: list[str]) -> list[float]:
    try:
        numbers = [float(label) for label in labels]
    except ValueError:
        return []
    return numbers if all(abs(number) < 1e100 for number in numbers) else []


def from_rows(columns: list[str], rows: list[tuple[Any, ...]], kind: str, most_series: int) -> Data:
    """Read rows of (label, number, number...) or of (label, series, number)."""
    if not rows:
        raise ValueError("The query gave no rows, so there is nothing to draw.")
    labels = [_label(row[0]) for row in rows]
    is_number = [all(map(_is_number, cells)) for cells in zip(*rows, strict=True)]
    has_repeats = len(set(labels)) < len(labels) and kind != "scatter"
    if len(columns) == 3 and is_number[2] and (has_repeats or not is_number[1]):
        names, label_name = [_label(row[1]) for row in rows], columns[0]
        # Time belongs on the axis, whichever column it came in.
        if kind == "line" and as_dates(names) and not as_dates(labels):
            labels, names, label_name = names, labels, columns[1]
        _check_count(len(set(names)), most_series)
        spread = _spread(labels, names, [row[2] for row in rows], kind)
        return Data(*spread, label_name, columns[2])
    _check_count(len(columns) - 1, most_series)
    if len(columns) < 2 or not all(is_number[1:]):
        raise ValueError(
            f"The query's columns are ({', '.join(columns)}). Select a label and then numbers, "
            "or a label, a series name and one number."
        )
    if has_repeats:
        raise _repeated(Counter(labels).most_common(1)[0][0])
    if len(set(columns[1:])) < len(columns) - 1:
        raise ValueError("Two columns have one name. Name each with AS.")
    series = {name: [_value(row[at]) for row in rows] for at, name in enumerate(columns) if at}
    return Data(labels, series, columns[0], columns[1] if len(series) == 1 else "")


def _spread(
    labels: list[str], names: list[str], values: list[Any], kind: str
) -> tuple[list[str], dict[str, list[float]]]:
    places = {label: at for at, label in enumerate(dict.fromkeys(labels))}
    axis = labels if kind == "scatter" else list(places)
    series: dict[str, list[float]] = {}
    seen: set[tuple[int, str]] = set()
    for row, (label, series_name, value) in enumerate(zip(labels, names, values, strict=True)):
        place = row if kind == "scatter" else places[label]
        if (place, series_name) in seen:
            raise _repeated(f"{label}, {series_name}")
        seen.add((place, series_name))
        if series_name not in series:
            series[series_name] = [math.nan] * len(axis)
        series[series_name][place] = _value(value)
    return axis, series


def in_order(data: Data) -> Data:
    """Sort labels that are dates or numbers, since GROUP BY gives them in any order."""
    keys: list[Any] = as_dates(data.labels) or as_numbers(data.labels)
    if not keys:
        return data
    order = sorted(range(len(keys)), key=keys.__getitem__)
    series = {name: [values[at] for at in order] for name, values in data.series.items()}
    return data._replace(labels=[data.labels[at] for at in order], series=series)


def _check_count(series: int, most: int) -> None:
    if series > most:
        raise ValueError(f"That makes {series} series, and a chart takes {most}. Group them first.")


def _repeated(label: str) -> ValueError:
    return ValueError(f"Several rows are for {label}. Use GROUP BY to get one row for each.")


def _is_number(value: object) -> bool:
    return value is None or type(value) in (int, float, Decimal)


def _label(value: object) -> str:
    return "(empty)" if value is None else cell_text(value)


def _value(value: Any) -> float:
    return math.nan if value is None else float(value)
