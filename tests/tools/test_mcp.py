import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from langchain_core.tools import ToolException
from mcp import MCPError, types

from reactgraph.tools import aload_mcp_tools, load_mcp_tools

SCRIPT = Path(__file__).parents[1] / "support" / "mcp_server.py"
NOTES = {"command": sys.executable, "args": [str(SCRIPT)]}


def assert_gone(process_id):
    with pytest.raises(ProcessLookupError):
        os.kill(int(process_id), 0)


def test_one_session_serves_sync_code_and_every_loop(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLE_LABEL", "mine")
    servers = {
        "notes": NOTES | {"env": {"LABEL": "${SAMPLE_LABEL}", "PORT": 1}},
        "off": {"command": "no-such-program", "disabled": True},
    }
    config = tmp_path / "mcp.json"
    config.write_text(json.dumps({"mcpServers": servers}), encoding="utf-8-sig")
    with load_mcp_tools(config) as tools:
        add_note, process_id, _ = tools
        assert (add_note.name, add_note.description) == ("add_note", "Keep a note.")
        assert [tool.metadata["idempotent"] for tool in tools] == [False, True, False]
        assert add_note.invoke({"text": "a"}) == "mine: a"
        assert asyncio.run(add_note.ainvoke({"text": "b"})) == "mine: a, b"
        with pytest.raises(ToolException, match="add_note"):
            add_note.invoke({"text": ""})
        assert asyncio.run(add_note.ainvoke({"text": "c"})) == "mine: a, b, c"
        [server] = set(process_id.batch([{}] * 4))
    assert_gone(server)
    with pytest.raises(ToolException, match="closed"):
        add_note.invoke({"text": "d"})


async def test_two_servers_share_names_and_one_crashes():
    with await aload_mcp_tools({"mcpServers": {"home": NOTES, "my work": NOTES}}) as loaded:
        tools = {tool.name: tool for tool in loaded}
        for name in ("home_crash", "home_process_id"):
            with pytest.raises(ToolException, match="unavailable") as failure:
                await tools[name].ainvoke({})
            assert failure.value.outcome_unknown
        assert tools["my_work_add_note"].invoke({"text": "a"}) == "notes: a"


def test_a_call_that_times_out_leaves_its_outcome_in_doubt():
    async def late(*_, **__):
        raise MCPError(types.REQUEST_TIMEOUT, "Timed out")

    with load_mcp_tools({"mcpServers": {"notes": NOTES}}) as tools:
        with pytest.raises(ToolException) as refusal:
            tools[0].invoke({"text": ""})
        with patch("fastmcp.Client.call_tool", late), pytest.raises(ToolException) as timeout:
            tools[0].invoke({"text": "a"})
    assert timeout.value.outcome_unknown
    assert not hasattr(refusal.value, "outcome_unknown")


def test_server_ends_with_the_program():
    program = (
        "from reactgraph.tools import load_mcp_tools\n"
        f"print(load_mcp_tools({ {'mcpServers': {'notes': NOTES}}!r})[1].invoke({{}}))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert_gone(done.stdout)


def test_silent_server_is_stopped(tmp_path):
    record = tmp_path / "pid"
    code = f"import os, time; open({str(record)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    config = {"mcpServers": {"slow": {"command": sys.executable, "args": ["-Sc", code]}}}
    with pytest.raises(ValueError, match="'slow' did not start: no answer"):
        load_mcp_tools(config, timeout=1)
    assert_gone(record.read_text())


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"args": []}, '"command" or a "url"'),
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": "x", "args": "-v"}, "args: Input should be a valid list"),
        ({"command": "${SAMPLE_UNSET}"}, "SAMPLE_UNSET"),
        ({"command": sys.executable, "args": ["-c", "exit('needs a key')"]}, "needs a key"),
    ],
)
def test_wrong_server(server, message):
    with pytest.raises(ValueError, match=message):
        load_mcp_tools({"mcpServers": {"notes": server}})


@pytest.mark.parametrize(("text", "message"), [("{\n,", "line 2"), ("[]", "mcpServers")])
def test_wrong_file(tmp_path, text, message):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_mcp_tools(tmp_path / "mcp.json")
