"""The promises that hold for each provider's real client."""

import json
import socket
import threading
import time

import pytest
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, ProviderError, create_agent
from reactgraph.graphs.engine.model import call
from reactgraph.graphs.providers import listener
from reactgraph.models.adopt import adopt
from reactgraph.testing import ScriptedModel
from reactgraph.testing import call as calling
from reactgraph.trace.recording import Recorder, Recording

from support.agents import THREAD, add, ainvoke, both_ways, observations, steps
from support.dialects import (
    READ,
    Anthropic,
    Bedrock,
    DeepSeek,
    Gemini,
    Groq,
    Mistral,
    Ollama,
    OpenAI,
    Responses,
    Said,
    Vllm,
    each_dialect,
)
from support.loopback import Response, json_response
from support.providers import astream, stream

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
ADDING = Said(call=("add", {"a": 1, "b": 2}))


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr(call, "backoff", lambda failures: 0)


def screenshot() -> list:
    """Show the screen."""
    image = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
    return [{"type": "text", "text": "The screen"}, image]


@each_dialect()
@pytest.mark.parametrize("run", [stream, astream])
def test_nothing_is_used_from_a_stream_that_breaks_off(dialect, run):
    broken = Said(call=("add", {"a": 5, "b": 5}), breaks=True), Said("It is 1", breaks=True)
    with dialect(broken[0], ADDING, broken[1], "It is 3.") as server:
        result = run(create_agent(server.client(), [add]), "1 + 2?")
    assert (observations(result), result["answer"]) == (["3"], "It is 3.")
    assert result["usage"]["model_calls"] == 4


@each_dialect()
@both_ways
def test_passing_failures_and_odd_replies_are_retried(dialect, run):
    dropped = Response('{"id": ', headers={"Content-Length": "500"})
    odd = [Response("<html>Sign in</html>"), Response(""), json_response({})]
    failed = json_response({"error": {"message": "The upstream model failed."}})
    replies = [dialect.error(429), dropped, dialect.error(503), ADDING, *odd, ADDING, failed, "3"]
    with dialect(*replies) as server:
        result = run(create_agent(server.client(), [add]), "1 + 2?")
    assert (result["answer"], steps(result, "format_error")) == ("3", [])


@each_dialect(but=[Ollama])
@pytest.mark.parametrize(("settings", "requests"), [({}, 4), ({"max_retries": 5}, 6)])
def test_one_layer_retries_as_often_as_the_model_says(dialect, settings, requests):
    with dialect(dialect.error(503)) as server, pytest.raises(ProviderError) as raised:
        create_agent(server.client(**settings)).invoke("Hi")
    assert (raised.value.kind, len(server.bodies)) == ("unavailable", requests)


@each_dialect(but=[Ollama, Vllm])
def test_no_retries_means_none(dialect):
    with dialect(dialect.error(503)) as server, pytest.raises(ProviderError):
        create_agent(server.client(max_retries=0)).invoke("Hi")
    assert len(server.bodies) == 1


def test_a_model_by_name_is_retried_though_its_client_does_not(monkeypatch):
    with OpenAI(OpenAI.error(503), "Hello.") as server:
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert create_agent("openai:gpt-4o-mini").invoke("Hi")["answer"] == "Hello."


@each_dialect()
def test_a_failure_that_will_not_pass_is_named_and_not_retried(dialect):
    kinds = {400: "rejected", 401: "bad_key", 404: "rejected", 413: "overflow"}
    with dialect(*map(dialect.error, kinds)) as server:
        agent = create_agent(server.client())
        for kind in kinds.values():
            with pytest.raises(ProviderError) as raised:
                agent.invoke("Hi")
            assert raised.value.kind == kind
    assert len(server.bodies) == len(kinds)


@each_dialect()
def test_the_wait_that_a_provider_names_is_read(dialect):
    busy = dialect.error(429)
    busy.headers["retry-after"] = "7200"
    with dialect(busy) as server, pytest.raises(ProviderError, match="7200 s"):
        create_agent(server.client()).invoke("Hi")


