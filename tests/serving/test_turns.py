"""Pauses, questions that are sent twice, the queue, and clients that leave."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from mcp.types import ElicitResult

from reactgraph.serving import create_app

from support.serving import TOKENS, events_in, resuming, run_input, said_in, wait_until


def pause_of(events):
    (pause,) = events[-1]["outcome"]["interrupts"]
    return pause


@pytest.mark.parametrize(
    ("entry", "refunds"),
    [
        ({"status": "resolved", "payload": {"approved": True}}, [7]),
        ({"status": "resolved", "payload": {"approved": True, "editedArgs": {"order": 8}}}, [8]),
        ({"status": "resolved", "payload": {"decisions": [{"type": "reject"}]}}, []),
        ({"status": "cancelled", "payload": True}, []),
    ],
)
def test_an_interrupt_is_answered_by_its_id_and_once(site, shop, entry, refunds):
    events = site.agent("refund 7", id="m")
    pause = pause_of(events)
    assert pause["message"] == "Run refund(order=7)?" and said_in(events) == ""
    assert events[0]["threadId"] == events[-1]["threadId"] == "t"
    made_up = site.post("/agent", run_input(resume=resuming("f" * 32, True)))
    vague = site.post("/agent", run_input(resume=resuming(pause["id"], "no")))
    assert (made_up.status_code, vague.status_code, shop.refunds) == (409, 400, [])
    again = run_input("refund 7", id="m", resume=[{"interruptId": pause["id"], **entry}])
    assert said_in(events_in(site.post("/agent", again))).startswith("Result")
    assert site.post("/agent", again).status_code == 409
    assert shop.refunds == refunds


def test_a_new_message_cancels_an_interrupt(site, shop):
    cancel = [{"interruptId": pause_of(site.agent("refund 7"))["id"], "status": "cancelled"}]
    assert said_in(site.agent("never mind", resume=cancel)).endswith("never mind")
    assert shop.refunds == []


def test_a_tools_question_takes_only_a_reply_that_fits(site):
    pause = pause_of(site.agent("count"))
    assert pause["responseSchema"] == {"type": "integer"}
    assert site.post("/agent", run_input(resume=resuming(pause["id"], "x"))).status_code == 400
    assert said_in(site.agent(resume=resuming(pause["id"], 2))) == "Result: 3"


def test_a_question_that_is_sent_again_runs_once(serve, shop):
    site, body = serve(shop.agent(approve=[])), run_input("refund 7")
    shop.model.delay = 0.05
    with ThreadPoolExecutor() as pool:
        statuses = {r.status_code for r in pool.map(site.post, ["/agent"] * 3, [body] * 3)}
    assert statuses <= {200, 409}
    assert said_in(events_in(site.post("/agent", body))) == "Result: refunded 7"
    site.agent("later")
    assert site.post("/agent", body).json()["error"]["code"] == "thread_moved_on"
    assert shop.refunds == [7]


def test_a_clients_history_opens_a_thread_and_is_not_added_twice(site, shop):
    texts = zip(["user", "assistant"] * 3, ["one", "Yes.", "two", "Sure.", "three"], strict=False)
    history = [{"id": text, "role": role, "content": text} for role, text in texts]
    site.agent(messages=history[:3])
    site.agent(messages=history)
    heard = [m.text.split("\n")[-1] for m in shop.model.requests[-1].messages if m.type != "system"]
    assert heard == ["one", "Yes.", "two", "one + two", "three"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/agent", run_input("nap")),
        ("/thread?id=t", {"question": "nap"}),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": "nap"}]}),
    ],
)
async def test_a_client_that_leaves_stops_its_run(site, shop, path, body):
    _, writer = await asyncio.open_connection(*site.url.removeprefix("http://").split(":"))
    data = json.dumps(body)
    head = f"Host: x\r\nAuthorization: Bearer {TOKENS['ann']}\r\nContent-Type: application/json"
    writer.write(f"POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {len(data)}\r\n\r\n".encode())
    writer.write(data.encode())
    wait_until(lambda: shop.naps == ["began"])
    writer.close()
    await writer.wait_closed()
    wait_until(lambda: shop.naps == ["began", "ended"])


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_call_that_is_cancelled_stops_its_run(site, shop, mode):
    async with site.mcp(mode=mode) as client:
        asking = asyncio.create_task(client.call_tool("ask", {"question": "nap"}))
        await asyncio.to_thread(wait_until, lambda: shop.naps == ["began"])
        asking.cancel()
        with suppress(asyncio.CancelledError):
            await asking
        await asyncio.to_thread(wait_until, lambda: shop.naps == ["began", "ended"])


def test_a_busy_thread_is_a_conflict(site, shop):
    shop.model.delay = 300
    with site.stream("/agent", run_input("one")):
        second = site.post("/agent", run_input("two"))
    assert (second.status_code, second.json()["error"]["code"]) == (409, "thread_busy")


def test_runs_take_turns_in_a_bounded_queue(serve, shop, monkeypatch):
    monkeypatch.setattr("reactgraph.serving.service.MOST_WAITING", 1)
    site = serve(shop.agent(), runs_at_once=1)
    with ThreadPoolExecutor() as pool:
        with site.stream("/agent", run_input("nap")):
            asked = [pool.submit(site.post, "/agent", run_input("hi", thread=t)) for t in "ab"]
            wait_until(lambda: any(each.done() for each in asked))
            assert len(shop.model.requests) <= 1
        assert sorted(each.result().status_code for each in asked) == [200, 429]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_mcp_asks_by_elicitation(site, shop, mode):
    asked, told = [], []

    async def decide(context, form):
        asked.append(form.message)
        content = {"reply": "2"} if form.requested_schema["properties"] else {}
        return ElicitResult(action="decline" if "8" in form.message else "accept", content=content)

    async def note(progress, total, message):
        told.append(message)

    async with site.mcp(mode=mode, elicitation_callback=decide) as client:
        first = await client.call_tool("ask", {"question": "refund 7"}, progress_callback=note)
        thread = {"thread": first.structured_content["thread"]}
        await client.call_tool("ask", {"question": "refund 8", **thread})
        counted = await client.call_tool("ask", {"question": "count", **thread})
        last = await client.call_tool("ask", {"question": "thanks", **thread})
        wrong = await client.call_tool("ask", {"query": "thanks"})
    assert asked[:2] == ["Run refund(order=7)?", "Run refund(order=8)?"] and shop.refunds == [7]
    assert told == ["A private thought.", "refund(order=7)"]
    assert [first.content[0].text, counted.content[0].text] == ["Result: refunded 7", "Result: 3"]
    assert last.structured_content["answer"] == "refund 7 + refund 8 + count + thanks"
    assert wrong.is_error and "question" in wrong.content[0].text


async def test_a_face_that_cannot_ask_says_so(site, shop):
    messages = [{"role": "user", "content": "refund 7"}]
    reply = site.openai().chat.completions.create(model="m", messages=messages)
    async with site.mcp() as client:
        result = await client.call_tool("ask", {"question": "refund 7"})
    for text in (reply.choices[0].message.content, result.content[0].text):
        assert text.startswith("refund(order=7) needs approval") and "did not run" in text
    assert shop.refunds == []


def test_a_list_of_threads_in_format_1_opens(serve, shop):
    store, fixture = InMemoryStore(), Path(__file__).parents[1] / "fixtures/served-threads-v1.json"
    for item in json.loads(fixture.read_text()):
        store.put(tuple(item["namespace"]), item["key"], item["value"])
    site = serve(shop.agent(checkpointer=InMemorySaver(), store=store))
    site.agent("Newer")
    assert site.get("/threads").json()["threads"] == [
        {"id": "t", "title": "Newer"},
        {"id": "trip/1", "title": "Where to?"},
    ]


def test_threads_that_last_need_a_store_for_their_list(shop):
    with pytest.raises(ValueError, match="store"):
        create_app(shop.agent(checkpointer=InMemorySaver()), TOKENS)
