"""What is built once from an agent's settings, and that the nodes only read."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.middleware.stack import MiddlewareStack
from reactgraph.graphs.protocols.base import Instructions
from reactgraph.graphs.providers.bound import BoundModel
from reactgraph.graphs.providers.info import Model, ModelInfo
from reactgraph.graphs.reflexion import Judge
from reactgraph.graphs.schemas import Schemas
from reactgraph.graphs.settings import Settings, require, require_model
from reactgraph.graphs.state import Mode, View
from reactgraph.graphs.strategies import FIRST_MODE, Strategy
from reactgraph.graphs.structured import ResponseFormat
from reactgraph.graphs.toolbox import Toolbox

_BOUND_KEPT = 32
_OBSERVATION_CHARS = 8000


class Parts:
    """Wrong settings raise here.

    Attributes:
        prepare_model: Gives the model to call for one that the user gave or named.
        is_wrapped: Middleware stands around each model call.
        pager: The name of the tool that reads on, if the model can have tools.
    """

    def __init__(self, settings: Settings, prepare_model: Callable[[Any], Model]) -> None:
        self.settings, self.prepare_model = settings, prepare_model
        strategy, system = settings.strategy, settings.system_prompt
        self.strategy = strategy if isinstance(strategy, Strategy) else Strategy(strategy)
        self.first_mode = FIRST_MODE[self.strategy.name]
        self.system_message = SystemMessage(system) if isinstance(system, str) else system
        self.middleware = middleware = MiddlewareStack(settings.middleware)
        self.is_wrapped = bool(middleware.hooks["wrap_model_call"])
        schemas = [*(each.state_schema for each in middleware.all), settings.state_schema]
        self.schemas = Schemas(list(filter(None, schemas)))
        given = settings.response_format
        self.format = None if given is None else ResponseFormat(given)
        tools = [*middleware.tools, *(settings.tools or ())]
        self.toolbox = Toolbox(
            tools,
            dict(settings.approve),  # type: ignore[arg-type]
            middleware.guarded,
            settings.prompts,
        )
        self.model = self.judge = ModelInfo(prepare_model(settings.model))
        evaluator = settings.reflexion.evaluator if settings.reflexion else None
        if isinstance(evaluator, Judge) and evaluator.model:
            require_model(evaluator.model)
            self.judge = ModelInfo(prepare_model(evaluator.model))
        models = (self.model, *self.model.fallbacks, self.judge)
        self.secret_holders = [*(each.client for each in models), *self.toolbox.offered]
        self._own: dict[object, BoundModel] = {}
        self._varied: dict[object, tuple[BoundModel, object]] = {}
        self.pager: str | None = self.toolbox.pager.name
        protocol = self.bound({}, "react").protocol({})
        self.observation_chars = getattr(protocol, "observation_chars", None) or _OBSERVATION_CHARS
        try:
            if not self.toolbox.offered and settings.protocol == "native":
                self.bound({"paging": True}, "react")
        except ValueError:  # the model has no tool calling
            self.pager = None
        if isinstance(settings.budget, Budget):
            self._require_prices(settings.budget)

    def request(self, messages: list[Any], view: View, **more: Any) -> ModelRequest[Any]:
        """A request as middleware sees it: standard messages, and none of a protocol's words."""
        model: Any = self.model.model
        return ModelRequest(
            model=model,
            messages=messages,
            system_message=self.system_message,
            tools=[*self.toolbox.offered, *self.toolbox.due(view)],
            response_format=self.format.strategy if self.format else None,
            **more,
        )

    def bound(self, view: View, mode: Mode) -> BoundModel:
        """The agent's own model, with the tools that are on offer."""
        if (key := (mode, "paging" in view, "repeating" in view)) not in self._own:
            self._own[key] = self.bind(self.request([], view), mode)
        return self._own[key]

    def bind(self, request: ModelRequest[Any], mode: Mode) -> BoundModel:
        """For a request that middleware may have varied."""
        settings, system = self.settings, request.system_message
        key = (
            mode,
            id(request.model),
            id(request.response_format),
            tuple(map(id, request.tools)),
            None if system is self.system_message else repr(system),
            repr((request.tool_choice, request.model_settings)),
        )
        if (kept := self._varied.get(key)) is None:
            self._require_runnable(request.tools)
            given = request.override(messages=[], tools=list(request.tools), state={"messages": []})
            model: Any = self.info_of(request.model).model
            bound = BoundModel(
                given.override(model=model),
                mode,
                settings.protocol,
                Instructions(settings.prompts, choose_strategy=self.strategy.name == "auto"),
                self.toolbox.describe,
            )
            if len(self._varied) >= _BOUND_KEPT:
                self._varied.clear()
            self._varied[key] = kept = (bound, given)  # the request keeps the key's ids in use
        return kept[0]

    def info_of(self, model: Any) -> ModelInfo:
        known = (each for each in (self.model, self.judge) if each.model is model)
        return next(known, None) or ModelInfo(self.prepare_model(model))

    def choose_budget(self, choose: Callable[..., Budget], runtime: Runtime[Any]) -> dict[str, Any]:
        """What a budget function gives for this turn, as plain data."""
        require("The budget function's result", budget := choose(runtime), Budget, "a Budget")
        self._require_prices(budget)
        return asdict(budget)

    def _require_prices(self, budget: Budget) -> None:
        self.model.require_price(budget)
        self.judge.require_price(budget)

    def _require_runnable(self, tools: Sequence[Any]) -> None:
        names = (each.name for each in tools if isinstance(each, BaseTool))
        unknown = [name for name in names if name not in self.toolbox.tools]
        if unknown and not self.middleware.hooks["wrap_tool_call"]:
            raise ValueError(
                f"Middleware added tools that the agent doesn't know how to execute: {unknown}. "
                "Give them to create_agent, or supply them in wrap_tool_call."
            )
