"""What single providers need, and how they end a reply."""

import json

import pytest
from genai_prices import Usage, calc_price
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import Budget, ProviderError, create_agent

from support.agents import THREAD, add, invoke, observations, steps
from support.dialects import (
    READ,
    WRITTEN,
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
    events,
)
from support.loopback import json_response
from support.providers import stream

ADDING = Said(call=("add", {"a": 1, "b": 2}))
SEARCH = (
    {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tides"}},
    {
        "type": "web_search_tool_result",
        "tool_use_id": "s1",
        "content": [
            {"type": "web_search_result", "url": "u", "title": "t", "encrypted_content": "sealed"}
        ],
    },
)


def text(words):
    return {"type": "text", "text": words}


def page(number: int) -> str:
    """Read a page."""
    return f"Page {number}. " + "Turn the screw. " * 300


def thoughts(result):
    return [step["text"] for step in steps(result, "thought")]


@pytest.mark.parametrize(
    ("dialect", "ending", "outcome"),
    [
        (Gemini, "RECITATION", "refused"),
        (Gemini, "SPII", "refused"),
        (Gemini, "MALFORMED_FUNCTION_CALL", "asked again"),
        (Gemini, "OTHER", "retried"),
        (Bedrock, "content_filtered", "refused"),
        (Bedrock, "malformed_tool_use", "asked again"),
        (Mistral, "model_length", "asked again"),
        (Mistral, "error", "retried"),
        (DeepSeek, "insufficient_system_resource", "retried"),
        (Vllm, "abort", "retried"),
    ],
)
def test_no_call_runs_from_an_unfinished_reply(dialect, ending, outcome):
    with dialect(Said(call=ADDING.call, ending=ending), "Done.") as server:
        result = create_agent(server.client(), [add]).invoke("1 + 2?")
    assert "3" not in observations(result)
    assert result["stop_reason"] == ("refused" if outcome == "refused" else "answered")
    assert (server.bodies[1:] == server.bodies[:1]) == (outcome == "retried")


def test_a_refusal_keeps_its_words_and_a_filtered_reply_does_not():
    with Anthropic(Said("Ask a locksmith.", ending="refusal")) as server:
        assert create_agent(server.client()).invoke("Hi")["answer"] == "Ask a locksmith."
    with Gemini(Said("The first verse", ending="RECITATION")) as server:
        assert "verse" not in create_agent(server.client()).invoke("Hi")["answer"]


def test_a_prompt_that_gemini_blocks_is_a_refusal():
    with Gemini(json_response({"promptFeedback": {"blockReason": "SAFETY"}})) as server:
        assert create_agent(server.client()).invoke("Hi")["stop_reason"] == "refused"


def test_geminis_retry_delay_is_read():
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "900s"}
    busy = json_response({"error": {"code": 429, "message": "Busy.", "details": [wait]}}, 429)
    with Gemini(busy) as server, pytest.raises(ProviderError, match="900 s"):
        create_agent(server.client()).invoke("Hi")


def test_a_call_that_groq_could_not_read_is_asked_for_again():
    bad = Groq.error(400, "Failed to call a function.", code="tool_use_failed")
    with Groq(bad, ADDING, "3") as server:
        result = create_agent(server.client(), [add]).invoke("1 + 2?")
    assert "Failed to call" in steps(result, "format_error")[0]["text"]
    assert observations(result) == ["3"]


@pytest.mark.parametrize(
    ("dialect", "said"),
    [(Vllm, "the model's context length is only 2048 tokens"), (Bedrock, "Input is too long.")],
)
def test_an_overflow_is_known_by_its_words(dialect, said):
    with dialect(dialect.error(400, said)) as server, pytest.raises(ProviderError) as raised:
        create_agent(server.client()).invoke("Hi")
    assert raised.value.kind == "overflow"


