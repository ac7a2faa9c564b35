"""Render charts with matplotlib, without pyplot and without changing its global settings."""

import io
import math
import textwrap
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

_COLOUR = "#2f6fb0"
_BASE_FONT = "DejaVu Sans"
_MAX_TICKS = 16
_MAX_ANNOTATED_BARS = 12
_MAX_HORIZONTAL_BARS = 40
_AXIS_WIDTH_IN_CHARACTERS = 80
# Matplotlib's font and layout caches are not thread-safe.
_LOCK = threading.Lock()


def draw(
    kind: str, title: str, labels: list[str], values: list[float], unit: str, font: Path | None
) -> tuple[bytes, str]:
    """Return the PNG, and the characters that no installed font can draw."""
    title, unit, labels = _line(title, 140), _line(unit, 40), [_line(text, 40) for text in labels]
    with _LOCK:
        families, undrawn = _fonts_for("".join([title, unit, *labels]), font)
        boxes = dict.fromkeys(map(ord, undrawn), "□")
        labels = [label.translate(boxes) for label in labels]
        # Without parse_math, "$5 to $10" would be read as a formula.
        style: dict[str, Any] = {"fontfamily": families, "parse_math": False, "usetex": False}
        figure = Figure(figsize=(8, 4.8), dpi=110, layout="constrained")
        axes = figure.add_subplot()
        width = 70 * len(title) // _width(title) if title else 70
        figure.suptitle(textwrap.fill(title.translate(boxes), width), fontsize=13, **style)
        if kind == "pie":
            _draw_pie(axes, labels, values, style)
        else:
            _draw_on_axes(axes, kind, labels, values, unit.translate(boxes), style)
        png = io.BytesIO()
        figure.savefig(png, format="png")
    return png.getvalue(), undrawn


def _draw_pie(axes: Axes, labels: list[str], values: list[float], style: dict[str, Any]) -> None:
    palette = colormaps["tab20"]
    colours = [palette(index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
    axes.pie(values, colors=colours, startangle=90, counterclock=False, wedgeprops={"ec": "white"})
    # A legend, because the labels of thin slices would overlap.
    total = sum(values)
    legend = axes.legend(
        list(axes.patches),
        [f"{label} ({value / total:.1%})" for label, value in zip(labels, values, strict=True)],
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(**style)
    axes.set_anchor("W")


def _draw_on_axes(
    axes: Axes, kind: str, labels: list[str], values: list[float], unit: str, style: dict[str, Any]
) -> None:
    numbers = _as_numbers(labels)
    # A line over 1, 2 and 10 keeps its spacing; evenly spaced labels are shown as they are given.
    to_scale = numbers and (kind == "scatter" or (kind == "line" and _rises_unevenly(numbers)))
    positions = numbers if to_scale else [float(index) for index in range(len(labels))]
    widest = max(map(_width, labels)) + 2
    crowded = widest * min(len(labels), _MAX_TICKS) > _AXIS_WIDTH_IN_CHARACTERS
    sideways = kind == "bar" and crowded and len(labels) <= _MAX_HORIZONTAL_BARS
    label_axis, value_axis = (axes.yaxis, axes.xaxis) if sideways else (axes.xaxis, axes.yaxis)
    value_axis.set_label_text(unit, **style)

    if kind == "bar":
        bars = (axes.barh if sideways else axes.bar)(positions, values, color=_COLOUR)
        if sideways or len(values) <= _MAX_ANNOTATED_BARS:
            axes.bar_label(bars, [_number(value) for value in values], padding=2, fontsize=9)
            (axes.set_xmargin if sideways else axes.set_ymargin)(0.15)
    elif kind == "line":
        axes.plot(positions, values, color=_COLOUR, marker="o" if len(values) <= 60 else "", ms=4)
    else:
        axes.scatter(positions, values, color=_COLOUR)

    if sideways:
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=5)
        if isinstance(axes.figure, Figure):
            axes.figure.set_figheight(max(4.8, 0.24 * len(labels)))
        label_axis.set_ticks(positions, labels, **style)
    elif to_scale:
        axes.locator_params(axis="x", integer=all(number.is_integer() for number in numbers))
    else:
        step = 1 if widest * len(labels) <= 124 else math.ceil(len(labels) / _MAX_TICKS)
        if crowded:
            style = style | {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        label_axis.set_ticks(positions[::step], labels[::step], **style)
    value_axis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    value_axis.grid(visible=True, alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def _as_numbers(labels: list[str]) -> list[float]:
    try:
        numbers = [float(label) for label in labels]
    except ValueError:
        return []
    return numbers if all(abs(number) < 1e100 for number in numbers) else []


def _rises_unevenly(numbers: list[float]) -> bool:
    gaps = {round(numbers[index] - numbers[index - 1], 9) for index in range(1, len(numbers))}
    return len(gaps) > 1 and min(gaps) > 0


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
