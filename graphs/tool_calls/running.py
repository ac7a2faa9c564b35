"""Run one tool call under its time limit, inside the user's middleware."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import ToolException
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand, is_invalid_resume
from langgraph.prebuilt import ToolRuntime
from pydantic import ValidationError

from reactgraph.graphs.budget import Allowance, ModelCall, OutOfBudget
from reactgraph.graphs.messages import question_index
from reactgraph.graphs.middleware.stack import MiddlewareStack
from reactgraph.graphs.model.nested import charging
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import bridge
from reactgraph.graphs.runtime.internals import saver_of
from reactgraph.graphs.runtime.invocation import Stopped
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import State, plain
from reactgraph.graphs.tool_calls.approval import decide
from reactgraph.graphs.tool_calls.journal import Journal
from reactgraph.graphs.tool_calls.repeats import Repeats, is_uncertain
from reactgraph.graphs.tool_calls.results import (
    Result,
    as_message,
    explain_error,
    read_output,
    result_of,
)
from reactgraph.graphs.tool_calls.toolbox import Entry, Toolbox

IDEMPOTENCY_KEY = "idempotency_key"


def idempotency_key() -> str:
    """Inside a tool: a key that is unique to this call, and the same if it is ever run again."""
    try:
        return str(get_config()["configurable"][IDEMPOTENCY_KEY])
    except (RuntimeError, KeyError):
        raise RuntimeError("idempotency_key() works only in a tool that an agent runs.") from None


class Workbench:
    """What the calls of one step share."""

    def __init__(
        self,
        runtime: NodeRuntime,
        state: State,
        toolbox: Toolbox,
        middleware: MiddlewareStack,
        journal: Journal,
    ) -> None:
        self.runtime, self.state, self.journal = runtime, state, journal
        self.toolbox, self.middleware = toolbox, middleware
        self.repeats = Repeats(runtime, state)

    def needs_approval(self, entry: Entry, args: Mapping[str, Any]) -> bool:
        if not entry.rules:
            return False
        messages = self.state["messages"]
        return entry.needs_approval(args, messages[max(question_index(messages), 0) :])


class ToolRun:
    """One start of one call.

    Attributes:
        model_calls: Those that the tool and its middleware made.
        has_started: The tool itself has begun.
        tool_asks: It was the tool that called `interrupt()`, and not its middleware.
    """

    def __init__(self, bench: Workbench, call: Call, settings: Mapping[str, Any]) -> None:
        """`settings` are added to the `configurable` that the tool sees."""
        self._bench, self._runtime, self._call = bench, bench.runtime, call
        given = self._runtime.config
        self._config = cast(
            RunnableConfig, {**given, "configurable": {**given["configurable"], **settings}}
        )
        self.model_calls: list[ModelCall] = []
        self.has_started = self.tool_asks = False
        # The last run of the tool: its result, and what the middleware was given for it.
        self._last: tuple[Result, object] | None = None

    async def result(self) -> Result:
        entry = self._bench.toolbox.tools.get(self._call.name)
        if self._bench.middleware.hooks["wrap_tool_call"]:
            return await self._through_middleware(entry)
        assert entry is not None
        return (await self._run(entry, self._call, self._tool_runtime))[0]

    async def _through_middleware(self, entry: Entry | None) -> Result:
        call, runtime = self._call, self._runtime
        request = ToolCallRequest(
            tool_call=ToolCall(name=call.name, args=dict(call.args), id=call.id, type="tool_call"),
            tool=entry.tool if entry else None,
            state=self._bench.state,
            runtime=self._tool_runtime(),
        )
        allowance = Allowance(runtime.meter, None, runtime.invocation.check)
        token = var_child_runnable_config.set(self._config)  # for its `interrupt()`
        try:
            with charging(allowance, is_enforced=False):
                output = await self._bench.middleware.around_tool(request, self._handle)
        except Exception as error:
            is_the_tools = self._last is not None and self._last[1] is error
            if not is_the_tools or self._bench.middleware.raises_tool_errors(call.name):
                raise
            assert self._last
            return self._last[0]
        finally:
            var_child_runnable_config.reset(token)
            self.model_calls += allowance.calls
        is_direct = entry is not None and entry.tool.return_direct
        result = read_output(runtime, output, str(call.id), whole=is_direct)
        result["verbatim"] = True
        if self._last:
            ran: Any = self._last[0]
            result |= {k: ran[k] for k in ("seconds", "edited", "reused", "approved") if k in ran}  # type: ignore[typeddict-item]
            if ran["status"] != "ok" and result["status"] != "ok":
                result["status"] = ran["status"]
            if is_uncertain(ran) or (ran["status"] == "ok" and result["status"] != "ok"):
                result["uncertain"] = True
        return result

    async def _handle(self, request: ToolCallRequest) -> Any:
        """What middleware calls, perhaps several times, and perhaps with another call."""
        bench, asked = self._bench, request.tool_call
        call = Call(asked["name"], asked["args"], self._call.id)
        entry = bench.toolbox.entry(request.tool) if request.tool else None
        if self._last is None or self._may_run_again(entry, self._last[0]):
            result = await self._held_back(entry, call)
            output: object = None
            if result is None:
                assert entry
                result, output = await self._run(entry, call, lambda: request.runtime)
            if call != self._call:
                result["edited"] = {"name": call.name, "args": plain(call.args)}
            if not isinstance(output, Exception) and "commands" not in result:
                shown: Any = {key: value for key, value in result.items() if key != "edited"}
                output = as_message(shown, call.name, str(call.id), self._runtime.prompts)
            self._last = (result, output)
        if isinstance(output := self._last[1], Exception):
            raise output
        return output

    def _may_run_again(self, entry: Entry | None, last: Result) -> bool:
        if entry is None or "seconds" not in last:
            return True
        return not entry.spec.side_effect and (entry.spec.idempotent or not is_uncertain(last))

    async def _held_back(self, entry: Entry | None, call: Call) -> Result | None:
        """The guards of `act`, for a tool or arguments that only the middleware knew."""
        bench, runtime = self._bench, self._runtime
        if entry is None:
            problem = runtime.fill("problem_unknown_tool", detail=call.name)
            names = ", ".join(bench.toolbox.tools)
            return Result(
                status="invalid", text=runtime.fill("format_error", problem=problem, tools=names)
            )
        is_known = call.name == self._call.name and call.name in bench.toolbox.tools
        if is_known and call == self._call:
            return None
        if earlier := bench.repeats.earlier_result(entry, call.args):
            return earlier
        was_approved = is_known and bench.needs_approval(entry, self._call.args)
        if was_approved or not bench.needs_approval(entry, call.args):
            return None
        shown = ToolCall(name=call.name, args=plain(call.args), id=f"{call.id}:changed")
        [decision] = await decide([shown], [entry.spec], bench.journal)
        if not isinstance(decision, Call):
            return decision
        call.args.clear()
        call.args.update(decision.args)
        return None

    async def _run(self, entry: Entry, call: Call, tool_runtime: Any) -> tuple[Result, object]:
        """The result, and what the tool returned or raised."""
        runtime = self._runtime
        seconds = runtime.meter.tool_seconds()
        if seconds is not None and seconds <= 0:
            return Result(status="error", text=runtime.fill("no_time")), None
        is_over = False

        def check() -> None:
            if is_over:
                raise Stopped
            runtime.invocation.check()

        # A result that can be saved is worth waiting for, even when the caller has left.
        outlasts_the_run = self._bench.journal.is_durable and not entry.spec.idempotent
        allowance = Allowance(runtime.meter, seconds, check)

        def seconds_left() -> float | None:
            if not outlasts_the_run:
                check()
            return allowance.seconds_left()

        started, self.has_started = time.monotonic(), True
        output: object = None
        try:
            args = _with_injected(entry, call, tool_runtime)
            request = {"type": "tool_call", "name": call.name, "args": args, "id": call.id}
            invoker, given = entry.invoker, (request, self._config)
            with charging(allowance):
                output = await bridge.call(
                    partial(invoker.runnable.invoke, *given) if invoker.has_sync else None,
                    partial(_ainvoke, entry, *given) if invoker.has_async else None,
                    seconds_left,
                )
            result = read_output(runtime, output, str(call.id), whole=entry.tool.return_direct)
        except ParentCommand as handoff:  # from a graph inside the tool
            output = handoff.args[0]
            result = read_output(runtime, output, str(call.id), whole=False)
        except GraphBubbleUp as signal:
            self.tool_asks = isinstance(signal, GraphInterrupt)
            raise
        except bridge.TimeLimitError:
            result = Result(status="timeout", text=f"{seconds or 0:.3g}")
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
            self.model_calls += allowance.calls
        if "artifact" in result and saver_of(runtime.config):
            result["artifact"] = plain(result["artifact"])
        result["seconds"] = round(time.monotonic() - started, 3)
        return result, output

    def _tool_runtime(self) -> ToolRuntime[Any, Any]:
        graph = self._runtime.graph
        return ToolRuntime(
            state=cast(Any, self._bench.state),
            context=graph.context,
            config=self._config,
            stream_writer=graph.stream_writer,
            tool_call_id=self._call.id,
            store=graph.store,
            tools=[each for each in self._bench.toolbox.offered if not isinstance(each, dict)],
            execution_info=graph.execution_info,
            server_info=graph.server_info,
        )


def _leaves_doubt(error: BaseException) -> bool:
    """After a timeout of its own, or an error that says so, a tool may still have taken effect."""
    is_timeout = any("Timeout" in kind.__name__ for kind in type(error).__mro__)
    cause = error.__cause__
    return is_timeout or hasattr(error, "outcome_unknown") or bool(cause and _leaves_doubt(cause))


async def _ainvoke(entry: Entry, request: dict[str, Any], config: RunnableConfig) -> ToolMessage:
    try:
        return cast(ToolMessage, await entry.invoker.runnable.ainvoke(request, config))
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ToolException(explain_error(error)) from error  # the tool's own, not ours


def _with_injected(entry: Entry, call: Call, tool_runtime: Any) -> dict[str, Any]:
    # A model must not be able to supply an argument that is meant to be injected.
    args = entry.invoker.shown(call.args)
    if not entry.invoker.injected:
        return args
    runtime = tool_runtime()
    for name, (source, field) in entry.invoker.injected.items():
        if source == "state" and (not field or field in runtime.state):
            args[name] = runtime.state[field] if field else runtime.state
        elif source == "store":
            if runtime.store is None:
                raise ToolException("This tool needs a store, and the agent has none.")
            args[name] = runtime.store
        elif source in ("runtime", "call_id"):
            args[name] = runtime if source == "runtime" else call.id
    return args
