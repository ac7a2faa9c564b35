import json
import sys
from pathlib import Path

import pytest
from langchain_core.tools import ToolException

from reactgraph.tools import load_mcp_tools

SCRIPT = Path(__file__).parents[1] / "support" / "mcp_echo_server.py"


@pytest.fixture(scope="module")
def tools():
    server = {"command": sys.executable, "args": [str(SCRIPT)]}
    with load_mcp_tools({"mcpServers": {"echo": server}}) as loaded:
        yield {tool.name: tool for tool in loaded}


async def test_arguments_of_any_name_arrive(tools):
    names = ("self", "config", "run_manager", "callbacks", "runtime", "args", "kwargs", "name")
    sent = dict.fromkeys(names, "x")
    assert json.loads(tools["arguments"].invoke(sent)) == sent
    assert json.loads(await tools["arguments"].ainvoke(sent)) == sent


def test_hints_become_metadata(tools):
    declared = {
        name: [key for key in ("idempotent", "side_effect") if tool.metadata[key]]
        for name, tool in tools.items()
    }
    assert declared == {
        "arguments": ["idempotent"],
        "result": [],
        "upsert": ["idempotent"],
        "erase": ["side_effect"],
    }


@pytest.mark.parametrize(
    ("texts", "data", "told"),
    [
        ([], {"城": 1}, '{"城": 1}'),
        (["Found one."], {"id": 1}, 'Found one.\n{"id": 1}'),
        (['{"id":1}'], {"id": 1}, '{"id":1}'),
        (["007"], {"result": "007"}, "007"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        ([], {"result": []}, '{"result": []}'),
    ],
)
def test_structured_content_is_told_once(tools, texts, data, told):
    content = [{"type": "text", "text": text} for text in texts]
    assert tools["result"].invoke({"content": content, "structuredContent": data}) == told


def test_links_are_text_and_media_are_standard_blocks(tools):
    content = [
        {"type": "resource_link", "uri": "maps://7", "name": "route", "mimeType": "image/png"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "audio", "data": "BBBB", "mimeType": "audio/wav"},
    ]
    link, *media = tools["result"].invoke({"content": content})
    assert json.loads(link["text"]).items() >= {"uri": "maps://7", "name": "route"}.items()
    assert [(block["type"], block["base64"], block["mime_type"]) for block in media] == [
        ("image", "AAAA", "image/png"),
        ("file", "BBBB", "audio/wav"),
    ]


def test_a_refusal_keeps_its_reason(tools):
    with pytest.raises(ToolException, match="no such shelf"):
        tools["erase"].invoke({})