def test_deepseek_gets_its_reasoning_back_even_after_the_prompt_is_cut():
    def reply(body):
        whole = server.whole(Said(call=("page", {"number": len(server.bodies)})))
        whole["choices"][0]["message"]["reasoning_content"] = "Next."
        return json_response(whole)

    with DeepSeek(reply, reply, "Done.") as server:
        budget = Budget(max_observation_chars=100)
        create_agent(server.client(), [page], budget=budget).invoke("Read.")
    replies = [each for each in server.bodies[-1]["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in replies] == ["Next.", "Next."]


def test_geminis_signature_goes_back_after_the_prompt_is_cut():
    with Gemini(Said(call=("page", {"number": "1"})), "Done.") as server:
        budget = Budget(max_observation_chars=100)
        create_agent(server.client(), [page], budget=budget).invoke("Read.")
    assert server.bodies[1]["contents"][1]["parts"][0]["thoughtSignature"] == "c2lnbmVk"


@pytest.mark.parametrize("run", [invoke, stream])
@pytest.mark.parametrize("call_id", ["a", ""])
def test_geminis_signature_goes_back_through_a_base_url(run, call_id):
    signed = {"google": {"thought_signature": "c2lnbmVk"}}

    class Signing(Vllm):
        def whole(self, said):
            whole = super().whole(said)
            for call in whole["choices"][0]["message"].get("tool_calls", ()):
                call |= {"id": call_id, "extra_content": signed}
            return whole

    with Signing(ADDING, "3") as server:
        run(create_agent(server.client(), [add]), "1 + 2?")
    assert server.bodies[1]["messages"][2]["tool_calls"][0]["extra_content"] == signed


def test_streamed_calls_that_share_an_index_are_kept_apart():
    def chunk(ending=None, **call):
        delta = {"role": "assistant", "tool_calls": [{"index": 0, **call}] if call else []}
        return {"id": "r", "choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    pieces = [
        piece
        for number in (1, 2, 3)
        for piece in (
            chunk(id=f"c{number}", function={"name": "add", "arguments": '{"a": 10, '}),
            chunk(function={"arguments": f'"b": {number}}}'}),
        )
    ]
    with Vllm(events([*pieces, chunk("tool_calls")]), "Done.") as server:
        result = stream(create_agent(server.client(), [add]), "Add.")
    assert observations(result) == ["11", "12", "13"]


REASONING = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}]}


@pytest.mark.parametrize(
    ("items", "ending", "returned"),
    [
        ([Responses.function_call("fc_1", "add", {"a": 1, "b": 2})], None, ["rs_1", "fc_1"]),
        ([Responses.function_call("fc_1", "page", {"number": 1})], None, ["rs_1", "fc_1"]),
        ([Responses.function_call("fc_1", "add", {"a": "1", "b": 2})], None, []),
        ([Responses.message("msg_1", "3\n")], None, ["rs_1", "msg_1"]),
        ([Responses.message("msg_1", "It is")], "max_output_tokens", []),
        ([], "max_output_tokens", []),
    ],
)
def test_a_reasoning_item_goes_back_with_its_successor_or_not_at_all(items, ending, returned):
    first = json_response(Responses.holding(REASONING, *items, ending=ending))
    with Responses(first, "Done.") as server:
        budget = Budget(max_observation_chars=100)
        agent = create_agent(
            server.client(), [add, page], budget=budget, checkpointer=InMemorySaver()
        )
        assert thoughts(agent.invoke("1 + 2?", THREAD)) == ["Hm"]
        agent.invoke("Thanks.", THREAD)
    ids = [item.get("id", "") for item in server.bodies[1]["input"]]
    assert [each for each in ids if each] == returned


def test_commentary_is_a_thought_and_goes_back_in_its_place():
    remark = Responses.message("msg_a", "Let me see.", phase="commentary")
    final = Responses.message("msg_b", "42", phase="final_answer")
    with Responses(json_response(Responses.holding(REASONING, remark, final)), "Bye.") as server:
        agent = create_agent(server.client(), checkpointer=InMemorySaver())
        result = agent.invoke("6 x 7?", THREAD)
        agent.invoke("Thanks.", THREAD)
    assert (result["answer"], thoughts(result)) == ("42", ["Hm", "Let me see."])
    sent = [(item["id"], item.get("phase")) for item in server.bodies[1]["input"] if "id" in item]
    assert sent == [("rs_1", None), ("msg_a", "commentary"), ("msg_b", "final_answer")]


