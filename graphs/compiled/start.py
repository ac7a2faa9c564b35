"""What happens before the first node: the input, the defaults, the thread's lock, the new turn."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.types import Command, Overwrite

from reactgraph.graphs import legacy
from reactgraph.graphs.compiled import internals
from reactgraph.graphs.compiled.locks import lock_thread
from reactgraph.graphs.engine.tools.host import host_key, unfinished_run
from reactgraph.graphs.messages import HIDDEN, cancelled, is_from_user, last_cycle
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.runtime import Run
from reactgraph.graphs.state import first_turn, no_usage


def as_input(given: Any, parts: Parts, *, is_nested: bool) -> Any:
    """Input as message objects: LangGraph gives no id to a message that is a string or a tuple."""
    if isinstance(given, PromptValue):
        given = given.to_messages()
    if isinstance(given, list | str | BaseMessage):
        given = {"messages": given}
    if not isinstance(given, dict):
        return given
    schemas, personal = parts.schemas, parts.middleware.personal_data
    if not given.keys() & schemas.input_keys:
        raise ValueError(f'The input needs "messages", or can be a string; got {list(given)}.')
    if not is_nested and (unknown := given.keys() - schemas.keys - {"__interrupt__", "sources"}):
        warnings.warn(
            f"The input has {', '.join(sorted(map(repr, unknown)))}, which the agent's state "
            "lacks and no tool will see. Declare it in state_schema.",
            stacklevel=2,
        )
    messages = given.get("messages", [])
    if not isinstance(messages, list | tuple | str | dict | BaseMessage):
        return given  # an `Overwrite`
    messages = convert_to_messages(messages if isinstance(messages, list) else [messages])
    return {**given, "messages": personal.redact_input(messages) if personal.rules else messages}


async def begin(graph: internals.CompiledGraph, run: Run, in_force: RunnableConfig) -> None:
    """Set the defaults that the guarantees rest on, and take the thread."""
    settings, own, options = in_force["configurable"], run.config["configurable"], run.options
    # Chains and batches fill in LangChain's 25, which would end a run after six cycles. Nothing
    # tells that from a 25 of the user's, whose run then ends by its budget instead.
    if in_force["recursion_limit"] == DEFAULT_RECURSION_LIMIT:
        run.config["recursion_limit"] = (graph.config or {})["recursion_limit"]
    if graph.checkpointer is False:
        own[internals.SAVER] = None
    if (saver := graph.saver_for(in_force)) is None:
        return
    # A step must be saved before the tool that it calls begins. Hosts and servers pass down
    # "async" for their own sake. A server shows only by this key, as it does to LangGraph; an
    # application that sets it too just has each step saved in time.
    chosen = options.get("durability") or settings.get(internals.DURABILITY)
    is_imposed = chosen == "async" and ("assistant_id" in settings or not options.get("durability"))
    if not chosen or is_imposed:
        options["durability"] = chosen = "sync"
    is_nested = internals.TASK in settings
    if (is_nested and run.parent is not None) or settings.get("thread_id") is None:
        return  # in a tool, under the outer agent's lock
    namespace = settings.get("checkpoint_ns", "") if is_nested else ""
    is_hosted = is_nested and internals.saver_of(in_force) is not None
    if is_hosted and chosen == "sync" and isinstance(run.input, dict):
        run.host_key = key = host_key(in_force, run.input["messages"])
        may_replay = graph.checkpointer is not True and internals.host_is_resuming(in_force)
        if may_replay and (earlier := await unfinished_run(in_force, key)):
            own.update(internals.resuming_in(in_force, namespace := earlier))
    is_bare = isinstance(run.input, Command) and not internals.names_its_pauses(run.input.resume)
    thread = (str(settings["thread_id"]), namespace)
    if (guarded := await lock_thread(saver, thread, run, may_wait=not is_bare)) is not saver:
        own[internals.SAVER] = guarded


def start_turn(
    parts: Parts, given: Any, state: Mapping[str, Any], config: RunnableConfig
) -> tuple[Any, dict[str, Any]]:
    """The input as it goes into the state, and the writes that clear the last turn."""
    if not isinstance(given, dict):
        return given, {}
    log, last, messages = (
        state.get("messages", []),
        state.get("turn") or {},
        given.get("messages", []),
    )
    if last:
        legacy.require_known(last)
    if isinstance(messages, list):
        messages = convert_to_messages(messages)
        if last.get("journal_at"):
            messages = _without_placeholders(messages, log)
        given = {**given, "messages": messages}
    if not (log or messages or parts.middleware.all or parts.system_message):
        raise ValueError('There is no question. Pass a string, or {"messages": [...]}.')
    turn = first_turn(
        parts.first_mode, [*log, *(messages if isinstance(messages, list) else ())], config
    )
    turn["origin"], view = last.get("origin"), turn["prompt"]["view"]
    if log and (failed := _unanswered(log)):
        turn["prompt"]["view"] = {
            **view,
            "unanswered": [*view.get("unanswered", ()), *failed][-20:],
        }
    # A host graph that has `thread_usage` in its state hands it back in.
    handed_in = "thread_usage" in given and internals.namespace_of(config) and given["thread_usage"]
    spent = state.get("thread_usage") or handed_in or (legacy.usage_in(log) if log else no_usage())
    cleared = dict.fromkeys(["answer", "stop_reason"])
    if parts.format or state.get("structured_response") is not None:
        cleared["structured_response"] = None
    writes = {"turn": turn, "usage": no_usage(), "thread_usage": spent, **cleared}
    return given, {**writes, "steps": Overwrite([])}


def _unanswered(log: Sequence[BaseMessage]) -> list[str]:
    """The user's messages since the last reply: those of turns that failed."""
    ids = []
    for message in reversed(log):
        if message.type == "ai":
            break
        if is_from_user(message):
            ids.append(str(message.id))
    return ids


def _without_placeholders(
    messages: list[BaseMessage], log: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """Front ends make up a result for each open call when the user types on. None is true."""
    reply, results = last_cycle(log)
    if reply is None:
        return messages
    open_calls = {call["id"]: call for call in reply.tool_calls if call["id"] not in results}
    moves_on = bool(messages) and messages[-1].type == "human"
    return [
        cancelled(open_calls[each.tool_call_id], reply)
        if isinstance(each, ToolMessage)
        and each.tool_call_id in open_calls
        and (moves_on or str(each.id).startswith(HIDDEN))
        else each
        for each in messages
    ]
