"""The built-in tools by name, for the command line and Studio. Importing this loads none."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from reactgraph import tools
from reactgraph.extras import require

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_MODULE_OF_EXTRA = {"web": "ddgs", "chart": "matplotlib", "sandbox": "pydantic_monty"}


@dataclass(frozen=True)
class ToolSettings:
    """What the user gave for the tools that need something. No `embeddings` means the default."""

    docs: Sequence[str | Path] = ()
    database: str | Path | None = None
    charts: str | Path = "charts"
    workspace: str | Path | None = None
    embeddings: str | None = None


@dataclass(frozen=True)
class BuiltInTool:
    """`setting` is what the user must give, and `argument` its field in ToolSettings."""

    name: str
    summary: str
    extra: str | None = None
    setting: str | None = None
    argument: str | None = None
    takes_queries: bool = False

    @property
    def installed(self) -> bool:
        return self.extra is None or find_spec(_MODULE_OF_EXTRA[self.extra]) is not None

    def build(self, settings: ToolSettings | None = None) -> "BaseTool":
        """Make the tool. A ValueError, OSError or MissingExtraError says what it lacks."""
        if self.extra and not self.installed:
            require(_MODULE_OF_EXTRA[self.extra], self.extra)
        settings = settings or ToolSettings()
        arguments = [getattr(settings, self.argument)] if self.argument else []
        if self.argument == "charts" and settings.workspace:  # where a report can show them
            arguments = [settings.workspace]
        options = {"database": settings.database or None} if self.takes_queries else {}
        if self.argument == "docs" and settings.embeddings is not None:
            options["embeddings"] = settings.embeddings
        if not all(arguments):
            raise ValueError(f"The {self.name} tool needs {self.setting}.")
        tool: BaseTool = getattr(tools, self.name.title().replace("_", ""))(*arguments, **options)
        return tool


CATALOG = {
    tool.name: tool
    for tool in (
        BuiltInTool("calculator", "Exact arithmetic"),
        BuiltInTool("search_documents", "Search your files", None, "--docs PATH", "docs"),
        BuiltInTool("web_search", "Search the web and the news", "web"),
        BuiltInTool("fetch_page", "Read a web page or a PDF", "web"),
        BuiltInTool("wikipedia", "Search and read Wikipedia"),
        BuiltInTool("weather", "Weather now, ahead and in the past"),
        BuiltInTool("convert_currency", "Convert money at reference rates"),
        BuiltInTool(
            "chart", "Draw a chart to a PNG file", "chart", argument="charts", takes_queries=True
        ),
        BuiltInTool(
            "sql",
            "Query CSV, Excel, Parquet, SQLite or PostgreSQL",
            None,
            "--database PATH|URL",
            "database",
        ),
        BuiltInTool(
            "files",
            "List, read and write text files in one folder",
            setting="--workspace FOLDER",
            argument="workspace",
            takes_queries=True,
        ),
        BuiltInTool("send_email", "Send mail after approval", setting="REACTGRAPH_SMTP_HOST"),
        BuiltInTool("python", "Run Python in a sandbox", "sandbox"),
    )
}
