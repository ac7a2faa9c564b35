"""The `StateGraph` in which our nodes run."""

import copy
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self, get_args, get_origin, get_type_hints

from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolCallTransformer
from typing_extensions import TypedDict

from reactgraph.graphs import routing
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.compiled.internals import (
    SubagentTransformer,
    node_trace_policy,
    unless_routed,
    untraced,
)
from reactgraph.graphs.compiled.start import start_turn
from reactgraph.graphs.node import Node
from reactgraph.graphs.parts import Parts
from reactgraph.graphs.providers.info import Model
from reactgraph.graphs.settings import Settings
from reactgraph.graphs.structured import StructuredChannel

_ROUTES = (routing.after_reason, routing.after_reflect, routing.after_reflexion)


class Builder(StateGraph[Any, Any, Any, Any]):
    """
    Attributes:
        wired_by: What wired the whole graph, until a node is added to it.
    """

    def __init__(self, settings: Settings, context_schema: type[Any] | None = None) -> None:
        if not isinstance(settings, Settings):
            raise TypeError(f"ReActGraph takes Settings(model, tools), not {settings!r}.")
        self.settings, self.parts = settings, Parts(settings, self.prepare_model)
        self.wired_by: Callable[[Self], object] | None = None
        schemas = self.parts.schemas
        super().__init__(
            schemas.state, context_schema, input_schema=schemas.input, output_schema=schemas.output
        )
        if self.parts.format:
            self.channels["structured_response"] = channel = StructuredChannel(Any)
            channel.format = self.parts.format

    def prepare_model(self, model: Any) -> Model:
        """The model to call for the one that the user gave or named."""
        raise NotImplementedError

    def add_node(self, node: Any, action: Any = None, **options: Any) -> Self:
        if isinstance(ours := action or node, Node):
            # `configure_trace_policy` keeps payloads private.
            policy: Any = node_trace_policy(options.get("trace_policy"))
            if ours.waits_for_hooks and "trace_policy" not in options:
                # These only look at the latest step, so their spans need not repeat the log.
                shown = policy.process_inputs
                policy = replace(policy, process_inputs=lambda s: shown({"turn": s.get("turn")}))
            options["trace_policy"] = policy
        node, action = (x.using(self.parts) if isinstance(x, Node) else x for x in (node, action))
        self.wired_by = None
        return super().add_node(node, action, **options)

    def add_conditional_edges(
        self, source: str, path: Any, path_map: Any = None, *, traced: bool = True
    ) -> Self:
        if not traced or path in _ROUTES:
            choices = get_type_hints(path).get("return") if path_map is None else None
            path_map = list(get_args(choices)) if get_origin(choices) is Literal else path_map
            path = untraced(path, _Routed if traced else self.state_schema)
        return super().add_conditional_edges(source, path, path_map)

    def insert_node(self, node: Any, action: Any = None, *, after: str, **options: Any) -> Self:
        """A copy of this graph in which the new node follows `after`, and takes over its edges.

        If it returns a `Command` with a `goto`, the run goes there instead.
        """
        if after not in self.nodes:
            raise ValueError(f"There is no node {after!r}. Choose from {', '.join(self.nodes)}.")
        graph = self._rewired(copy.copy(self))
        name = list(graph.add_node(node, action, **options).nodes)[-1]
        ends = [end for start, end in graph.edges if start == after]
        graph.edges -= {(after, end) for end in ends}
        branches = list(graph.branches.pop(after, {}).values())
        targets = [*ends, *(end for each in branches for end in (each.ends or {}).values())]
        route = unless_routed(ends, branches, [each for each in graph.nodes if each != name])
        is_known = all(each.ends for each in branches)
        graph.add_conditional_edges(name, route, targets if is_known else None)
        return graph.add_edge(after, name)

    def using(self, settings: Settings) -> Self:
        """The same wiring for other settings."""
        graph = type(self)(settings, self.context_schema)
        if self.wired_by:
            self.wired_by(graph)
            return graph
        return self._rewired(graph)

    def _rewired(self, graph: Self) -> Self:
        """`graph`, with a copy of our nodes and edges."""
        graph.nodes = {
            name: replace(spec, runnable=spec.runnable.using(graph.parts))
            if isinstance(spec.runnable, Node)
            else spec
            for name, spec in self.nodes.items()
        }
        graph.edges, graph.waiting_edges = set(self.edges), set(self.waiting_edges)
        graph.branches = defaultdict(dict, {k: dict(v) for k, v in self.branches.items()})
        graph.schemas, graph.channels = self.schemas | graph.schemas, self.channels | graph.channels
        return graph

    def compile(self, checkpointer: Any = None, **options: Any) -> Agent:
        settings, middleware = self.settings, self.parts.middleware
        needed = [*middleware.node_names, *["reflexion"] * bool(settings.reflexion)]
        present = {getattr(spec.runnable, "name", None) for spec in self.nodes.values()}
        if missing := [name for name in needed if name not in present]:
            raise ValueError(
                f"The settings need the nodes {', '.join(missing)}, which this graph lacks. For "
                "middleware with before or after hooks, start from create_agent(...).builder."
            )
        self._require_one_cycle()
        name = options.pop("name", None) or settings.name or "reactgraph"
        given = options.pop("transformers", None) or ()
        own = [each for m in middleware.all for each in m.transformers]
        transformers = (ToolCallTransformer, SubagentTransformer, *own, *given)
        graph: Any = super().compile(
            checkpointer,
            name=name,
            transformers=list({id(each): each for each in transformers}.values()),
            **options,
        )
        self.compiled = False  # so that it can be extended and compiled again
        graph.__class__ = Agent
        graph.on_input(partial(start_turn, self.parts))
        return graph.with_defaults()  # type: ignore[no-any-return]

    def _require_one_cycle(self) -> None:
        """Two ways out of a node must not reach our nodes apart, or a tool could run twice."""
        for source in {start for start, _ in self.edges} | self.branches.keys():
            ways = {self._arrivals(ends, (source,), 1) for ends in self._exits(source)}
            if len(ways - {frozenset()}) > 1:
                raise ValueError(
                    f"{source!r} leads on in two ways at once, so the cycle would run twice side "
                    f"by side. To put a node after it, use builder.insert_node(node, after="
                    f"{source!r}). A branch that leaves the cycle needs a path map that says so."
                )

    def _exits(self, source: str) -> list[list[str]]:
        """Each edge is taken, and one end of each branch, which may be any if it names none."""
        edges = [[end] for start, end in self.edges if start == source]
        joins = [[end] for starts, end in self.waiting_edges if source in starts]
        branches = self.branches.get(source, {}).values()
        return [
            *edges,
            *joins,
            *([*b.ends.values()] if b.ends else [*self.nodes] for b in branches),
        ]

    def _arrivals(self, names: list[str], path: tuple[str, ...], steps: int) -> frozenset[Any]:
        """The first of our nodes on each way from these, with the steps since the last join."""
        found: set[tuple[str, int]] = set()
        for name in self.nodes.keys() & names:
            is_join = any(end == name and path[-1] in starts for starts, end in self.waiting_edges)
            since = -len(self.nodes) if is_join else steps
            if isinstance(self.nodes[name].runnable, Node):
                found.add((name, since))
            elif name not in path:
                further = (
                    self._arrivals(ends, (*path, name), since + 1) for ends in self._exits(name)
                )
                found.update(*further)
        return frozenset(found)


class _Routed(TypedDict):
    """All that our routing reads. LangGraph would apply each update twice to read more."""

    turn: Any
