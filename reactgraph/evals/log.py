"""The results file: JSON Lines, with the settings first and then each result as it came."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from reactgraph.files.writing import replacing
from reactgraph.redaction import Redactor

FORMAT, VERSION = "reactgraph-eval", 1
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()


class ResumeError(ValueError):
    """The results file was made with other settings, agents or questions."""


@dataclass(frozen=True)
class Result:
    """One agent on one question. After a failure, `error` says why and scores are 0."""

    agent: str
    id: str
    question: str
    expected: list[str]
    fingerprint: str
    answer: str | None
    stop_reason: str
    scores: dict[str, float]
    seconds: float
    usage: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    error: str | None = None
    call_problems: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Literal["right", "wrong", "error"]:
        """Right means full marks from every scorer."""
        if self.error:
            return "error"
        return "right" if min(self.scores.values(), default=0) == 1 else "wrong"


_RESULT = TypeAdapter(Result)


@dataclass(frozen=True)
class Contents:
    """`results` holds the latest for each agent and id. `is_torn`: the last line was cut short."""

    settings: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, Any] = field(default_factory=dict)
    results: dict[tuple[str, str], Result] = field(default_factory=dict)
    is_torn: bool = False


def is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING


def read_log(path: Path) -> Contents:
    data = path.read_bytes()
    whole = data[: data.rfind(b"\n") + 1]
    if not whole and _OPENING.startswith(data[: len(_OPENING)]):
        return Contents()
    first, *lines = whole.split(b"\n")
    header = _object(first)
    if header.get("format") != FORMAT or not isinstance(header.get("settings"), dict):
        raise ValueError(f"{path} is not a results file, so it is left alone. Name another.")
    if header.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {header.get('version')}, and this release reads "
            f"{VERSION}. Upgrade reactgraph."
        )
    results = {}
    for number, line in enumerate(lines, 2):
        if line.strip():
            try:
                result = _RESULT.validate_python(_object(line))
            except ValidationError:
                raise ValueError(
                    f"{path}, line {number}: not a result. Delete the line to run it again."
                ) from None
            results[result.agent, result.id] = result
    settings = Redactor().data(header["settings"])
    return Contents(settings, header.get("fingerprints", {}), results, whole != data)


def write_log(path: Path, contents: Contents) -> None:
    header = {"settings": contents.settings, "fingerprints": contents.fingerprints}
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(_line({"format": FORMAT, "version": VERSION, **header}))
        file.writelines(_line(asdict(result)) for result in contents.results.values())


def append(path: Path, result: Result) -> None:
    """A full disk leaves no half line, and the error names the file."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(_line(asdict(result)))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        with suppress(OSError):
            os.truncate(path, size)
        raise OSError(error.errno, error.strerror, str(path)) from error


def as_plain(value: Any) -> Any:
    """The value as it would be read back from a file."""
    return json.loads(json.dumps(value, default=str, skipkeys=True))


def _line(data: Mapping[str, Any]) -> bytes:
    return json.dumps(data).encode() + b"\n"


def _object(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
