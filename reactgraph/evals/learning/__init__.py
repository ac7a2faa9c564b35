"""Make an agent better at the user's own rows, and show that it is.

Examples are bootstrapped from right traces (Khattab et al. 2023), and advice is written from
wrong ones, as in one step of GEPA (Agrawal et al. 2025).
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from reactgraph.evals.dataset import Example, Source, choose, load_examples
from reactgraph.evals.learning.folder import Folder
from reactgraph.evals.learning.outcome import Learning, gain_is_credible, without_errors
from reactgraph.evals.learning.plan import Parts, estimate, split
from reactgraph.evals.learning.practice import Practice
from reactgraph.evals.learning.runs import Runs, Until
from reactgraph.evals.learning.study import study
from reactgraph.evals.learning.trials import AS_IT_IS, Trials, candidates_from
from reactgraph.evals.report import Report, compare
from reactgraph.evals.scorers import Scorers, check_examples, name_scorers, with_judges
from reactgraph.graphs.budget import require_positive
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.prompts.learned import Learned

MAX_CALLS, MAX_SPEND = 2000, 5.0


def learn(
    agent: Agent,
    rows: Source,
    out: str | os.PathLike[str] = "learned",
    *,
    scorers: Scorers = ("exact", "f1"),
    test: Source | None = None,
    teacher: BaseChatModel | str | None = None,
    allow: Iterable[str] = (),
    max_calls: int = MAX_CALLS,
    max_spend: float | None = None,
    limit: int | None = None,
    seed: int | None = None,
    repeats: int = 1,
    concurrency: int = 1,
    progress: bool = False,
) -> Learning:
    """Write a prompts folder of worked examples and advice, if they help on rows held back.

    Every run is saved in the folder `OUT.runs`, so the same call resumes.

    Args:
        agent: One of `create_agent`'s. It is not changed.
        rows, scorers, limit, seed, repeats, concurrency, progress: As for `evaluate`.
        out: The folder to write, for `Prompts(folder=out)`.
        test: The rows for the final measure. By default, a part of `rows`.
        teacher: A stronger model, which makes the examples and writes the advice.
        allow: Tools that declare a side effect or need approval, and may really run.
        max_calls: Model calls in all.
        max_spend: Dollars in all. By default 5, where the price is known.

    Raises:
        ValueError: A row or an argument is wrong. No agent has run.
        LimitError: A limit was reached. Call again with a higher one to go on.
    """
    job = Job(out, scorers, teacher, allow, max_calls, max_spend, repeats, concurrency, progress)
    return Learner(agent, split(choose_rows(rows, limit, seed), test, seed), job).learn()


def choose_rows(rows: Source, limit: int | None, seed: int | None) -> list[Example]:
    if limit is not None:
        require_positive("limit", limit, whole=True)
    return choose(load_examples(rows), limit, seed)


@dataclass(frozen=True)
class Job:
    """The arguments of `learn`, but for the agent and the rows."""

    out: str | os.PathLike[str]
    scorers: Scorers
    teacher: BaseChatModel | str | None
    allow: Iterable[str]
    max_calls: int
    max_spend: float | None
    repeats: int
    concurrency: int
    progress: bool

    def __post_init__(self) -> None:
        for name in ("max_calls", "repeats", "concurrency"):
            require_positive(name, getattr(self, name), whole=True)
        if self.max_spend is not None:
            require_positive("max_spend", self.max_spend, whole=False)


class Learner:
    """Learning that is checked and ready. Until `learn`, no model is called."""

    def __init__(self, agent: object, parts: Parts, job: Job) -> None:
        if not isinstance(agent, Agent):
            raise TypeError(f"Only an agent from create_agent can learn, not {agent!r}.")
        scorers = name_scorers(job.scorers)
        check_examples([row for part in parts for row in part], scorers.values())
        self._parts, self._job = parts, job
        self.folder = Folder(Path(job.out).expanduser(), agent.settings.prompts)
        self._practice = Practice(agent, job.allow, self.folder.runs)
        self._student = self._practice.agent()
        self._teacher = self._practice.agent(model=job.teacher) if job.teacher else None
        scorers = with_judges(scorers, [agent])
        max_spend = job.max_spend or MAX_SPEND
        self._runs = Runs(
            self.folder.runs, scorers, job.max_calls, max_spend, job.concurrency, job.progress
        )
        guess = estimate(self._student, self._teacher, parts, scorers, job.repeats)
        if job.max_spend and guess.cost is None:
            raise ValueError(
                "A limit on spending needs the models' prices, and one is unknown. Give them with "
                '--prices 0.15,0.6 or Budget(prices={"input": 0.15, "output": 0.6}).'
            )
        self.plan = "\n".join(
            [parts.text(), guess.text(job.max_calls, max_spend), *self._practice.remarks()]
        )

    def learn(self) -> Learning:
        self._runs.say(self.plan)
        self.folder.prepare()
        learning = self._outcome()
        learning = replace(learning, usage=self._runs.usage, warnings=self._runs.warnings)
        moved = self.folder.publish(learning.learned, learning.evidence())
        return replace(learning, warnings=[*learning.warnings, *moved])

    def _outcome(self) -> Learning:
        nothing, parts = Learning(self.folder.out), self._parts
        before = self._measure("choose", "Measuring the agent as it is", Learned(), parts.choose)
        trials = Trials({AS_IT_IS: without_errors(before, before)})
        if trials.scores[AS_IT_IS] == 1:
            return replace(nothing, trials=trials.scores, reason="It has full marks already.")
        made = study(self._student, self._teacher, parts.learn, self._runs)
        candidates = candidates_from(made)
        trials.run(
            candidates,
            parts.choose,
            lambda name, *rest: self._measure("choose", f"Trying {name}", *rest),
        )
        best = trials.best
        nothing = replace(nothing, trials=trials.scores, stopped=trials.stopped)
        if best == AS_IT_IS:
            reason = "Nothing that was tried helped." if made else "No row gave anything to try."
            return replace(nothing, reason=reason)
        old = self._measure("test", "Testing the agent as it is", Learned(), parts.test)
        new = self._measure("test", f"Testing {best}", candidates[best], parts.test)
        tests = without_errors(old, old), without_errors(new, old)
        learning = replace(nothing, best=best, report=compare(*tests))
        if gain_is_credible((trials.finished[AS_IT_IS], trials.finished[best]), tests):
            return replace(learning, learned=candidates[best])
        draft = self.folder.draft(candidates[best])
        reason = f"The best try did not hold up on the test rows. It is in {draft}."
        return replace(learning, reason=reason)

    def _measure(
        self,
        part: str,
        title: str,
        learned: Learned,
        rows: Sequence[Example],
        until: Until | None = None,
    ) -> Report:
        changes: Mapping[str, Any] = {}
        if learned:  # from a folder, so that what is measured is what is written
            prompts = replace(self._student.settings.prompts, folder=self.folder.draft(learned))
            changes = {"prompts": prompts}
        agent = self._practice.agent(**changes)
        return self._runs.measure(part, title, agent, rows, self._job.repeats, until)
