"""The results file: JSON Lines, with the settings first and then each result as it came."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from reactgraph.files.writing import replacing
from reactgraph.redaction import Redactor

FORMAT, VERSION = "reactgraph-eval", 1
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()
# The agent, the row's id and the repeat.
Key = tuple[str, str, int]


class ResumeError(ValueError):
    """The results file was made with other settings, agents or questions."""


@dataclass(frozen=True)
class Result:
    """One agent on one question. After a failure, `error` says why and scores are 0.

    Attributes:
        verdicts: `passed` and `reason`, from each scorer that gave a `Verdict`.
        criteria: For a score, a digest of what the row demands beside its answer.
        turns: In a conversation, a result with its steps for each turn.
    """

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
    repeat: int = 1
    verdicts: dict[str, dict[str, Any]] = field(default_factory=dict)
    criteria: dict[str, str] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    turns: list["Result"] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.agent, self.id, self.repeat

    @property
    def each_turn(self) -> list["Result"]:
        return self.turns or [self]

    @property
    def failed_turn(self) -> int:
        """The position of the first turn that went wrong, or else of the last."""
        turns = self.each_turn
        failed = (
            at for at, t in enumerate(turns) if t.error or (t.scores and t.outcome != "right")
        )
        return next(failed, len(turns) - 1)

    def passes(self, scorer: str) -> bool:
        """By its verdict, or else with full marks."""
        return bool(self.verdicts.get(scorer, {}).get("passed", self.scores[scorer] == 1))

    @property
    def outcome(self) -> Literal["right", "wrong", "error"]:
        """Right means that it passes every scorer."""
        if self.error:
            return "error"
        return "right" if self.scores and all(map(self.passes, self.scores)) else "wrong"


def by_row(results: Iterable[Result]) -> list[list[Result]]:
    """One agent's results, with the repeats of each question together."""
    rows: dict[str, list[Result]] = {}
    for result in results:
        rows.setdefault(result.id, []).append(result)
    return list(rows.values())


def mean_score(runs: Sequence[Result], scorer: str) -> float:
    return fmean(result.scores[scorer] for result in runs)


def total_usage(usages: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """An amount is None if any part of it is unknown."""
    known = [usage for usage in usages if usage]
    names = dict.fromkeys(name for usage in known for name in usage)
    amounts: dict[str, list[Any]] = {name: [usage.get(name) for usage in known] for name in names}
    return {name: None if None in each else sum(each) for name, each in amounts.items()}


_RESULT = TypeAdapter(Result)


@dataclass(frozen=True)
class Contents:
    """`results` holds the latest for each key. `is_torn`: the last line was cut short."""

    settings: dict[str, Any] = field(default_factory=dict)
    fingerprints: dict[str, Any] = field(default_factory=dict)
    results: dict[Key, Result] = field(default_factory=dict)
    planned: int = 0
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
            results[result.key] = result
    settings = Redactor().data(header["settings"])
    fingerprints, planned = header.get("fingerprints", {}), header.get("planned", 0)
    return Contents(settings, fingerprints, results, planned, whole != data)


def write_log(path: Path, contents: Contents) -> None:
    header: dict[str, Any] = {"settings": contents.settings, "fingerprints": contents.fingerprints}
    header["planned"] = contents.planned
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
