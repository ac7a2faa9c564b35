"""What a self-hosted server says decides the protocol and the window. Nothing is cut unnoticed."""

import json
import socket

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from reactgraph import Budget, ProviderError, create_agent
from reactgraph.graphs.providers import faults
from reactgraph.models import load_model
from reactgraph.models.adopt import adopt, what_is_known

from support.agents import add, ainvoke, both_ways, steps
from support.providers import Reply, Seen, stream
from support.self_hosted import LlamaCpp, LmStudio, Ollama, OllamaByUrl, SelfHosted, Vllm, count

SIZED = [Ollama, OllamaByUrl, LlamaCpp, LmStudio]
STEP = json.dumps({"thought": "Easy.", "action": {"answer": "Five."}})
RULE, QUESTION = "Always answer in rhyme.", "Which cabin did I book?"


def thread(words, word="tide "):
    turns = [(HumanMessage(word * 100), AIMessage("so " * 100)) for _ in range(words // 200)]
    return {"messages": [*(each for turn in turns for each in turn), HumanMessage(QUESTION)]}


def schema_of(seen):
    return seen.schema or seen.body.get("format")


def first_request(server, model, **settings):
    create_agent(model, [add], budget=Budget(max_iterations=1), **settings).invoke("2 + 3?")
    return server.seen[0]


@pytest.mark.parametrize("kind", SIZED)
@pytest.mark.parametrize("client", ["client", "own_client"])
def test_a_small_model_gets_the_small_steps_and_is_greedy(kind, client):
    with kind(lambda seen: STEP, size=3e9) as server:
        model = getattr(server, client)()
        chosen = first_request(server, model)
        server.seen.clear()
        named = first_request(server, model, protocol="small")
    assert schema_of(chosen) and schema_of(chosen) == schema_of(named)
    assert chosen.body.get("options", chosen.body)["temperature"] == 0
    assert (model.temperature, model.profile) == (None, None)  # the user's own is not changed


@pytest.mark.parametrize("kind", SIZED)
@pytest.mark.parametrize(("tools", "protocol"), [(True, "native"), (False, "text")])
def test_a_large_model_is_offered_tools_only_if_it_takes_them(kind, tools, protocol):
    with kind(lambda seen: "Final Answer: 5", tools=tools) as server:
        assert first_request(server, server.client()).protocol == protocol
    assert "temperature" not in json.dumps(server.seen[0].body)


def test_the_server_outranks_what_langchain_knows_of_the_name_but_not_the_user():
    with LlamaCpp([], size=1.7e9, holds=2048) as server:
        named = adopt(server.own_client("gpt-4o-mini"))
        own = adopt(server.own_client(temperature=0.3, profile={"max_input_tokens": 1000}))
    assert (named.profile["max_input_tokens"], named.profile["small_model"]) == (2048, True)
    assert (own.profile["max_input_tokens"], own.temperature) == (1000, 0.3)
    said = "llama.cpp says that the model has 1.7B parameters and takes tools"
    assert what_is_known(named) == said


def test_a_server_given_in_openais_own_variable_is_asked_too(monkeypatch):
    with LlamaCpp([], holds=2048) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        assert adopt(load_model("openai:m")).profile["max_input_tokens"] == 2048


def test_a_server_is_asked_once_and_not_before_an_agent_needs_it(monkeypatch):
    with Ollama(lambda seen: "Hello.") as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        model = load_model("ollama:m")
        assert server.requests == []
        agent = create_agent(adopt(model))
        agent.invoke("Hi"), agent.invoke("Hi")
    assert [each.path[5:] for each in server.requests] == ["ps", "show", "chat", "chat"]


@pytest.mark.parametrize("listing", [{"data": "soon"}, {"data": [{}]}, ["m"], None])
def test_a_strange_list_of_models_is_no_obstacle(listing):
    with SelfHosted(["Hello."]) as server:
        server.routes = lambda: {"/v1/models": listing}
        assert create_agent(server.client()).invoke("Hi")["answer"] == "Hello."


def test_llama_cpp_is_not_sent_tools_that_it_would_drop():
    with LlamaCpp(["5"], tools=False) as server, pytest.raises(ProviderError, match="m does not"):
        first_request(server, server.client(), protocol="native")
    assert server.seen == []


@pytest.mark.parametrize(
    ("kind", "key", "off"),
    [
        (Ollama, "think", False),
        (OllamaByUrl, "reasoning_effort", "none"),
        (LlamaCpp, "chat_template_kwargs", {"enable_thinking": False}),
    ],
)
def test_a_small_model_thinks_only_when_asked_to(kind, key, off):
    asked = {"reasoning": True} if kind is Ollama else {"thinking": True}
    for size, settings, is_off in [(2e9, {}, True), (2e9, asked, False), (8e9, {}, False)]:
        with kind(lambda seen: "Hello.", size=size, thinks=True) as server:
            create_agent(server.client(**settings)).invoke("Hi")
        assert (server.seen[0].body.get(key) == off) is is_off


def test_thinking_can_be_turned_on_for_ollama(monkeypatch):
    with Ollama(["Hello."], size=2e9, thinks=True) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        create_agent(load_model("ollama:m", thinking=True)).invoke("Hi")
    assert server.seen[0].body["think"] is True


def test_a_short_step_under_a_schema_is_not_spent_on_thinking():
    with Vllm([STEP]) as server:
        body = first_request(server, server.own_client(max_tokens=300), protocol="json").body
    assert (body["chat_template_kwargs"], body["max_tokens"]) == ({"enable_thinking": False}, 300)


@both_ways
@pytest.mark.parametrize("kind", [Ollama, OllamaByUrl, Vllm, SelfHosted])
@pytest.mark.parametrize("blanks", [3, 5000])
def test_blanks_after_the_object_are_no_cut_and_are_not_waited_for(run, kind, blanks):
    with kind([Reply(STEP + " " * blanks, ending="cut_off")]) as server:
        result = run(create_agent(server.client(), [add], protocol="json"), "2 + 3?")
    assert (result["answer"], steps(result, "format_error")) == ("Five.", [])
    assert kind is SelfHosted or result["usage"]["output_tokens"] < 100 or blanks == 3


def test_a_model_stuck_on_one_token_is_cut_off_and_no_broken_line():
    with Ollama(lambda seen: "Well" + " " * 99 + "then.") as server:
        assert "cut off" in create_agent(server.client()).invoke("Hi")["answer"]


@pytest.mark.parametrize("kind", [*SIZED, Vllm, SelfHosted])
@pytest.mark.parametrize(
    ("run", "word"), [(ainvoke, "tide "), (stream, "a ")], ids=["estimate high", "estimate low"]
)
def test_a_long_thread_keeps_its_system_prompt_and_its_question(kind, run, word):
    with kind(lambda seen: "Heron.") as server:
        agent = create_agent(server.client(), system_prompt=RULE)
        result = run(agent, thread(3 * 4096, word))
    last = Seen({"messages": server.read[-1]})
    assert server.read[-1] == server.seen[-1].body["messages"]
    assert RULE in last.system and QUESTION in last.news and result["answer"] == "Heron."
    assert bool(steps(result, "summary") or steps(result, "notice")) is (kind is not Ollama)


def test_lm_studios_refusal_of_a_long_prompt_is_understood():
    with SelfHosted(lambda seen: "Heron.") as server:
        server.window, server.wording = 1500, "lm studio"
        assert create_agent(server.client()).invoke(thread(2000))["answer"] == "Heron."


@both_ways
def test_ollama_by_base_url_never_cuts_though_the_estimate_is_low(run):
    with OllamaByUrl(lambda seen: "Heron.") as server:
        agent = create_agent(server.client())
        run(agent, "Hi")
        assert run(agent, thread(800, "1234567890123 "))["answer"] == "Heron."
    assert server.read == [each.body["messages"] for each in server.seen]


@both_ways
def test_ollamas_window_is_left_alone_until_it_is_too_small_and_never_falls(run):
    with Ollama(lambda seen: "Heron.") as server:
        agent = create_agent(server.client())
        for words, word in [(0, ""), (800, "1234567890123 "), (0, ""), (9000, "tide "), (0, "")]:
            run(agent, thread(words, word))
    assert "num_ctx" not in server.seen[0].body["options"]
    assert server.loads == [4096, 8192, 16384]
    assert server.read == [each.body["messages"] for each in server.seen]


def test_a_reply_that_fills_ollamas_window_gets_a_larger_one():
    with Ollama([Reply('{"thought": "Hm', ending="cut_off"), STEP]) as server:
        assert create_agent(server.client(), [add], protocol="json").invoke("Go")["answer"]
    assert server.loads == [4096, 8192]


@pytest.mark.parametrize("budget", [Budget(), Budget(context_window=100_000)], ids=range(2))
@pytest.mark.parametrize("is_bound", [False, True])
def test_the_users_num_ctx_is_kept_and_prompts_fit_it(is_bound, budget):
    with Ollama(lambda seen: "Heron.") as server:
        model = server.client(num_ctx=9000 if is_bound else 3000)
        model = model.bind(options={"num_ctx": 3000}) if is_bound else model
        create_agent(model, budget=budget).invoke(thread(6000))
    sent = [json.loads(each.body) for each in server.requests if each.path == "/api/chat"]
    assert {(each["options"]["num_ctx"], each["truncate"]) for each in sent} == {(3000, False)}
    assert max(count(each["messages"]) for each in sent) <= 3000


def test_a_budget_takes_ollamas_window_further():
    for budget, window in [(Budget(), 32768), (Budget(context_window=60_000), 65536)]:
        with Ollama(lambda seen: "Heron.") as server:
            create_agent(server.client(), budget=budget).invoke(thread(40_000))
        assert max(server.loads) == window


def test_without_memory_for_a_larger_window_room_is_made():
    with Ollama(lambda seen: "Heron.") as server:
        server.memory = 8192
        result = create_agent(server.client()).invoke(thread(20_000))
    assert (result["answer"], max(server.loads)) == ("Heron.", 8192)
    assert len(steps(result, "summary")) == 1


@both_ways
def test_ollama_can_still_be_called_without_a_stream(run):
    with Ollama(["Hello."]) as server:
        assert run(create_agent(server.client().bind(stream=False)), "Hi")["answer"] == "Hello."


@both_ways
@pytest.mark.parametrize("advice", ["ollama serve", "base URL"])
def test_a_server_that_is_not_running_is_named(run, advice, monkeypatch):
    monkeypatch.setattr(faults, "_LONGEST_BACKOFF_SECONDS", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        monkeypatch.setenv("OLLAMA_HOST", address)
        by_url = {"base_url": f"http://me:secret@{address}/v1"} if advice == "base URL" else {}
        with pytest.raises(ProviderError) as raised:
            run(create_agent(load_model("ollama:m", **by_url)), "Hi")
    said = str(raised.value)
    assert f"No server answers at http://{address}" in said and advice in said
    assert "\n" not in said and raised.value.kind == "unavailable"


@pytest.mark.parametrize("kind", [Ollama, OllamaByUrl])
def test_a_model_that_is_not_pulled_is_named_and_works_once_it_is(kind):
    with kind(lambda seen: "Heron.") as server:
        server.is_pulled = False
        agent = create_agent(server.client())
        with pytest.raises(ProviderError, match=f"{server.url}.*`ollama pull m`.*other:1b"):
            agent.invoke("Hi")
        server.is_pulled = True
        assert agent.invoke(thread(6000))["answer"] == "Heron."
    assert server.read == [each.body["messages"] for each in server.seen]


def test_another_servers_missing_model_is_named_with_those_that_it_has():
    with Vllm([]) as server, pytest.raises(ProviderError, match=r"no model 'typo'.*it has: m\."):
        create_agent(server.client("typo")).invoke("Hi")
