"""One agent's figures, and the rows of a table that compares agents."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from reactgraph.evals.intervals import interval
from reactgraph.evals.log import Result, by_row, mean_score, total_usage
from reactgraph.evals.scoring import judging_usage
from reactgraph.trace.events import TOOL_ERRORS

Summaries = Mapping[str, Mapping[str, Any]]

_USAGE = ("model_calls", "tool_calls", "input_tokens", "cached_tokens", "output_tokens", "cost")


def summarise(results: Sequence[Result]) -> dict[str, Any]:
    """A total is None if it is unknown for any question that ran to its end.

    However often a row was asked, it counts once in a score and its interval.
    """
    rows, scores = by_row(results), {}
    for name in dict.fromkeys(name for result in results for name in result.scores):
        scores[name] = _share([mean_score(runs, name) for runs in rows if name in runs[0].scores])
    extras: dict[str, Any] = {}
    if (repeats := max(map(len, rows))) > 1:
        whole = [runs for runs in rows if len(runs) == repeats]
        always = [all(result.outcome == "right" for result in runs) for runs in whole]
        extras |= {"repeats": repeats, "always_right": _share(always)}
    if judging := total_usage(map(judging_usage, results)):
        extras["judging"] = judging
    # A failure counts if it says what it spent.
    metered = [r for r in results if r.stop_reason != "error" or r.usage.get("model_calls")]
    total: dict[str, float | None] = {"seconds": sum(result.seconds for result in results)}
    mean: dict[str, float | None] = {"seconds": fmean(result.seconds for result in results)}
    for name in _USAGE:
        amounts: list[Any] = [result.usage.get(name) for result in metered]
        is_known = amounts and None not in amounts
        total[name], mean[name] = (sum(amounts), fmean(amounts)) if is_known else (None, None)
    return {
        "questions": len(rows),
        "errors": sum(result.error is not None for result in results),
        "tool_errors": sum(map(tool_errors, results)),
        "scores": scores,
        "stop_reasons": dict(Counter(result.stop_reason for result in results).most_common()),
        "total": total,
        "mean": mean,
        **extras,
    }


def _share(values: Sequence[float]) -> dict[str, float]:
    low, high = interval(values)
    return {"mean": fmean(values), "low": low, "high": high, "questions": len(values)}


def tool_errors(result: Result) -> int:
    steps = (step for turn in result.each_turn for step in turn.steps)
    observations = (step for step in steps if step.get("type") == "observation")
    return sum(step.get("status") in TOOL_ERRORS for step in observations)


def table_rows(summaries: Summaries) -> list[list[str]]:
    """A heading row, then one row a figure. Agents are columns, which suits a narrow screen."""
    columns = [_column(summary) for summary in summaries.values()]
    labels = dict.fromkeys(label for column in columns for label in column)
    stops = dict.fromkeys(stop for each in summaries.values() for stop in each["stop_reasons"])
    return [
        ["", *summaries],
        *([label, *(column.get(label, "") for column in columns)] for label in labels),
        *(
            [f"Ended: {stop}", *(str(s["stop_reasons"].get(stop, 0)) for s in summaries.values())]
            for stop in stops
        ),
    ]


def with_interval(score: Mapping[str, float]) -> str:
    mean = score["mean"]
    mean = mean if mean in (0, 1) else min(max(mean, 0.001), 0.999)  # only all is 100%
    return f"{mean:.1%} ({score['low']:.0%} to {score['high']:.0%})"


def _column(summary: Mapping[str, Any]) -> dict[str, str]:
    def shown(value: float | None, pattern: str) -> str:
        return "unknown" if value is None else pattern.format(value)

    def label(name: str, score: Mapping[str, float]) -> str:
        count = score["questions"]
        return f"{name}{f', on {count}' if count < summary['questions'] else ''} (95% interval)"

    mean = summary["mean"]
    cached = {"Of those, cached": f"{mean['cached_tokens']:,.0f}"} if mean["cached_tokens"] else {}
    scores, judged = dict(summary["scores"]), {}
    if "repeats" in summary:
        scores[f"Right all {summary['repeats']} times"] = summary["always_right"]
    if "judging" in summary:
        judged["Cost of judging"] = shown(summary["judging"].get("cost"), "${:.4f}")
    return {
        "Questions": str(summary["questions"]),
        **{label(name, s): with_interval(s) for name, s in scores.items()},
        "Model calls each": shown(mean["model_calls"], "{:.1f}"),
        "Tool calls each": shown(mean["tool_calls"], "{:.1f}"),
        "Tool errors in all": str(summary["tool_errors"]),
        "Input tokens each": shown(mean["input_tokens"], "{:,.0f}"),
        **cached,
        "Output tokens each": shown(mean["output_tokens"], "{:,.0f}"),
        "Seconds each": shown(mean["seconds"], "{:.1f}"),
        "Cost in all": shown(summary["total"]["cost"], "${:.4f}"),
        **judged,
    }
