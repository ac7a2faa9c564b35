"""The HTML report. Like a trace's page, it loads nothing."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from reactgraph.evals.comparison import difference_text
from reactgraph.evals.log import Result
from reactgraph.evals.summary import Summaries, table_rows, tool_errors, with_interval
from reactgraph.trace import Trace
from reactgraph.trace.page import page, render

_FILTER = """
const {outcome, stop, agent, text, count} = this.elements;
const words = text.value.toLowerCase().split(/\\s+/);
const all = this.parentNode.querySelectorAll('.ev-question');
let shown = 0;
for (const each of all) {
  each.words ??= each.textContent.toLowerCase();
  each.hidden = !(
    (!outcome.value || each.dataset.outcomes.split(' ').includes(outcome.value))
    && (!stop.value || each.dataset.stop === stop.value)
    && (!agent?.value || each.dataset.agent === agent.value)
    && words.every(word => each.words.includes(word)));
  shown += !each.hidden;
}
count.value = `${shown} of ${all.length}`;
"""
# Enter in the search box would reload the page.
_STAY = "return false"

Comparison = tuple[Mapping[str, Any], Sequence[tuple[Result, Result]]]


def report_page(
    title: str,
    settings: Mapping[str, Any],
    summaries: Summaries,
    comparisons: Sequence[Comparison],
    results: Mapping[str, Sequence[Result]],
) -> str:
    body = render(
        "reactgraph.evals",
        "report.html",
        title=title,
        summaries=summaries,
        scorers=dict.fromkeys(name for each in summaries.values() for name in each["scores"]),
        table=table_rows(summaries),
        settings={
            name: json.dumps(value, ensure_ascii=False, default=str)
            for name, value in settings.items()
            if value not in (None, [], {})
        },
        comparisons=[(each, _changed(each, pairs)) for each, pairs in comparisons],
        results=results,
        everything=[result for own in results.values() for result in own],
        on_input=_FILTER,
        on_submit=_STAY,
        difference_text=difference_text,
        with_interval=with_interval,
        tool_errors=tool_errors,
        trace=_trace,
    )
    style = files("reactgraph.evals").joinpath("templates/report.css").read_text(encoding="utf-8")
    return page(title, body, style=style, handlers=[_FILTER, _STAY])


def _changed(
    comparison: Mapping[str, Any], pairs: Sequence[tuple[Result, Result]]
) -> dict[str, list[tuple[Result, Result]]]:
    by_id = {after.id: (before, after) for before, after in pairs}
    return {change: [by_id[id] for id in comparison[change]] for change in ("broke", "fixed")}


def _trace(result: Result) -> str:
    has_failed = result.stop_reason == "error"
    run = {"steps": result.steps, "answer": result.answer, "stop_reason": result.stop_reason}
    # The agent's name keeps the links of two equal traces apart.
    title = f"{result.agent}, {result.id}: {result.question}"
    return Trace(run, question=title, error=result.error if has_failed else None).to_fragment()
