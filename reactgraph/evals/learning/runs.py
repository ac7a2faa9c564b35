"""Every model call of learning is part of a saved evaluation, under one limit."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from reactgraph.evals.asking import ask
from reactgraph.evals.dataset import Example, digest
from reactgraph.evals.fingerprints import agent_fingerprints
from reactgraph.evals.judging import writer
from reactgraph.evals.log import Result, total_usage
from reactgraph.evals.report import Report
from reactgraph.evals.running import Evaluation
from reactgraph.evals.scorers import Scorer
from reactgraph.evals.scoring import judging_usage
from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.trace.rows import counted, first_line, plain_text

Until = Callable[[Sequence[Result]], bool]


class LimitError(RuntimeError):
    """Learning reached its limit on calls or on spending. What it did is saved."""


class RunsFailedError(RuntimeError):
    """Too many runs raised an error for anything to be measured."""


class Runs:
    """
    Attributes:
        usage: Of all the runs that were used, saved ones too.
    """

    def __init__(
        self,
        folder: Path,
        scorers: Mapping[str, Scorer],
        max_calls: int,
        max_spend: float,
        concurrency: int,
        progress: bool,
    ) -> None:
        self._folder, self._scorers = folder, scorers
        self._concurrency, self._progress = concurrency, progress
        self._limits = {"model_calls": max_calls, "cost": max_spend}
        # Apart from `usage`, in which one unknown price makes the whole cost unknown.
        self._spent = dict.fromkeys(self._limits, 0.0)
        self._dearest = dict(self._spent)
        self.usage: dict[str, Any] = {}
        self.warnings: list[str] = []

    def say(self, text: str) -> None:
        if self._progress:
            with suppress(OSError):
                print(plain_text(text), file=sys.stderr, flush=True)

    def measure(
        self,
        name: str,
        title: str,
        agent: Agent,
        rows: Sequence[Example],
        repeats: int = 1,
        until: Until | None = None,
    ) -> Report:
        """The report is unfinished if `until` came to hold for the results so far."""
        return self._run(name, title, agent, rows, self._scorers, repeats, until)

    def write(self, name: str, title: str, agent: Agent, prompts: Sequence[str]) -> list[str]:
        """What the agent's model, with no tools, replies to each prompt. "" if it gave no reply."""
        rows = [Example(str(number), prompt) for number, prompt in enumerate(prompts, 1)]
        model = writer(agent.parts.model.model, agent)
        results = self._run(name, title, model, rows, {"written": _is_written}, 1).results
        return [(each.answer or "") if each.stop_reason == "answered" else "" for each in results]

    def _run(
        self,
        name: str,
        title: str,
        agent: Agent,
        rows: Sequence[Example],
        scorers: Mapping[str, Scorer],
        repeats: int,
        until: Until | None = None,
    ) -> Report:
        if not rows:
            return Report([])
        self.say(f"{title}: {counted(len(rows), 'row')}")
        # Named after all that it depends on, so that any change starts a new file.
        asked = sorted((row.id, row.fingerprint, [t.hint for t in row.turns]) for row in rows)
        mark = digest(agent_fingerprints(agent), asked, list(scorers))[:8]
        path = self._folder / f"{name}-{mark}.jsonl"
        evaluation = Evaluation(agent, rows, scorers, path, repeats=repeats)
        so_far: list[Result] = []

        def take(result: Result) -> None:
            so_far.append(result)
            self._pay(result)

        def is_enough() -> bool:
            return until is not None and until(so_far)

        for result in evaluation.report().results:
            take(result)
        if evaluation.report().unfinished and self._has_room() and not is_enough():
            self._warm_up(agent, rows[0])
        report = evaluation.run(
            self._concurrency, self._progress, lambda: self._has_room() and not is_enough(), take
        )
        if report.unfinished and not is_enough():
            calls, cost = self._spent["model_calls"], self._spent["cost"]
            raise LimitError(
                f"Learning stopped at its limit, after {calls:,.0f} model calls"
                f"{f' and ${cost:.2f}' if cost else ''}. Its work is saved in {self._folder}: "
                "run it again with a higher limit to go on."
            )
        if errors := [result.error for result in report.results if result.error]:
            failed = f"{title}: {len(errors)} of {len(report.results)} runs failed"
            problem = f"{failed}; run again to retry them. The first: {first_line(errors[0], 300)}"
            if len(errors) == len(report.results) > 1:
                raise RunsFailedError(problem)
            self.warnings.append(problem)
        return report

    def _warm_up(self, agent: Agent, row: Example) -> None:
        """A CPU takes minutes over new examples, once. A time limit would fail them for that."""
        budget = agent.settings.budget
        if isinstance(budget, Budget) and budget.timeout and agent.settings.prompts.learned:
            unhurried = agent.replace(budget=replace(budget, timeout=None, max_iterations=1))
            self._pay(ask("agent", unhurried.with_config(agent.config), row)[0])

    def _pay(self, result: Result) -> None:
        usages = [result.usage, judging_usage(result)]
        self.usage = total_usage([self.usage, *usages])
        for name in self._limits:
            amount = sum(usage.get(name) or 0 for usage in usages)
            self._spent[name] += amount
            self._dearest[name] = max(self._dearest[name], amount)

    def _has_room(self) -> bool:
        """For the runs in flight to be as dear as the dearest so far."""
        return all(
            self._spent[name] + self._dearest[name] * self._concurrency <= limit
            for name, limit in self._limits.items()
        )


def _is_written(answer: str, example: Example) -> bool:
    return bool(answer.strip())
