"""The options that describe an agent, declared once for every command. Imports nothing heavy."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Annotated, Any, TypeVar, get_origin

import typer

_Command = TypeVar("_Command", bound=Callable[..., Any])

_MODEL, _TOOLS, _REASONING, _LIMITS = "Model", "Tools", "Reasoning", "Limits of one question"


def option(default: Any, panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """A dataclass field that is also a command-line option. A tuple makes it repeatable."""
    return field(
        default=default,
        metadata={"names": names, "metavar": metavar, "help": text, "rich_help_panel": panel},
    )


def _split_commas(values: tuple[str, ...]) -> tuple[str, ...]:
    names = (name.strip() for value in values for name in value.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


@dataclass(frozen=True)
class AgentOptions:
    """Plain data, as typed. `build_agent` checks it."""

    model: str | None = option(
        None,
        _MODEL,
        "MODEL",
        "PROVIDER:NAME, local, local:PATH_OR_HUB_REPO, or a name at --base-url. By default "
        "REACTGRAPH_MODEL, else a provider whose key is set, else local.",
        "--model",
        "-m",
    )
    base_url: str | None = option(None, _MODEL, "URL", "An OpenAI-compatible server.")
    thinking: bool = option(False, _MODEL, None, "Turn on built-in thinking.", "--thinking")
    thinking_budget: int | None = option(
        None, _MODEL, "TOKENS", "Think with this budget, where the model takes one."
    )
    protocol: str = option("auto", _MODEL, "NAME", "auto, native, text or json.")

    tools: tuple[str, ...] = option(
        (),
        _TOOLS,
        "A,B",
        "Built-in names, FILE.py, module:attribute, or none. See: reactgraph tools.",
        "--tools",
        "-t",
    )
    docs: tuple[str, ...] = option((), _TOOLS, "PATH", "A file or folder to search. Repeatable.")
    mcp: tuple[str, ...] = option((), _TOOLS, "CONFIG", "An mcpServers JSON file. Repeatable.")
    database: str | None = option(None, _TOOLS, "PATH|URL", "A database for the sql tool to read.")
    charts: str = option("charts", _TOOLS, "FOLDER", "Where the chart tool saves pictures.")
    smtp: str | None = option(None, _TOOLS, "HOST:PORT", "The server of send_email.")
    mail_from: str | None = option(None, _TOOLS, "ADDRESS", "The sender of send_email.")
    mail_to: tuple[str, ...] = option((), _TOOLS, "A,B", "The only recipients allowed.")
    approve: tuple[str, ...] = option((), _TOOLS, "A,B", "Ask me before these tools run.")
    allow: tuple[str, ...] = option((), _TOOLS, "A,B", "Run these without asking, this time.")

    system_prompt: str | None = option(
        None, _REASONING, "TEXT", "Who the agent is.", "--system-prompt", "--system"
    )
    strategy: str = option(
        "react",
        _REASONING,
        "NAME",
        "react, direct, cot, cot-sc, react-cot-sc, cot-sc-react or auto.",
    )
    samples: int = option(5, _REASONING, "N", "Samples for the strategies that vote.")
    language: str = option("en", _REASONING, "CODE", "Of prompts: en, zh-Hans, zh-Hant, ja or vi.")
    prompts: str | None = option(None, _REASONING, "FOLDER", "Your own prompt templates.")
    check: str | None = option(
        None,
        _REASONING,
        "CHECK",
        "Judge the answer and retry with a critique: grounded, tests:FILE, sql:DB or judge:RUBRIC.",
    )
    max_attempts: int = option(3, _REASONING, "N", "Attempts under --check.")

    max_iterations: int = option(10, _LIMITS, "N", "Reasoning steps in one attempt.")
    max_total_tokens: int | None = option(None, _LIMITS, "N", "Input and output tokens.")
    max_cost: float | None = option(None, _LIMITS, "DOLLARS", "Cost of the model calls.")
    timeout: float | None = option(None, _LIMITS, "SECONDS", "Time, not counting pauses.")
    tool_timeout: float = option(60, _LIMITS, "SECONDS", "Time for one tool call.")
    model_timeout: float = option(600, _LIMITS, "SECONDS", "Silence from the model.")
    max_observation_chars: int = option(8000, _LIMITS, "N", "Longer results are cut.")
    context_window: int | None = option(None, _LIMITS, "TOKENS", "By default the model's own.")
    prices: str | None = option(None, _LIMITS, "IN,OUT", "Dollars per million tokens.")

    # From a saved thread: tools that wait for approval if the agent has them, and the folder in
    # which `module:attribute` was typed.
    guarded: tuple[str, ...] = ()
    folder: str | None = None
    # The options that were typed, as opposed to left at their defaults.
    given: frozenset[str] = field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        for name in ("tools", "approve", "allow", "mail_to"):
            object.__setattr__(self, name, _split_commas(getattr(self, name)))


def with_options(name: str, group: type[Any]) -> Callable[[_Command], _Command]:
    """Offer the fields of the dataclass `group`, and pass an instance as the parameter `name`."""
    offered = [each for each in fields(group) if each.metadata]
    context_name = "typer_context"

    def decorate(command: _Command) -> _Command:
        signature = inspect.signature(command, eval_str=True)
        passes_context = context_name in signature.parameters

        @functools.wraps(command)
        def wrapper(**typed: Any) -> Any:
            context = typed[context_name] if passes_context else typed.pop(context_name)
            values = {each.name: _as_field(each, typed.pop(each.name)) for each in offered}
            if hasattr(group, "given"):
                values["given"] = frozenset(
                    key for key in values if context.get_parameter_source(key).name != "DEFAULT"
                )
            return command(**typed, **{name: group(**values)})

        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = [
            *(
                each.replace(kind=keyword)
                for each in signature.parameters.values()
                if each.name not in (name, context_name)
            ),
            *map(_as_parameter, offered),
            inspect.Parameter(context_name, keyword, annotation=typer.Context),
        ]
        decorated: Any = wrapper
        decorated.__signature__ = signature.replace(parameters=parameters)
        decorated.__annotations__ = {each.name: each.annotation for each in parameters}
        result: _Command = decorated
        return result

    return decorate


def _is_repeatable(each: Field[Any]) -> bool:
    return get_origin(each.type) is tuple


def _as_field(each: Field[Any], value: Any) -> Any:
    return tuple(value or ()) if _is_repeatable(each) else value


def _as_parameter(each: Field[Any]) -> inspect.Parameter:
    settings = dict(each.metadata)
    names = settings.pop("names") or (f"--{each.name.replace('_', '-')}",)
    kind, default = (list[str] | None, None) if _is_repeatable(each) else (each.type, each.default)
    return inspect.Parameter(
        each.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[kind, typer.Option(*names, **settings)],
    )


def with_agent_options(command: _Command) -> _Command:
    """Add the agent's options to a typer command that has a parameter `options: AgentOptions`."""
    return with_options("options", AgentOptions)(command)
