"""examples/service.py, over HTTP on loopback."""

import asyncio
import json
import runpy
import socket
import threading
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
import uvicorn
from langchain_core.messages import AIMessage

from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call

SERVICE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "service.py"))
USED = {"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000}


def reply(request):
    last = request.messages[-1]
    if last.type == "human" and "Refund" in last.text:
        return call("refund", order=7).model_copy(update={"usage_metadata": USED})
    heard = [each.text.split()[-1] for each in request.messages if each.type == "human"]
    return AIMessage(last.text if last.type == "tool" else " ".join(heard), usage_metadata=USED)


@pytest.fixture
def post(monkeypatch):
    monkeypatch.setenv("SHOP_TOKENS", json.dumps({"token-a": "a", "token-b": "b"}))
    app = SERVICE["create_app"](ScriptedModel(reply), quota=5000)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/agent"

        def post(user, text=None, thread="t", **props):
            messages = [{"id": uuid4().hex, "role": "user", "content": text}] if text else []
            ids = {"threadId": thread, "runId": uuid4().hex, "forwardedProps": props}
            body = {**ids, "messages": messages, "state": {}, "tools": [], "context": []}
            headers = {"Authorization": f"Bearer token-{user}"}
            response = httpx.post(url, json=body, headers=headers, timeout=60).raise_for_status()
            lines = response.text.splitlines()
            return [json.loads(line[5:]) for line in lines if line.startswith("data:")]

        yield post
        server.should_exit = True
        thread.join()


def said(events):
    return [e for e in events if e["type"] == "MESSAGES_SNAPSHOT"][-1]["messages"][-1]["content"]


def test_each_user_has_their_own_threads(post):
    post("a", "one")
    assert (said(post("a", "two")), said(post("b", "three"))) == ("one two", "three")
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        post("nobody", "Hello.")


def test_a_later_request_approves_a_call_that_knows_its_caller(post):
    events = post("a", "Refund order 7.")
    [start] = [event for event in events if event["type"] == "TOOL_CALL_START"]
    assert start["toolCallName"] == "refund" and start["toolCallId"]
    assert "action_requests" in json.dumps(events) and "refunded" not in json.dumps(events)
    assert "STATE_SNAPSHOT" not in {event["type"] for event in events}
    assert said(post("a", command={"resume": True})) == "Order 7 was refunded to a."


def test_a_quota_covers_all_of_a_users_threads_and_nobody_elses(post):
    assert [said(post("a", "hello", thread=name)) for name in "vwxyz"] == ["hello"] * 5
    assert "token budget" in said(post("a", "hello"))
    assert said(post("b", "hello")) == "hello"


def test_a_raw_reply_is_marked_so_that_the_adapter_does_not_show_it():
    agent = create_agent(ScriptedModel(["Final Answer: Hello."]), protocol="text")

    async def marks():
        events = agent.astream_events("Hi.", version="v2")
        return [e["metadata"] async for e in events if e["event"] == "on_chat_model_start"]

    assert [each["emit-messages"] for each in asyncio.run(marks())] == [False]
