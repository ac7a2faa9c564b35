"""Read MCP server settings as Claude Desktop, Cursor and VS Code save them."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reactgraph.extras import require
from reactgraph.files.text import read_text

Config = str | Path | Mapping[str, Any]

_VARIABLE = re.compile(r"\$\{(?:(\w+):(?!-))?([\w./-]+)(?::-([^}]*))?\}")


class McpError(ValueError):
    """The configuration is wrong, or a server did not start."""


def read_servers(config: Config) -> dict[str, dict[str, Any]]:
    """The settings of each server that is switched on, with their variables filled in."""
    if isinstance(config, Mapping):
        data, project = config, None
    else:
        path = Path(config).expanduser().absolute()
        data, project = _read_file(path), _project_of(path)
    if isinstance(data.get("mcp"), Mapping):  # VS Code's settings.json
        data = {**data["mcp"], **data}
    servers = data.get("mcpServers") or data.get("servers") or data.get("mcp.servers")
    if not servers or not isinstance(servers, Mapping):
        raise McpError('No MCP servers. Expected {"mcpServers": {"NAME": {"command": "..."}}}.')
    variables = _editor_variables(project or Path.cwd(), data.get("inputs"))
    found = {}
    for name, server in servers.items():
        settings = server if isinstance(server, Mapping) else {}
        if settings.get("disabled") or settings.get("enabled") is False:
            continue
        if not {"command", "url"} & settings.keys():
            raise McpError(f'The MCP server {name!r} needs a "command" or a "url".')
        found[name] = _expand(settings, variables)
        if "command" in settings:
            found[name] |= _process_settings(name, found[name], project)
    return found


def _read_file(path: Path) -> Mapping[str, Any]:
    text = read_text(path)
    try:
        data = require("json5", "mcp").loads(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise McpError(f"{path} is not valid JSON: {cause}") from None
    return data if isinstance(data, Mapping) else {}


def _project_of(path: Path) -> Path | None:
    """The folder that an editor has open when it reads this file."""
    is_editors = path.parent.name in (".vscode", ".cursor") and path.parents[1] != Path.home()
    return path.parents[1] if is_editors else None


def _editor_variables(folder: Path, inputs: object) -> dict[str, str]:
    """The editors' own variables, and the default of each input that has one."""
    declared = [each for each in inputs if isinstance(each, dict)] if type(inputs) is list else []
    return {
        "workspaceFolder": str(folder),
        "workspaceFolderBasename": folder.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
        **{
            f"input:{each.get('id')}": str(each["default"])
            for each in declared
            if "default" in each
        },
    }


def _expand(value: Any, variables: Mapping[str, str]) -> Any:
    """Fill in ${NAME} and ${NAME:-default}, which keep secrets out of the file."""

    def look_up(match: re.Match[str]) -> str:
        source, name, default = match.groups()
        if (found := variables.get(f"{source}:{name}" if source else name)) is not None:
            return found
        if source not in (None, "env"):
            raise McpError(
                f"The MCP configuration uses {match[0]}, which only an editor can fill in. "
                "Write ${env:NAME} in its place, and set that variable."
            )
        if (found := os.environ.get(name, default)) is None:
            raise McpError(f"The MCP configuration uses ${{{name}}}, which is not set.")
        return str(found)

    if isinstance(value, Mapping):
        return {key: _expand(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, variables) for item in value]
    return _VARIABLE.sub(look_up, os.fspath(value)) if isinstance(value, str | Path) else value


def _process_settings(name: str, server: dict[str, Any], project: Path | None) -> dict[str, Any]:
    """A server's environment and working folder. Relative paths start at the project."""
    folder, env = project or Path.cwd(), server.get("env") or {}
    if not isinstance(env, Mapping):
        raise McpError(f'The "env" of the MCP server {name!r} must be an object.')
    if file := server.get("envFile"):
        text = io.StringIO(read_text(folder / Path(str(file)).expanduser()))
        env = {**require("dotenv", "mcp").dotenv_values(stream=text, interpolate=False), **env}
    return {
        "env": {
            key: str(value).lower() if isinstance(value, bool) else str(value)
            for key, value in env.items()
            if value is not None
        },
        "cwd": str(folder / Path(str(server.get("cwd") or "")).expanduser()),
    }
