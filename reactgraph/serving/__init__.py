"""One agent behind four faces: a chat page, OpenAI's API, MCP and AG-UI."""

from reactgraph.extras import require

for _module in ("fastapi", "ag_ui", "mcp"):
    require(_module, "serve")

from reactgraph.serving.app import create_app  # noqa: E402

__all__ = ["create_app"]
