"""Get approvals, then run the calls side by side, each at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from langchain_core.messages import ToolCall
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from reactgraph.graphs.budget import estimate_text
from reactgraph.graphs.messages import last_reply
from reactgraph.graphs.model.calling import OutOfBudgetError, ask_aside
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime.effects import Flow, together
from reactgraph.graphs.runtime.internals import own_interrupts, saver_of
from reactgraph.graphs.runtime.visit import Visit
from reactgraph.graphs.state import Outcome, plain
from reactgraph.graphs.summaries import transcript
from reactgraph.graphs.tool_calls.approval import decide, was_asked
from reactgraph.graphs.tool_calls.journal import Journal, stable_key
from reactgraph.graphs.tool_calls.running import IDEMPOTENCY_KEY, bounded, run_tool


@dataclass
class _Job:
    call: Call
    position: int
    key: str
    is_edited: bool
    # A tool that calls `interrupt()` is started again for each answer.
    start: int = 0
    answers: list[Any] = field(default_factory=list)
    fresh: list[Any] = field(default_factory=list)

    @property
    def identity(self) -> str:
        return stable_key(self.key, self.call.name, self.call.args) if self.is_edited else self.key

    @property
    def began(self) -> str:
        return f"began:{self.key}:{self.start}"

    @property
    def ended(self) -> str:
        return f"ended:{self.identity}:{self.start}"


def act(visit: Visit) -> Flow[None]:
    reply, tools = last_reply(visit.messages), visit.setup.toolbox.tools
    assert reply is not None
    outcomes = dict(visit.turn.get("outcomes", {}))
    calls = [call for call in reply.tool_calls if call["id"] not in outcomes]
    for call in calls:
        if call["name"] not in tools:  # the thread was resumed by an agent with other tools
            text = visit.fill("problem_unknown_tool", detail=call["name"])
            outcomes[str(call["id"])] = Outcome(status="invalid", text=text)
    journal = Journal(visit)
    yield from journal.load()
    known = [call for call in calls if call["name"] in tools]
    jobs = yield from _approved(visit, known, journal, outcomes)

    ends = yield from together([_run_once(visit, job, journal) for job in jobs])
    results = {}
    for job, end in zip(jobs, ends, strict=True):
        while "asks" in end:
            job.start, job.answers = job.start + 1, list(end["answers"])
            job.fresh = [interrupt(end["asks"], response_schema=end["schema"])]
            end = yield from _run_once(visit, job, journal)
        results[str(job.call.id)] = outcome = end["outcome"]
        # The journal has the result already, so the saved turn only points to it.
        if journal.get(job.ended):
            outcome = Outcome(status="unknown", text="", journalled=job.ended)
        outcomes[str(job.call.id)] = outcome
    visit.turn["outcomes"], visit.update["results"] = outcomes, results


def _approved(
    visit: Visit,
    calls: Sequence[ToolCall],
    journal: Journal,
    outcomes: dict[str, Outcome],
) -> Flow[list[_Job]]:
    """The calls that may run. The others get their outcome."""
    toolbox = visit.setup.toolbox
    # A call that was put to a person stays guarded, whichever agent resumes the thread.
    guarded = [
        call
        for call in calls
        if toolbox.tools[call["name"]].needs_approval or was_asked(call, journal)
    ]
    decisions = (yield from decide(guarded, toolbox.specs, journal)) if guarded else []
    decided = {call["id"]: decision for call, decision in zip(guarded, decisions, strict=True)}
    jobs = []
    for position, call in enumerate(calls):
        asked = Call(call["name"], call["args"])
        decision = decided.get(call["id"], asked)
        key = stable_key(visit.turn.get("journal_at"), call["id"], asked.name, asked.args)
        if began := journal.get(f"began:{key}:0"):  # too late for any other decision
            decision = Call(began["name"], began["args"])
        if isinstance(decision, Call):
            jobs.append(_Job(replace(decision, id=call["id"]), position, key, decision != asked))
        else:
            outcomes[str(call["id"])] = decision
    return jobs


def _run_once(visit: Visit, job: _Job, journal: Journal) -> Flow[dict[str, Any]]:
    """How this start of a call ended, now or before a restart: with an outcome or a question."""
    entry = visit.setup.toolbox.tools[job.call.name]
    if entry.simulated:
        return {"outcome": (yield from _simulate(visit, job.call))}
    end: dict[str, Any] | None = journal.get(job.ended)
    if end is not None:
        return end
    call = {"name": job.call.name, "args": job.call.args}
    if entry.idempotent and entry.needs_approval:  # it may run again, but not be decided again
        yield from journal.put(job.began, call)
    needs_claim = journal.is_durable and not entry.idempotent
    if needs_claim and not (yield from journal.claim(job.began, {**call, "by": uuid4().hex})):
        end = {"outcome": Outcome(status="unknown", text="", seconds=0)}
    else:
        end = yield from _start(visit, job)
    if job.is_edited and "outcome" in end:
        end["outcome"]["edited"] = call
    if end.get("outcome", {}).get("status") != "unknown":
        yield from journal.put(job.ended, end)
    return end


def _start(visit: Visit, job: _Job) -> Flow[dict[str, Any]]:
    settings = own_interrupts(visit.config, job.position, job.answers, job.fresh)
    try:
        outcome = yield from run_tool(visit, job.call, {**settings, IDEMPOTENCY_KEY: job.identity})
    except GraphInterrupt as pause:
        if not pause.args or not pause.args[0]:
            raise
        first = pause.args[0][0]
        return {"asks": first.value, "schema": first.response_schema, "answers": job.answers}
    if "artifact" in outcome and saver_of(visit.config):
        outcome["artifact"] = plain(outcome["artifact"])
    return {"outcome": outcome}


def _simulate(visit: Visit, call: Call) -> Flow[Outcome]:
    prompt = visit.fill(
        "simulate",
        question=visit.question,
        attempt=transcript(visit.attempt_steps, visit.setup.prompts),
        name=call.name,
        description=visit.setup.toolbox.tools[call.name].spec.description,
        args=compact_json(call.args),
    )
    try:
        # Siblings run side by side, so the budget must have room for all of them.
        siblings = len(getattr(visit.messages[-1], "tool_calls", ()))
        if reason := visit.shortfall(estimate_text(prompt), calls=siblings):
            raise OutOfBudgetError(reason)
        outcome = bounded(visit, "ok", (yield from ask_aside(visit, "simulation", prompt)))
    except OutOfBudgetError as error:
        outcome = Outcome(status="error", text=visit.fill(f"reason_{error.reason}"))
    outcome["simulated"] = True
    return outcome
