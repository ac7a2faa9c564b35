"""Run a step's calls side by side, each at most once, through crashes and pauses."""

from collections.abc import Sequence
from functools import partial
from uuid import uuid4

from langgraph.errors import GraphInterrupt, is_invalid_resume
from langgraph.types import Interrupt

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.internals import answers_by_id, bare_answer, own_interrupts
from reactgraph.graphs.engine.tools.host import tell_host
from reactgraph.graphs.engine.tools.results import Result
from reactgraph.graphs.engine.tools.running import IDEMPOTENCY_KEY, Began, Ended, Job, run_tool
from reactgraph.graphs.engine.tools.wrapping import through_middleware
from reactgraph.graphs.journal import Journal
from reactgraph.graphs.messages import stable_key
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State

MOST_CALLS_AT_ONCE = 128


async def run_jobs(runtime: Runtime, state: State, jobs: Sequence[Job]) -> dict[str, Result]:
    """The results by call id. Pauses while any call has a question."""
    if jobs and runtime.run.host_key:
        await tell_host(runtime)
    ready = list(jobs)
    while ready:
        await bridge.together(
            [partial(_advance, runtime, state, job) for job in ready],
            at_once=runtime.config.get("max_concurrency") or MOST_CALLS_AT_ONCE,
            detach=runtime.run.check if runtime.journal else None,
        )
        asking = [job for job in jobs if "asks" in job.end]
        ready = await _answered(runtime, asking) if asking else []
    results = {}
    for job in jobs:
        results[str(job.call.id)] = result = job.end["outcome"]
        if job.is_edited:
            result["edited"] = {"name": job.call.name, "args": job.call.args}
        if job.is_approved:
            result["approved"] = True
        for call in job.model_calls:
            runtime.record("model_call", purpose="nested", seconds=0, **call)
    return results


def _entry_names(job: Job, start: int) -> tuple[str, str]:
    return f"began:{job.key}:{start}", f"ended:{job.identity}:{start}"


def _question_id(job: Job) -> str:
    """In the form that LangGraph takes for the id of an interrupt."""
    return job.end.get("id") or stable_key(job.key, job.start).replace("-", "")


async def _advance(runtime: Runtime, state: State, job: Job) -> None:
    """Follow the journal as far as it goes, and start the call if it ends before an outcome."""
    journal, run = runtime.journal, runtime.run
    while journal and (end := journal.get(_entry_names(job, job.start)[1])) is not None:
        job.end = end
        for call in end.get("model_calls", ()):
            runtime.meter.pay(call, is_new=False)
            job.model_calls.append(call)
        has_gone_on = any(map(journal.get, _entry_names(job, job.start + 1)))
        if "outcome" in end or ("asks" in end and not has_gone_on):
            return
        job.start, job.answers = job.start + 1, list(end["answers"])
    run.count_running(+1)
    try:
        run.check()
        if journal and not await _claim(runtime, journal, job):
            job.end = {"outcome": Result(status="unknown", text="", seconds=0)}
        else:
            await _start(runtime, state, job)
    finally:
        run.count_running(-1)


async def _claim(runtime: Runtime, journal: Journal, job: Job) -> bool:
    """Record that the call begins. False if some run has begun it before."""
    run, entry = runtime.run, runtime.parts.toolbox.tools.get(job.call.name)
    key = _entry_names(job, job.start)[0]
    began = Began(name=job.call.name, args=job.call.args, by=uuid4().hex)
    if run.require_lock:
        await bridge.call(run.require_lock, None)
    if entry and entry.spec.idempotent:
        if job.is_approved:  # it may run again, but not be decided again
            await journal.put(key, began)
        return True
    if journal.get(key) is not None:
        return False
    await journal.put(key, began)
    if run.require_lock:  # held before and after, so no other run has written meanwhile
        await bridge.call(run.require_lock, None)
    if run.trusts_journal:
        return True
    first = await journal.first_written(key)
    run.trusts_journal = run.is_exclusive and first is not None
    return first in (began, None)


async def _start(runtime: Runtime, state: State, job: Job) -> None:
    answers, given, paid = list(job.answers), runtime.config, len(job.model_calls)
    own = own_interrupts(given, job.position, job.answers, job.fresh)
    own[IDEMPOTENCY_KEY] = job.identity
    job.config = {**given, "configurable": {**given["configurable"], **own}}
    job.has_started = job.tool_asks = False
    end: Ended | None = None
    try:
        if runtime.parts.middleware.hooks["wrap_tool_call"]:
            result = await through_middleware(runtime, state, job)
        else:
            entry = runtime.parts.toolbox.tools[job.call.name]
            result, _ = await run_tool(runtime, state, job, entry, job.call)
        end = job.end = {"outcome": result}
    except GraphInterrupt as pause:
        if not pause.args or not pause.args[0]:
            raise
        first = pause.args[0][0]
        end = job.end = {"asks": first.value, "schema": first.response_schema}
        end |= {"answers": job.answers, "is_review": not job.tool_asks}
    except Exception as error:
        if is_invalid_resume(error):  # the same question stands, under the same id
            end = {**job.end, "model_calls": []}
        elif not job.has_started:
            end = {"failed": True, "answers": answers}
        raise
    finally:
        if runtime.journal and end is not None:
            if calls := job.model_calls[paid:]:
                end["model_calls"] = calls
            await runtime.journal.put(_entry_names(job, job.start)[1], end)


async def _answered(runtime: Runtime, asking: Sequence[Job]) -> list[Job]:
    """The jobs whose question this resume answers. If there are none, the run pauses."""
    config, journal = runtime.config, runtime.journal
    # Tools ask one at a time, so that an answer needs no id. Middleware's reviews come together,
    # but not from inside an outer agent's tool, which passes on one question.
    reviews = [job for job in asking if job.end.get("is_review") and not runtime.run.parent]
    shown, by_id, answered = reviews or list(asking[:1]), answers_by_id(config), []
    for job in shown:
        question = _question_id(job)
        # Format 1 kept no record of showing.
        was_shown = (journal and journal.get(f"shown:{question}")) or "is_review" not in job.end
        answer = by_id.get(question)
        if answer is None and was_shown and len(shown) == 1 and not by_id:
            answer = bare_answer(config, consume=True)
        if answer is not None:
            job.end = {**job.end, "id": question}
            job.start, job.answers, job.fresh = job.start + 1, list(job.end["answers"]), [answer]
            answered.append(job)
    if answered:
        return answered
    for job in shown if journal else ():
        await journal.put(f"shown:{_question_id(job)}", True)  # type: ignore[union-attr]
    raise GraphInterrupt(
        [Interrupt(j.end["asks"], _question_id(j), response_schema=j.end["schema"]) for j in shown]
    )
