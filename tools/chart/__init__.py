"""Draw a chart to a PNG file."""

import base64
import re
from itertools import count
from pathlib import Path
from typing import Any, Literal

from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, PositiveInt, field_validator

from reactgraph.extras import require

Kind = Literal["bar", "line", "scatter", "pie"]

_MAX_SLICES = 20
_MAX_MAGNITUDE = 1e100


class _Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    kind: Kind
    title: str
    labels: list[str]
    values: list[float]
    unit: str = ""

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: object) -> object:
        return kind.strip().lower() if isinstance(kind, str) else kind


class Chart(BaseTool):
    """Writes only new files, only in `folder`. The picture is also the call's artifact."""

    model_config = ConfigDict(extra="forbid")

    name: str = "chart"
    description: str = "Draw a chart with one value for each label, and save it as a PNG file."
    args_schema: ArgsSchema | None = _Arguments
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    folder: Path
    font: Path | None = None
    max_points: PositiveInt = 1000

    def __init__(self, folder: str | Path = "charts", **settings: Any) -> None:
        settings["folder"] = Path(folder).expanduser().absolute()
        super().__init__(**settings)
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"Charts need a folder, but {self.folder} is a file.")
        if self.font and not self.font.is_file():
            raise FileNotFoundError(f"No such font file: {self.font}")
        require("matplotlib", "chart")

    def _run(
        self, kind: Kind, title: str, labels: list[str], values: list[float], unit: str = ""
    ) -> tuple[str, dict[str, str]]:
        from reactgraph.tools.chart.drawing import draw

        self._check(kind, labels, values)
        try:
            png, undrawn = draw(kind, title, labels, values, unit, self.font)
            path = self._save(png, title)
        except ValueError as error:
            raise ToolException(str(error)) from None
        except OSError as error:
            raise ToolException(f"Cannot save the chart ({error}). Tell the user.") from None
        message = f"Saved the chart to {path}"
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

    def _check(self, kind: Kind, labels: list[str], values: list[float]) -> None:
        if not values or len(labels) != len(values):
            raise ToolException(
                f"Got {len(labels)} labels and {len(values)} values. Give one value for each label."
            )
        limit = _MAX_SLICES if kind == "pie" else self.max_points
        if len(values) > limit:
            raise ToolException(f"A {kind} chart takes at most {limit} values. Group them first.")
        if not all(abs(value) < _MAX_MAGNITUDE for value in values):
            raise ToolException("Every value must be a finite number. Leave the others out.")
        if kind == "pie" and (min(values) < 0 or not any(values)):
            raise ToolException("A pie needs positive values. Use a bar chart.")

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
                with path.open("xb") as file:  # "x" neither overwrites nor follows a link.
                    file.write(png)
                return path
            except FileExistsError:
                path = self.folder / f"{stem}-{next(numbers)}.png"
