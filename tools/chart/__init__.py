"""Draw a chart to a PNG file."""

import base64
import math
import os
import re
from itertools import count
from pathlib import Path
from typing import Any, Literal

from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, PrivateAttr, field_validator

from reactgraph.extras import require
from reactgraph.files.writing import replacing
from reactgraph.tools.chart.palette import Palette
from reactgraph.tools.chart.series import Data, from_rows, in_order, in_words
from reactgraph.tools.sql import Sql

Kind = Literal["bar", "stacked_bar", "line", "scatter", "pie"]

_MAX_SLICES = 20
_MAX_SERIES = 20
_MAX_RESULT_CHARS = 10_000_000
_MAX_MAGNITUDE = 1e100


class _Common(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Kind
    title: str

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: object) -> object:
        return "_".join(kind.lower().split()) if isinstance(kind, str) else kind


class _Arguments(_Common):
    labels: list[str]
    values: list[float]
    unit: str = ""


class _ArgumentsWithQuery(_Common):
    query: str = Field(
        "",
        description="SQL that gives rows of (label, number), (label, series name, number) "
        "or (label, number, number, ...)",
    )
    unit: str = ""
    labels: list[str] = Field([], description="Only without a query")
    values: list[float] = Field([], description="Only without a query")


class Chart(BaseTool):
    """Writes only new files, only in `folder`. The picture is also the call's artifact."""

    model_config = ConfigDict(extra="forbid")

    name: str = "chart"
    description: str = "Draw a chart with one value for each label, and save it as a PNG file."
    args_schema: ArgsSchema | None = _Arguments
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    folder: Path
    database: Sql | None = None
    font: Path | None = None
    max_points: PositiveInt = 1000

    _palette: Palette = PrivateAttr(default_factory=Palette)

    def __init__(
        self,
        folder: str | Path = "charts",
        *,
        database: Sql | str | Path | None = None,
        **settings: Any,
    ) -> None:
        settings["folder"] = Path(folder).expanduser().absolute()
        if database is not None:
            settings["database"] = database if isinstance(database, Sql) else Sql(database)
            settings.setdefault("args_schema", _ArgumentsWithQuery)
            settings.setdefault(
                "description", "Draw the result of an SQL query as a chart, in a PNG file."
            )
            settings["metadata"] = {"shape": "database"} | (settings.get("metadata") or {})
        super().__init__(**settings)
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"Charts need a folder, but {self.folder} is a file.")
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if nearest.is_dir() and not os.access(nearest, os.W_OK):
            raise PermissionError(f"Charts cannot be saved in {self.folder}: it is read-only.")
        if self.font and not self.font.is_file():
            raise FileNotFoundError(f"No such font file: {self.font}")
        require("matplotlib", "chart")

    def _run(
        self,
        kind: Kind,
        title: str,
        labels: list[str] | None = None,
        values: list[float] | None = None,
        unit: str = "",
        query: str = "",
    ) -> tuple[str, dict[str, str]]:
        from reactgraph.tools.chart.drawing import draw

        try:
            data = self._queried(kind, query) if query else self._given(labels or [], values or [])
            self._check(kind, data)
            png, undrawn = draw(kind, title, data, unit, self.font, self._palette)
            path = self._save(png, title)
        except ValueError as error:
            raise ToolException(str(error)) from None
        except OSError as error:
            raise ToolException(f"Cannot save the chart ({error}). Tell the user.") from None
        message = f"Saved the chart to {path}"
        if query and self.database:
            link = f"In a Markdown file beside it: ![chart]({path.name})"
            message = "\n".join(
                [message, f"It shows {in_words(data)}. {link}", *self.database.notes(query)]
            )
        if undrawn:
            message += (
                f"\nA font is missing, so {undrawn[:10]} shows as boxes. Use English labels, "
                "or tell the user to install a font such as Noto Sans CJK."
            )
        return message, {
            "type": "image",
            "mime_type": "image/png",
            "base64": base64.b64encode(png).decode(),
            "path": str(path),
        }

    def _given(self, labels: list[str], values: list[float]) -> Data:
        if self.database and not values:
            raise ValueError("Give a query.")
        if not values or len(labels) != len(values):
            raise ValueError(
                f"Got {len(labels)} labels and {len(values)} values. Give one value for each label."
            )
        if any(map(math.isnan, values)):
            raise ValueError("Every value must be a finite number. Leave the others out.")
        return Data(labels, {"": values})

    def _queried(self, kind: Kind, query: str) -> Data:
        if self.database is None:
            raise ValueError("There is no database. Give labels and values.")
        limit = self.max_points * _MAX_SERIES
        result = self.database.fetch(query, chars=_MAX_RESULT_CHARS, rows=limit, cell_chars=1000)
        if result.truncated:
            raise ValueError("The query gives too many rows for a chart. Group them first.")
        data = from_rows(result.columns, result.rows, kind, _MAX_SERIES)
        is_ranked = kind != "line" and re.search(r"order\s+by[^)]*\bdesc\b", query, re.IGNORECASE)
        return data if is_ranked else in_order(data)

    def _check(self, kind: Kind, data: Data) -> None:
        limit = _MAX_SLICES if kind == "pie" else self.max_points
        if len(data.labels) > limit:
            raise ValueError(f"A {kind} chart takes at most {limit} values. Group them first.")
        values = [value for each in data.series.values() for value in each if not math.isnan(value)]
        if not values or not all(abs(value) < _MAX_MAGNITUDE for value in values):
            raise ValueError("Every value must be a finite number. Leave the others out.")
        if kind == "pie" and (len(data.series) > 1 or len(values) < len(data.labels)):
            raise ValueError("A pie needs one value for each label. Use a bar chart.")
        if kind == "pie" and (min(values) < 0 or not any(values)):
            raise ValueError("A pie needs positive values. Use a bar chart.")

    def _save(self, png: bytes, title: str) -> Path:
        stem = "-".join(re.findall(r"\w+", title.lower()))[:50].rstrip("-")
        # Windows keeps these names for devices, in every folder.
        if re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", stem):
            stem = "chart"
        self.folder.mkdir(parents=True, exist_ok=True)
        numbers = count(2)
        path = self.folder / f"{stem}.png"
        while True:
            try:
                path.touch(exist_ok=False)  # This neither overwrites nor follows a link.
                break
            except FileExistsError:
                path = self.folder / f"{stem}-{next(numbers)}.png"
        try:
            with replacing(path) as draft:
                draft.write_bytes(png)
        except BaseException:
            path.unlink()
            raise
        return path
