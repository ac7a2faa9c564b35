import json
from pathlib import Path

import pytest

from reactgraph.tools.mcp.config import read_servers


def read(folder, text, name=".vscode/mcp.json"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8-sig")
    return read_servers(path)


def test_editor_settings_with_comments_and_servers_that_are_off(tmp_path):
    text = """// Mine
    {"editor.wordWrap": "on", "mcp": {"servers": {
        "off": {"disabled": true}, /* "gone": {}, */
        "idle": {"command": "${SAMPLE_UNSET}", "enabled": false},
        "web": {"url": "https://a.example/*x*/,}"},
    },},}"""
    assert read(tmp_path, text, ".vscode/settings.json") == {
        "web": {"url": "https://a.example/*x*/,}"}
    }


def test_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLE", "set")
    expected = {
        "${workspaceFolder}${/}data": str(tmp_path / "data"),
        "${workspaceFolderBasename}": tmp_path.name,
        "${userHome}": str(Path.home()),
        "${env:SAMPLE} ${SAMPLE} ${SAMPLE_UNSET:-a:b}": "set set a:b",
        "${input:api-port}": "80",
        "$1 ${x%y}": "$1 ${x%y}",
    }
    inputs = [{"id": "api-port", "default": "80"}]
    servers = {"a": {"command": "x", "args": list(expected)}}
    found = read(tmp_path, {"inputs": inputs, "mcpServers": servers}, ".cursor/mcp.json")["a"]
    assert (found["args"], found["cwd"]) == (list(expected.values()), str(tmp_path))


def test_an_env_file_is_found_from_the_project_and_gives_way_to_env(tmp_path):
    (tmp_path / ".env").write_text("# Keys\nexport KEY='a${b} c'\nMODE=file\nOLD=1\n")
    server = {"command": "x", "envFile": ".env", "env": {"MODE": True, "OLD": None}}
    found = read(tmp_path, {"servers": {"a": server}})
    assert found["a"]["env"] == {"KEY": "a${b} c", "MODE": "true"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"args": ["${input:api-key}"]}, "input:api-key.*only an editor"),
        ({"args": ["${config:python.path}"]}, "config:python.path"),
        ({"envFile": "missing.env"}, "missing.env"),
        ({"env": ["A=1"]}, "must be an object"),
    ],
)
def test_what_cannot_be_filled_in_is_named(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, {"servers": {"a": {"command": "x", **settings}}})
