"""Put each question to each agent, and score the answers."""

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from langchain_core.runnables import Runnable

from reactgraph.evals.asking import Agent, ask
from reactgraph.evals.calls import ANY_OTHER
from reactgraph.evals.dataset import Example, Source, choose, load_examples
from reactgraph.evals.fingerprints import description, scorer_fingerprint
from reactgraph.evals.judging import ModelJudge
from reactgraph.evals.log import Result, append, as_plain
from reactgraph.evals.report import Report
from reactgraph.evals.resuming import RUBRICS, resume
from reactgraph.evals.scorers import Scorers, check_examples, name_scorers, with_judges
from reactgraph.evals.scoring import CALLS, scored
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.redaction import Redactor
from reactgraph.trace.rows import plain_text, score_text
from reactgraph.workers import in_thread

logger = logging.getLogger(__name__)

T = TypeVar("T")
# Every later question would fail in the same way.
_FATAL_FAULTS = ("bad_key", "quota")


def evaluate(
    agents: Agent | Mapping[str, Agent],
    examples: Source,
    *,
    scorers: Scorers = ("exact", "f1"),
    results: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    limit: int | None = None,
    seed: int | None = None,
    repeats: int = 1,
    concurrency: int = 1,
    progress: bool = False,
) -> Report:
    """Measure one agent, or compare several given by name.

    Args:
        agents: Agents, or functions from a question to an answer.
        examples: A file, or dicts with `question` and `answer`.
        scorers: Names such as "f1" or "judge:RUBRIC", Reflexion's evaluators, or functions of
            `(answer, example)`.
        results: A file that gets each result as it comes. If it exists, the run resumes: what
            is missing or failed is run.
        settings: Whatever else the answers depend on. It is saved with the results, and must be
            the same to resume, as must the agents' prompts, models, tools and documents.
        limit: Ask only this many questions.
        seed: Shuffle the questions first.
        repeats: Ask each question this many times.
        concurrency: Questions in flight at once.
        progress: Show a bar on standard error.

    Raises:
        ValueError: A row or an argument is wrong. No agent has run.
        ResumeError: `results` was made with other settings, agents or questions.
        ProviderError: The key was refused or the quota is spent.
    """
    require_positive("concurrency", concurrency, whole=True)
    evaluation = Evaluation(agents, examples, scorers, results, settings, limit, seed, repeats)
    return evaluation.run(concurrency, progress)


class Evaluation:
    """A run that is checked and ready, with what was saved of it. See `evaluate`."""

    def __init__(
        self,
        agents: Agent | Mapping[str, Agent],
        examples: Source,
        scorers: Scorers,
        results: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        limit: int | None = None,
        seed: int | None = None,
        repeats: int = 1,
    ) -> None:
        self._agents = named = _name_agents(agents)
        scoring = name_scorers(scorers)
        require_positive("repeats", repeats, whole=True)
        if limit is not None:
            require_positive("limit", limit, whole=True)
        everything = load_examples(examples)
        check_examples(everything, scoring.values())
        _check_conversations(everything, named)
        _check_calls(everything, named.values(), scoring)
        self._scorers = with_judges(scoring, named.values())
        given = {**(settings or {}), "agents": list(named), "scorers": list(scoring), "seed": seed}
        judges = {n: s.rubric for n, s in self._scorers.items() if isinstance(s, ModelJudge)}
        given |= {RUBRICS: judges} if judges else {}
        self._settings = Redactor().data(as_plain(given))
        # Agent by agent, so that a model's prompt cache holds.
        plan = product(named, range(1, repeats + 1), choose(everything, limit, seed))
        self._plan = {(name, example.id, repeat): example for name, repeat, example in plan}
        self._path = path = None if results is None else Path(results).expanduser()
        self._done = (
            resume(path, self._settings, named, self._scorers, everything, len(self._plan))
            if path
            else {}
        )

    def run(
        self,
        concurrency: int = 1,
        progress: bool = False,
        may_start: Callable[[], bool] = lambda: True,
        on_result: Callable[[Result], None] = lambda _: None,
    ) -> Report:
        """Ask what is missing. Once `may_start` says no, the runs in flight are the last."""
        missing = [key for key in self._plan if key not in self._done]
        jobs = (partial(self._run, *key) for key in missing if may_start())
        with _bar(len(self._plan), len(self._plan) - len(missing), shown=progress) as advance:
            for result, failures in _completed(jobs, concurrency):
                if self._path:
                    append(self._path, result)
                self._done[result.key] = result
                on_result(result)
                for failure in failures:
                    if isinstance(failure, ProviderError) and failure.kind in _FATAL_FAULTS:
                        raise failure
                advance(result)
        return self.report()

    def report(self) -> Report:
        """On the results so far."""
        results = [self._done[key] for key in self._plan if key in self._done]
        report = Report(results, self._settings, planned=len(self._plan))
        report.scorer_fingerprints = {n: scorer_fingerprint(s) for n, s in self._scorers.items()}
        return report

    def _run(self, name: str, id: str, repeat: int) -> tuple[Result, list[Exception]]:
        example = self._plan[name, id, repeat]
        result, failure = ask(name, self._agents[name], example)
        failures = [failure] if failure else []
        result = scored(result, example, self._scorers, failures=failures)
        return replace(result, repeat=repeat), failures


