"""An agent's middleware, sorted by hook, and the wrappers around model and tool calls."""

from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    HumanInTheLoopMiddleware,
    ModelRequest,
    ModelResponse,
    ModelRetryMiddleware,
    ToolCallRequest,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.messages import AIMessage
from langgraph.types import Command

from reactgraph.graphs.compiled import bridge
from reactgraph.graphs.compiled.internals import tools_covered_by
from reactgraph.graphs.middleware.pii import PersonalData

Middleware = AgentMiddleware[Any, Any, Any]
Handler = Callable[[Any], Coroutine[Any, Any, Any]]

NODE_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")


def implements(middleware: Middleware, method: str) -> bool:
    return getattr(type(middleware), method) is not getattr(AgentMiddleware, method)


class MiddlewareStack:
    """
    Attributes:
        hooks: For each hook, the middleware that has it, in the order given.
        retries_model: The user's middleware does what we otherwise would.
        guarded: The tools that a person must approve.
    """

    def __init__(self, middleware: Iterable[Middleware]) -> None:
        self.all = tuple(middleware)
        for each in self.all:
            if not isinstance(each, AgentMiddleware):
                raise TypeError(f"middleware takes AgentMiddleware instances, not {each!r}.")
        names = [each.name for each in self.all]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"Two middleware are named {repeated[0]!r}. Remove the duplicate.")
        self.hooks = {
            hook: [m for m in self.all if implements(m, hook) or implements(m, f"a{hook}")]
            for hook in (*NODE_HOOKS, "wrap_model_call", "wrap_tool_call")
        }
        self.node_names = [f"{m.name}.{hook}" for hook in NODE_HOOKS for m in self.hooks[hook]]
        self.tools = [tool for each in self.all for tool in getattr(each, "tools", ())]
        self.personal_data = PersonalData(self.all)
        self.retries_model = any(isinstance(each, ModelRetryMiddleware) for each in self.all)
        self.guarded = {
            name
            for each in self.all
            if isinstance(each, HumanInTheLoopMiddleware)
            for name in each.interrupt_on
        }

    def raises_tool_errors(self, name: str) -> bool:
        """Whether a tool's failure is to end the run, and not go back to the model."""
        return any(
            name in (tools_covered_by(each) or [name])
            for each in self.all
            if isinstance(each, ToolErrorMiddleware)
            or (isinstance(each, ToolRetryMiddleware) and each.on_failure == "error")
        )

    async def around_model(
        self, request: ModelRequest[Any], send: Handler
    ) -> tuple[ModelResponse[Any], list[Command[Any]]]:
        """The response, and the commands that middleware returned with it, innermost first."""
        layers = self.hooks["wrap_model_call"]

        async def through(depth: int, commands: list[Command[Any]], request: Any) -> Any:
            commands.clear()  # of an attempt that is being retried
            if depth == len(layers):
                return await send(request)
            inner: list[Command[Any]] = []
            handler = partial(through, depth + 1, inner)
            result = await _wrap(layers[depth], "wrap_model_call", request, handler)
            commands += inner
            if isinstance(result, ExtendedModelResponse):
                commands += [_only_an_update(result.command)] if result.command else []
                return result.model_response
            return ModelResponse([result]) if isinstance(result, AIMessage) else result

        commands: list[Command[Any]] = []
        return await through(0, commands, request), commands

    async def around_tool(self, request: ToolCallRequest, run: Handler) -> Any:
        for layer in reversed(self.hooks["wrap_tool_call"]):
            run = partial(_wrap, layer, "wrap_tool_call", handler=run)
        return await run(request)


async def _wrap(middleware: Middleware, hook: str, request: Any, handler: Handler) -> Any:
    if bridge.is_sync():
        return getattr(middleware, hook)(request, lambda inner: bridge.run_sync(handler(inner)))
    return await getattr(middleware, f"a{hook}")(request, handler)


def _only_an_update(command: Command[Any]) -> Command[Any]:
    for part in ("goto", "resume", "graph"):
        if getattr(command, part):
            raise NotImplementedError(
                f"Command {part} is not yet supported in wrap_model_call middleware."
            )
    return command
