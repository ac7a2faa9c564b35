"""Try a row again as a depth-first search: a call that fails is taken back."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import AnyMessage, ToolMessage

from reactgraph.evals.log import Result
from reactgraph.graphs.compiled.agent import Agent
from reactgraph.graphs.messages import question_index


class Backtracking(AgentMiddleware[Any, Any, Any]):
    """Asks for the same step again, without the tools that failed at it.

    A small model that sees an error seldom recovers, and cannot say what it should have done. This
    way it sees none, so its thoughts are also fit for an example.
    """

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        first_step = question_index(request.messages) + 1
        kept, dead_ends = request.messages[:first_step], set[str]()
        for step, *results in _steps(request.messages[first_step:]):
            if results and all(getattr(each, "status", "") == "error" for each in results):
                dead_ends |= {call["name"] for call in getattr(step, "tool_calls", ())}
            else:
                kept += [step, *results]
                dead_ends = set() if results else dead_ends
        tools = [tool for tool in request.tools if getattr(tool, "name", None) not in dead_ends]
        return handler(request.override(messages=kept, tools=tools))


def _steps(messages: Sequence[AnyMessage]) -> Iterator[Sequence[AnyMessage]]:
    """Each message with the results that follow it."""
    starts = [at for at, message in enumerate(messages) if not isinstance(message, ToolMessage)]
    return (messages[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))


def can_backtrack(agent: Agent) -> bool:
    return len(agent.parts.toolbox.offered) > 1


def met_a_dead_end(result: Result) -> bool:
    steps = (step for turn in result.each_turn for step in turn.steps)
    return any(s["type"] == "observation" and s["status"] in ("error", "invalid") for s in steps)
