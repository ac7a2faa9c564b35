"""Run one tool call under its time limit."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NotRequired, TypedDict, cast

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand, is_invalid_resume
from langgraph.prebuilt import ToolRuntime
from pydantic import ValidationError

from reactgraph.graphs.budget import Allowance, ModelCall, OutOfBudget
from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.engine.charges import charging
from reactgraph.graphs.engine.model.transcript import readable_log
from reactgraph.graphs.engine.tools.results import Result, explain_error, read_output, result_of
from reactgraph.graphs.messages import stable_key
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.providers.base import loaded
from reactgraph.graphs.runtime import Runtime, Stopped
from reactgraph.graphs.state import State, plain
from reactgraph.graphs.toolbox import Entry
from reactgraph.graphs.toolbox.invoker import CALLBACK_RUNS, Invoker

IDEMPOTENCY_KEY = "idempotency_key"
# Timeouts that are no `TimeoutError`.
_TIMEOUTS = (
    "subprocess.TimeoutExpired",
    "requests.Timeout",
    "urllib3.exceptions.TimeoutError",
    "httpx.TimeoutException",
    "httpx2.TimeoutException",
    "openai.APITimeoutError",
    "anthropic.APITimeoutError",
)


def idempotency_key() -> str:
    """Inside a tool: a key that is unique to this call, and the same if it is ever run again."""
    try:
        return str(get_config()["configurable"][IDEMPOTENCY_KEY])
    except (RuntimeError, KeyError):
        raise RuntimeError("idempotency_key() works only in a tool that an agent runs.") from None


class Began(TypedDict):
    """The journal's record that a call was started, and by which run."""

    name: str
    args: dict[str, Any]
    by: NotRequired[str]


class Ended(TypedDict, total=False):
    """The journal's record of how a start ended: with an outcome, a question, or unstarted."""

    outcome: Result
    asks: Any
    schema: Any
    id: str
    is_review: bool  # middleware asks, and not the tool
    failed: bool
    answers: list[Any]
    model_calls: list[ModelCall]


@dataclass
class Job:
    """A call that may run. A tool that calls `interrupt()` is started again for each answer.

    Attributes:
        identity: `key`, which names the call as the model made it, with any edit.
        answers, fresh: Those that it has had, and the one that it is to get.
        model_calls: Those that the tool and its middleware made.
        config, has_started, tool_asks: Of the latest start: what the tool sees, whether the tool
            itself has begun, and whether it was the tool that called `interrupt()`.
    """

    call: Call
    position: int
    key: str
    is_edited: bool = False
    is_approved: bool = False
    start: int = 0
    end: Ended = field(default_factory=Ended)
    answers: list[Any] = field(default_factory=list)
    fresh: list[Any] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    config: RunnableConfig = field(default_factory=RunnableConfig)
    has_started: bool = False
    tool_asks: bool = False

    @property
    def identity(self) -> str:
        return stable_key(self.key, self.call.name, self.call.args) if self.is_edited else self.key


