"""`reactgraph eval`: measure an agent on a file of questions."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from reactgraph.cli.commands.measuring import RowOptions, is_code, listed, noting_warnings
from reactgraph.cli.console import emit, emit_json, say, shorten
from reactgraph.cli.errors import CommandError, UsageError, as_usage_error, describe
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.groups import option, with_options

if TYPE_CHECKING:
    from reactgraph.evals import Report
    from reactgraph.evals.running import Evaluation

logger = logging.getLogger(__name__)

_RUN = "Evaluation"
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|\?.*|password=\S*")
_PASSWORD = re.compile(r"(password=)[^&\s]*|(://[^:/]*:)[^?]*(?=@)", re.IGNORECASE)


@dataclass(frozen=True)
class EvalOptions:
    results: str | None = option(
        None, _RUN, "FILE", "Where results are saved. By default NAME.results.jsonl, here."
    )
    restart: bool = option(False, _RUN, None, "Set saved results aside and start again.")
    against: str | None = option(
        None, _RUN, "RESULTS", "Compare with an earlier results file: what was fixed, what broke."
    )
    min_score: tuple[str, ...] = option(
        (), _RUN, "[SCORER=]0.8", "Fail, with exit status 1, if a mean score is below this."
    )
    html: str | None = option(None, _RUN, "FILE", "Write a page with a plot and each trace.")
    json: bool = option(False, _RUN, None, "Print the report as JSON.")
    given: frozenset[str] = frozenset()


@with_agent_options
@with_options("run", EvalOptions)
@with_options("rows", RowOptions)
def evaluate_command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="Questions and answers (JSON Lines, JSON or CSV), or saved results to report on.",
        ),
    ],
    rows: RowOptions,
    run: EvalOptions,
    options: AgentOptions,
) -> None:
    """Measure an agent on your own questions.

    To compare, list several strategies or protocols, or give --against. Run the same command
    again to resume.

    \b
    Examples:
      reactgraph eval sums.csv --tools calculator --scorer numeric --min-score 0.9
      reactgraph eval faq.jsonl --docs handbook/ --strategy react,cot --html report.html
      reactgraph eval faq.jsonl --docs handbook/ --repeats 3 --scorer "judge:It names the fee."
      reactgraph eval faq.jsonl --docs handbook/ --results new.jsonl --against old.jsonl
      reactgraph eval new.jsonl --against old.jsonl
    """
    from reactgraph.evals import Report, compare
    from reactgraph.evals.log import is_log

    file = file.expanduser()
    minimums = _minimums(run.min_score)
    is_saved = is_log(file)
    results = Path(run.results or f"{file.stem}.results.jsonl").expanduser()
    _check_options(rows, run, options, file, None if is_saved else results)
    with noting_warnings() as warnings:
        with as_usage_error():
            earlier = Report.load(run.against) if run.against else None
            report = Report.load(file) if is_saved else None
        page = _Page(run.html, f"Evaluation of {file.name}", earlier, warnings)
        if report is None:
            # The user's scorers and tools may print, and standard output is for the report.
            with redirect_stdout(sys.stderr):
                prepare = partial(_prepare, file, rows, run, options, results, minimums)
                report = _measure(prepare, rows.concurrency, results, page)
            say(f"Results: {results}")
        elif not report.results:
            raise UsageError(f"{file} holds no results.")
        _check_minimums(minimums, {name for result in report.results for name in result.scores})
        failures, misses = _failures(report), _misses(report, minimums)
        shown = report
        try:
            with as_usage_error():
                shown = compare(earlier, report) if earlier else report
        except UsageError as error:
            warnings.append(str(error))
            raise
        finally:
            warnings += filter(None, [failures, misses])
            try:
                page.save(shown)
            finally:
                emit_json(shown.to_dict()) if run.json else emit(shown.to_table())
    if failures and all(result.error for result in report.results):
        raise CommandError(failures)
    if failures:
        say(failures)
    if misses:
        raise CommandError(misses)


@dataclass(frozen=True)
class _Page:
    path: str | None
    title: str
    earlier: "Report | None"
    warnings: list[str]

    def save(self, report: "Report", cause: str = "", *, is_final: bool = True) -> None:
        from reactgraph.files.writing import write_text

        report.warnings = list(dict.fromkeys([*self.warnings, *report.warnings]))
        if self.path:
            write_text(self.path, report.to_html(self.title, cause=cause))
        if self.path and is_final:
            say(f"Page: {self.path}")

    def save_unfinished(self, report: "Report", error: BaseException) -> None:
        from reactgraph.evals import compare

        if self.path and self.earlier:
            with suppress(ValueError):  # no question in common yet
                report = compare(self.earlier, report)
        with suppress(OSError):  # the first error is the one to report
            self.save(report, describe(error) if isinstance(error, Exception) else "interrupted")


def _check_options(
    rows: RowOptions, run: EvalOptions, options: AgentOptions, file: Path, results: Path | None
) -> None:
    from reactgraph.files.writing import check_writable

    rows.check()
    if results is None:
        unused = options.given | rows.given | (run.given - {"against", "min_score", "html", "json"})
        for name in sorted(unused):
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"{file} holds results, so nothing runs and {flag} has no use.")
    page, against = (Path(name).expanduser() if name else None for name in (run.html, run.against))
    # --restart sets the results aside, so this run can be compared with them.
    is_set_aside = run.restart and against and results and against.resolve() == results.resolve()
    paths = [path for path in (file, results, page, None if is_set_aside else against) if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise UsageError("The questions, --results, --against and --html must be different files.")
    for path in filter(Path.is_dir, paths):
        raise UsageError(f"{path} is a folder. Name a file.")
    for path in filter(None, (results, page)):
        check_writable(path)


def _measure(
    prepare: Callable[[], "Evaluation"], concurrency: int, results: Path, page: _Page
) -> "Report":
    """However this ends, short of a wrong option, the page of an earlier run is gone."""
    from reactgraph.evals import Report

    evaluation = None
    try:
        evaluation = prepare()
        page.save(evaluation.report(), "it is still going, or was killed", is_final=False)
        return evaluation.run(concurrency, progress=True)
    except UsageError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        page.save_unfinished(evaluation.report() if evaluation else Report([]), error)
        if evaluation:
            say(f"Results so far are in {results}. Run again, without --restart, to resume.")
        raise


def _prepare(
    file: Path,
    rows: RowOptions,
    run: EvalOptions,
    options: AgentOptions,
    results: Path,
    minimums: Mapping[str, float],
) -> "Evaluation":
    from reactgraph.cli.agents.building import with_chosen_model
    from reactgraph.evals import ResumeError
    from reactgraph.evals.running import Evaluation
    from reactgraph.evals.scorers import check_examples
    from reactgraph.evals.scoring import CALLS

    with as_usage_error():
        scorers, examples = rows.scorers(options), rows.examples(file)
        check_examples(examples, scorers.values())  # before a model is downloaded
        turns = (turn for example in examples for turn in example.turns)
        has_calls = any(turn.must_call or turn.must_not_call for turn in turns)
        _check_minimums(minimums, {*scorers, *[CALLS] * has_calls})
        options = with_chosen_model(options)
        agents = _agents(options)
        if run.restart and results.exists():
            _set_aside(results)
        settings = _settings(options, rows.scorer_names, results)
    try:
        return Evaluation(
            agents, examples, scorers, results, settings, rows.limit, rows.seed, rows.repeats
        )
    except ResumeError as error:
        raise UsageError(f"{error} Pass --restart, or another --results FILE.") from None
    except (ValueError, TypeError) as error:
        raise UsageError(describe(error)) from error


def _minimums(typed: Iterable[str]) -> dict[str, float]:
    """The least mean for each scorer. That under "" holds for those that are not named."""
    minimums = {}
    for text in listed(typed):
        parts = re.fullmatch(r"(?:(.+?)\s*=\s*)?(\d*\.?\d+)\s*(%?)", text)
        if not parts or (least := float(parts[2]) / (100 if parts[3] else 1)) > 1:
            raise UsageError(f"--min-score takes 0.8, 80% or SCORER=0.8, not {text!r}.")
        minimums[parts[1] or ""] = least
    return minimums


def _check_minimums(minimums: Mapping[str, float], scorers: set[str]) -> None:
    for name in sorted(minimums.keys() - scorers - {""}):
        raise UsageError(f"--min-score names {name}; the scores are {', '.join(sorted(scorers))}.")


def _misses(report: "Report", minimums: Mapping[str, float]) -> str:
    misses = [
        f"{agent} has {name} {score['mean']:.4g}, not {least:g}"
        for agent, summary in report.summary.items()
        for name, score in summary["scores"].items()
        if round(score["mean"], 9) < round(least := minimums.get(name, minimums.get("", 0)), 9)
    ]
    return f"Below --min-score: {'; '.join(misses)}." if misses else ""


def _agents(options: AgentOptions) -> dict[str, Any]:
    """One agent for each strategy and protocol. With no checkpointer, none can be approved."""
    from reactgraph.cli.agents.building import build_agent, build_model, build_tools

    strategies = listed([options.strategy.lower()]) or [""]
    protocols = listed([options.protocol.lower()]) or [""]
    model, tools = build_model(options), build_tools(options)
    agents = {}
    for strategy, protocol in product(strategies, protocols):
        name = f"{strategy}/{protocol}" if len(protocols) > 1 else strategy
        variant = replace(options, strategy=strategy, protocol=protocol)
        agents[name] = build_agent(variant, model=model, tools=tools)
    for tool in tools:
        rule = tool.name in options.approve or (tool.metadata or {}).get("needs_approval")
        if rule and tool.name not in options.allow:
            what = "may need approval, and then" if callable(rule) else "needs approval, so it"
            logger.warning("%s %s will not run. To let it: --allow %s", tool.name, what, tool.name)
    return agents


def _settings(options: AgentOptions, scorers: list[str], results: Path) -> dict[str, Any]:
    """What must stay the same to resume. It is saved and shown, so it holds no password."""
    from reactgraph.cli.agents.user_code import split_reference
    from reactgraph.evals.log import read_log
    from reactgraph.redaction import MARK

    # An option that is newer than the file, and left at its default, is no change.
    saved = read_log(results).settings if results.exists() else {}
    defaults = asdict(AgentOptions())
    settings = {
        name: value
        for name, value in asdict(options).items()
        if name not in ("given", "guarded", "folder", "strategy")
        and (not saved or name in saved or value != defaults[name])
    }
    for name in ("base_url", "database"):
        if settings.get(name):
            settings[name] = _CREDENTIALS.sub("", settings[name])
    if options.check and options.check.strip().lower().startswith("sql"):
        settings["check"] = _PASSWORD.sub(rf"\1\2{MARK}", options.check)
    sources = [split_reference(name)[0] for name in (*options.tools, *filter(is_code, scorers))]
    files = [Path(source).expanduser() for source in sources if source.lower().endswith(".py")]
    if options.prompts:
        files += sorted(Path(options.prompts).expanduser().rglob("*.md"))
    for file in files:
        settings[f"the checksum of {file}"] = hashlib.sha256(file.read_bytes()).hexdigest()[:8]
    return settings


def _set_aside(results: Path) -> None:
    from reactgraph.evals.log import read_log

    if results.stat().st_size:
        read_log(results)  # refuses a file that is something else
    names = (results.with_stem(f"{results.stem}.{number}") for number in count(1))
    kept = results.rename(next(name for name in names if not name.exists()))
    say(f"Earlier results are now in {kept}")


def _failures(report: "Report") -> str:
    if not (errors := [result.error for result in report.results if result.error]):
        return ""
    return (
        f"{len(errors)} of {len(report.results)} failed and scored 0; run again to retry them. "
        f"The first: {shorten(errors[0], 300)}"
    )
