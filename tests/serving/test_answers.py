"""Only the answer is the answer, on every face and under every protocol."""

import asyncio
import json
import threading

import openai
import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from reactgraph import Budget, Reflexion, agent_as_tool, create_agent
from reactgraph.testing import ScriptedModel, call

from support.agents import add
from support.providers import PROTOCOLS, OpenAIServer, answer, use
from support.serving import events_in, run_input, said_in

QUESTION = [{"role": "user", "content": "5 + 7?"}]


def streamed(site, **options):
    client = site.openai()
    return list(
        client.chat.completions.create(model="m", messages=QUESTION, stream=True, **options)
    )


def pieces(chunks, field="content"):
    deltas = (choice.delta for chunk in chunks for choice in chunk.choices)
    return [text for delta in deltas if (text := getattr(delta, field, None))]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_thoughts_travel_apart_from_the_answer(serve, protocol):
    with OpenAIServer([use("add", "I will add.", a=5, b=7), answer("It is 12.")] * 3) as model:
        site = serve(create_agent(model.client(), [add], protocol=protocol))
        chunks = streamed(site, stream_options={"include_usage": True})
        whole = site.openai().chat.completions.create(model="m", messages=QUESTION)
        events = site.agent("5 + 7?")
    assert "".join(pieces(chunks)) == whole.choices[0].message.content == "It is 12."
    assert len(pieces(chunks)) > 1
    assert pieces(chunks, "reasoning_content") == [whole.choices[0].message.reasoning_content]
    assert chunks[-1].usage == whole.usage and whole.usage.prompt_tokens > 0
    assert chunks[-2].choices[0].finish_reason == "stop"
    assert said_in(events) == "It is 12."
    assert said_in(events, "REASONING_MESSAGE_CONTENT") == "I will add."
    assert json.loads(said_in(events, "TOOL_CALL_ARGS")) == {"a": 5, "b": 7}
    assert [e["content"] for e in events if e["type"] == "TOOL_CALL_RESULT"] == ["12"]


@pytest.mark.parametrize("thoughts", ["shown", "hidden"])
def test_a_failed_draft_and_its_critique_are_nobodys_message(serve, thoughts):
    script = ["Final Answer: A wrong draft.", "A harsh critique.", "Final Answer: It is 12."]
    agent = create_agent(
        ScriptedModel(script, repeat=True),
        protocol="text",
        reflexion=Reflexion(lambda attempt: "12" in attempt.answer),
    )
    site = serve(agent, thoughts=thoughts)
    chunks, events = streamed(site), site.agent("5 + 7?")
    assert "".join(pieces(chunks)) == said_in(events) == "It is 12."
    sent = f"{chunks} {events}"
    if thoughts == "hidden":
        sent += site.post("/thread?id=p", {"question": "5 + 7?"}).text
        sent += site.get("/thread", id="p").text
    assert "wrong" not in sent and "harsh" not in sent


async def test_hidden_thoughts_reach_no_face(serve, shop):
    site, told = serve(shop.agent(approve=[]), thoughts="hidden"), []

    async def note(progress, total, message):
        told.append(message)

    async with site.mcp() as client:
        result = await client.call_tool("ask", {"question": "refund 1"}, progress_callback=note)
    messages = [{"role": "user", "content": "refund 2"}]
    sent = [
        f"{result} {told}",
        site.post("/v1/chat/completions", {"messages": messages}).text,
        site.post("/agent", run_input("refund 3")).text,
        site.post("/thread?id=t", {"question": "refund 4"}).text,
        site.get("/thread", id="t").text,
    ]
    assert all("refunded" in each and "private" not in each for each in sent)


class Halting(ScriptedModel):
    """Writes its first words, and the rest only once `heard` is set."""

    heard: threading.Event

    async def _astream(self, messages, *args, **kwargs):
        first, rest = self.replies
        yield ChatGenerationChunk(message=AIMessageChunk(content=first))
        assert await asyncio.to_thread(self.heard.wait, 30)
        if isinstance(rest, Exception):
            raise rest
        yield ChatGenerationChunk(message=AIMessageChunk(content=rest))


@pytest.mark.parametrize(
    ("protocol", "tools", "script"),
    [
        ("text", [add], ["Final Answer: It is ", "12."]),
        ("json", [add], ['{"thought": "", "action": {"answer": "It is ', '12."}}']),
        ("native", [], ["It is ", "12."]),
    ],
)
def test_an_answer_arrives_while_it_is_written(serve, protocol, tools, script):
    model, text = Halting(script, heard=threading.Event()), ""
    client = serve(create_agent(model, tools, protocol=protocol)).openai()
    for chunk in client.chat.completions.create(model="m", messages=QUESTION, stream=True):
        if text := text + "".join(pieces([chunk])):
            model.heard.set()
    assert text == "It is 12."


def test_an_inner_agents_answer_is_a_result_and_not_the_answer(serve):
    inner = create_agent(ScriptedModel(["Final Answer: Twelve."]), protocol="text")
    model = ScriptedModel(["Action: helper\nAction Input: 5 + 7?", "Final Answer: It is 12."])
    helper = agent_as_tool(inner, name="helper", description="Adds.")
    events = serve(create_agent(model, [helper], protocol="text")).agent("5 + 7?")
    assert said_in(events) == "It is 12."
    assert [e["content"] for e in events if e["type"] == "TOOL_CALL_RESULT"] == ["Twelve."]


def test_words_that_were_sent_and_did_not_stand_are_withdrawn_in_words(serve):
    model = Halting(["It is ", "12."], heard=threading.Event())
    site = serve(create_agent(model, budget=Budget(timeout=1)))
    events = site.agent("5 + 7?")
    model.heard.set()
    answer = events[-1]["result"]["answer"]
    assert said_in(events) == f"It is\n\n[The reply above was withdrawn.]\n\n{answer}"


def test_a_stream_that_fails_ends_in_an_error(serve):
    model = Halting(["It is ", KeyError("broken")], heard=threading.Event())
    model.heard.set()
    site = serve(create_agent(model))
    with pytest.raises(openai.APIError):
        streamed(site)
    assert site.agent("5 + 7?")[-1]["type"] == "RUN_ERROR"
    assert events_in(site.post("/thread?id=p", {"question": "5 + 7?"}))[-1]["error"]


def test_a_failed_turn_is_an_error_that_the_client_does_not_retry(serve, shop):
    with OpenAIServer([use("add", a=5, b=7), lambda _: model.error(401, "Bad key.")]) as model:
        client = serve(create_agent(model.client(), [add])).openai()
        with pytest.raises(openai.InternalServerError, match="Bad key") as caught:
            client.chat.completions.create(model="m", messages=QUESTION)
    assert (caught.value.code, len(model.seen)) == ("model_error", 2)


def test_the_servers_own_errors_go_to_its_log_alone(serve, caplog):
    def budget(runtime):
        raise LookupError("no row in /srv/quotas")

    site = serve(create_agent(ScriptedModel(["Hi."]), budget=budget))
    response = site.post("/v1/chat/completions", {"messages": QUESTION})
    assert response.status_code == 500 and "quotas" not in response.text
    assert "quotas" in caplog.text


def test_a_stop_at_a_limit_is_told(serve):
    model = ScriptedModel([call("add", a=5, b=7), "Perhaps 12."])
    client = serve(create_agent(model, [add], budget=Budget(max_iterations=1))).openai()
    reply = client.chat.completions.create(model="m", messages=QUESTION)
    assert reply.choices[0].message.content == "Perhaps 12."
    assert reply.choices[0].finish_reason == "length"
    assert reply.reactgraph["stop_reason"] == "max_iterations"
