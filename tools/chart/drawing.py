"""Render charts with matplotlib, without pyplot and without changing its global settings."""

import io
import math
import textwrap
import threading
import unicodedata
from collections.abc import Iterator
from datetime import datetime, time
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from reactgraph.tools.chart.palette import Palette
from reactgraph.tools.chart.series import Data, as_dates, as_numbers

_BASE_FONT = "DejaVu Sans"
_MAX_TICKS = 16
_MAX_HORIZONTAL_BARS = 40
_AXIS_WIDTH_IN_CHARACTERS = 80
# Matplotlib's font and layout caches are not thread-safe.
_LOCK = threading.Lock()


def draw(
    kind: str, title: str, data: Data, unit: str, font: Path | None, palette: Palette
) -> tuple[bytes, str]:
    """Return the PNG, and the characters that no installed font can draw."""
    names = list(data.series)
    title, unit = _line(title, 140), _line(unit or data.value_name, 40)
    labels, names = ([_line(text, 40) for text in texts] for texts in (data.labels, names))
    label_name, series = _line(data.label_name, 40), list(data.series.values())
    with _LOCK:
        coloured = data.labels if kind == "pie" else list(data.series)
        colours = palette.colours(coloured, data.value_name)
        families, undrawn = _fonts_for("".join([title, unit, label_name, *labels, *names]), font)
        boxes = dict.fromkeys(map(ord, undrawn), "□")
        labels, names = ([text.translate(boxes) for text in texts] for texts in (labels, names))
        # Without parse_math, "$5 to $10" would be read as a formula.
        style: dict[str, Any] = {"fontfamily": families, "parse_math": False, "usetex": False}
        figure = Figure(figsize=(8, 4.8), dpi=110, layout="constrained")
        axes = figure.add_subplot()
        width = 70 * len(title) // _width(title) if title else 70
        figure.suptitle(textwrap.fill(title.translate(boxes), width), fontsize=13, **style)
        if kind == "pie":
            _draw_pie(axes, labels, series[0], colours, style)
        else:
            captions = label_name.translate(boxes), unit.translate(boxes)
            marks = _draw_on_axes(axes, kind, labels, series, colours, captions, style)
            if len(series) > 1:
                _add_legend(axes, marks, names, style)
        png = io.BytesIO()
        figure.savefig(png, format="png")
    return png.getvalue(), undrawn


def _add_legend(axes: Axes, marks: list[Any], names: list[str], style: dict[str, Any]) -> None:
    legend = axes.legend(
        marks, [""] * len(marks), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False
    )
    # Set afterwards, since a legend drops names that begin with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, fontsize=10 if len(names) < 16 else 8, **style)


def _draw_pie(
    axes: Axes, labels: list[str], values: list[float], colours: list[str], style: dict[str, Any]
) -> None:
    axes.pie(values, colors=colours, startangle=90, counterclock=False, wedgeprops={"ec": "white"})
    # A legend, because the labels of thin slices would overlap.
    total = sum(values)
    names = [f"{label} ({value / total:.1%})" for label, value in zip(labels, values, strict=True)]
    _add_legend(axes, list(axes.patches), names, style)
    axes.set_anchor("W")


