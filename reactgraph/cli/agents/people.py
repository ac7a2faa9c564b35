"""An agent for each person on a server. All else is shared, but their folders are their own."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from reactgraph.cli.agents.building import Graph, build_agent
from reactgraph.cli.agents.toolset import tool_names
from reactgraph.cli.errors import UsageError, as_usage_error
from reactgraph.cli.options.agent import AgentOptions
from reactgraph.cli.storage.database import Database
from reactgraph.tools.catalog import CATALOG

_WRITERS = {name for name, tool in CATALOG.items() if tool.argument in ("workspace", "charts")}


def agents_for(
    people: Sequence[str],
    options: AgentOptions,
    model: BaseChatModel,
    tools: Sequence[BaseTool],
    database: Database,
    has_folder_each: bool,
) -> dict[str, Graph]:
    if has_folder_each:
        _check_folder_names(people)
    writers = _WRITERS.intersection(tool_names(options)) if has_folder_each else set()
    saving = {"checkpointer": database.checkpointer, "store": database.store}

    def agent_for(name: str) -> Graph:
        own = [_in_own_folder(tool, name) if tool.name in writers else tool for tool in tools]
        # Built with no checkpointer, so that the tools in --allow never pause.
        return build_agent(options, model=model, tools=own, load=False).copy(saving)

    if writers:
        return {name: agent_for(name) for name in people}
    return dict.fromkeys(people, agent_for(""))


def _in_own_folder(tool: Any, name: str) -> BaseTool:
    with as_usage_error():
        own: BaseTool = type(tool)(tool.folder / name, database=tool.database)
    return own


def _check_folder_names(people: Sequence[str]) -> None:
    for name in people:
        if not (name[0].isalnum() and all(each.isalnum() or each in " ._@-" for each in name)):
            raise UsageError(f"{name!r} cannot name a folder. Use letters, digits and . _ @ -")
    # Windows and macOS would give two such names one folder.
    if len({name.casefold().rstrip(". ") for name in people}) < len(people):
        raise UsageError("Two people's names differ only in case or a final dot.")
