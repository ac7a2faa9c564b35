"""From the options to an agent. Slow to import, so commands import it when they run."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, replace
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from reactgraph import Budget, Prompts, Reflexion, Strategy, create_agent
from reactgraph.cli.agents.tool_search import searchable_tools, tool_search
from reactgraph.cli.agents.toolset import load_tools
from reactgraph.cli.console import say
from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.models import ChatLocal, choose_model, load_model
from reactgraph.models.adopt import adopt, what_is_known

Graph = CompiledStateGraph[Any, Any, Any, Any]


def build_agent(
    options: AgentOptions,
    *,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    model: BaseChatModel | None = None,
    tools: Sequence[BaseTool] | None = None,
    load: bool = True,
) -> Graph:
    """The agent, ready to run. Wrong options raise `UsageError`.

    Pass `model` (from `build_model`) and `tools` (from `build_tools`) to share them among agents.
    With a checkpointer, the caller answers the approvals that `options.allow` covers. Without
    one no run can pause, so those tools are not guarded at all.
    """
    settings = agent_settings(options)
    tools = build_tools(options) if tools is None else tools
    names = [tool.name for tool in tools]
    for flag, listed in (("--approve", options.approve), ("--allow", options.allow)):
        if unknown := [name for name in listed if name not in names]:
            raise UsageError(
                f"{flag} names {', '.join(unknown)}, but the tools are: "
                f"{', '.join(names) or 'none'}."
            )
    approve = {*options.approve, *(name for name in options.guarded if name in names)}
    if not checkpointer:
        tools = [_unguarded(t, t.name in approve) if t.name in options.allow else t for t in tools]
        approve -= set(options.allow)
    model = build_model(options) if model is None else model
    with _in_command_line_terms():
        agent = create_agent(
            model,
            tools,
            approve=approve,
            middleware=tool_search(searchable_tools(tools, options.tool_search), names),
            checkpointer=checkpointer,
            store=store,
            **settings,
        )
    if load:
        load_weights(model)
    return agent


def load_weights(model: BaseChatModel) -> None:
    """Before the run, so that a download shows its progress and the time limit leaves it out."""
    if isinstance(model, ChatLocal):
        model.load()


def model_choice(options: AgentOptions) -> tuple[str, str]:
    """The model's name and, in a few words, why it was chosen."""
    with as_usage_error():
        spec, why = choose_model(options.model, options.base_url)
    is_saved = options.model and options.folder and "model" not in options.given
    return spec, "saved with the thread" if is_saved else why


def with_chosen_model(options: AgentOptions) -> AgentOptions:
    """The same options with `model` filled in. Says which model, and why."""
    spec, why = model_choice(options)
    say(f"Model: {spec} ({why})")
    return replace(options, model=spec)


def build_model(options: AgentOptions) -> BaseChatModel:
    """The model that the options name, or else the one that `with_chosen_model` would."""
    with as_usage_error():
        spec = model_choice(options)[0]
        thinking = options.thinking if options.thinking_budget is None else options.thinking_budget
        # Its server is asked about it once, so that agent and recorder see the same profile.
        model = adopt(load_model(spec, base_url=options.base_url, thinking=thinking))
        return cast(BaseChatModel, model)


def protocol_choice(agent: Any, model: BaseChatModel, options: AgentOptions) -> str:
    """The agent's protocol and, in a few words, why it was chosen."""
    why = what_is_known(model) if options.protocol.lower() == "auto" else "from --protocol"
    return f"{agent.describe()['protocol']} ({why})"


def build_tools(options: AgentOptions) -> list[BaseTool]:
    with as_usage_error(), redirect_stdout(sys.stderr):
        return load_tools(options)


def agent_settings(options: AgentOptions) -> dict[str, Any]:
    """The arguments of `create_agent` that have nothing to do with the model or the tools."""
    if "max_attempts" in options.given and not options.check:
        raise UsageError("--max-attempts needs --check, which judges each attempt.")
    limits = {each.name: getattr(options, each.name) for each in fields(Budget)}
    with _in_command_line_terms():
        return {
            "system_prompt": options.system_prompt,
            "protocol": options.protocol.lower(),
            "strategy": Strategy(options.strategy.lower(), options.samples),
            "budget": Budget(**{**limits, "prices": _prices(options.prices)}),
            "prompts": Prompts(options.language, folder=options.prompts),
            "reflexion": Reflexion(_evaluator(options.check), options.max_attempts)
            if options.check is not None
            else None,
        }


@contextmanager
def _in_command_line_terms() -> Iterator[None]:
    """The library's errors name Python arguments; a person here typed options."""
    try:
        with as_usage_error():
            yield
    except UsageError as error:
        text = re.sub(r"Budget\(prices=.*\)", "--prices 0.15,0.6", str(error))
        name, _, rest = text.partition(" ")
        if name in {each.name for each in fields(AgentOptions)}:
            text = f"--{name.replace('_', '-')} {rest}"
        raise UsageError(text) from error


def _prices(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    if not (rates := re.fullmatch(r"\s*(\d*\.?\d+)\s*,\s*(\d*\.?\d+)\s*", text)):
        raise UsageError(f"--prices takes two rates, such as 0.15,0.6, not {text!r}.")
    return {"input": float(rates[1]), "output": float(rates[2])}


def _evaluator(check: str) -> Any:
    from reactgraph.evaluators.naming import SYNTAX, evaluator_named

    if (evaluator := evaluator_named(check)) is None:
        raise UsageError(f"--check takes {SYNTAX}, not {check!r}.")
    return evaluator


def _unguarded(tool: BaseTool, was_named: bool) -> BaseTool:
    """It runs unasked, and is still never repeated."""
    metadata = dict(tool.metadata or {})
    rule = metadata.pop("needs_approval", None)
    if was_named or (rule and not (callable(rule) and metadata.get("idempotent"))):
        metadata["side_effect"] = True
    return tool.model_copy(update={"metadata": metadata})
