"""Reflexion's evaluators as scorers: the attempt that they read, and a model that judges."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from reactgraph.agent import create_agent
from reactgraph.evals.log import Result
from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.engine.model.transcript import transcript
from reactgraph.graphs.protocols.parser import LABELS
from reactgraph.graphs.reflexion import Attempt, Judge, Verdict
from reactgraph.graphs.reflexion.judging import attempt_of, read_verdict
from reactgraph.prompts import Prompts


class _Scored(Attempt):
    def __eq__(self, other: object) -> bool:
        """Or `lambda answer: answer == "4"` would score every row 0, and say nothing."""
        if isinstance(other, str):
            raise TypeError("its one argument is an Attempt. For text, take (answer, example).")
        return super().__eq__(other)


def attempt_from(turn: Result) -> Attempt:
    """Made from what a results file holds, so that a saved answer can be judged again."""
    number = max((step["attempt"] for step in turn.steps), default=1)
    messages: list[BaseMessage] = [HumanMessage(turn.question)]
    for step in (step for step in turn.steps if step["attempt"] == number):
        if step["type"] == "action":
            call = ToolCall(name=step["name"], args=step["args"], id=step["id"])
            messages.append(AIMessage("", tool_calls=[call]))
        elif step["type"] == "observation":
            messages.append(ToolMessage(step["text"], tool_call_id=step["id"], name=step["name"]))
    answer = turn.answer or ""
    steps: Any = turn.steps
    attempt = attempt_of([*messages, AIMessage(answer)], steps, number, answer)
    return _Scored(**vars(attempt))


def writer(model: Any, like: Agent | None) -> Agent:
    """A model by itself, with an agent's retries and metering, and the language of `like`."""
    if like is None:
        return create_agent(model)
    budget = like.settings.budget
    prices = budget.prices if isinstance(budget, Budget) else None
    prompts = Prompts(like.settings.prompts.language)
    return create_agent(model, prompts=prompts, budget=Budget(prices=prices))


def question_in_context(turns: Sequence[Result], history: Sequence[dict[str, Any]]) -> str:
    """The last turn's question, after all that was said before it."""
    said = [(message["role"], message.get("content")) for message in history]
    for turn in turns[:-1]:
        said += [("user", turn.question), ("assistant", turn.answer)]
    lines = [f"{role}: {text}" for role, text in [*said, ("user", turns[-1].question)]]
    return "\n".join(lines) if said else turns[-1].question


@dataclass(frozen=True)
class Judgement(Verdict):
    usage: dict[str, Any] = field(default_factory=dict)


class ModelJudge:
    """A `Judge` outside a graph. It is also shown the row's right answer, if there is one."""

    def __init__(self, judge: Judge, agent: Agent | None) -> None:
        if not judge.model and agent is None:
            raise ValueError("The judge needs a model: give Judge(rubric, model=...).")
        self._prompts = agent.settings.prompts if agent else Prompts()
        self.needs_answer = not judge.rubric
        self.rubric = judge.rubric or self._prompts.fill("judge_rubric")
        self.writer = writer(judge.model or (agent and agent.parts.model.model), agent)

    def identity(self) -> list[Any]:
        return [self.rubric, self._prompts.templates()["judge"], self.writer.describe()["model"]]

    def judge(self, question: str, turn: Result) -> Judgement:
        fill, attempt = self._prompts.fill, attempt_from(turn)
        rubric = [self.rubric, *(fill("expected_answer", expected=each) for each in turn.expected)]
        # Not through `transcript`, which would shorten a long answer.
        answer = f"{LABELS[self._prompts.language].final_answer}: {attempt.answer}"
        work = f"{transcript(attempt.steps, self._prompts)}\n{answer}".strip()
        reply = self.writer.invoke(
            fill("judge", rubric="\n".join(rubric), question=question, attempt=work)
        )
        text = reply["answer"]
        if reply["stop_reason"] != "answered" or not re.search(r"\b(PASS|FAIL)", text.upper()):
            raise ValueError(f"it said neither PASS nor FAIL: {text[:200]}")
        return Judgement(read_verdict(text).passed, text, usage=dict(reply["usage"]))
