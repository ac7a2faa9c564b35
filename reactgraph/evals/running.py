"""Put each question to each agent, and score the answers."""

import inspect
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

from langchain_core.runnables import Runnable

from reactgraph.evals.calls import ANY_OTHER
from reactgraph.evals.dataset import Example, Source, choose, load_examples
from reactgraph.evals.fingerprints import description, scorer_fingerprint
from reactgraph.evals.log import Result, append, as_plain
from reactgraph.evals.report import Report
from reactgraph.evals.resuming import resume
from reactgraph.evals.scorers import Scorer, Scorers, check_examples, name_scorers
from reactgraph.evals.scoring import CALLS, scored
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.redaction import Redactor
from reactgraph.trace.history import turns_in
from reactgraph.trace.rows import plain_text
from reactgraph.workers import in_thread

logger = logging.getLogger(__name__)

T = TypeVar("T")
# A function takes the question, and gives the answer or a dict shaped like an agent's result.
Agent = Runnable[Any, Any] | Callable[[str], Any]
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
        settings: Whatever else the answers depend on. It is saved with the results, and must be
            the same to resume, as must the agents' prompts, models, tools and documents.
        limit: Ask only this many questions.
        seed: Shuffle the questions first.
        concurrency: Questions in flight at once.
        progress: Show a bar on standard error.

    Raises:
        ValueError: A row or an argument is wrong. No agent has run.
        ResumeError: `results` was made with other settings, agents or questions.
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
    _check_calls(everything, named.values(), scoring)
    chosen = choose(everything, limit, seed)
    described = {**(settings or {}), "agents": list(named), "scorers": list(scoring), "seed": seed}
    described = Redactor().data(as_plain(described))
    path = None if results is None else Path(results).expanduser()
    done = resume(path, described, named, scoring, everything) if path else {}
    # Agent by agent, so that a model's prompt cache holds.
    pairs = [(name, example) for name in named for example in chosen]
    jobs = [
        partial(_run, name, named[name], example, scoring)
        for name, example in pairs
        if (name, example.id) not in done
    ]
    with _bar(len(pairs), len(pairs) - len(jobs), shown=progress) as advance:
        for result, failure in _completed(jobs, concurrency):
            if path:
                append(path, result)
            if isinstance(failure, ProviderError) and failure.kind in _FATAL_FAULTS:
                raise failure
            done[result.agent, result.id] = result
            advance(result)
    report = Report([done[name, example.id] for name, example in pairs], described)
    report.scorer_fingerprints = {name: scorer_fingerprint(each) for name, each in scoring.items()}
    return report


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


def _check_scorers(scorers: Mapping[str, Scorer]) -> None:
    for name, scorer in scorers.items():
        try:
            inspect.signature(scorer).bind("answer", "example")
        except TypeError:
            raise TypeError(f"The scorer {name} must take (answer, example).") from None
        if inspect.iscoroutinefunction(scorer):
            raise TypeError(f"The scorer {name} must be a plain function, not an async one.")


def _check_calls(
    examples: Sequence[Example], agents: Iterable[Agent], scorers: Iterable[str]
) -> None:
    calls = {c.name: c for each in examples for c in (*each.must_call, *each.must_not_call)}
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


def _run(
    name: str, agent: Agent, example: Example, scorers: Mapping[str, Scorer]
) -> tuple[Result, Exception | None]:
    start, failure = time.perf_counter(), None
    try:
        outcome = _ask(agent, example.question)
    except Exception as error:
        failure = error
        outcome = {"answer": None, "stop_reason": "error"}
        if isinstance(error, ProviderError):
            outcome |= {part: getattr(error, part, None) for part in ("steps", "usage")}
    result = Result(
        agent=name,
        id=example.id,
        question=example.question,
        expected=list(example.answers),
        fingerprint=example.fingerprint,
        answer=None if outcome["answer"] is None else str(outcome["answer"]),
        stop_reason=outcome.get("stop_reason") or "answered",
        scores={},
        seconds=round(time.perf_counter() - start, 3),
        usage=as_plain(outcome.get("usage") or {}),
        steps=as_plain(outcome.get("steps") or []),
        error=None if failure is None else f"{type(failure).__name__}: {failure}",
    )
    return scored(result, example, scorers), failure


def _ask(agent: Agent, question: str) -> dict[str, Any]:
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
    outcome = dict(outcome)
    if "steps" not in outcome and (turns := turns_in(outcome.get("messages", ()))):
        outcome["steps"] = turns[-1][1]  # an agent of LangChain's
    if outcome.get("__interrupt__"):
        return {**outcome, "answer": None, "stop_reason": "paused"}
    if "answer" in outcome:
        return outcome
    return {"answer": outcome["messages"][-1].text, "steps": outcome.get("steps")}


def _completed(jobs: Sequence[Callable[[], T]], concurrency: int) -> Iterator[T]:
    if concurrency == 1:
        yield from (job() for job in jobs)
        return
    finished: SimpleQueue[Future[T]] = SimpleQueue()
    for job in jobs[:concurrency]:
        in_thread(job).add_done_callback(finished.put)
    for following in range(concurrency, concurrency + len(jobs)):
        yield finished.get().result()
        if following < len(jobs):
            in_thread(jobs[following]).add_done_callback(finished.put)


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
                console.print(plain_text(f"{count} {line}"), soft_wrap=True)

        yield advance
