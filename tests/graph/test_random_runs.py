"""Random replies and tool faults, under every protocol, strategy and kind of budget."""

import os
import random
import threading
from typing import get_args

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, Reflexion, Strategy, create_agent, idempotency_key
from reactgraph.graphs.state import StopReason
from reactgraph.graphs.strategies import FIRST_MODE
from reactgraph.testing import ScriptedModel

from support.agents import THREAD, ainvoke, assert_well_paired, invoke, observations
from support.providers import PROTOCOLS, Reply, Step, write

SEEDS = int(os.environ.get("REACTGRAPH_TEST_SEEDS", "6"))
SAMPLES = 3
LIMITS = [
    {},
    {"max_total_tokens": 700},
    {"max_total_tokens": 2500},
    {"max_cost": 1.5, "prices": {"input": 1000, "output": 2000}},
    {"timeout": 0.03},
    {"context_window": 900},
]
FAULTS = ["fine", "fine", "raise", "hang", "huge", "bytes", "none"]
JUNK = ["", " ", "Action:", "Thought: hm", '{"action": ', "<tool_call>{", "Observation: 4", "[]"]


def random_reply(chance, protocol):
    def a_call():
        name = chance.choice(["work"] * 5 + ["guarded", "missing"])
        return name, chance.choice([{"how": chance.choice(FAULTS)}] * 6 + [{}, {"how": [1]}])

    kind = chance.choice(["calls"] * 6 + ["answer", "junk", "cut", "refusal"] * chance.randrange(2))
    step = Step("So.", [a_call() for _ in range(chance.choice([1, 1, 2]))])
    reply = write(Step("So.", answer=chance.choice("45")) if kind == "answer" else step, protocol)
    if kind == "junk":
        reply = Reply(chance.choice([*JUNK, reply.text[: chance.randrange(60)]]))
    tool_calls = [
        {"name": name, "args": args, "id": chance.choice([None, "", "same"])}
        for name, args in reply.calls
    ]
    ending = {"cut": "length", "refusal": "content_filter"}.get(kind, "stop")
    return AIMessage(reply.text, tool_calls=tool_calls, response_metadata={"finish_reason": ending})


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("strategy", FIRST_MODE)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_run_ends_in_budget_with_a_reason_and_a_paired_history(protocol, strategy, seed):
    chance = random.Random(f"{protocol} {strategy} {seed}")
    keys, released, overflows = [], threading.Event(), []

    def work(how: str):
        """Work."""
        keys.append(idempotency_key())
        if how == "raise":
            raise OSError("broken")
        if how == "hang":
            released.wait(30)
        return {"huge": "x" * 100_000, "bytes": b"\xff", "none": None}.get(how, how)

    def guarded(how: str):
        """Work, with approval."""
        return work(how)

    def reply(request):
        assert_well_paired(request.messages)
        if len(request.text) > 6000 and len(request.messages) > 2:
            overflows.append(request)
            return ContextOverflowError("too long")
        return random_reply(chance, protocol)

    attempts, run = chance.choice([1, 1, 2]), chance.choice([invoke, ainvoke])
    budget = Budget(
        max_iterations=chance.randint(1, 5),
        tool_timeout=0.02,
        max_observation_chars=3000,
        **LIMITS[seed % len(LIMITS)],
    )
    model = ScriptedModel(reply)
    agent = create_agent(
        model,
        [work, guarded],
        protocol=protocol,
        strategy=Strategy(strategy, SAMPLES),
        budget=budget,
        reflexion=Reflexion(lambda _: chance.random() < 0.3, attempts) if attempts > 1 else None,
        approve=["guarded"],
        checkpointer=chance.choice([None, InMemorySaver()]),
    )
    # Each attempt has its iterations, as many votes, and a critique; then one closing call.
    per_iteration = 1 + SAMPLES * ("cot-sc" in strategy)
    most_calls = attempts * (budget.max_iterations * per_iteration + 1)
    try:
        for question in ["First?", "Second?"][: 2 if agent.checkpointer else 1]:
            earlier = len(model.requests) - len(overflows)
            result = run(agent, question, THREAD)
            while "__interrupt__" in result:
                result = run(agent, Command(resume=chance.choice([True, False, "?"])), THREAD)
            check(result, budget, most_calls)
            if budget.timeout is None:  # an abandoned request may arrive at any time
                made = len(model.requests) - len(overflows) - earlier
                assert result["usage"]["model_calls"] == made
    finally:
        released.set()
    assert len(keys) == len(set(keys))


def check(result, budget, most_calls):
    usage, last = result["usage"], result["steps"][-1]
    assert result["stop_reason"] in get_args(StopReason)
    assert result["answer"].strip()
    assert result["answer"] == result["messages"][-1].text == last["text"]
    assert_well_paired(result["messages"])
    assert all(len(text) < 3200 for text in observations(result))
    summaries = sum(step.get("purpose") == "summary" for step in result["steps"])
    assert summaries <= most_calls and usage["model_calls"] - summaries <= most_calls
    assert last["seconds"] < 10
    if budget.max_total_tokens:
        assert usage["input_tokens"] + usage["output_tokens"] <= budget.max_total_tokens
    if budget.max_cost:
        assert usage["cost"] <= budget.max_cost
