"""Each function builds a contestant: a function from a question to a result."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks.peers.model import OutOfTimeError, PeerModel
from reactgraph.graphs.toolbox.functions import as_tool

# Gives the answer and the stop reason.
_Run = Callable[[PeerModel, list[BaseTool], int, str], tuple[Any, str]]

_STRUCTURED_CHAT = """Answer the question. You can use these tools:

{tools}

Every reply is a thought, then one JSON object in a code block:

Thought: what to do next
Action:
```
{{"action": "tool_name", "action_input": {{"argument": "value"}}}}
```

"action" is one of {tool_names}, or "Final Answer". A tool's result comes back as an Observation. \
When you know the answer, reply:

Thought: I know the answer
Action:
```
{{"action": "Final Answer", "action_input": "the answer"}}
```"""


def _contestant(
    run: _Run, model: Any, tools: Sequence[Any], steps: int, seconds: float
) -> Callable[[str], dict[str, Any]]:
    def ask(question: str) -> dict[str, Any]:
        metered = PeerModel(inner=model, deadline=time.monotonic() + seconds)
        recorded = [_recorded(as_tool(tool), metered) for tool in tools]
        try:
            answer, stop_reason = run(metered, recorded, steps, question)
        except Exception as error:
            if not isinstance(error.__cause__ or error, OutOfTimeError):
                raise
            answer, stop_reason = None, "timeout"
        metered.record("answer", text=str(answer or ""), stop_reason=stop_reason)
        calls = [step for step in metered.steps if step["type"] == "model_call"]
        usage = {
            "model_calls": len(calls),
            "tool_calls": sum(step["type"] == "action" for step in metered.steps),
            **{name: sum(c[name] for c in calls) for name in ("input_tokens", "output_tokens")},
        }
        return {
            "answer": answer,
            "stop_reason": stop_reason,
            "usage": usage,
            "steps": metered.steps,
        }

    return ask


def _recorded(tool: BaseTool, metered: PeerModel) -> BaseTool:
    """The same tool, traced, with its errors going back to the model."""

    def run(**arguments: Any) -> Any:
        call = {"id": str(len(metered.steps)), "name": tool.name}
        metered.record("action", **call, args=arguments)
        try:
            result = tool.invoke(arguments)
        except Exception as error:
            metered.record("observation", **call, status="error", text=str(error))
            raise ToolException(f"Error: {error}") from error
        metered.record("observation", **call, status="ok", text=str(result))
        return result

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.args_schema,
        func=run,
        handle_tool_error=True,
        handle_validation_error=str,
    )


def _langchain_agent(
    model: PeerModel, tools: list[BaseTool], steps: int, question: str
) -> tuple[Any, str]:
    from langchain.agents import create_agent
    from langchain.agents.middleware.model_call_limit import (
        ModelCallLimitExceededError,
        ModelCallLimitMiddleware,
    )

    limit: Any = ModelCallLimitMiddleware(run_limit=steps, exit_behavior="error")
    agent = create_agent(model, tools, middleware=[limit])
    try:
        result = agent.invoke({"messages": [{"role": "user", "content": question}]})
    except ModelCallLimitExceededError:
        return None, "max_iterations"
    return result["messages"][-1].text, "answered"


def _agent_executor(
    model: PeerModel, tools: list[BaseTool], steps: int, question: str
) -> tuple[Any, str]:
    """The structured chat agent, since the plain ReAct one allows a tool only one argument."""
    from langchain_classic.agents import AgentExecutor, create_structured_chat_agent

    prompt = ChatPromptTemplate(
        [("system", _STRUCTURED_CHAT), ("human", "{input}\n\n{agent_scratchpad}")]
    )
    executor = AgentExecutor(
        agent=create_structured_chat_agent(model, tools, prompt),
        tools=tools,
        max_iterations=steps,
        handle_parsing_errors=True,
    )
    answer = executor.invoke({"input": question})["output"]
    stopped = str(answer).startswith("Agent stopped due to")
    return (None, "max_iterations") if stopped else (answer, "answered")


def _code_agent(
    model: PeerModel, tools: list[BaseTool], steps: int, question: str
) -> tuple[Any, str]:
    import smolagents
    from smolagents.models import get_clean_message_list, tool_role_conversions

    class Model(smolagents.Model):
        def generate(self, messages: Any, stop_sequences: Any = None, **_: Any) -> Any:
            turns = get_clean_message_list(
                messages, tool_role_conversions, flatten_messages_as_text=True
            )
            chat = [(smolagents.MessageRole(t["role"]).value, t["content"]) for t in turns]
            reply = model.invoke(convert_to_messages(chat), stop=stop_sequences)
            return smolagents.ChatMessage(smolagents.MessageRole.ASSISTANT, reply.text)

    agent = smolagents.CodeAgent(
        [_as_smolagents_tool(tool) for tool in tools],
        Model(),
        max_steps=steps,
        verbosity_level=smolagents.LogLevel.OFF,
    )
    result = agent.run(question, return_full_result=True)
    return result.output, "answered" if result.state == "success" else "max_iterations"


def _as_smolagents_tool(tool: Any) -> Any:
    """`Tool.from_langchain` takes only one positional argument, and code passes several."""
    import smolagents

    properties = convert_to_openai_tool(tool)["function"]["parameters"]["properties"]

    class Tool(smolagents.Tool):
        skip_forward_signature_validation = True
        name, description, output_type = tool.name, tool.description, "any"
        inputs = {  # noqa: RUF012 - smolagents reads it from the class
            key: {"type": schema["type"], "description": key.replace("_", " ")}
            for key, schema in properties.items()
        }

        def forward(self, *args: Any, **kwargs: Any) -> Any:
            return tool.func(**dict(zip(properties, args, strict=False)), **kwargs)

    return Tool()


langchain_agent = partial(_contestant, _langchain_agent)
agent_executor = partial(_contestant, _agent_executor)
code_agent = partial(_contestant, _code_agent)
