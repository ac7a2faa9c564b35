"""Run a tool call inside the user's middleware, which may repeat it or put another in its place."""

from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall
from langchain_core.runnables.config import var_child_runnable_config

from reactgraph.graphs.budget import Allowance
from reactgraph.graphs.engine.charges import charging
from reactgraph.graphs.engine.tools.approval import decide, needs_approval
from reactgraph.graphs.engine.tools.repeats import earlier_result, is_uncertain
from reactgraph.graphs.engine.tools.results import Result, as_message, read_output
from reactgraph.graphs.engine.tools.running import Job, run_tool, tool_runtime
from reactgraph.graphs.messages import last_reply, tags_of
from reactgraph.graphs.protocols.step import Call
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, plain
from reactgraph.graphs.toolbox import Entry


async def through_middleware(runtime: Runtime, state: State, job: Job) -> Result:
    toolbox, middleware, own = runtime.parts.toolbox, runtime.parts.middleware, job.call
    # The last run of the tool: its result, and what the middleware was given for it.
    last: Result | None = None
    handed: object = None

    async def handle(request: ToolCallRequest) -> Any:
        nonlocal last, handed
        call = Call(request.tool_call["name"], request.tool_call["args"], own.id)
        entry = toolbox.entry(request.tool) if request.tool else None
        if last is None or _may_run_again(entry, last):
            result, output = await _held_back(runtime, state, own, entry, call), None
            if result is None:
                assert entry
                result, output = await run_tool(runtime, state, job, entry, call, request.runtime)
            if not isinstance(output, Exception) and "commands" not in result:
                output = as_message(result, call.name, str(call.id), runtime.prompts)
            if call != own:
                result["edited"] = {"name": call.name, "args": plain(call.args)}
            last, handed = result, output
        if isinstance(handed, Exception):
            raise handed
        return handed

    known = toolbox.tools.get(own.name)
    request = ToolCallRequest(
        tool_call=ToolCall(name=own.name, args=dict(own.args), id=own.id, type="tool_call"),
        tool=known.tool if known else None,
        state=state,
        runtime=tool_runtime(runtime, state, job),
    )
    allowance = Allowance(runtime.meter, None, runtime.run.check)
    token = var_child_runnable_config.set(job.config)  # for its `interrupt()`
    try:
        with charging(allowance, guard_of=runtime.config):
            output = await middleware.around_tool(request, handle)
    except Exception as error:
        if last is None or handed is not error or middleware.raises_tool_errors(own.name):
            raise
        return last
    finally:
        var_child_runnable_config.reset(token)
        job.model_calls += allowance.calls
    result = read_output(
        runtime, output, str(own.id), whole=bool(known and known.tool.return_direct)
    )
    result["verbatim"] = True
    if last:
        result |= {k: last[k] for k in ("seconds", "edited", "reused", "approved") if k in last}  # type: ignore[typeddict-item]
        if is_uncertain(last) or (last["status"] == "ok" and result["status"] != "ok"):
            result["uncertain"] = True
        if last["status"] != "ok" and result["status"] != "ok":
            result["status"] = last["status"]
    return result


def _may_run_again(entry: Entry | None, last: Result) -> bool:
    if entry is None or "seconds" not in last:
        return True
    return not entry.spec.side_effect and (entry.spec.idempotent or not is_uncertain(last))


async def _held_back(
    runtime: Runtime, state: State, own: Call, entry: Entry | None, call: Call
) -> Result | None:
    """The guards of `act`, for a tool or arguments that only the middleware knew."""
    tools = runtime.parts.toolbox.tools
    if entry is None:
        problem = runtime.fill("problem_unknown_tool", detail=call.name)
        names = ", ".join(getattr(each, "name", "") for each in runtime.parts.toolbox.offered)
        text = runtime.fill("format_error", problem=problem, tools=names)
        return Result(status="invalid", text=text)
    is_known = call.name == own.name and call.name in tools
    if is_known and call == own:
        return None
    reply = last_reply(state["messages"])
    is_deliberate = reply is not None and own.id in tags_of(reply).get("again", ())
    if earlier := earlier_result(runtime, state, entry, call.args, is_deliberate):
        return earlier
    was_approved = is_known and needs_approval(state, entry, own.args)
    if was_approved or not needs_approval(state, entry, call.args):
        return None
    shown = ToolCall(name=call.name, args=plain(call.args), id=f"{call.id}:changed")
    [decision] = (await decide(runtime, [shown], [entry])).values()
    if not isinstance(decision, Call):
        return decision
    call.args.clear()
    call.args.update(decision.args)
    return None
