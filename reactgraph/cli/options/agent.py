"""The options that describe an agent."""

import os
import re
from dataclasses import dataclass, field

from reactgraph.cli.options.groups import option, with_options

_MODEL, _TOOLS, _REASONING, _LIMITS = "Model", "Tools", "Reasoning", "Limits of one question"


def _split_commas(values: tuple[str, ...]) -> tuple[str, ...]:
    names = (
        name.strip()
        for value in values
        for name in ([value] if _names_a_file(value) else value.split(","))
    )
    return tuple(dict.fromkeys(filter(None, names)))


def _names_a_file(value: str) -> bool:
    """A folder's name may have a comma in it."""
    return os.path.isfile(re.sub(r":[\w.]+$", "", value))  # noqa: PTH113 - never raises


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
    protocol: str = option("auto", _MODEL, "NAME", "auto, native, text, json or small.")

    tools: tuple[str, ...] = option(
        (),
        _TOOLS,
        "A,B",
        "Built-in names, FILE.py, module:attribute, or none. See: reactgraph tools.",
        "--tools",
        "-t",
    )
    docs: tuple[str, ...] = option((), _TOOLS, "PATH", "A file or folder to search. Repeatable.")
    embeddings: str | None = option(
        None,
        _TOOLS,
        "NAME",
        "How --docs finds by meaning: none, PROVIDER:MODEL, OWNER/NAME or a folder.",
    )
    mcp: tuple[str, ...] = option((), _TOOLS, "CONFIG", "An mcpServers JSON file. Repeatable.")
    database: str | None = option(
        None,
        _TOOLS,
        "PATH|URL",
        "A CSV, Excel, Parquet or SQLite file, a folder of data files, or a postgresql:// URL.",
    )
    workspace: str | None = option(
        None, _TOOLS, "FOLDER", "Where the agent may read and write files, and saves its charts."
    )
    charts: str = option("charts", _TOOLS, "FOLDER", "Where the chart tool saves pictures.")
    smtp: str | None = option(None, _TOOLS, "HOST:PORT", "The server of send_email.")
    mail_from: str | None = option(None, _TOOLS, "ADDRESS", "The sender of send_email.")
    mail_to: tuple[str, ...] = option((), _TOOLS, "A,B", "The only recipients allowed.")
    tool_search: bool | None = option(
        None,
        _TOOLS,
        None,
        "Show the model only the tools that it searches for. By default, when there are many.",
        "--tool-search/--no-tool-search",
    )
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
    prompts: str | None = option(
        None, _REASONING, "FOLDER", "Your own templates, or what reactgraph learn wrote."
    )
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
    max_observation_chars: int | None = option(
        None, _LIMITS, "N", "The model reads a longer result in parts."
    )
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


# For a command that has a parameter `options: AgentOptions`.
with_agent_options = with_options("options", AgentOptions)