async def run_tool(
    runtime: Runtime, state: State, job: Job, entry: Entry, call: Call, given: Any = None
) -> tuple[Result, object]:
    """The result, and what the tool returned or raised. `given` is middleware's `ToolRuntime`."""
    meter, toolbox, is_over = runtime.meter, runtime.parts.toolbox, False
    limits = (meter.budget.tool_timeout, meter.seconds_left(keeping_room=True))
    seconds = min([limit for limit in limits if limit is not None], default=None)
    if seconds is not None and seconds <= 0:
        return Result(status="error", text=runtime.fill("no_time")), None
    is_pager = entry.tool is toolbox.pager
    invoker = entry.invoker if is_pager else toolbox.stand_ins.get(entry.tool.name, entry.invoker)
    # A result that can be saved is worth waiting for, even when the caller has left.
    outlasts_the_run = runtime.journal is not None and not entry.spec.idempotent

    def check() -> None:
        if is_over:
            raise Stopped
        runtime.run.check()

    def seconds_left() -> float | None:
        if not outlasts_the_run:
            runtime.run.check()
        return None if seconds is None else started + seconds - time.monotonic()

    allowance, callback_runs = Allowance(meter, seconds, check), []  # type: ignore[var-annotated]
    started, job.has_started = allowance.began, True
    job.config["configurable"][CALLBACK_RUNS] = callback_runs
    output: object = None
    try:
        args = call.args
        if invoker.injected:
            args = _with_injected(invoker, call, given or tool_runtime(runtime, state, job))
        if is_pager:
            args = args | {
                "log": await readable_log(runtime, state),
                "limit": runtime.observation_chars,
            }
        request = {"type": "tool_call", "name": call.name, "args": dict(args), "id": call.id}
        with charging(allowance):
            output = await bridge.call(
                partial(invoker.runnable.invoke, request, job.config) if invoker.has_sync else None,
                partial(_ainvoke, invoker, request, job.config) if invoker.has_async else None,
                seconds_left,
            )
        result = read_output(runtime, output, str(call.id), whole=entry.tool.return_direct)
    except ParentCommand as handoff:  # from a graph inside the tool
        output = handoff.args[0]
        result = read_output(runtime, output, str(call.id), whole=False)
    except GraphBubbleUp as signal:
        job.tool_asks = isinstance(signal, GraphInterrupt)
        raise
    except bridge.TimeLimitError:
        result = Result(status="timeout", text=f"{seconds or 0:.3g}")
        for run in callback_runs:
            late = bridge.TimeLimitError(f"{call.name} timed out after {result['text']} s.")
            await _abandon(run, late)
    except OutOfBudget as error:
        result = Result(status="error", text=runtime.fill(f"reason_{error.reason}"))
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception) and is_invalid_resume(error):
            raise
        result = result_of(runtime, "error", explain_error(error))
        if _leaves_doubt(error):
            result["uncertain"] = True
        # As in LangChain, wrong arguments are the model's to mend, and nothing to retry.
        output = None if isinstance(error, ValidationError) else error
    finally:
        is_over = True
        job.model_calls += allowance.calls
    if "artifact" in result and runtime.journal:
        result["artifact"] = plain(result["artifact"])
    result["seconds"] = round(time.monotonic() - started, 3)
    return result, output


def tool_runtime(runtime: Runtime, state: State, job: Job) -> ToolRuntime[Any, Any]:
    graph = runtime.graph
    return ToolRuntime(
        state=cast(Any, state),
        context=graph.context,
        config=job.config,
        stream_writer=graph.stream_writer,
        tool_call_id=job.call.id,
        store=graph.store,
        tools=[each for each in runtime.parts.toolbox.offered if not isinstance(each, dict)],
        execution_info=graph.execution_info,
        server_info=graph.server_info,
    )


async def _abandon(run: Any, error: Exception) -> None:
    """Tell a tool's callbacks that it has failed, and keep its late end from them."""
    told = partial(run.on_tool_error, error)
    await (bridge.call(None, told) if hasattr(run, "get_sync") else bridge.call(told, None))
    run.handlers = []


def _leaves_doubt(error: BaseException | None) -> bool:
    """After a timeout of its own, or an error that says so, a tool may still have taken effect."""
    timeouts, seen = (TimeoutError, *loaded(*_TIMEOUTS)), []
    while error is not None and error not in seen:
        if isinstance(error, timeouts) or hasattr(error, "outcome_unknown"):
            return True
        seen.append(error)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return False


async def _ainvoke(invoker: Invoker, request: Any, config: RunnableConfig) -> ToolMessage:
    try:
        return cast(ToolMessage, await invoker.runnable.ainvoke(request, config))
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ToolException(explain_error(error)) from error  # the tool's own, not ours


def _with_injected(invoker: Invoker, call: Call, runtime: Any) -> dict[str, Any]:
    # A model must not be able to supply an argument that is meant to be injected.
    args = invoker.shown(call.args)
    for name, (source, key) in invoker.injected.items():
        if source == "state" and (not key or key in runtime.state):
            args[name] = runtime.state[key] if key else runtime.state
        elif source == "store":
            if runtime.store is None:
                raise ToolException("This tool needs a store, and the agent has none.")
            args[name] = runtime.store
        elif source in ("runtime", "call_id"):
            args[name] = runtime if source == "runtime" else call.id
    return args
