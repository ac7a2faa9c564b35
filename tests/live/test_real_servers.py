"""The protocol with real servers. The model is too small for its answers to be checked."""

import io
import json
import socket

import httpx
import jsonschema
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from reactgraph import Budget, ProviderError, create_agent
from reactgraph.cli.app import run
from reactgraph.graphs.protocols.small.schema import step_format
from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.models import load_model
from reactgraph.models.adopt import adopt, what_is_known
from reactgraph.models.servers import smollm3

from support.agents import add, ainvoke, both_ways, invoke, observations, steps
from support.providers import astream

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]


class Calls(BaseCallbackHandler):
    """Each prompt that was answered, with its reply."""

    def __init__(self):
        self.answered, self.formats = [], []

    def on_chat_model_start(self, serialized, messages, *, invocation_params, **_):
        self.formats.append(invocation_params.get("response_format"))
        self._prompt = messages[0]

    def on_llm_end(self, response, **_):
        self.answered.append((self._prompt, response.generations[0][0].message))


def brief(model, tokens=12):
    name = "num_predict" if hasattr(model, "num_predict") else "max_tokens"
    return model.model_copy(update={name: tokens})


def test_a_small_model_writes_its_steps_under_the_schema(usual, way):
    model, calls = adopt(usual.model(way)), Calls()
    assert what_is_known(model).endswith("says that the model has 135M parameters and takes tools")
    agent = create_agent(model, [add], budget=Budget(max_iterations=2))
    assert agent.describe()["protocol"] == "small"
    result = agent.invoke("What is 2 + 3?", {"callbacks": [calls]})
    step = json.loads(calls.answered[0][1].text)
    jsonschema.validate(step, calls.formats[0]["json_schema"]["schema"])
    assert step and not steps(result, "notice")


def test_the_two_forms_of_a_first_reading_make_a_grammar(usual, way):
    search = ToolSpec("search", "", {"properties": {"query": {"enum": ["owls"]}}})
    form = step_format(
        {"known": {"enum": ["Little."]}}, [search], {"enum": ["No"]}, [search], ["A"]
    )
    reply = adopt(usual.model(way)).bind(response_format=form).invoke("Who keeps the owls?")
    jsonschema.validate(json.loads(reply.text), form["json_schema"]["schema"])


def test_a_native_call_is_run(usual, way):
    shown = []  # which the model only has to imitate
    for a in (1, 4, 7):
        call = {"name": "add", "args": {"a": a, "b": 2}, "id": f"call{a}"}
        shown += [HumanMessage(f"Add {a} and 2."), AIMessage("", tool_calls=[call])]
        shown += [ToolMessage(str(a + 2), tool_call_id=call["id"]), AIMessage("Done.")]
    model, budget = brief(usual.model(way), 60), Budget(max_iterations=2)
    agent = create_agent(model, [add], protocol="native", budget=budget)
    result = agent.invoke({"messages": [*shown, HumanMessage("Add 5 and 2.")]})
    assert observations(result)[0] == str(sum(steps(result, "action")[0]["args"].values()))


def test_an_answer_streams_and_its_usage_is_the_servers_own(usual, way):
    result = astream(create_agent(brief(usual.model(way))), "Tell me about the sea.")
    pieces = [each["text"] for each in result["events"] if each["type"] == "answer_delta"]
    assert len(pieces) > 3 and result["answer"].startswith("".join(pieces[:3]))
    call = steps(result, "model_call")[0]
    assert call["input_tokens"] > 20 and 3 < call["output_tokens"] <= 12 and "estimated" not in call


@both_ways
def test_the_server_is_free_again_after_the_deadline(usual, way, run):
    line = {"const": "and on and on and on it goes " * 4}
    lines = {"type": "array", "items": line, "minItems": 100}
    schema = {"type": "object", "properties": {"lines": lines}, "required": ["lines"]}
    endless = {"type": "json_schema", "json_schema": {"name": "endless", "schema": schema}}
    model = brief(usual.model(way), 3500).bind(response_format=endless)
    assert run(create_agent(model, budget=Budget(timeout=2)), "Go.")["stop_reason"] == "timeout"
    # It has one slot, which that reply would hold for minutes.
    after = create_agent(brief(usual.model(way), 2), budget=Budget(timeout=15))
    assert after.invoke("Hi")["stop_reason"] != "timeout"


@pytest.mark.parametrize("way", ["ollama by url", "llama.cpp", "ollama"])  # the last one widens it
def test_a_thread_of_three_windows_keeps_its_system_prompt_and_its_question(narrow, way):
    rule, question = "Always answer in rhyme.", "Which cabin did I book?"
    said = "The tide was high at the old harbour on the day that we came to the coast. " * 2

    def tokens(text):
        counted = httpx.post(f"{narrow.llama_cpp}/tokenize", json={"content": text})
        return len(counted.json()["tokens"])

    count = 3 * narrow.window // tokens(said * 2) + 1
    turns = [kind(said) for _ in range(count) for kind in (HumanMessage, AIMessage)]
    # The examples of the small steps would not fit so narrow a window.
    agent = create_agent(brief(narrow.model(way)), system_prompt=rule, protocol="text")
    calls = Calls()
    result = agent.invoke({"messages": [*turns, HumanMessage(question)]}, {"callbacks": [calls]})
    for prompt, reply in calls.answered:
        whole = tokens("\n".join(each.text for each in prompt))
        assert reply.usage_metadata["input_tokens"] >= whole
    prompt = next(prompt for prompt, _ in calls.answered if question in prompt[-1].text)
    assert rule in prompt[0].text
    assert len(prompt) == len(turns) + 2 or steps(result, "summary") or steps(result, "notice")


@pytest.mark.parametrize("run", [invoke, ainvoke])
def test_a_question_that_cannot_fit_is_refused_and_not_cut(usual, way, run):
    with pytest.raises(ProviderError) as raised:
        run(create_agent(usual.model(way)), "1 2 3 4 5 6 7 8 9 " * 500)  # twice our estimate
    assert raised.value.kind == "overflow"


@pytest.mark.parametrize("way", ["ollama", "ollama by url"])
def test_a_model_that_is_not_pulled(usual, way):
    with pytest.raises(ProviderError, match=f"{usual.ollama}.*`ollama pull absent`.*tools:latest"):
        create_agent(usual.model(way, "absent")).invoke("Hi")


def test_a_model_without_tool_support(narrow, way):
    model = narrow.model(way, "plain")
    assert what_is_known(adopt(model)).endswith("takes no tools")
    assert create_agent(model, [add]).describe()["protocol"] != "native"
    with pytest.raises(ProviderError, match=r'protocol="text".*plain.* does not support tools'):
        create_agent(model, [add], protocol="native").invoke("Hi")


def test_a_server_that_is_not_running(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OLLAMA_HOST", address := f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert run(["ask", "Hi", "--model", "ollama:tools", "--tools", "none"]) == 1
        with pytest.raises(ConnectionError, match=f"No server answers at {address}"):
            smollm3.add_to_ollama("ours")
    said = capsys.readouterr().err.splitlines()[-1]
    assert said.startswith(f"Error: No server answers at {address}. Start Ollama with `ollama")


def test_our_weights_can_be_added_to_ollama(narrow, weights, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", narrow.ollama)
    model = load_model(smollm3.add_to_ollama("ours", file=weights, threads=1))
    assert what_is_known(adopt(model)).endswith("takes tools")
    assert create_agent(brief(model)).invoke("Hi")["answer"]
