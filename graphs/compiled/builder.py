"""The `StateGraph` in which our nodes run."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self, get_args, get_origin, get_type_hints

from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolCallTransformer
from typing_extensions import TypedDict

from reactgraph.graphs import routing
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.config import Settings
from reactgraph.graphs.node import Node
from reactgraph.graphs.runtime.internals import (
    RunnableCallable,
    SubagentTransformer,
    node_trace_policy,
)
from reactgraph.graphs.structured import StructuredChannel
from reactgraph.graphs.turns import start_turn


class ReActGraph(StateGraph[Any, Any, Any, Any]):
    """A `StateGraph` that compiles to an agent, with its budgets, approvals, journal and trace.

    Add the nodes of `reactgraph.graph` and your own, and wire them as in any graph.
    """

    def __init__(self, settings: Settings, context_schema: type[Any] | None = None) -> None:
        if not isinstance(settings, Settings):
            raise TypeError(f"ReActGraph takes Settings(model, tools), not {settings!r}.")
        schemas = settings.schemas
        super().__init__(
            schemas.state, context_schema, input_schema=schemas.input, output_schema=schemas.output
        )
        self.settings = settings
        self.channels["structured_response"] = channel = StructuredChannel(Any)
        channel.format = settings.format

    def add_node(self, node: Any, action: Any = None, **options: Any) -> Self:
        if isinstance(action or node, Node):  # `configure_trace_policy` keeps payloads private
            options["trace_policy"] = node_trace_policy(options.get("trace_policy"))
        node, action = (
            x.using(self.settings) if isinstance(x, Node) else x for x in (node, action)
        )
        return super().add_node(node, action, **options)

    def add_conditional_edges(
        self, source: str, path: Any, path_map: Any = None, *, traced: bool = True
    ) -> Self:
        if not traced or getattr(path, "__module__", None) == routing.__name__:
            choices = get_type_hints(path).get("return") if path_map is None else None
            path_map = list(get_args(choices)) if get_origin(choices) is Literal else path_map
            path = _untraced(path, _Routed if traced else self.state_schema)
        return super().add_conditional_edges(source, path, path_map)

    def compile(self, checkpointer: Any = None, **options: Any) -> Agent:
        settings = self.settings
        needed = [*settings.middleware.node_names, *["reflexion"] * bool(settings.reflexion)]
        present = {getattr(spec.runnable, "name", None) for spec in self.nodes.values()}
        if missing := [name for name in needed if name not in present]:
            raise ValueError(
                f"The settings need the nodes {', '.join(missing)}, which this graph lacks. For "
                "middleware with before or after hooks, start from create_agent(...).builder."
            )
        name = options.pop("name", None) or settings.name or "reactgraph"
        given = options.pop("transformers", None) or ()
        own = [each for m in settings.middleware.all for each in m.transformers]
        transformers = (ToolCallTransformer, SubagentTransformer, *own, *given)
        graph: Any = super().compile(
            checkpointer,
            name=name,
            transformers=list({id(each): each for each in transformers}.values()),
            **options,
        )
        self.compiled = False  # so that it can be extended and compiled again
        graph.__class__ = Agent
        graph.on_input(partial(start_turn, settings))
        return graph.with_defaults()  # type: ignore[no-any-return]


class _Routed(TypedDict):
    """All that our routing reads. LangGraph would apply each update twice to read more."""

    turn: Any


def _untraced(route: Callable[[Any], str], reads: Any) -> RunnableCallable:
    """Left to itself, LangGraph would trace each choice and, in async runs, give it a thread."""

    def choose(state: Any) -> str:
        return route(state)

    async def achoose(state: Any) -> str:
        return route(state)

    choose.__annotations__["state"] = reads
    return RunnableCallable(choose, achoose, name=route.__name__, trace=False)