def _name_agents(agents: Agent | Mapping[str, Agent]) -> dict[str, Agent]:
    named = dict(agents) if isinstance(agents, Mapping) else {"agent": agents}
    if not named:
        raise ValueError("Give at least one agent.")
    for agent in named.values():
        if inspect.iscoroutinefunction(agent) or not (
            isinstance(agent, Runnable) or callable(agent)
        ):
            raise TypeError(f"Give an agent, a plain function or a dict of them, not {agent!r}.")
    return {str(name): agent for name, agent in named.items()}


def _check_conversations(examples: Sequence[Example], agents: Mapping[str, Agent]) -> None:
    functions = [name for name, agent in agents.items() if not isinstance(agent, Runnable)]
    for example in examples if functions else ():
        if example.history or example.earlier:
            raise example.problem(
                f"this is a conversation, and the function {functions[0]!r} takes one question. "
                'Give an agent, or any Runnable that takes {"messages": [...]}.'
            )


def _check_calls(
    examples: Sequence[Example], agents: Iterable[Agent], scorers: Iterable[str]
) -> None:
    turns = (turn for example in examples for turn in example.turns)
    calls = {c.name: c for turn in turns for c in (*turn.must_call, *turn.must_not_call)}
    if not calls:
        return
    if CALLS in scorers:
        raise ValueError(f"The score {CALLS!r} is that of the rows' calls. Rename your scorer.")
    offered = [description(agent).get("tools") for agent in agents]
    if None in offered:
        return
    # Not an error: the tool may be an inner agent's, or one that this agent is spared.
    tools = [tool["name"] for each in offered for tool in each or ()]
    for name, call in calls.items():
        if name != ANY_OTHER and not any(map(call.is_of, tools)):
            logger.warning("The rows name %r, which is not among the tools: %s.", name, tools)


def _completed(jobs: Iterator[Callable[[], T]], concurrency: int) -> Iterator[T]:
    if concurrency == 1:
        yield from (job() for job in jobs)
        return
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    running = 0
    while True:
        for job in islice(jobs, concurrency - running):
            in_thread(job).add_done_callback(finished.put)
            running += 1
        if not running:
            return
        yield finished.get().result()
        running -= 1


@contextmanager
def _bar(total: int, saved: int, *, shown: bool) -> Iterator[Callable[[Result], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    if saved:
        console.print(f"Resuming: {saved} of {total} results are saved.")
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    is_live = shown and console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=not is_live) as bar:
        task = bar.add_task("", total=total, completed=saved)

        def advance(result: Result) -> None:
            bar.advance(task)
            if not is_live:
                scores = [f"{name} {score_text(score)}" for name, score in result.scores.items()]
                count = f"{bar.tasks[0].completed:.0f}/{total}"
                facts = ", ".join([result.stop_reason, *scores, f"{result.seconds:.1f} s"])
                console.print(plain_text(f"{count} {result.agent}: {facts}"), soft_wrap=True)

        yield advance
