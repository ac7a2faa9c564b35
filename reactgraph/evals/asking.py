"""Put one row to one agent, turn by turn."""

import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from reactgraph.evals.dataset import Example
from reactgraph.evals.log import Result, as_plain, total_usage
from reactgraph.graphs.messages import note
from reactgraph.graphs.providers.faults import ProviderError
from reactgraph.trace.history import turns_in

# A function takes the question, and gives the answer or a dict shaped like an agent's result.
Agent = Runnable[Any, Any] | Callable[[str], Any]


def ask(name: str, agent: Agent, example: Example) -> tuple[Result, Exception | None]:
    """A result with no scores yet, and the error that ended it, if one did."""
    conversation, failure = _Conversation(agent, example), None
    turns: list[Result] = []
    for turn in example.turns:
        start, error = time.perf_counter(), None
        outcome: dict[str, Any] = {"answer": None, "stop_reason": "unasked"}
        try:
            if not turns or turns[-1].answer is not None:
                outcome = conversation.say(turn)
        except Exception as raised:
            failure, error = raised, f"{type(raised).__name__}: {raised}"
            outcome["stop_reason"] = "error"
            if isinstance(raised, ProviderError):
                outcome |= {part: getattr(raised, part, None) for part in ("steps", "usage")}
        result = Result(
            agent=name,
            id=example.id,
            question=turn.question,
            expected=list(turn.answers),
            fingerprint=turn.fingerprint,
            answer=None if outcome["answer"] is None else str(outcome["answer"]),
            stop_reason=outcome.get("stop_reason") or "answered",
            scores={},
            seconds=round(time.perf_counter() - start, 3),
            usage=as_plain(outcome.get("usage") or {}),
            steps=as_plain(outcome.get("steps") or []),
            error=error,
        )
        turns.append(result)
    whole = turns[0] if len(turns) == 1 else _joined(turns)
    return replace(whole, history=as_plain(example.history)), failure


def _joined(turns: list[Result]) -> Result:
    endings = (turn.stop_reason for turn in reversed(turns))
    return replace(
        turns[-1],
        stop_reason=next((e for e in endings if e not in ("answered", "unasked")), "answered"),
        seconds=round(sum(turn.seconds for turn in turns), 3),
        usage=total_usage(turn.usage for turn in turns),
        steps=[],
        turns=turns,
    )


class _Conversation:
    def __init__(self, agent: Agent, example: Example) -> None:
        self._agent = agent
        self._unsent: list[Any] = list(example.history)
        # A thread of its own, in case the agent has a checkpointer.
        self._thread = f"eval-{uuid.uuid4()}"

    def say(self, turn: Example) -> dict[str, Any]:
        if not isinstance(self._agent, Runnable):
            return _read(self._agent(turn.question))
        messages = [*self._unsent, {"role": "user", "content": turn.question}]
        messages += [note("lesson", turn.hint)] if turn.hint else []
        given = self._agent.invoke(
            {"messages": messages}, {"configurable": {"thread_id": self._thread}}
        )
        outcome = _read(given)
        if getattr(self._agent, "checkpointer", None):
            self._unsent = []
        elif isinstance(given, Mapping) and "messages" in given:
            self._unsent = list(given["messages"])
        else:
            self._unsent = [*messages, {"role": "assistant", "content": str(outcome["answer"])}]
        return outcome


def _read(outcome: Any) -> dict[str, Any]:
    if not isinstance(outcome, Mapping):
        return {"answer": outcome}
    outcome = dict(outcome)
    if "steps" not in outcome and (turns := turns_in(outcome.get("messages", ()))):
        outcome["steps"] = turns[-1][1]  # an agent of LangChain's
    if outcome.get("__interrupt__"):
        return {**outcome, "answer": None, "stop_reason": "paused"}
    if "answer" in outcome:
        return dict(outcome)
    return {"answer": outcome["messages"][-1].text, "steps": outcome.get("steps")}