def test_a_paused_turn_goes_on_and_its_search_is_traced_and_kept():
    paused = json_response(Anthropic.holding(*SEARCH, ending="pause_turn"))
    with Anthropic(paused, "At six.\n", "Bye.") as server:
        agent = create_agent(server.client(), checkpointer=InMemorySaver())
        result = agent.invoke("High tide?", THREAD)
        agent.invoke("Thanks.", THREAD)
    assert (result["answer"], result["usage"]["model_calls"]) == ("At six.", 2)
    assert "tides" in steps(result, "notice")[0]["text"]
    assert "sealed" in json.dumps(server.bodies[1]["messages"][-1])
    assert "sealed" in json.dumps(server.bodies[2])


def test_a_turn_that_pauses_for_ever_ends_as_cut_off():
    with Anthropic(Said("On. ", ending="pause_turn")) as server:
        assert "cut off" in create_agent(server.client()).invoke("Hi")["answer"]
    assert len(server.bodies) == 11


def test_a_free_form_dict_is_not_closed_by_claudes_schema():
    def label(tags: dict[str, str]) -> str:
        """Label the parcel."""
        return str(tags)

    with Anthropic('{"thought": "", "action": {"answer": "Hello."}}') as server:
        for each in (label, add):
            create_agent(server.client(), [each], protocol="json").invoke("Hi")
    assert ["output_config" in body for body in server.bodies] == [False, True]


@pytest.mark.parametrize("dialect", [Anthropic, Bedrock])
@pytest.mark.parametrize(("tokens", "kind"), [(3000, "enabled"), (900, "disabled")])
def test_claudes_thinking_fits_in_what_is_left(dialect, tokens, kind):
    own = {"thinking": {"type": "enabled", "budget_tokens": 8000}}
    settings = own if dialect is Anthropic else {"additional_model_request_fields": own}
    with dialect("Hello.") as server:
        model = server.client(max_tokens=16_000, **settings)
        create_agent(model, budget=Budget(max_total_tokens=tokens)).invoke("Hi")
    thinking = server.bodies[0].get("additionalModelRequestFields", server.bodies[0])["thinking"]
    assert thinking["type"] == kind
    assert thinking.get("budget_tokens", 0) < server.limit() < tokens


@pytest.mark.parametrize("dialect", [Mistral, Bedrock])
def test_nested_thinking_is_a_thought(dialect):
    def reply(body):
        whole = server.whole(Said([{"type": "thinking", "thinking": [text("Hm.")]}, text("42")]))
        if dialect is Bedrock:
            thinking = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "s"}}}
            whole["output"]["message"]["content"] = [thinking, {"text": "42"}]
        return json_response(whole)

    with dialect(reply) as server:
        result = create_agent(server.client()).invoke("6 x 7?")
    assert (thoughts(result), result["answer"]) == (["Hm."], "42")


def test_mistral_gets_no_user_message_straight_after_a_result():
    with Mistral(ADDING, "Bye.") as server:
        direct = tool(add, return_direct=True)
        agent = create_agent(server.client(), [direct], checkpointer=InMemorySaver())
        agent.invoke("1 + 2?", THREAD)
        agent.invoke("Thanks.", THREAD)
    roles = [each["role"] for each in server.bodies[-1]["messages"]]
    assert roles[-3:] == ["tool", "assistant", "user"]


def test_ollama_is_sampled_with_its_own_options_kept():
    with Ollama("Final Answer: 42") as server:
        model = server.client(temperature=0, num_ctx=9000)
        assert create_agent(model, strategy="cot-sc").invoke("6 x 7?")["answer"] == "42"
    assert server.bodies[0]["options"] == {"num_ctx": 9000, "temperature": 0.7}