@each_dialect()
def test_a_reply_is_capped_to_the_budget_and_a_cut_one_says_so(dialect):
    with dialect(Said("It is", ending=dialect.cut)) as server:
        budget = Budget(max_total_tokens=3000)
        result = create_agent(server.client(), budget=budget).invoke("Hi")
    assert 2800 < server.limit() < 3000
    assert result["answer"].startswith("It is\n") and "cut off" in result["answer"]


def test_a_lower_limit_of_the_users_stands():
    with OpenAI("Hello.") as server:
        budget = Budget(max_total_tokens=3000)
        create_agent(server.client().bind(max_tokens=50), [add], budget=budget).invoke("Hi")
    assert server.limit() == 50


@each_dialect()
@pytest.mark.parametrize("limit", ["timeout", "model_timeout"])
def test_sync_code_hangs_up_on_a_silent_provider(dialect, limit):
    server = dialect("Hello.")
    with server:
        model = adopt(server.client())
        create_agent(model).invoke("Hi")  # so that no import counts against the limit
    with socket.create_server(("127.0.0.1", server.port)) as silent:
        agent = create_agent(model, budget=Budget(**{limit: 0.5}))
        if limit == "timeout":
            assert agent.invoke("Hi")["stop_reason"] == "timeout"
        else:
            with pytest.raises(ProviderError, match="model_timeout"):
                agent.invoke("Hi")
        silent.settimeout(10)
        with silent.accept()[0] as line:
            line.settimeout(10)
            assert b"".join(iter(lambda: line.recv(65536), b"")).startswith(b"POST")


def endless(piece, pause, closed):
    def body():
        try:
            for _ in range(10_000):  # so that a failing test ends
                yield piece
                time.sleep(pause)
        finally:
            closed.set()

    return lambda _: Response(body(), content_type="application/json")


def test_a_deadline_hangs_up_on_a_body_that_drips_in():
    closed = threading.Event()
    with DeepSeek(endless(b"\n", 0.02, closed)) as server:
        result = create_agent(server.client(), budget=Budget(timeout=2)).invoke("Hi")
        assert (result["stop_reason"], closed.wait(10)) == ("timeout", True)


@both_ways
def test_a_body_that_never_ends_is_cut_off(run, monkeypatch):
    monkeypatch.setattr(listener, "_MOST_BYTES", 100_000)
    with OpenAI(endless(b" " * 10_000, 0, threading.Event()), "Hello.") as server:
        result = run(create_agent(server.client()), "Hi")
    assert "cut off" in steps(result, "format_error")[0]["text"]


@both_ways
def test_a_stream_that_never_ends_is_cut_off(run):
    line = json.dumps({"message": {"role": "assistant", "content": "la " * 1000}, "done": False})
    with Ollama(endless(f"{line}\n".encode(), 0, threading.Event())) as server:
        agent = create_agent(server.client(), budget=Budget(max_total_tokens=5000))
        assert "cut off" in run(agent, "Sing.")["answer"]


def test_a_client_is_unchanged_outside_the_agent():
    with Bedrock("Hello.", Bedrock.error(503), "Again.") as server:
        create_agent(model := server.client()).invoke("Hi")
        assert model.invoke("Hi").text == "Again."  # by botocore's own retry


@each_dialect(but=[Ollama, Vllm])
def test_cached_tokens_are_counted_and_cost_less(dialect):
    with dialect("Hello.", Said("Hello.", cached=800)) as server:
        agent = create_agent(server.client(*["openai/gpt-oss-120b"] * (dialect is Groq)))
        plain, cached = (agent.invoke("Hi")["usage"] for _ in range(2))
    assert (cached["input_tokens"], cached["cached_tokens"]) == (READ, 800)
    assert 0 < cached["cost"] <= plain["cost"]
    assert cached["cost"] < plain["cost"] or dialect is Mistral  # which lists no such rate


