"""Run a step's calls side by side, each at most once, through crashes and pauses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import Interrupt

from reactgraph.graphs.budget import ModelCall
from reactgraph.graphs.model.nested import record_calls
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.internals import answers_by_id, bare_answer, own_interrupts
from reactgraph.graphs.tool_calls.host import tell_host
from reactgraph.graphs.tool_calls.journal import stable_key
from reactgraph.graphs.tool_calls.results import Result
from reactgraph.graphs.tool_calls.running import IDEMPOTENCY_KEY, ToolRun, Workbench

MOST_CALLS_AT_ONCE = 128


@dataclass
class Job:
    """A call that may run. A tool that calls `interrupt()` is started again for each answer.

    Attributes:
        end: How the latest start ended: with an "outcome", a question ("asks"), or "failed"
            before the tool began.
        answers, fresh: Those that it has had, and the one that it is to get.
    """

    call: Call
    position: int
    key: str
    is_edited: bool = False
    is_approved: bool = False
    start: int = 0
    end: dict[str, Any] = field(default_factory=dict)
    answers: list[Any] = field(default_factory=list)
    fresh: list[Any] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)

    @property
    def identity(self) -> str:
        return stable_key(self.key, self.call.name, self.call.args) if self.is_edited else self.key

    @property
    def question_id(self) -> str:
        """In the form that LangGraph takes for the id of an interrupt."""
        return str(self.end.get("id") or stable_key(self.key, self.start).replace("-", ""))

    def entry_names(self, start: int) -> tuple[str, str]:
        return f"began:{self.key}:{start}", f"ended:{self.identity}:{start}"


async def run_jobs(bench: Workbench, jobs: Sequence[Job]) -> dict[str, Result]:
    """The results by call id. Pauses while any call has a question."""
    if jobs and bench.journal.is_durable:
        await tell_host(bench.runtime)
    ready = list(jobs)
    while ready:
        await bridge.together(
            [partial(_advance, bench, job) for job in ready],
            at_once=bench.runtime.config.get("max_concurrency") or MOST_CALLS_AT_ONCE,
            detach=bench.runtime.invocation.check if bench.journal.is_durable else None,
        )
        ready = await _answered(bench, [job for job in jobs if "asks" in job.end])
    record_calls(bench.runtime, [call for job in jobs for call in job.model_calls])
    return {str(job.call.id): job.end["outcome"] for job in jobs}


async def _advance(bench: Workbench, job: Job) -> None:
    """Follow the journal as far as it goes, and start the call if it ends before an outcome."""
    journal = bench.journal
    while (end := journal.get(job.entry_names(job.start)[1])) is not None:
        job.end = end
        for call in end.get("model_calls", ()):
            bench.runtime.meter.pay(call, is_new=False)
            job.model_calls.append(call)
        has_gone_on = any(map(journal.get, job.entry_names(job.start + 1)))
        if "outcome" in end or ("asks" in end and not has_gone_on):
            return
        job.start, job.answers = job.start + 1, list(end["answers"])
    with bench.runtime.invocation.running_tool():
        await _start(bench, job)


async def _start(bench: Workbench, job: Job) -> None:
    journal, entry = bench.journal, bench.toolbox.tools.get(job.call.name)
    began, ended = job.entry_names(job.start)
    call = {"name": job.call.name, "args": job.call.args}
    is_claimed = True
    if entry and entry.spec.idempotent:
        if job.is_approved:  # it may run again, but not be decided again
            await journal.put(began, call)
    elif journal.is_durable:
        is_claimed = await journal.claim(began, {**call, "by": uuid4().hex})
    if not is_claimed:
        job.end = {"outcome": _marked(job, Result(status="unknown", text="", seconds=0))}
        return
    answers = list(job.answers)
    settings = own_interrupts(bench.runtime.config, job.position, job.answers, job.fresh)
    run = ToolRun(bench, job.call, {**settings, IDEMPOTENCY_KEY: job.identity})
    end: dict[str, Any]
    try:
        end = {"outcome": _marked(job, await run.result())}
    except GraphInterrupt as pause:
        if not pause.args or not pause.args[0]:
            raise
        first = pause.args[0][0]
        end = {"asks": first.value, "schema": first.response_schema, "answers": job.answers}
        end["is_review"] = not run.tool_asks
    except Exception as error:
        if is_invalid_resume(error):  # the same question stands, under the same id
            await journal.put(ended, {**job.end, "model_calls": run.model_calls})
        elif not run.has_started:
            await journal.put(ended, {"failed": True, "answers": answers})
        raise
    job.end = {**end, "model_calls": run.model_calls} if run.model_calls else end
    job.model_calls += run.model_calls
    await journal.put(ended, job.end)


def _marked(job: Job, result: Result) -> Result:
    if job.is_edited:
        result["edited"] = {"name": job.call.name, "args": job.call.args}
    if job.is_approved:
        result["approved"] = True
    return result


async def _answered(bench: Workbench, asking: Sequence[Job]) -> list[Job]:
    """The jobs whose question this resume answers. If there are none, the run pauses."""
    config, journal = bench.runtime.config, bench.journal
    # Tools ask one at a time, so that an answer needs no id. Middleware's reviews come together.
    shown = [job for job in asking if job.end.get("is_review")] or list(asking[:1])
    by_id, answered = answers_by_id(config), []
    for job in shown:
        # Format 1 kept no record of showing.
        was_shown = journal.get(f"shown:{job.question_id}") or "is_review" not in job.end
        answer = by_id.get(job.question_id)
        if answer is None and was_shown and len(shown) == 1 and not by_id:
            answer = bare_answer(config, consume=True)
        if answer is not None:
            job.end = {**job.end, "id": job.question_id}
            job.start, job.answers, job.fresh = job.start + 1, list(job.end["answers"]), [answer]
            answered.append(job)
    if answered or not shown:
        return answered
    for job in shown:
        await journal.put(f"shown:{job.question_id}", True)
    raise GraphInterrupt(
        [Interrupt(j.end["asks"], j.question_id, response_schema=j.end["schema"]) for j in shown]
    )
