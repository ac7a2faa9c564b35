"""Everything that is settled when an agent is built, and that the nodes only read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable
from langgraph.runtime import Runtime

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.middleware.stack import MiddlewareStack
from reactgraph.graphs.model.pager import PAGER, make_pager
from reactgraph.graphs.model.reasoner import Reasoner
from reactgraph.graphs.protocols.base import Instructions
from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.reflexion import Judge, Reflexion
from reactgraph.graphs.schemas import Schemas
from reactgraph.graphs.strategies import FIRST_MODE, Strategy
from reactgraph.graphs.structured import ResponseFormat
from reactgraph.graphs.tool_calls.toolbox import Approvals, Toolbox, ToolLike
from reactgraph.prompts import Prompts

ProtocolName = Literal["auto", "native", "text", "json", "small"]
BudgetLike = Budget | Callable[[Runtime[Any]], Budget]


class Settings:
    """The arguments are those of `create_agent`. Wrong ones raise here."""

    def __init__(
        self,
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
        name: str | None = None,
    ) -> None:
        _require("system_prompt", system_prompt, str | SystemMessage | None, "a string")
        _require("budget", budget, Budget | Callable, "a Budget, or a function that gives one")
        _require("prompts", prompts, Prompts, "a Prompts")
        _require("reflexion", reflexion, Reflexion | None, "Reflexion(evaluator)")
        _require("state_schema", state_schema, type | None, "a TypedDict")
        self.protocol, self.budget, self.reflexion = protocol, budget, reflexion
        self.prompts, self.name = prompts, name
        self.strategy = strategy if isinstance(strategy, Strategy) else Strategy(strategy)
        self.first_mode = FIRST_MODE[self.strategy.name]
        self.middleware = MiddlewareStack(middleware)
        schemas = [each.state_schema for each in self.middleware.all]
        self.schemas = Schemas([*schemas, *([state_schema] if state_schema else [])])
        self.format = None if response_format is None else ResponseFormat(response_format)
        self.toolbox = Toolbox(tools or (), approve, self.middleware.guarded, self.middleware.tools)
        pager = make_pager(PAGER + "_" * (PAGER in self.toolbox.tools), prompts)
        self.toolbox.add(pager)
        self.reasoner = Reasoner(
            self._info(model),
            protocol=protocol,
            instructions=Instructions(prompts, choose_strategy=self.strategy.name == "auto"),
            system_message=SystemMessage(system_prompt)
            if isinstance(system_prompt, str)
            else system_prompt,
            tools=self.toolbox.offered,
            pager=pager,
            describe=self.toolbox.describe,
            format=self.format,
            middleware=self.middleware,
            adopt=self.prepare_model,
            name=name,
        )
        evaluator = reflexion.evaluator if reflexion else None
        judge = evaluator.model if isinstance(evaluator, Judge) else None
        self.judge = self._info(judge) if judge else self.reasoner.info
        models = (self.reasoner.info, *self.reasoner.info.fallbacks, self.judge)
        self.secret_holders = [*(each.client for each in models), *self.toolbox.offered]
        if isinstance(budget, Budget):
            self._require_prices(budget)

    def prepare_model(self, model: Any) -> Runnable[Any, Any]:
        """The model to call for the one that the user gave or named."""
        raise NotImplementedError

    def choose_budget(self, runtime: Runtime[Any]) -> dict[str, Any] | None:
        """What a budget function gives for this turn, as plain data."""
        if isinstance(self.budget, Budget):
            return None
        _require("The budget function's result", budget := self.budget(runtime), Budget, "a Budget")
        self._require_prices(budget)
        return asdict(budget)

    def budget_of(self, chosen: Mapping[str, Any] | None) -> Budget:
        return self.budget if isinstance(self.budget, Budget) else Budget(**chosen or {})

    def _info(self, model: BaseChatModel | str) -> ModelInfo:
        _require(
            "model", model, Runnable | str, 'a LangChain chat model, "provider:name" or "local"'
        )
        return ModelInfo(self.prepare_model(model))

    def _require_prices(self, budget: Budget) -> None:
        self.reasoner.info.require_price(budget)
        self.judge.require_price(budget)


def _require(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")
