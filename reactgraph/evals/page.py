"""The HTML report. Like a trace's page, it loads nothing."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, Protocol

from reactgraph.evals.comparison import Pair, difference_text, moved
from reactgraph.evals.log import Result, mean_score
from reactgraph.evals.summary import table_rows, tool_errors, with_interval
from reactgraph.trace import Trace
from reactgraph.trace.page import page, render
from reactgraph.trace.rows import score_text

_TEMPLATES = files("reactgraph.evals").joinpath("templates")
# Handlers in attributes, which the page's security policy allows by their digests.
_RESTORE = """
const form = document.querySelector('.ev-filters');
for (const [name, value] of new URLSearchParams(location.search))
  for (const field of form.querySelectorAll('select, input'))
    if (field.name === name) field.value = value;
if (location.search) form.dispatchEvent(new Event('input'));
"""
# Enter in the search box would reload the page.
_STAY = "return false"
_PARTLY_RIGHT = 0.5


class Shown(Protocol):
    """The part of a `Report` that the page reads."""

    results: list[Result]
    settings: dict[str, Any]
    summary: dict[str, dict[str, Any]]
    warnings: list[str]
    unfinished: tuple[int, int] | None
    changed_settings: dict[str, tuple[Any, Any]]


def report_page(
    report: Shown,
    comparisons: Sequence[tuple[Mapping[str, Any], Sequence[Pair]]],
    title: str,
    cause: str,
) -> str:
    on_input = _TEMPLATES.joinpath("filter.js").read_text(encoding="utf-8")
    if report.unfinished:
        title += ": {} of {}".format(*report.unfinished)
    body = render(
        "reactgraph.evals",
        "report.html",
        title=title,
        cause=cause,
        report=report,
        scorers=dict.fromkeys(name for each in report.summary.values() for name in each["scores"]),
        table=table_rows(report.summary),
        comparisons=[(each, moved(pairs)) for each, pairs in comparisons],
        has_repeats=any(result.repeat > 1 for result in report.results),
        on_input=on_input,
        on_load=_RESTORE,
        on_submit=_STAY,
        difference_text=difference_text,
        mean_score=mean_score,
        score_text=score_text,
        searchable=_searchable,
        setting=_setting,
        telling_turn=_telling_turn,
        tone=_tone,
        tool_errors=tool_errors,
        trace=_trace,
        with_interval=with_interval,
    )
    style = _TEMPLATES.joinpath("report.css").read_text(encoding="utf-8")
    return page(title, body, style=style, handlers=[on_input, _RESTORE, _STAY])


def _setting(value: object) -> str:
    return "" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False, default=str)


def _tone(result: Result) -> str:
    """A near miss is one that every scorer gave at least half marks."""
    if result.outcome == "right":
        return "ev-right"
    is_near = not result.error and min(result.scores.values(), default=0) >= _PARTLY_RIGHT
    return "ev-partly" if is_near else "ev-wrong"


def _searchable(result: Result) -> str:
    """As it was written, which the page may cut short or show as Markdown."""
    texts = [str(message.get("content") or "") for message in result.history]
    for turn in result.each_turn:
        texts += [turn.question, turn.answer or "", *turn.expected, turn.error or ""]
    return " ".join(" ".join(texts).split())


def _telling_turn(result: Result, other: Result | None) -> int:
    """The first whose scores differ from those of `other`. Without one, the first that failed."""
    if other is None:
        return result.failed_turn
    turns = enumerate(zip(result.each_turn, other.each_turn, strict=True))
    return next((at for at, (one, two) in turns if one.scores != two.scores), result.failed_turn)


def _trace(result: Result, turn: Result, place: str, is_copy: bool) -> str:
    has_failed = turn.stop_reason == "error"
    run = {"steps": turn.steps, "answer": turn.answer, "stop_reason": turn.stop_reason}
    # Titles that differ, if only by a space, keep the links of two equal traces apart.
    title = f"{result.agent}, {result.id}{place}: {turn.question}" + " " * is_copy
    return Trace(run, question=title, error=turn.error if has_failed else None).to_fragment()