@each_dialect(but=[DeepSeek])
@pytest.mark.parametrize("protocol", ["native", "text"])
def test_an_image_from_a_tool_reaches_the_model(dialect, protocol):
    first = Said(call=("screenshot", {})), "Action: screenshot\nAction Input: {}"
    with dialect(first[protocol == "text"], "Final Answer: Green.") as server:
        create_agent(server.client(), [screenshot], protocol=protocol).invoke("Colour?")
    sent = server.bodies[1]
    assert json.dumps(sent).count(PIXEL) == 1
    assert "The screen" in json.dumps(sent)
    if dialect in (OpenAI, Mistral, Groq, Ollama, Vllm):
        assert sent["messages"][-1]["role"] == "user"
        assert PIXEL in json.dumps(sent["messages"][-1])


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_model_without_vision_is_told_of_the_image(protocol):
    model = ScriptedModel([calling("screenshot"), "Final Answer: Unknown."])
    model.profile = {"image_inputs": False}
    create_agent(model, [screenshot], protocol=protocol).invoke("Colour?")
    told = model.requests[1].messages[-1].content
    assert "The screen\n" in told and "cannot see images" in told


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_refuses_images_gets_the_note(status):
    def reply(body):
        is_image = PIXEL in json.dumps(body)
        return Vllm.error(status, "image input is not supported") if is_image else "Unknown."

    with Vllm(Said(call=("screenshot", {})), reply) as server:
        result = create_agent(server.client(), [screenshot]).invoke("Colour?")
    assert "cannot see images" in server.bodies[-1]["messages"][-1]["content"]
    assert "refused" in steps(result, "notice")[0]["text"]


@pytest.mark.parametrize("dialect", [OpenAI, Responses, Anthropic, DeepSeek, Mistral, Ollama])
def test_a_run_whose_prompt_was_adapted_replays(dialect, tmp_path):
    question = [HumanMessage("Hi"), SystemMessage("Be brief."), HumanMessage("Colour?")]
    with dialect(Said(call=("screenshot", {})), "Green.") as server:
        recorder = Recorder(model := server.client(), [screenshot])
        create_agent(model, [screenshot]).invoke({"messages": question}, {"callbacks": [recorder]})
    recorder.save(tmp_path / "run.json")
    recording = Recording.load(tmp_path / "run.json")
    replayed = create_agent(recording.model(), [screenshot]).invoke({"messages": question})
    assert replayed["answer"] == "Green."


@pytest.mark.parametrize("dialect", [Anthropic, Mistral, Vllm])
def test_a_later_system_message_joins_the_first(dialect):
    with dialect("Hello.") as server:
        agent = create_agent(server.client(), checkpointer=InMemorySaver())
        agent.invoke("Hi", THREAD)
        agent.invoke({"messages": [SystemMessage("Speak French."), HumanMessage("Hi")]}, THREAD)
    sent = server.bodies[-1]
    assert "Speak French." in json.dumps(sent.get("system") or sent["messages"][0])


@pytest.mark.parametrize("other", [Ollama, Mistral, Gemini, Responses])
def test_a_fallback_at_another_provider_gets_arguments_of_its_own(other):
    with Anthropic(Anthropic.error(503)) as first, other("Hello.") as second:
        model = first.client().with_fallbacks([second.client()])
        result = ainvoke(create_agent(model, [add], budget=Budget(max_total_tokens=3000)), "Hi")
    assert result["answer"] == "Hello."
    assert first.limit() == second.limit() < 3000
    assert "cache_control" in first.bodies[0]
    assert "cache_control" not in json.dumps(second.bodies)


@each_dialect(but=[Anthropic])
def test_a_thread_moves_to_another_provider(dialect):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "claudes-own"}
    reply = json_response(Anthropic.holding(thinking, {"type": "text", "text": "Room 12."}))
    saver = InMemorySaver()
    with Anthropic(reply) as first, dialect("Hello.") as second:
        for server in (first, second):
            create_agent(server.client(), checkpointer=saver).invoke("Hi", THREAD)
    sent = json.dumps(second.bodies)
    assert "Room 12." in sent and "claudes-own" not in sent
