"""The agent's model, with all that goes into a request to it."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.types import Command

from reactgraph.graphs.middleware.stack import Handler, MiddlewareStack
from reactgraph.graphs.model.call import Request, call_model
from reactgraph.graphs.model.nested import charging_middleware
from reactgraph.graphs.model.offer import Describe, Offer
from reactgraph.graphs.model.view import Prompt
from reactgraph.graphs.protocols.base import Instructions
from reactgraph.graphs.providers.faults import RequestError
from reactgraph.graphs.providers.info import ModelInfo
from reactgraph.graphs.runtime.node import NodeRuntime
from reactgraph.graphs.state import Mode, State, View
from reactgraph.graphs.structured import ResponseFormat
from reactgraph.graphs.tokens import estimate_tokens

_OFFERS_KEPT = 32


class Reasoner:
    """
    Attributes:
        tools: LangChain tools, and a provider's own as dicts.
        name: The agent's, for its messages.
    """

    def __init__(
        self,
        info: ModelInfo,
        *,
        protocol: str,
        instructions: Instructions,
        system_message: SystemMessage | None,
        tools: Sequence[BaseTool | dict[str, Any]],
        pager: BaseTool,
        describe: Describe,
        format: ResponseFormat | None,
        middleware: MiddlewareStack,
        adopt: Callable[[Any], Any],
        name: str | None,
    ) -> None:
        self.info = info
        self.system_message = system_message
        self.format = format
        self.middleware = middleware
        self.name = name
        self.is_wrapped = bool(middleware.hooks["wrap_model_call"])
        self._protocol, self._instructions, self._describe = protocol, instructions, describe
        self._tools, self._adopt = list(tools), adopt
        self._offers: dict[object, tuple[Offer, object]] = {}
        self._pager: BaseTool | None = pager
        self.offer(self.request([], {}), "react")  # wrong settings fail now
        try:
            if not tools and protocol == "native":
                self.offer(self.request([], {"paging": True}), "react")
        except ValueError:  # the model has no tool calling
            self._pager = None

    def prompt(self, runtime: NodeRuntime, state: State) -> Prompt:
        turn = state["turn"]
        return Prompt(
            state["messages"],
            turn["prompt"]["view"],
            turn["date"],
            runtime.prompts,
            runtime.meter.budget.max_observation_chars,
            self._pager.name if self._pager and turn["mode"] == "react" else None,
            turn["prompt"]["size"],
        )

    def overhead(self, prompt: Prompt, mode: Mode) -> int:
        return self.offer(self.request([], prompt.view), mode).overhead(prompt.view)

    def prompt_tokens(self, runtime: NodeRuntime, state: State) -> int:
        prompt = self.prompt(runtime, state)
        return prompt.tokens(self.overhead(prompt, state["turn"]["mode"]))

    def request(self, messages: list[Any], view: View, **more: Any) -> ModelRequest[Any]:
        """A request as middleware sees it: standard messages, and none of a protocol's words."""
        pager = [self._pager] if view.get("paging") and self._pager else []
        model: Any = self.info.model
        return ModelRequest(
            model=model,
            messages=messages,
            system_message=self.system_message,
            tools=[*self._tools, *pager],
            response_format=self.format.strategy if self.format else None,
            **more,
        )

    def offer(self, request: ModelRequest[Any], mode: Mode) -> Offer:
        system = request.system_message
        key = (
            mode,
            id(request.model),
            id(request.response_format),
            tuple(map(id, request.tools)),
            None if system is self.system_message else repr(system),
            repr((request.tool_choice, request.model_settings)),
        )
        if (kept := self._offers.get(key)) is None:
            self._require_runnable(request.tools)
            given = request.override(messages=[], tools=list(request.tools), state={"messages": []})
            adopted = given.override(model=self.adopted(request.model))
            offer = Offer(adopted, mode, self._protocol, self._instructions, self._describe)
            if len(self._offers) >= _OFFERS_KEPT:
                self._offers.clear()
            self._offers[key] = kept = (offer, given)  # the request keeps the key's ids in use
        return kept[0]

    def _require_runnable(self, tools: Sequence[Any]) -> None:
        known = {getattr(each, "name", None) for each in (*self._tools, self._pager)}
        unknown = [
            each.name for each in tools if isinstance(each, BaseTool) and each.name not in known
        ]
        if unknown and not self.middleware.hooks["wrap_tool_call"]:
            raise ValueError(
                f"Middleware added tools that the agent doesn't know how to execute: {unknown}. "
                "Give them to create_agent, or supply them in wrap_tool_call."
            )

    def adopted(self, model: Any) -> Any:
        return model if model is self.info.model else self._adopt(model)

    def config(self, runtime: NodeRuntime) -> RunnableConfig:
        """Middleware changes the ambient config, as to keep a reply off the streams."""
        return get_config() if self.is_wrapped else runtime.config

    async def through_middleware(
        self, runtime: NodeRuntime, request: ModelRequest[Any], send: Handler
    ) -> tuple[ModelResponse[Any], list[Command[Any]]]:
        """Middleware gets the client's own exceptions, and we get our reading of them back."""
        if not self.is_wrapped:
            return await send(request), []
        failures: list[tuple[Exception, RequestError]] = []

        async def send_plainly(request: ModelRequest[Any]) -> Any:
            try:
                return await send(request)
            except RequestError as failure:
                failures.append((failure.original or failure.public(), failure))
            raise failures[-1][0]

        try:
            with charging_middleware(runtime):
                return await self.middleware.around_model(request, send_plainly)
        except Exception as error:
            failure = next((ours for theirs, ours in failures if theirs is error), None)
            if failure is None:
                raise
        raise failure

    async def ask(
        self,
        runtime: NodeRuntime,
        state: State,
        purpose: str,
        text: str,
        info: ModelInfo | None = None,
    ) -> str:
        """A call outside the conversation, such as a critique, on the same budget and guards."""
        own = info or self.info

        async def send(request: ModelRequest[Any]) -> ModelResponse[Any]:
            info = own if request.model is own.model else ModelInfo(self.adopted(request.model))
            messages: list[BaseMessage] = list(request.messages)
            tokens, config = estimate_tokens(messages), self.config(runtime)
            retries = not self.middleware.retries_model
            call = Request(purpose, info, info.model, messages, tokens, config, retries=retries)
            return ModelResponse([await call_model(runtime, call)])

        given: Any = {"model": own.model, "state": state, "runtime": runtime.graph}
        try:
            response, _ = await self.through_middleware(
                runtime, ModelRequest(messages=[HumanMessage(text)], **given), send
            )
        except RequestError as error:
            failure = error.public()
        else:
            replies = (each.text for each in response.result if isinstance(each, AIMessage))
            return "".join(replies).rpartition("</think>")[2].strip()
        raise failure
