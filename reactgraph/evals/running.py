"""Put each question to each agent, and score the answers."""

import inspect
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, SupportsFloat

from langchain_core.runnables import Runnable

from reactgraph.evals.dataset import Example, Source, choose, load_examples
from reactgraph.evals.log import Result, ResumeError, append, as_plain, open_log
from reactgraph.evals.report import Report
from reactgraph.evals.scorers import Scorer, Scorers, check_examples, name_scorers
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.model.faults import ProviderError

# A function takes the question, and gives the answer or a dict shaped like an agent's result.
Contestant = Runnable[Any, Any] | Callable[[str], Any]
_Job = Callable[[], Result]
# Every later question would fail in the same way.
_FATAL_FAULTS = ("bad_key", "quota")


def evaluate(
    agents: Contestant | Mapping[str, Contestant],
    examples: Source,
    *,
    scorers: Scorers = ("exact", "f1"),
    results: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    limit: int | None = None,
    seed: int | None = None,
    concurrency: int = 1,
    progress: bool = False,
) -> Report:
    """Measure one agent, or compare several given by name.

    Args:
        agents: Agents, or functions from a question to an answer.
        examples: A file, or dicts with `question` and `answer`.
        scorers: "exact", "f1", "numeric", "tests", or functions of `(answer, example)`.
        results: A file that gets each result as it comes. If it exists, the run resumes: what
            is missing or failed is run.
        settings: Whatever describes the agents, such as the model. It is saved with the results,
            and must be the same to resume.
        limit: Ask only this many questions.
        seed: Shuffle the questions first.
        concurrency: Questions in flight at once.
        progress: Show a bar on standard error.

    Raises:
        ValueError: A row or an argument is wrong. No agent has run.
        ResumeError: `results` was made with other settings or questions.
        ProviderError: The key was refused or the quota is spent.
    """
    named = _name_agents(agents)
    scoring = name_scorers(scorers)
    require_positive("concurrency", concurrency, whole=True)
    if limit is not None:
        require_positive("limit", limit, whole=True)
    everything = load_examples(examples)
    check_examples(everything, scoring.values())
    _check_scorers(scoring)
    chosen = choose(everything, limit, seed)
    described = {**(settings or {}), "agents": list(named), "scorers": list(scoring), "seed": seed}
    path = None if results is None else Path(results).expanduser()
    done = _resume(path, described, everything) if path else {}
    # Agent by agent, so that a model's prompt cache holds.
    pairs = [(name, example) for name in named for example in chosen]
    jobs = [
        partial(_run, name, named[name], example, scoring)
        for name, example in pairs
        if (name, example.id) not in done
    ]
    with _bar(len(pairs), len(pairs) - len(jobs), shown=progress) as advance:
        for result in _completed(jobs, concurrency):
            if path:
                append(path, result)
            done[result.agent, result.id] = result
            advance(result)
    return Report([done[name, example.id] for name, example in pairs], as_plain(described))


def _name_agents(agents: Contestant | Mapping[str, Contestant]) -> dict[str, Contestant]:
    named = dict(agents) if isinstance(agents, Mapping) else {"agent": agents}
    if not named:
        raise ValueError("Give at least one agent.")
    for agent in named.values():
        if inspect.iscoroutinefunction(agent) or not (
            isinstance(agent, Runnable) or callable(agent)
        ):
            raise TypeError(f"Give an agent, a plain function or a dict of them, not {agent!r}.")
    return {str(name): agent for name, agent in named.items()}


def _check_scorers(scorers: Mapping[str, Scorer]) -> None:
    for name, scorer in scorers.items():
        try:
            inspect.signature(scorer).bind("answer", "example")
        except TypeError:
            raise TypeError(f"The scorer {name} must take (answer, example).") from None
        if inspect.iscoroutinefunction(scorer):
            raise TypeError(f"The scorer {name} must be a plain function, not an async one.")


