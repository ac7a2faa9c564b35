"""What `eval` and `learn` share: the rows, the scorers, and agents that nobody is there to ask."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.cli.options.groups import option

if TYPE_CHECKING:
    from reactgraph.evals import Example

_ROWS = "Rows and scores"
_RUBRIC = re.compile(r"(?:^|,)\s*(?=judge\s*:)", re.IGNORECASE)


@dataclass(frozen=True)
class RowOptions:
    scorer: tuple[str, ...] = option(
        (),
        _ROWS,
        "A,B",
        "exact, f1, numeric, tests, judge, FILE.py:function, module:function, or any --check, "
        "such as judge:RUBRIC. By default exact,f1.",
    )
    judge_model: str | None = option(None, _ROWS, "MODEL", "Who judges. By default --model.")
    judge_url: str | None = option(
        None, _ROWS, "URL", "Its server, or none. By default --base-url."
    )
    question_column: str | None = option(None, _ROWS, "NAME", "The column of the questions.")
    answer_column: str | None = option(None, _ROWS, "NAME", "The column of the right answers.")
    limit: int | None = option(None, _ROWS, "N", "Use only this many questions.")
    seed: int | None = option(None, _ROWS, "N", "Shuffle the questions first.")
    repeats: int = option(1, _ROWS, "N", "Ask each question this many times.")
    concurrency: int = option(1, _ROWS, "N", "Questions in flight at once.")
    given: frozenset[str] = frozenset()

    def check(self) -> None:
        for name in ("limit", "repeats", "concurrency"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise UsageError(f"--{name} must be at least 1, not {value}.")

    def examples(self, file: Path) -> list["Example"]:
        from reactgraph.evals import load_examples

        return load_examples(
            file, question_column=self.question_column, answer_column=self.answer_column
        )

    @property
    def scorer_names(self) -> list[str]:
        names = (name for typed in self.scorer for name in split_scorers(typed))
        return list(dict.fromkeys(names)) or ["exact", "f1"]

    def scorers(self, options: AgentOptions) -> dict[str, Any]:
        from reactgraph.evals.scorers import name_scorers
        from reactgraph.evaluators import Judge

        named = name_scorers([_own_function(n) if is_code(n) else n for n in self.scorer_names])
        judges = {name: each for name, each in named.items() if isinstance(each, Judge)}
        if self.judge_model and not judges:
            raise UsageError("--judge-model needs --scorer judge or judge:RUBRIC.")
        model = second_model(self.judge_model, self.judge_url, options)
        return named | {name: replace(judge, model=model) for name, judge in judges.items()}


def split_scorers(typed: str) -> list[str]:
    """At commas, except that a rubric runs to the end."""
    names, *rubric = _RUBRIC.split(typed, maxsplit=1)
    return [*listed([names]), *rubric]


def listed(values: Iterable[str]) -> list[str]:
    names = (name.strip() for value in values for name in value.split(","))
    return list(dict.fromkeys(filter(None, names)))


def is_code(scorer: str) -> bool:
    from reactgraph.cli.agents.user_code import is_reference
    from reactgraph.evaluators.naming import has_subject

    return is_reference(scorer) and not has_subject(scorer)


def second_model(spec: str | None, url: str | None, options: AgentOptions) -> Any:
    """A judge or a teacher. Unless told otherwise, nothing leaves the server of `--base-url`."""
    from reactgraph.cli.agents.building import build_model

    if spec is None:
        if url:
            raise UsageError(f"Name the model at {url}, with --judge-model or --teacher.")
        return None
    base_url = None if str(url).lower() == "none" else url or options.base_url
    return build_model(AgentOptions(model=spec, base_url=base_url))


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """What the terminal is warned of meanwhile, for the page."""
    from reactgraph.redaction import Redactor

    warnings: list[str] = []

    class Noting(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warnings.append(Redactor()(record.getMessage()))

    logger, handler = logging.getLogger("reactgraph"), Noting(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield warnings
    finally:
        logger.removeHandler(handler)


def _own_function(reference: str) -> Any:
    from reactgraph.cli.agents.user_code import load_reference

    if not callable(function := load_reference(reference)):
        raise UsageError(f"--scorer {reference} is not a function. Write FILE.py:function.")
    return function
