"""Split the rows, and guess what learning from them will take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reactgraph.evals.dataset import Example, Source, digest, load_examples
from reactgraph.evals.judging import ModelJudge
from reactgraph.evals.learning.backtracking import can_backtrack
from reactgraph.evals.learning.examples import MOST_TOKENS
from reactgraph.evals.learning.study import MOST_RETRIED
from reactgraph.evals.reading import words
from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.messages import estimate_text

_FEWEST_QUESTIONS = 9
# Few examples are kept, so further rows are worth more as evidence.
_MOST_TO_LEARN_FROM = 40
_LEARNING_SHARE = 0.4
_CANDIDATES = 3
# Guesses for a turn that uses tools.
_CALLS_A_TURN, _TRACE_TOKENS, _REPLY_TOKENS = 3, 400, 100


class Parts(NamedTuple):
    learn: list[Example]
    choose: list[Example]
    test: list[Example]

    def text(self) -> str:
        return "Rows: {} to learn from, {} to choose with, {} to test on.".format(*map(len, self))


def split(rows: Sequence[Example], test: Source | None, seed: int | None) -> Parts:
    """Copies of a question stay in one part, or remembering would pass for learning."""
    held = [] if test is None else load_examples(test)
    copies: dict[str, list[Example]] = {}
    for row in rows:
        copies.setdefault(_wording(row), []).append(row)
    for row in held:
        if _wording(row) in copies:
            raise row.problem("this test question is also among the rows to learn from.")
    groups = [copies[key] for key in sorted(copies, key=lambda key: digest(seed, key))]
    if len(groups) < (fewest := _FEWEST_QUESTIONS * 2 // 3 if held else _FEWEST_QUESTIONS):
        raise ValueError(
            f"Learning needs at least {fewest} different questions, and there are {len(groups)}. "
            "Thirty or more give a clearer result."
        )
    first = min(round(len(groups) * (0.5 if held else _LEARNING_SHARE)), _MOST_TO_LEARN_FROM)
    first = min(first, len(groups) - fewest + _FEWEST_QUESTIONS // 3)
    second = len(groups) if held else (first + len(groups)) // 2
    learn, choose, rest = (
        [row for group in part for row in group]
        for part in (groups[:first], groups[first:second], groups[second:])
    )
    return Parts(learn, choose, held or rest)


def _wording(row: Example) -> str:
    return digest(row.history, [words(turn.question) for turn in row.turns])


@dataclass(frozen=True)
class Estimate:
    calls: int
    cost: float | None

    def text(self, max_calls: int, max_spend: float) -> str:
        cost, limit = ", at an unknown price", ""
        if self.cost is not None:
            cost, limit = f" and ${self.cost:.2f}", f" or ${max_spend:g}"
        is_over = self.calls > max_calls or (self.cost or 0) > max_spend
        return (
            f"Estimate: about {self.calls:,} model calls{cost}. "
            f"It stops at {max_calls:,} calls{limit}{', so it may not finish' if is_over else ''}."
        )


def estimate(
    student: Agent, teacher: Agent | None, parts: Parts, scorers: Mapping[str, object], repeats: int
) -> Estimate:
    """As if every stage were needed, and half of the rows were wrong at first."""
    learn, choose, test = (sum(len(row.turns) for row in part) for part in parts)
    retried = min(learn // 2, MOST_RETRIED)
    plain, taught = (choose + test) * repeats + learn, (choose * _CANDIDATES + test) * repeats
    tutored = retried * (2 if can_backtrack(student) else 1)
    tutored += min(learn, MOST_RETRIED) if teacher else 0
    each = _CALLS_A_TURN if student.parts.toolbox.offered else 1
    tutor, judges = teacher or student, [s for s in scorers.values() if isinstance(s, ModelJudge)]
    work = [
        (student, plain * each, 0),
        (student, taught * each, MOST_TOKENS // 2),
        (tutor, tutored * each + retried + 1, 0),
        *((judge.writer, plain + taught + tutored, 0) for judge in judges),
    ]
    costs = [_cost(agent, calls, added) for agent, calls, added in work]
    known = [cost for cost in costs if cost is not None]
    return Estimate(sum(calls for _, calls, _ in work), sum(known) if known == costs else None)


def _cost(agent: Agent, calls: int, added_tokens: int) -> float | None:
    described, budget = agent.describe(), agent.settings.budget
    tools = [[tool["description"], tool["parameters"]] for tool in described["tools"]]
    tokens = estimate_text(f"{described['system_prompt']}{tools}") + _TRACE_TOKENS + added_tokens
    prices = budget if isinstance(budget, Budget) else Budget()
    one = agent.parts.model.cost(prices, tokens, _REPLY_TOKENS)
    return None if one is None else one * calls