def _resume(
    path: Path, settings: Mapping[str, Any], examples: Sequence[Example]
) -> dict[tuple[str, str], Result]:
    saved = open_log(path, settings)
    fingerprints = {example.id: example.fingerprint for example in examples}
    for result in saved.values():
        if fingerprints.get(result.id) != result.fingerprint:
            raise ResumeError(f"Cannot resume {path}: question {result.id} has changed or gone.")
    return {key: result for key, result in saved.items() if result.error is None}


def _run(name: str, agent: Contestant, example: Example, scorers: Mapping[str, Scorer]) -> Result:
    start, errors = time.perf_counter(), []
    try:
        outcome = _ask(agent, example.question)
    except Exception as error:
        if isinstance(error, ProviderError) and error.kind in _FATAL_FAULTS:
            raise
        outcome = {"answer": None, "stop_reason": "error"}
        errors.append(f"{type(error).__name__}: {error}")
    seconds = time.perf_counter() - start
    answer = None if outcome["answer"] is None else str(outcome["answer"])
    scores = dict.fromkeys(scorers, 0.0)
    for label, scorer in scorers.items():
        try:
            scores[label] = 0.0 if answer is None else _as_score(scorer(answer, example))
        except Exception as error:
            errors.append(f"The scorer {label} failed. {type(error).__name__}: {error}")
    return Result(
        agent=name,
        id=example.id,
        question=example.question,
        expected=list(example.answers),
        fingerprint=example.fingerprint,
        answer=answer,
        stop_reason=outcome.get("stop_reason") or "answered",
        scores=scores,
        seconds=round(seconds, 3),
        usage=as_plain(outcome.get("usage") or {}),
        steps=as_plain(outcome.get("steps") or []),
        error=" ".join(errors) or None,
    )


def _ask(agent: Contestant, question: str) -> Mapping[str, Any]:
    if isinstance(agent, Runnable):
        # A thread of its own, in case the agent has a checkpointer.
        outcome = agent.invoke(
            {"messages": [{"role": "user", "content": question}]},
            {"configurable": {"thread_id": f"eval-{uuid.uuid4()}"}},
        )
    else:
        outcome = agent(question)
    if not isinstance(outcome, Mapping):
        return {"answer": outcome}
    if outcome.get("__interrupt__"):
        return {**outcome, "answer": None, "stop_reason": "paused"}
    return outcome if "answer" in outcome else {"answer": outcome["messages"][-1].text}


def _as_score(value: object) -> float:
    value = getattr(value, "passed", value)  # a Verdict will do
    if not isinstance(value, SupportsFloat) or not 0 <= float(value) <= 1:
        raise ValueError(f"a score is True, False or a number from 0 to 1, not {value!r}.")
    return float(value)


def _completed(jobs: Sequence[_Job], concurrency: int) -> Iterator[Result]:
    if concurrency == 1:
        yield from (job() for job in jobs)
        return
    finished: SimpleQueue[Result | BaseException] = SimpleQueue()

    def work(job: _Job) -> None:
        try:
            finished.put(job())
        except BaseException as error:
            finished.put(error)

    def start(batch: Sequence[_Job]) -> None:
        for job in batch:  # Daemons, unlike an executor's threads, do not hold up Ctrl-C.
            threading.Thread(target=work, args=[job], name="reactgraph-eval", daemon=True).start()

    start(jobs[:concurrency])
    for following in range(concurrency, concurrency + len(jobs)):
        outcome = finished.get()
        if isinstance(outcome, BaseException):
            raise outcome
        yield outcome
        start(jobs[following : following + 1])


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
                scores = ", ".join(f"{name} {score:.2g}" for name, score in result.scores.items())
                count = f"{bar.tasks[0].completed:.0f}/{total}"
                line = f"{result.agent}: {result.stop_reason}, {scores}, {result.seconds:.1f} s"
                console.print(f"{count} {line}", soft_wrap=True)

        yield advance
