"""Closed by default."""

import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from mcp.types import ElicitResult

from reactgraph import Lessons, Reflexion, create_agent
from reactgraph.serving import create_app
from reactgraph.testing import ScriptedModel, call
from reactgraph.tools import Files

from support.serving import TOKENS, bearer, resuming, run_input, said_in

CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello."}]}
POSTS = {CHAT: HELLO, "/agent": run_input("Hi."), "/thread?id=t": {"question": "Hi."}, "/mcp": {}}
GETS = ("/", "/threads", "/thread", "/file", "/v1/models", "/mcp", "/docs")


def test_every_face_wants_a_token(site, shop):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
        assert {site.post(*each, None, headers).status_code for each in POSTS.items()} == {401}
        assert {site.http.get(site.url + p, headers=headers).status_code for p in GETS} == {401}
    in_a_link = [site.get(path, None, token=TOKENS["ann"]).status_code for path in GETS[:2]]
    assert (in_a_link, shop.model.requests) == ([200, 401], [])


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_site_is_refused_even_with_a_token(site, headers):
    assert {site.post(*each, "ann", headers).status_code for each in POSTS.items()} == {403}
    assert site.post(CHAT, HELLO, "ann", {"Origin": site.url}).status_code == 200


async def test_another_persons_thread_and_pause_are_refused(site, shop):
    pause = site.agent("refund 7")[-1]["outcome"]["interrupts"][0]["id"]
    for thread in ("t", "ann/t", "../ann/t"):
        refusals = [
            site.get("/thread", "bo", id=thread),
            site.post(f"/thread?id={thread}", {}, "bo"),
            site.post(f"/thread?id={thread}", {"replies": {pause: [{"type": "approve"}]}}, "bo"),
            site.post("/agent", run_input(thread=thread), "bo"),
            site.post("/agent", run_input(thread=thread, resume=resuming(pause, True)), "bo"),
        ]
        assert [each.status_code for each in refusals] == [404, 404, 409, 404, 409]
    approval = {"input_responses": {f"{pause}/0": ElicitResult(action="accept")}}
    async with site.mcp("bo") as client:
        read = await client.call_tool("ask", {"question": "What was said?", "thread": "t"})
        approved = await client.call_tool("ask", {"question": "x"}, request_state="t", **approval)
    assert read.is_error and approved.is_error and shop.refunds == []
    assert site.get("/threads", "bo").json() == {"user": "bo", "threads": []}
    assert said_in(site.agent("mine", "bo")) == "mine"  # the same id, and a thread of bo's own
    assert said_in(site.agent(resume=resuming(pause, True))) == "Result: refunded 7"


def test_an_mcp_session_is_its_openers(site):
    def send(user, method, headers=(), **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        accept = {"Accept": "application/json, text/event-stream"}
        return site.post("/mcp", body, user, accept | dict(headers))

    about = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    opened = send("ann", "initialize", protocolVersion="2025-11-25", **about)
    session = {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
    assert [send(user, "ping", session).status_code for user in ("ann", "bo")] == [200, 404]


def test_a_file_goes_only_to_the_thread_that_wrote_it(serve, tmp_path):
    write = call("files", action="write", path="report.md", content="<b>Figures</b>")
    site = serve(create_agent(ScriptedModel([write, "Done."]), [Files(tmp_path)]))
    site.agent("Write it up.")
    made = re.search(r'data-do="download" value="(.*?)"', site.get("/thread", id="t").text)[1]
    own = site.get("/file", thread="t", call=made)
    assert own.text == "<b>Figures</b>" and own.headers["content-disposition"].startswith("attach")
    assert site.get("/file", "bo", thread="t", call=made).status_code == 404
    assert site.get("/file", thread="t", call="report.md").status_code == 404
    (tmp_path / "report.md").write_text("Somebody else's.")
    assert site.get("/file", thread="t", call=made).status_code == 410


def test_lessons_are_each_persons_own_whatever_the_request_says(serve):
    model, store = ScriptedModel(["11", "Add with care.", "12"]), InMemoryStore()
    check = Reflexion(lambda attempt: attempt.answer == "12")
    site = serve(create_agent(model, reflexion=check, checkpointer=InMemorySaver(), store=store))
    site.post(CHAT, {**HELLO, "user": "bo"})
    assert [len(Lessons(store, user).list()) for user in ("ann", "bo")] == [1, 0]


@pytest.mark.parametrize("path", POSTS)
def test_a_request_has_a_size_limit(site, path):
    headers = {**bearer("ann"), "Content-Type": "application/json"}
    for body in (b" " * 10_000_001, iter([b" " * 5_000_001] * 2)):
        assert site.http.post(site.url + path, content=body, headers=headers).status_code == 413


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"messages": []}, "messages"),
        ({"n": 2}, "body.n"),
        ({"tools": [{"type": "function"}]}, "tools"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"messages": [{"role": "assistant", "content": "Hi."}]}, "last message"),
        ({"messages": [{"role": "user", "content": " "}]}, "empty"),
        ({"messages": [{"role": "tool", "content": "1"}, *HELLO["messages"]]}, "role"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": "a"}]}]},
            "data: URLs",
        ),
    ],
)
def test_what_cannot_be_honoured_is_refused_in_openais_form(site, change, cause):
    response = site.post(CHAT, HELLO | change)
    assert response.status_code == 400 and cause in response.json()["error"]["message"]


@pytest.mark.parametrize("tokens", [{}, {"ann": ""}, {"ann": "same", "bo": "same"}, {"": "token"}])
def test_tokens_that_tell_nobody_apart_are_refused(shop, tokens):
    with pytest.raises(ValueError, match="token"):
        create_app(shop.agent(), tokens)
