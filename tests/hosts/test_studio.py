"""The real `langgraph dev`, started once with no key, through langgraph-sdk."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk import get_sync_client

from support.providers import PROTOCOLS, OpenAIServer, answer, use
from support.web_services import Frankfurter

pytest.importorskip("langgraph_api", reason="needs the studio extra")
pytestmark = pytest.mark.timeout(300)

ROOT = Path(__file__).parents[2]
SILENT = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_API_KEY": "",
    "OTEL_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LANGGRAPH_STRICT_MSGPACK": "true",
}
SUM = [use("calculator", "I add.", expression="20 + 22"), lambda seen: answer(number_in(seen))]


def number_in(seen):
    return f"It is {re.findall(r'[0-9]+', seen.news)[-1]}."


def ask(text):
    return {"messages": [{"role": "user", "content": text}]}


def at(model, /, **settings):
    return {"model": "scripted", "base_url": model.base_url, **settings}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studio")


@pytest.fixture(scope="module")
def rates():
    with Frankfurter() as service:
        yield service


@pytest.fixture(scope="module")
def url(folder, rates):
    shutil.copy(ROOT / "langgraph.json", folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **SILENT, **rates.env}
    env["REACTGRAPH_DOCS"] = str(ROOT / "examples/campsite")
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--no-browser", "--no-reload"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not _answers(f"http://127.0.0.1:{port}/ok"):
            assert server.poll() is None, (folder / "log").read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(address):
    try:
        return httpx.get(address, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


@pytest.fixture
def client(url):
    with get_sync_client(url=url, api_key=None) as client:
        yield client


@pytest.fixture
def thread(client):
    return client.threads.create()["thread_id"]


def test_schemas_give_chat_mode_and_a_form_with_no_key_and_no_model(client, folder):
    ids = {each["graph_id"]: each["assistant_id"] for each in client.assistants.search()}
    assert set(ids) == {"agent", "reflexion"}
    for name, assistant in ids.items():
        schemas = client.assistants.get_schemas(assistant)
        assert list(schemas["input_schema"]["properties"]) == ["messages"]
        assert "HumanMessage" in json.dumps(schemas["input_schema"])
        assert {"messages", "answer", "steps"} <= set(schemas["output_schema"]["properties"])
        form = schemas["context_schema"]["properties"]
        assert {"model", "base_url", "protocol", "approve", "max_iterations"} <= set(form)
        assert form["system_prompt"]["langgraph_type"] == "prompt"
        assert "weather" in form["tools"]["items"]["enum"]
        nodes = {node["id"] for node in client.assistants.get_graph(assistant)["nodes"]}
        assert {node for field in form.values() for node in field["langgraph_nodes"]} <= nodes
        assert ("reflexion" in nodes) == ("rubric" in form) == (name == "reflexion")
    assert not (folder / ".cache").exists()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_streamed_run_shows_each_message_once_and_no_raw_step(client, thread, protocol):
    with OpenAIServer(SUM) as model:
        parts = list(
            client.runs.stream(
                thread,
                "agent",
                input=ask("20 + 22?"),
                context=at(model, protocol=protocol),
                stream_mode=["messages-tuple", "custom", "values"],
            )
        )
    assert [part.data for part in parts if part.event == "error"] == []
    assert [seen.protocol for seen in model.seen] == [protocol] * 2
    shown = {}
    for message, _ in (part.data for part in parts if part.event == "messages"):
        shown[message["id"]] = shown.get(message["id"], "") + message["content"]
    saved = [part.data for part in parts if part.event == "values"][-1]["messages"]
    assert shown == {message["id"]: message["content"] for message in saved[1:]}
    assert [*shown.values()][::2] == ["I add.", "It is 42."]
    events = [part.data for part in parts if part.event == "custom"]
    assert [event["name"] for event in events if event["type"] == "action"] == ["calculator"]


def test_a_second_turn_has_the_history_and_takes_changed_settings(client, thread):
    with OpenAIServer([*SUM, use("search_documents", query="Heron"), answer("Voilà")]) as model:
        client.runs.wait(thread, "agent", input=ask("20 + 22?"), context=at(model))
        changed = at(model, model="other", system_prompt="Speak French.", max_iterations=1)
        changed["tools"] = ["search_documents"]
        result = client.runs.wait(
            thread, "agent", input=ask("And the cabin?"), config={"configurable": changed}
        )
    first, _, third, closing = model.seen
    assert (first.body["model"], first.tool_names) == ("scripted", ["calculator", "wikipedia"])
    assert (third.body["model"], third.tool_names) == ("other", ["search_documents"])
    assert third.system.startswith("Speak French.")
    assert "It is 42." in third.text
    assert "cabins.md" in closing.news
    assert (result["answer"], result["stop_reason"]) == ("Voilà", "max_iterations")
    saved = client.threads.get_state(thread)["values"]["messages"]
    assert [(m["id"], m["content"], m.get("tool_calls")) for m in saved] == [
        (m["id"], m["content"], m.get("tool_calls")) for m in result["messages"]
    ]


def test_an_assistants_new_settings_reach_an_old_thread(client, thread):
    with OpenAIServer([answer("One"), answer("Two")]) as model:
        assistant = client.assistants.create("agent", context=at(model))["assistant_id"]
        client.runs.wait(thread, assistant, input=ask("Hi"))
        client.assistants.update(assistant, context=at(model, system_prompt="Be terse."))
        client.runs.wait(thread, assistant, input=ask("Again"))
    assert [seen.system.startswith("Be terse.") for seen in model.seen] == [False, True]


CONVERT = use("convert_currency", amount=8, from_currency="EUR", to_currency="USD")


@pytest.mark.parametrize(("decision", "said"), [("approve", "10.00 USD"), ("reject", "rejected")])
def test_an_approval_is_an_interrupt_and_the_settings_survive_it(
    client, thread, rates, decision, said
):
    rates.requests.clear()
    with OpenAIServer([CONVERT, lambda seen: answer(seen.news)]) as model:
        settings = at(model, tools=["convert_currency"], approve=["convert_currency"])
        client.runs.wait(thread, "agent", input=ask("8 euros?"), context=settings)
        [pause] = client.threads.get_state(thread)["interrupts"]
        assert pause["value"]["action_requests"][0]["name"] == "convert_currency"
        assert not rates.requests
        resume = {"resume": {"decisions": [{"type": decision}]}}
        result = client.runs.wait(thread, "agent", command=resume, context={"approve": []})
    assert said in result["answer"]
    assert len(rates.requests) == (decision == "approve")


def test_the_journal_keeps_a_fork_from_acting_again(client, thread, folder):
    chart = use("chart", kind="bar", title="Once", labels=["a"], values=[1])
    with OpenAIServer([chart, answer("Drawn"), answer("Drawn again")]) as model:
        settings = at(model, tools=["chart"])
        first = client.runs.wait(thread, "agent", input=ask("Draw"), context=settings)
        [before] = [s for s in client.threads.get_history(thread) if s["next"] == ["act"]]
        again = client.runs.wait(thread, "agent", checkpoint=before["checkpoint"])
    assert again["answer"] == "Drawn again"
    assert again["messages"][2]["content"] == first["messages"][2]["content"]
    assert len(list((folder / "charts").iterdir())) == 1


def test_a_cancelled_run_resumes_with_its_settings(client, thread):
    reached, released = threading.Event(), threading.Event()

    def hang(seen):
        reached.set()
        released.wait(60)

    with OpenAIServer([SUM[0], hang, SUM[1]]) as model:
        run = client.runs.create(thread, "agent", input=ask("20 + 22?"), context=at(model))
        assert reached.wait(60)
        client.runs.cancel(thread, run["run_id"], wait=True)
        released.set()
        assert client.runs.wait(thread, "agent")["answer"] == "It is 42."


def test_the_reflexion_graph_retries_after_its_judge(client, thread):
    script = [answer("41"), "Off by one.\nFAIL", "Add with care.", answer("42"), "PASS"]
    with OpenAIServer(script) as model:
        settings = at(model, rubric="The sum is exact.")
        result = client.runs.wait(thread, "reflexion", input=ask("20 + 22?"), context=settings)
    assert "The sum is exact." in model.seen[1].text
    assert [s["passed"] for s in result["steps"] if s["type"] == "verdict"] == [False, True]
    assert result["answer"] == "42"


def test_events_mode(client, thread):
    with OpenAIServer(SUM) as model:
        parts = client.runs.stream(
            thread, "agent", input=ask("20 + 22?"), context=at(model), stream_mode="events"
        )
        events = [part.data for part in parts if part.event == "events"]
    assert [event["name"] for event in events if event["event"] == "on_tool_end"] == ["calculator"]
    assert events[-1]["data"]["output"]["answer"] == "It is 42."


def test_the_default_model_is_fetched_only_by_a_run(client, thread, folder):
    pytest.importorskip("xllamacpp")
    assert "SmolLM3" not in (folder / "log").read_text()
    parts = client.runs.stream(thread, "agent", input=ask("Hi"))
    [error] = [part.data for part in parts if part.event == "error"]
    assert error["error"] == "HubError"  # the server is offline and has no weights
    assert "Cannot download HuggingFaceTB/SmolLM3" in (folder / "log").read_text()


def test_remote_graph(url, thread):
    with OpenAIServer(SUM) as model:
        config = {"configurable": {"thread_id": thread, **at(model)}}
        result = RemoteGraph("agent", url=url).invoke(ask("20 + 22?"), config)
    assert (result["answer"], result["usage"]["tool_calls"]) == ("It is 42.", 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": ["my_tools.py"]}, "'my_tools.py' is no built-in tool"),
        ({"model": "openai:gpt-5.4-mini"}, "set OPENAI_API_KEY"),
    ],
)
def test_wrong_settings_fail_the_run_and_the_thread_still_opens(client, thread, settings, message):
    parts = client.runs.stream(thread, "agent", input=ask("Hi"), context=settings)
    [error] = [part.data for part in parts if part.event == "error"]
    assert message in error["message"]
    assert client.threads.get_state(thread)["next"] == []
