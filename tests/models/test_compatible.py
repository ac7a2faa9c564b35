import json

import pytest
from langchain_core.exceptions import ModelAPIError
from langchain_core.messages import HumanMessage

from reactgraph import create_agent
from reactgraph.models import load_model

from support.loopback import LoopbackServer, Response, json_response

USAGE = {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}


class ThinkingServer(LoopbackServer):
    key = "reasoning"

    @property
    def body(self):
        return json.loads(self.requests[-1].body)

    def respond(self, request):
        if request.method == "GET":
            return Response(status=404)
        if not self.body["stream"]:
            message = {"role": "assistant", "content": "4", self.key: " Two and two.\n"}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            return json_response({"choices": [choice], "usage": USAGE})
        deltas = [
            {"role": "assistant", self.key: " Two and"},
            {self.key: " two.\n"},
            {"content": "4", self.key: None},
        ]
        events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        events[-1]["choices"][0]["finish_reason"] = "stop"
        if self.body.get("stream_options", {}).get("include_usage"):
            events.append({"choices": [], "usage": USAGE})
        head = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        lines = "".join(f"data: {json.dumps(head | event)}\n\n" for event in events)
        return Response(lines + "data: [DONE]\n\n", content_type="text/event-stream")


@pytest.fixture
def server():
    with ThinkingServer() as server:
        yield server


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("options", [{}, {"response_format": {"type": "json_object"}}])
async def test_reasoning_is_kept_and_sent_back_unchanged(server, key, stream, options):
    server.key = key
    model = load_model("qwen3:8b", base_url=server.url)
    reply = model.invoke("2+2?", stream=stream, **options)
    assert reply.additional_kwargs[key] == " Two and two.\n"
    assert reply.usage_metadata["total_tokens"] == 5

    again = await model.ainvoke([HumanMessage("2+2?"), reply, HumanMessage("Sure?")], stream=stream)
    assert server.body["messages"][1] == {
        "role": "assistant",
        "content": "4",
        key: " Two and two.\n",
    }
    assert again.additional_kwargs[key] == " Two and two.\n"


@pytest.mark.parametrize(
    ("spec", "name"),
    [("qwen3:8b", "qwen3:8b"), ("openai:qwen3:8b", "qwen3:8b"), ("gpt-6-sol", "gpt-6-sol")],
)
def test_names_stay_whole_and_requests_stay_on_chat_completions(server, spec, name):
    model = load_model(spec, base_url=f"{server.url}/v1/chat/completions", thinking=True)
    model.bind_tools([{"name": "f", "parameters": {}}]).invoke("Hi", max_tokens=7)
    assert model._llm_type == "reactgraph-compatible"
    assert server.requests[0].path == "/v1/chat/completions"
    assert server.body["model"] == name
    assert server.body["max_tokens"] == 7
    assert server.body["reasoning_effort"] == "medium"


async def test_the_openai_account_is_not_shown_to_another_server(server, monkeypatch):
    for name in ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]:
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: private")
    model = load_model("m", base_url=server.url)
    model.invoke("Hi")
    await model.ainvoke("Hi")
    create_agent(model).invoke("Hi")
    assert ["private" in str(request.headers) for request in server.requests] == [False] * 4

    monkeypatch.setenv("REACTGRAPH_API_KEY", "for-this-server")
    load_model("m", base_url=server.url).invoke("Hi")
    assert server.requests[-1].headers["Authorization"] == "Bearer for-this-server"


def test_the_client_does_not_retry(server):
    server.queued.append(json_response({"error": {"message": "Busy"}}, 503))
    with pytest.raises(ModelAPIError):
        load_model("m", base_url=server.url).invoke("Hi")
    assert len(server.requests) == 1


def test_a_base_url_needs_its_scheme():
    with pytest.raises(ValueError, match="must start with http"):
        load_model("m", base_url="localhost:11434/v1")
