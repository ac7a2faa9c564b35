"""One agent as a tool of another."""

import re
from typing import Any

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.pregel import Pregel
from pydantic import BaseModel
from pydantic_core import to_json

_Reply = tuple[str, dict[str, Any]]

# Taking "custom" here keeps the inner drafts and steps off the outer agent's stream.
_MODES: Any = ["values", "custom"]


class _Task(BaseModel):
    question: str


def agent_as_tool(agent: Pregel[Any, Any, Any, Any], name: str, description: str) -> BaseTool:
    """Make a tool that puts one `question` to `agent` and returns its answer.

    `agent` is ours, LangChain's, or any graph over `messages`. For ours, the artifact holds the
    inner `stop_reason`, `steps`, `usage` and `sources`. It spends from the outer agent's budget,
    and its approvals pause the outer agent. The outer `tool_timeout` covers the whole run.
    """
    if not isinstance(agent, Pregel) or "messages" not in agent.channels:
        raise TypeError(
            f"agent must come from create_agent, or be a graph over messages: {agent!r}."
        )
    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise ValueError(f"A tool's name is 1 to 64 letters, digits, _ or -, not {name!r}.")
    if not description.strip():
        raise ValueError("The description must say what to ask this agent.")

    def ask(question: str) -> _Reply:
        state: Any = {}
        for mode, data in agent.stream(_input(question), stream_mode=_MODES):
            state = data if mode == "values" else state
        return _reply(state)

    async def aask(question: str) -> _Reply:
        state: Any = {}
        async for mode, data in agent.astream(_input(question), stream_mode=_MODES):
            state = data if mode == "values" else state
        return _reply(state)

    return StructuredTool.from_function(
        ask, aask, name, description, args_schema=_Task, response_format="content_and_artifact"
    )


def _input(question: str) -> Any:
    return {"messages": [HumanMessage(question)]}


def _reply(state: dict[str, Any]) -> _Reply:
    if "__interrupt__" in state or state.get("stop_reason", "") is None:
        raise ToolException("The agent is waiting for a person, and no outer graph can ask one.")
    if "stop_reason" not in state:
        structured = state.get("structured_response")
        text = state["messages"][-1].text if structured is None else to_json(structured).decode()
        return str(text), {}
    answer, reason = state["answer"], state["stop_reason"]
    if reason != "answered":
        answer = f"[The agent stopped early ({reason}), so this may be incomplete.]\n{answer}"
    return answer, {key: state[key] for key in ("stop_reason", "steps", "usage", "sources")}
