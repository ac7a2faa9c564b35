"""`reactgraph tools`."""

from typing import Annotated, Any

import typer

from reactgraph.cli.console import emit_json, emit_table, shorten
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.cli.options.run import Json


def tools_command(
    tools: Annotated[
        list[str] | None,
        typer.Option("--tools", "-t", metavar="A,B", help="List these instead, such as FILE.py."),
    ] = None,
    mcp: Annotated[
        list[str] | None, typer.Option(metavar="CONFIG", help="List these MCP servers' tools.")
    ] = None,
    json: Json = False,
) -> None:
    """List the built-in tools, or your own.

    \b
    Examples:
      reactgraph tools
      reactgraph tools --tools my_tools.py --mcp mcp.json
    """
    if tools or mcp:
        rows = _loaded(AgentOptions(tools=tuple(tools or ["none"]), mcp=tuple(mcp or ())))
    else:
        rows = _built_in()
    if json:
        emit_json(rows)
    else:
        cells = [(row["name"], shorten(row["description"]), row["notes"]) for row in rows]
        emit_table(("NAME", "WHAT IT DOES", "NOTES"), cells)


def _built_in() -> list[dict[str, Any]]:
    from reactgraph.cli.agents.toolset import DEFAULT_TOOLS
    from reactgraph.tools.catalog import CATALOG

    rows = []
    for tool in CATALOG.values():
        notes = [
            tool.installed and tool.name in DEFAULT_TOOLS and "on by default",
            not tool.installed and f"needs pip install '.[{tool.extra}]'",
            tool.setting and f"needs {tool.setting}",
        ]
        text = ", ".join(note for note in notes if note)
        rows.append({"name": tool.name, "description": tool.summary, "notes": text})
    return rows


def _loaded(options: AgentOptions) -> list[dict[str, Any]]:
    from reactgraph.cli.agents.building import build_tools

    return [
        {"name": tool.name, "description": tool.description, "notes": _notes(tool.metadata or {})}
        for tool in build_tools(options)
    ]


def _notes(metadata: dict[str, Any]) -> str:
    rule = metadata.get("needs_approval")
    notes = [
        rule and ("may need approval" if callable(rule) else "needs approval"),
        "never repeated"
        if metadata.get("side_effect")
        else metadata.get("idempotent") and "safe to repeat",
    ]
    return ", ".join(note for note in notes if note)