def _draw_on_axes(
    axes: Axes,
    kind: str,
    labels: list[str],
    series: list[list[float]],
    colours: list[str],
    captions: tuple[str, str],
    style: dict[str, Any],
) -> list[Any]:
    """Draw every series, and return a mark of each for the legend."""
    is_bars, dates = kind.endswith("bar"), as_dates(labels)
    numbers = [float(date2num(date)) for date in dates] or as_numbers(labels)  # type: ignore[no-untyped-call]
    # A line over 1, 2 and 10 keeps its spacing; evenly spaced labels are shown as they are given.
    is_uneven = _rises_unevenly(numbers, 1.15 if dates else 1.000001)
    to_scale = bool(numbers) and (kind == "scatter" or (kind == "line" and is_uneven))
    positions = numbers if to_scale else [float(index) for index in range(len(labels))]
    labels = _date_labels(dates) or labels
    widest = max(_width(line) for label in labels for line in label.split("\n")) + 2
    room = _AXIS_WIDTH_IN_CHARACTERS * (1 if len(series) == 1 else 0.9)
    crowded = not dates and widest * min(len(labels), _MAX_TICKS) > room
    sideways = is_bars and crowded and len(labels) <= _MAX_HORIZONTAL_BARS
    label_axis, value_axis = (axes.yaxis, axes.xaxis) if sideways else (axes.xaxis, axes.yaxis)
    label_axis.set_label_text(captions[0] if numbers else "", **style)
    value_axis.set_label_text(captions[1], **style)

    marks: list[Any] = []
    if is_bars:
        marks = _draw_bars(
            axes, series, colours, is_stacked=kind == "stacked_bar", sideways=sideways
        )
    for index, values in enumerate([] if is_bars else series):
        has_dots = kind == "scatter" or len(values) <= 60 or any(map(math.isnan, values))
        line: dict[str, Any] = {
            "ls": "-" if kind == "line" else "",
            "ms": 4 if kind == "line" else 6,
        }
        marks += axes.plot(positions, values, color=colours[index], marker="o" * has_dots, **line)

    if sideways:
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=5)
        if isinstance(axes.figure, Figure):
            thickness = 0.24 if kind == "stacked_bar" else max(0.24, 0.16 * len(series))
            axes.figure.set_figheight(min(max(4.8, thickness * len(labels)), 20))
        label_axis.set_ticks(positions, labels, **style)
    elif to_scale and dates:
        locator = AutoDateLocator(minticks=3, maxticks=12)  # type: ignore[no-untyped-call]
        label_axis.set_major_locator(locator)
        label_axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif to_scale:
        axes.locator_params(axis="x", integer=all(number.is_integer() for number in numbers))
        if max(map(abs, numbers)) >= 10_000:  # A year has no thousands separator.
            label_axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    elif dates:
        step = math.ceil(len(labels) / (room // widest))
        label_axis.set_ticks(positions[::step], _without_repeats(labels[::step]), **style)
    else:
        step = 1 if widest * len(labels) <= 124 else math.ceil(len(labels) / _MAX_TICKS)
        if crowded:
            style = style | {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        label_axis.set_ticks(positions[::step], labels[::step], **style)
    value_axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    value_axis.grid(visible=True, alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    return marks


def _draw_bars(
    axes: Axes, series: list[list[float]], colours: list[str], *, is_stacked: bool, sideways: bool
) -> list[Any]:
    count = len(series[0])
    width = 0.8 if is_stacked else 0.8 / len(series)
    ends = {True: [0.0] * count, False: [0.0] * count}  # Gains stack upwards, losses downwards.
    marks = []
    for index, values in enumerate(series):
        shift = 0 if is_stacked else (index - (len(series) - 1) / 2) * width
        starts = [ends[value >= 0][at] for at, value in enumerate(values)]
        places = [at + shift for at in range(count)]
        bars = (axes.barh if sideways else axes.bar)(
            places, values, width, starts, color=colours[index]
        )
        marks.append(bars)
        for at, value in enumerate(values):
            ends[value >= 0][at] += value if is_stacked and not math.isnan(value) else 0
    texts = [["" if math.isnan(value) else _number(value) for value in each] for each in series]
    longest = max(len(text) for each in texts for text in each)
    fits = count * len(series) * (longest + 1) <= (96 if len(series) == 1 else 64)
    if (len(series) == 1 or not is_stacked) and (fits or (sideways and len(series) == 1)):
        for bars, each in zip(marks, texts, strict=True):
            axes.bar_label(bars, each, padding=2, fontsize=9)
        (axes.set_xmargin if sideways else axes.set_ymargin)(0.15)
    return marks


def _date_labels(dates: list[datetime]) -> list[str]:
    """Two lines each, as fine as the dates are: Mar over 2026, or 09:30 over 4 Mar 2026."""
    if any(date.time() != time() for date in dates):
        clock = "%H:%M:%S" if any(date.second for date in dates) else "%H:%M"
        return [f"{date:{clock}}\n{date.day} {date:%b %Y}" for date in dates]
    if any(date.day != 1 for date in dates):
        return [f"{date.day} {date:%b}\n{date.year}" for date in dates]
    if len(dates) > 1 and all(date.month == 1 for date in dates):
        return [str(date.year) for date in dates]
    return [f"{date:%b}\n{date.year}" for date in dates]


def _without_repeats(labels: list[str]) -> list[str]:
    """Keep a label's second line only where it changes."""
    parts = [label.partition("\n") for label in labels]
    return labels[:1] + [
        now[0] if now[2] == was[2] else "".join(now) for was, now in pairwise(parts)
    ]


def _rises_unevenly(numbers: list[float], tolerance: float) -> bool:
    gaps = [later - earlier for earlier, later in pairwise(numbers)]
    return bool(gaps) and min(gaps) > 0 and max(gaps) > min(gaps) * tolerance


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.8g}"


def _line(text: str, limit: int) -> str:
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    if _width(line[: limit + 1]) <= limit:
        return line
    line = line[:limit]
    while _width(line) >= limit:
        line = line[:-1]
    return f"{line}…"


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _fonts_for(text: str, preferred: Path | None) -> tuple[list[str], str]:
    """Choose font families until they cover `text`. Also return what none of them covers."""
    families: list[str] = []
    missing = "".join(dict.fromkeys(text))
    for path in _font_files(preferred):
        try:
            font = font_manager.get_font(path)
            remaining = "".join(char for char in missing if not font.get_char_index(ord(char)))
            # Matplotlib's Last Resort font has a placeholder box for every character.
            if remaining != missing and font.scalable and "Last Resort" not in font.family_name:
                families.append(_register(path))
                missing = remaining
        except (OSError, RuntimeError):
            continue
        if not missing:
            break
    return [*families, _BASE_FONT], missing


def _font_files(preferred: Path | None) -> Iterator[str]:
    if preferred:
        yield str(preferred)
    yield font_manager.findfont(_BASE_FONT)
    # Read afresh: matplotlib's own list misses fonts installed after it first ran.
    yield from sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, path))


@cache
def _register(path: str) -> str:
    font_manager.fontManager.addfont(path)
    return font_manager.get_font(path).family_name
