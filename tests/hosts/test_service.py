"""examples/service.py, over HTTP on loopback."""

import asyncio
import json
import runpy
from pathlib import Path

from mcp.types import ElicitResult

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call

from support.serving import TOKENS, listening

SERVICE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "service.py"))


async def test_the_mounted_app_signs_in_its_own_way_and_a_tool_knows_its_caller(monkeypatch):
    async def approve(context, form):
        return ElicitResult(action="accept")

    monkeypatch.setenv("SHOP_TOKENS", json.dumps({token: name for name, token in TOKENS.items()}))
    model = ScriptedModel([call("refund", order=7), lambda request: request.messages[-1].text])
    with listening(SERVICE["create_shop"](model)) as site:
        site.url += "/assistant"
        async with site.mcp("bo", elicitation_callback=approve) as client:
            result = await client.call_tool("ask", {"question": "Refund order 7."})
        assert result.content[0].text == "Order 7 was refunded to bo."
        assert site.get("/v1/models", None).status_code == 401
        assert "<title>Shop</title>" in site.get("/", None).text


def test_a_raw_reply_is_marked_so_that_langgraphs_ag_ui_adapter_does_not_show_it():
    agent = create_agent(ScriptedModel(["Final Answer: Hello."]), protocol="text")

    async def marks():
        events = agent.astream_events("Hi.", version="v2")
        return [e["metadata"] async for e in events if e["event"] == "on_chat_model_start"]

    assert [each["emit-messages"] for each in asyncio.run(marks())] == [False]
