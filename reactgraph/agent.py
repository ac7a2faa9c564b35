"""`create_agent`: check the configuration, and build the graph."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from pydantic import BaseModel

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.config import Setup
from reactgraph.graphs.model.info import ModelInfo
from reactgraph.graphs.protocols.base import Instructions
from reactgraph.graphs.protocols.choice import choose_protocols
from reactgraph.graphs.react import build_graph
from reactgraph.graphs.reflexion import Judge, Reflexion
from reactgraph.graphs.runtime.compiled import Agent
from reactgraph.graphs.strategies import FIRST_MODE, Strategy
from reactgraph.graphs.tool_calls.toolbox import Toolbox, ToolLike
from reactgraph.models import load_model
from reactgraph.models.adopt import adopt
from reactgraph.prompts import Prompts


def create_agent(
    model: BaseChatModel | str,
    tools: Iterable[ToolLike] = (),
    *,
    system_prompt: str | None = None,
    protocol: Literal["auto", "native", "text", "json"] = "auto",
    strategy: str | Strategy = "react",
    budget: Budget = Budget(),  # noqa: B008 - frozen
    reflexion: Reflexion | None = None,
    approve: Iterable[str] = (),
    response_format: type[BaseModel] | None = None,
    prompts: Prompts = Prompts(),  # noqa: B008 - frozen
    context_schema: type[Any] | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    name: str | None = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """Build a ReAct agent as a compiled LangGraph graph.

    Its input is a string or `{"messages": [...]}`. Its result has `messages`, `answer`,
    `stop_reason`, `steps` and `usage`.

    Args:
        model: A LangChain chat model, "provider:name", "local" or "local:PATH_OR_HUB_REPO".
        tools: LangChain tools or plain functions, sync or async.
        system_prompt: Who the agent is. The protocol's own instructions follow it.
        protocol: How steps are exchanged with the model. "auto" suits the model.
        strategy: "react", "direct", "cot", "cot-sc", "react-cot-sc", "cot-sc-react" or "auto".
        budget: The limits of each turn.
        reflexion: Judge each attempt, and retry a failed one with a critique.
        approve: Names of tools that wait for a person. Pausing needs a checkpointer.
        response_format: A Pydantic model; the result's `structured_response` is an instance.
        prompts: The language, worked examples and templates.
        context_schema: The type of the `context` that tools can read.
        checkpointer: Saves threads.
        store: Given to tools, and keeps Reflexion's lessons.
        name: The graph's name in traces and host graphs.

    Raises:
        ValueError, TypeError: The configuration is wrong.
    """
    strategy = strategy if isinstance(strategy, Strategy) else Strategy(strategy)
    system_prompt = getattr(system_prompt, "text", system_prompt)  # a SystemMessage will do
    _require("system_prompt", system_prompt, str | None, "a string")
    _require("budget", budget, Budget, "a Budget")
    _require("prompts", prompts, Prompts, "a Prompts")
    _require("reflexion", reflexion, Reflexion | None, "Reflexion(evaluator)")
    if response_format is not None and not (
        isinstance(response_format, type) and issubclass(response_format, BaseModel)
    ):
        raise TypeError(f"response_format must be a Pydantic model, not {response_format!r}.")
    toolbox = Toolbox(tools, approve)
    speaker = _speaker(model, budget)
    evaluator = reflexion.evaluator if reflexion else None
    judge_model = evaluator.model if isinstance(evaluator, Judge) else None
    instructions = Instructions(
        prompts,
        toolbox.specs,
        system_prompt,
        response_format.model_json_schema() if response_format else None,
        choose_strategy=strategy.name == "auto",
    )
    setup = Setup(
        speaker=speaker,
        protocols=choose_protocols(protocol, speaker, instructions),
        toolbox=toolbox,
        budget=budget,
        prompts=prompts,
        strategy=strategy.name,
        first_mode=FIRST_MODE[strategy.name],
        samples=strategy.samples,
        reflexion=reflexion,
        judge=_speaker(judge_model, replace(budget, context_window=None))
        if judge_model
        else speaker,
        response_format=response_format,
    )
    graph = build_graph(setup, context_schema).compile(
        checkpointer, store=store, name=name or "reactgraph"
    )
    return Agent.adopt(graph, structured=response_format is not None)


def _require(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")


def _speaker(model: BaseChatModel | str, budget: Budget) -> ModelInfo:
    _require("model", model, Runnable | str, 'a LangChain chat model, "provider:name" or "local"')
    speaker = ModelInfo(load_model(model) if isinstance(model, str) else adopt(model), budget)
    if budget.max_cost is not None and not speaker.pricing.known:
        raise ValueError(
            f"max_cost needs the price of {speaker.name or 'this model'}, which is unknown. Give "
            'it in dollars per million tokens: Budget(prices={"input": 0.15, "output": 0.6}).'
        )
    return speaker