def test_prompts_fit_ollamas_context():
    def reply(body):
        number = len(server.bodies)
        sent = server.streamed(Said(call=("page", {"number": number})) if number < 7 else Said("."))
        sent.body = sent.body.replace(str(READ), str(len(json.dumps(body)) // 4))
        return sent

    with Ollama(reply) as server:
        create_agent(server.client(num_ctx=4096), [page]).invoke("Read.")
    assert max(len(json.dumps(body["messages"])) for body in server.bodies) < 4096 * 4


@pytest.mark.parametrize(("dialect", "mark"), [(Anthropic, "ephemeral"), (Bedrock, "cachePoint")])
def test_caching_is_asked_for_when_the_prompt_will_be_sent_again(dialect, mark):
    with dialect("Hello.") as server:
        create_agent(server.client()).invoke("Hi")
        create_agent(server.client(), [add]).invoke("Hi")
        create_agent(server.client(), checkpointer=InMemorySaver()).invoke("Hi", THREAD)
        create_agent(server.client().bind(cache_control=None), [add]).invoke("Hi")
    assert [mark in json.dumps(body) for body in server.bodies] == [False, True, True, False]


def test_a_summary_is_not_cached():
    with Anthropic("word " * 400) as server:
        budget = Budget(context_window=1500)
        agent = create_agent(server.client(), budget=budget, checkpointer=InMemorySaver())
        for _ in range(5):
            agent.invoke("Go on.", THREAD)
    sent = list(map(json.dumps, server.bodies))
    assert {("Update the notes" in each, "ephemeral" in each) for each in sent} == {
        (True, False),
        (False, True),
    }


def test_a_users_own_cache_marks_stand_alone():
    mark = {"type": "ephemeral", "ttl": "1h"}
    with Anthropic("Hello.") as server:
        system = SystemMessage([{**text("Be brief."), "cache_control": mark}])
        create_agent(server.client(), [add], system_prompt=system).invoke("Hi")
    assert server.bodies[0]["system"][0]["cache_control"] == mark
    assert json.dumps(server.bodies).count("cache_control") == 1


def test_a_gateway_that_refuses_cache_marks_gets_none():
    refusal = Anthropic.error(400, "cache_control: Extra inputs are not permitted")
    with Anthropic(lambda body: refusal if "cache_control" in body else "Hello.") as server:
        assert create_agent(server.client(), [add]).invoke("Hi")["answer"] == "Hello."


@pytest.mark.parametrize(("life", "rate"), [(None, 1.25), ("5m", 1.25), ("1h", 2)])
def test_cache_writes_have_their_own_rate(life, rate):
    usage = {"cache_creation_input_tokens": 10_000}
    usage |= {"cache_creation": {f"ephemeral_{life}_input_tokens": 10_000}} if life else {}
    with Anthropic(json_response(Anthropic.holding(text("Hello."), **usage))) as server:
        cost = create_agent(server.client()).invoke("Hi")["usage"]["cost"]
    assert cost == pytest.approx((READ + 10_000 * rate + WRITTEN * 5) / 1e6)


@pytest.mark.parametrize(
    ("dialect", "name", "host"),
    [
        (Groq, "deepseek-r1-distill-llama-70b", "groq"),
        (Bedrock, "amazon.nova-pro-v1:0", "aws"),
        (OpenAI, "gpt-4o", "openai"),
    ],
)
def test_the_price_is_that_of_the_host(dialect, name, host):
    with dialect("Hello.") as server:
        cost = create_agent(server.client(name)).invoke("Hi")["usage"]["cost"]
    listed = calc_price(Usage(input_tokens=READ, output_tokens=WRITTEN), name, provider_id=host)
    assert cost == pytest.approx(float(listed.total_price))


@pytest.mark.parametrize(("dialect", "cost"), [(Ollama, 0), (Vllm, None)])
def test_a_self_hosted_model_does_not_get_its_makers_price(dialect, cost):
    with dialect("Hello.") as server:
        assert create_agent(server.client("deepseek-r1:8b")).invoke("Hi")["usage"]["cost"] == cost
