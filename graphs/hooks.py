"""The wiring when middleware has hooks, each of which is a node.

    start → before_agent → before_model → reason → after_model → read_reply → act …
    … finish → after_agent → publish → end

A run that stops at a limit passes `before_model` on its way to `finish`, and its closing answer
passes `after_model`, so that no guard is skipped.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langgraph.graph import END, START
from langgraph.types import Command

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.builder import Builder
from reactgraph.graphs.compiled.internals import RunnableCallable
from reactgraph.graphs.engine.charges import charging_middleware
from reactgraph.graphs.messages import last_cycle
from reactgraph.graphs.middleware.stack import implements
from reactgraph.graphs.node import Node, merged
from reactgraph.graphs.nodes.finish import publish
from reactgraph.graphs.nodes.reason import read_reply
from reactgraph.graphs.routing import after_reason, after_reflect, after_reflexion, status_of
from reactgraph.graphs.runtime import Runtime
from reactgraph.graphs.state import State, Status, Update

Route = Callable[[Any], str]

# After these the reply is in the log. Any other stop has `finish` write a closing answer.
_REPLIED: tuple[Status, ...] = ("answered", "refused", "halted")


def wire_with_hooks(graph: Builder, end: str) -> None:
    hooks = graph.parts.middleware.hooks
    before_agent = _add_hooks(graph, "before_agent", hooks["before_agent"])
    before_model = _add_hooks(graph, "before_model", hooks["before_model"])
    after_model = _add_hooks(graph, "after_model", hooks["after_model"][::-1])
    after_agent = _add_hooks(graph, "after_agent", hooks["after_agent"][::-1])
    model = next(iter(before_model), "reason")
    leave = next(iter(after_agent), "publish" if after_model else END)

    def edge(source: str, route: Route, targets: Iterable[str]) -> None:
        if len(names := list(dict.fromkeys(targets))) == 1:
            graph.add_edge(source, names[0])
        else:
            graph.add_conditional_edges(source, route, names, traced=False)

    def chain(
        nodes: dict[str, Sequence[str]], then: Route, targets: list[str], **jumps: Any
    ) -> None:
        """Each hook leads to the next, unless it jumps where it has declared that it may."""
        for name, following in zip(nodes, [*list(nodes)[1:], None], strict=False):
            allowed = {jump: jumps[jump] for jump in nodes[name]}

            def route(state: Any, allowed: Any = allowed, following: Any = following) -> str:
                jump = state.get("jump_to")
                is_open = jump == "end" or status_of(state) in ("reasoning", "answered")
                if jump in allowed and is_open and (jump != "tools" or _has_open_calls(state)):
                    return str(allowed[jump])
                return following or then(state)

            edge(name, route, [*([following] if following else targets), *allowed.values()])

    jumps = {"model": model, "tools": "act", "end": "finish"}
    graph.add_edge(START, next(iter(before_agent), model))
    chain(before_agent, lambda _: model, [model], **jumps)
    chain(before_model, lambda s: "reason" if _goes_on(s) else end, ["reason", end], **jumps)
    replied = {"act": "act", "observe": "observe", "finish": end}
    if after_model:
        first = next(iter(after_model))
        edge("reason", lambda s: first if status_of(s) == "reasoning" else end, [first, end])
        chain(
            after_model,
            lambda _: "read_reply",
            ["read_reply"],
            **dict.fromkeys(jumps, "read_reply"),
        )
        graph.add_node(Node(_read_reply, "read_reply"))

        def after_reading(state: Any) -> str:
            if (status := status_of(state)) in ("acting", "unreadable", *_REPLIED):
                return replied[after_reason(state)]
            return model if status == "reasoning" else leave

        edge("read_reply", after_reading, [*replied.values(), model, leave])
        edge("finish", lambda s: leave if status_of(s) in _REPLIED else first, [leave, first])
    else:
        edge("reason", lambda s: replied[after_reason(s)], replied.values())
        graph.add_edge("finish", leave)
    stop = model if before_model else end

    def after_reflecting(state: Any) -> str:
        if after_reflect(state) == "reason":
            return model
        return end if status_of(state) == "answered" else stop

    edge("reflect", after_reflecting, [model, end, stop])
    if end == "reflexion":
        edge(
            end, lambda s: model if after_reflexion(s) == "reason" else "finish", [model, "finish"]
        )
    if leave != END:
        chain(after_agent, lambda _: "publish", ["publish"], **jumps | {"end": "publish"})
        graph.add_node(Node(_publish, "publish")).add_edge("publish", END)


def _has_open_calls(state: Any) -> bool:
    reply, results = last_cycle(state["messages"])
    return reply is not None and any(call["id"] not in results for call in reply.tool_calls)


def _goes_on(state: Any) -> bool:
    """An `after_agent` hook may send an answered turn back to the model."""
    return status_of(state) in ("reasoning", "answered")


def _add_hooks(
    graph: Builder, hook: str, middleware: Sequence[AgentMiddleware[Any, Any, Any]]
) -> dict[str, Sequence[str]]:
    """The names of the new nodes, each with the jumps that it may make."""
    nodes = {}
    for each in middleware:
        forms = [
            getattr(each, name) if implements(each, name) else None for name in (hook, f"a{hook}")
        ]
        body = partial(_run_hook, RunnableCallable(*forms, trace=False))
        name = f"{each.name}.{hook}"
        graph.add_node(Node(body, name, waits_for_hooks=True), trace_policy=each.trace_policy)
        declared = next(
            (jumps for form in forms if (jumps := getattr(form, "__can_jump_to__", None))), ()
        )
        # In LangChain the last `after_model` hook may jump anywhere without saying so.
        is_free = hook == "after_model" and each is middleware[-1]
        nodes[name] = ("model", "tools", "end") if is_free else declared
    return nodes


async def _run_hook(hook: RunnableCallable, state: State, runtime: Runtime) -> Update:
    with charging_middleware(runtime):
        if bridge.is_sync():
            update = hook.invoke(state, runtime.config)
        else:
            update = await hook.ainvoke(state, runtime.config)
    if not update:
        return {}
    return {"commands": [update if isinstance(update, Command) else Command(update=update)]}


async def _read_reply(state: State, runtime: Runtime) -> Update:
    """Read the reply as the `after_model` hooks left it."""
    if state["turn"]["status"] != "reasoning":
        return {}  # it is the closing answer
    update = read_reply(state, runtime)
    jumps: dict[str, Status] = {"end": "halted", "model": "reasoning"}
    status = jumps.get(str(state.get("jump_to")))
    return merged(update, {"turn": {"status": status}}) if status else update


async def _publish(state: State, runtime: Runtime) -> Update:
    return publish(state, runtime)
