"""Crashes, timeouts, repeated resumes, retries and new turns in any order, against a model of
what may have happened: no side effect repeats, nothing unapproved runs, and every run ends."""

import asyncio
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import Budget, Reflexion, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import THREAD, assert_well_paired, calls

CALLS = st.tuples(st.sampled_from(["pay", "mail"]), st.integers(1, 2))
REPLIES = st.one_of(st.lists(CALLS, min_size=1, max_size=3), st.sampled_from(["answer", "crash"]))
FATES = st.sampled_from(["ok", "ok", "crash", "timeout", "hang"])
MOST_ITERATIONS, MOST_ATTEMPTS = 3, 2


class Crash(BaseException):
    pass


class Thread(RuleBasedStateMachine):
    @initialize(
        replies=st.lists(REPLIES, min_size=6, max_size=20),
        fates=st.lists(FATES, min_size=2, max_size=8),
        is_async=st.booleans(),
    )
    def build(self, replies, fates, is_async):
        self.turn, self.model_calls, self.is_async = 0, 0, is_async
        self.effects, self.approved, self.decisions, self.pause = Counter(), set(), [], None

        async def effect(name, number):
            self.effects[self.turn, name, number] += 1
            fate = fates.pop() if fates else "ok"
            if fate == "hang":
                await asyncio.sleep(5)
            if fate != "ok":
                raise Crash if fate == "crash" else TimeoutError
            return f"receipt {self.effects.total()}"

        async def pay(number: int) -> str:
            return await effect("pay", number)

        async def mail(number: int) -> str:
            return await effect("mail", number)

        def reply(request):
            step = replies.pop() if replies and request.options.get("tools") else "answer"
            if step == "crash":
                raise ConnectionError
            self.model_calls += 1
            return "Done." if step == "answer" else calls(*(call(n, number=k) for n, k in step))

        mail.metadata = {"side_effect": True}
        self.agent = create_agent(
            ScriptedModel(reply),
            [pay, mail],
            approve=["pay"],
            budget=Budget(max_iterations=MOST_ITERATIONS, tool_timeout=0.1),
            reflexion=Reflexion(lambda attempt: attempt.number == 2, MOST_ATTEMPTS),
            checkpointer=InMemorySaver(),
        )
        self.new_turn()

    def run(self, given):
        with suppress(Crash, ConnectionError):
            if self.is_async:
                result = asyncio.run(self.agent.ainvoke(given, THREAD))
            else:
                result = self.agent.invoke(given, THREAD)
            assert "__interrupt__" in result or (result["stop_reason"] and result["answer"])
            if "__interrupt__" not in result:
                assert_well_paired(result["messages"])
        self.pause = next(iter(self.agent.get_state(THREAD).interrupts), None)

    @rule()
    def new_turn(self):
        self.turn, self.model_calls = self.turn + 1, 0
        self.run(f"Turn {self.turn}.")

    @rule()
    def go_on(self):
        self.run(None)

    @precondition(lambda self: self.pause)
    @rule(approves=st.booleans(), names_it=st.booleans())
    def decide(self, approves, names_it):
        if approves:
            shown = self.pause.value["action_requests"]
            self.approved |= {(self.turn, each["name"], each["args"]["number"]) for each in shown}
            self.decisions.append(Command(resume={self.pause.id: True}))
        self.run(Command(resume={self.pause.id: approves} if names_it else approves))

    @precondition(lambda self: self.decisions)
    @rule(data=st.data())
    def send_an_old_approval_again(self, data):
        self.run(data.draw(st.sampled_from(self.decisions)))

    @invariant()
    def the_promises_hold(self):
        assert set(self.effects.values()) <= {1}
        assert {effect for effect in self.effects if effect[1] == "pay"} <= self.approved
        assert self.model_calls <= MOST_ATTEMPTS * (MOST_ITERATIONS + 1)


TestThread = Thread.TestCase
TestThread.settings = settings(
    max_examples=30,
    stateful_step_count=12,
    derandomize=True,
    phases=[Phase.generate],  # shrinking takes minutes
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
