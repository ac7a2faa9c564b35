"""Translate the arguments of a call for llama.cpp."""

from typing import Any

from reactgraph.models.local.settings import SLOTS


def request_options(
    *,
    max_tokens: int,
    temperature: float,
    seed: int | None,
    stop: list[str] | None,
    n: int = 1,
    grammar: str | None = None,
    response_format: dict[str, Any] | None = None,
    logit_bias: dict[str, float] | None = None,
    cache_prefix: int | None = None,
    tools: list[dict[str, Any]] | None = None,
    tool_choice: str | None = None,
    parallel_tool_calls: bool | None = None,
    ls_structured_output_format: object = None,  # for tracing only
    stream: bool | None = None,  # LangChain has already acted on it
    **unknown: Any,
) -> dict[str, Any]:
    if unknown:
        raise TypeError(f"The local model does not take: {', '.join(sorted(unknown))}.")
    if max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}.")
    if not 1 <= n <= SLOTS:
        raise ValueError(f"The local model writes 1 to {SLOTS} replies at once, not {n}.")
    schema = _schema_of(response_format)
    if sum(map(bool, (grammar, schema, tools))) > 1:
        raise ValueError("Give the local model one of a grammar, a response_format and tools.")
    options = {
        "n_predict": max_tokens,
        "temperature": temperature,
        "seed": seed,
        "n_cmpl": n,
        "stop": stop,
        "grammar": grammar,
        "json_schema": schema,
        "logit_bias": list(logit_bias.items()) if logit_bias else None,
        "cache_prefix": cache_prefix,
        "tools": tools or None,
        "tool_choice": tool_choice,
        "parallel_tool_calls": parallel_tool_calls,
    }
    return {name: value for name, value in options.items() if value is not None}


def tool_options(tools: list[dict[str, Any]], choice: Any) -> dict[str, Any]:
    """llama.cpp cannot be told which tool to call, so a named tool is the only one offered."""
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name")
    if choice in (None, False, "auto", "none"):
        return {"tools": tools, "tool_choice": choice or "auto"}
    if choice not in (True, "any", "required"):
        tools = [tool for tool in tools if tool["function"]["name"] == choice]
        if not tools:
            raise ValueError(f"tool_choice names {choice!r}, which is not among the tools.")
    return {"tools": tools, "tool_choice": "required"}


def _schema_of(response_format: dict[str, Any] | None) -> dict[str, Any] | None:
    match response_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object"}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
    raise ValueError(
        'response_format must be {"type": "json_schema", "json_schema": {"schema": {...}}} '
        'or {"type": "json_object"}.'
    )
