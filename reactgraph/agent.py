"""`create_agent`: check the configuration, and build the graph."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langgraph.cache.base import BaseCache
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from reactgraph.graph import ReActGraph
from reactgraph.graphs.budget import Budget
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.react import wire
from reactgraph.graphs.reflexion import Reflexion
from reactgraph.graphs.settings import Approvals, BudgetLike, ProtocolName, Settings, ToolLike
from reactgraph.graphs.strategies import Strategy
from reactgraph.prompts import Prompts

_LANGCHAIN_NODES = {"model": "reason", "tools": "act"}


def create_agent(
    model: BaseChatModel | str,
    tools: Iterable[ToolLike | dict[str, Any]] | None = (),
    *,
    system_prompt: str | SystemMessage | None = None,
    protocol: ProtocolName = "auto",
    strategy: str | Strategy = "react",
    budget: BudgetLike = Budget(),  # noqa: B008 - frozen
    reflexion: Reflexion | None = None,
    approve: Approvals = (),
    middleware: Iterable[AgentMiddleware[Any, Any, Any]] = (),
    response_format: Any = None,
    prompts: Prompts = Prompts(),  # noqa: B008 - frozen
    state_schema: type[Any] | None = None,
    context_schema: type[Any] | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    interrupt_before: Sequence[str] | None = None,
    interrupt_after: Sequence[str] | None = None,
    debug: bool = False,
    name: str | None = None,
    cache: BaseCache[Any] | None = None,
    transformers: Sequence[Any] | None = None,
) -> Agent:
    """Build a ReAct agent as a compiled LangGraph graph.

    Its input is a string or `{"messages": [...]}`. Its result has `messages`, `answer`,
    `sources`, `stop_reason`, `steps`, `usage` and `thread_usage`.

    Args:
        model: A LangChain chat model, "provider:name", "local" or "local:PATH_OR_HUB_REPO".
        tools: LangChain tools, plain functions (sync or async), or a provider's own as dicts.
        system_prompt: Who the agent is. The protocol's own instructions follow it.
        protocol: How steps are exchanged with the model. "auto" suits the model.
        strategy: "react", "direct", "cot", "cot-sc", "react-cot-sc", "cot-sc-react" or "auto".
        budget: The limits of each turn, or a function of LangGraph's `Runtime` that gives them.
        reflexion: Judge each attempt, and retry a failed one with a critique.
        approve: The tools that wait for a person: names, or a mapping from a name to True or to
            a function of the call's arguments. Pausing needs a checkpointer.
        middleware: LangChain's `AgentMiddleware`.
        response_format: A Pydantic model, dataclass, TypedDict or JSON schema, or LangChain's
            `ToolStrategy` or `ProviderStrategy`. The result has `structured_response`.
        prompts: The language, worked examples and templates.
        state_schema: Further keys of the state.
        context_schema: The type of the `context` that tools can read.
        checkpointer: Saves threads.
        store: Given to tools, and keeps Reflexion's lessons.
        interrupt_before, interrupt_after: Nodes at which to pause. LangChain's "model" and
            "tools" mean `reason` and `act`.
        name: The graph's name in traces and host graphs, and on its messages.
        debug, cache, transformers: As in `StateGraph.compile`.

    Raises:
        ValueError, TypeError: The configuration is wrong.
    """
    settings = Settings(
        model,
        tools,
        system_prompt=system_prompt,
        protocol=protocol,
        strategy=strategy,
        budget=budget,
        reflexion=reflexion,
        approve=approve,
        middleware=middleware,
        response_format=response_format,
        prompts=prompts,
        state_schema=state_schema,
        name=name,
    )
    graph = ReActGraph(settings, context_schema)
    wire(graph)
    return graph.compile(
        checkpointer,
        store=store,
        interrupt_before=_our_names(interrupt_before),
        interrupt_after=_our_names(interrupt_after),
        debug=debug,
        cache=cache,
        transformers=transformers,
    )


def _our_names(nodes: Sequence[str] | None) -> Any:
    return nodes if nodes in (None, "*") else [_LANGCHAIN_NODES.get(n, n) for n in nodes or ()]
