"""From the options to the agent's tools."""

from dataclasses import fields
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from langchain_core.tools import BaseTool

from reactgraph import tools as built_in
from reactgraph.cli.agents.user_code import is_reference, load_own_tools
from reactgraph.cli.errors import UsageError
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.tools.catalog import CATALOG, ToolSettings

# Few, because a small local model reads every description at every question.
DEFAULT_TOOLS = ("calculator", "wikipedia", "web_search")


def tool_names(options: AgentOptions) -> list[str]:
    """What `--tools` names or else the default set, after the tools that a setting implies."""
    implied = {
        "search_documents": options.docs,
        "sql": options.database,
        "chart": options.workspace and options.database and CATALOG["chart"].installed,
        "files": options.workspace,
        "send_email": options.smtp,
    }
    names = [name for name, setting in implied.items() if setting]
    if options.tools or "tools" in options.given:
        names += [n if is_reference(n) else n.lower().replace("-", "_") for n in options.tools]
    elif names or options.mcp:
        names.append("calculator")
    else:
        names += [name for name in DEFAULT_TOOLS if CATALOG[name].installed]
    return [name for name in dict.fromkeys(names) if name != "none"]


def load_tools(options: AgentOptions) -> list[BaseTool]:
    if "embeddings" in options.given and not options.docs:
        raise UsageError("--embeddings needs --docs, the files to search.")
    if "charts" in options.given and options.workspace:
        raise UsageError("--charts has no use with --workspace, which takes the charts too.")
    tools: list[BaseTool] = []
    for name in tool_names(options):
        if is_reference(name):
            tools += load_own_tools(name, options.folder)
        else:
            tools.append(_built_in(name, options))
    for config in options.mcp:
        tools += built_in.load_mcp_tools(config, timeout=max(60, options.tool_timeout))
    return tools


def _built_in(name: str, options: AgentOptions) -> BaseTool:
    if name not in CATALOG:
        guess = "".join(f" Did you mean {each}?" for each in get_close_matches(name, CATALOG, 1))
        raise UsageError(
            f"There is no tool {name!r}.{guess} Choose from {', '.join(CATALOG)}, "
            "or give FILE.py or module:attribute."
        )
    if name == "send_email":
        return built_in.SendEmail(**_mail_settings(options))
    settings = {each.name: getattr(options, each.name) for each in fields(ToolSettings)}
    return CATALOG[name].build(ToolSettings(**settings))


def _mail_settings(options: AgentOptions) -> dict[str, Any]:
    server = urlsplit(f"//{options.smtp or ''}")
    try:
        port = server.port
        if "@" in server.netloc or server.path:
            raise ValueError
    except ValueError:
        raise UsageError(
            "--smtp takes HOST or HOST:PORT. A login goes in REACTGRAPH_SMTP_USERNAME and "
            "REACTGRAPH_SMTP_PASSWORD."
        ) from None
    settings = {
        "host": server.hostname,
        "port": port,
        "sender": options.mail_from,
        "allowed_recipients": options.mail_to,
    }
    return {name: value for name, value in settings.items() if value}
