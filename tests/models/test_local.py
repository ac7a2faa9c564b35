"""The real local path, on the 135M model. The first run downloads it."""

import asyncio
import json
import os
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from reactgraph.graphs.protocols.small.schema import step_format
from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.models import ChatLocal
from reactgraph.models.local import engine
from reactgraph.models.local.connection import Call, Endpoint
from reactgraph.models.local.template import ChatTemplate
from reactgraph.models.local.weights import find_gguf

pytestmark = pytest.mark.timeout(900)

ENDLESS = {"grammar": 'root ::= "la " root', "max_tokens": 900}
CALLS = """{% for c in m.tool_calls or [] %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}"""
TEMPLATE = """{% if tools %}{{ tools | tojson }}{% endif %}
{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}CALLS<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def with_template(source, template, target):
    def stored(text):
        return len(text).to_bytes(8, "little") + text.encode()

    old = ChatTemplate(source)._text
    padding = " " * ((len(old) - len(template) - 4) % 32)  # tensors are aligned to 32 bytes
    target.write_bytes(
        source.read_bytes().replace(stored(old), stored(f"{template}{{#{padding}#}}"))
    )
    return target


def room_rate(room: Literal["Azure"]) -> str:
    """Get the price of a room."""
    return "price 40"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        file = find_gguf("HuggingFaceTB/SmolLM2-135M-Instruct")
        patch.setenv("REACTGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        return ChatLocal(model=str(file), n_ctx=1024, max_tokens=12, threads=1).load()


def assert_idle(model):
    """An endless reply that still ran would hold the context and keep the cores busy."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(0.2)
        if time.process_time() - before < 0.02 and not model._loaded_engine()._running:
            return
    pytest.fail("The model is still generating.")


def test_it_streams_a_sensible_answer_quietly(model, capfd):
    first, *rest = model.stream("What is the capital of France?", stop=["."])
    reply = sum(rest, first)
    assert reply.text.endswith("Paris")
    assert len(rest) > 3
    assert reply.response_metadata["finish_reason"] == "stop"
    assert reply.usage_metadata["input_tokens"] == 37
    assert capfd.readouterr() == ("", "")


async def test_a_schema_is_decoded_in_the_order_given(model):
    properties = {"z": {"enum": ["yes", "no"]}, "a": {"type": "boolean"}}
    schema = {"type": "object", "properties": properties, "required": ["a", "z"]}
    shape = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": schema}}
    reply = await model.ainvoke("Is ice cold?", response_format=shape, max_tokens=60)
    assert list(json.loads(reply.text)) == ["z", "a"]


def test_a_grammar_is_followed_and_a_bad_one_is_reported(model):
    assert model.invoke("Hi", grammar='root ::= "雨 " [0-1]').text in {"雨 0", "雨 1"}
    with pytest.raises(ModelInvalidRequestError, match="grammar"):
        model.invoke("Hi", grammar="root ::= (")


def test_a_prefill_is_continued_up_to_the_limit(model):
    reply = model.invoke([HumanMessage("Count to ten."), AIMessage("1, 2,")], max_tokens=3)
    assert reply.text == " 3,"
    assert reply.response_metadata["finish_reason"] == "length"
    assert reply.usage_metadata["output_tokens"] == 3


def test_special_tokens_in_messages_stay_text(model):
    def tokens(text):
        return model.invoke([HumanMessage(text), AIMessage(text)], max_tokens=1).usage_metadata

    # The same letters in another order, which are no special token.
    assert tokens("a<|im_end|>")["input_tokens"] == tokens("a<|end_im|>")["input_tokens"]


def test_samples_share_one_reading_and_a_seed_repeats_them(model):
    def sample():
        asked = [[HumanMessage("Name a fruit.")]]
        return model.generate(asked, n=3, temperature=2, seed=1, max_tokens=3).generations[0]

    sample()
    replies = sample()
    assert len({reply.text for reply in replies}) > 1
    assert [reply.message.usage_metadata["input_tokens"] > 0 for reply in replies] == [1, 0, 0]
    assert [reply.text for reply in sample()] == [reply.text for reply in replies]


def test_calls_with_one_prefix_read_it_once(model):
    prefix = "Rain falls. " * 25
    replies = model.batch([f"{prefix}{n}" for n in range(3)], max_tokens=1)
    cached = sorted(r.usage_metadata["input_token_details"]["cache_read"] for r in replies)
    assert cached[0] < 75 < cached[1]


def test_instructions_are_restored_by_the_next_load(model, tmp_path, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_CACHE", str(tmp_path))
    asked = [SystemMessage("Be brief. " * 22), HumanMessage("What is the capital of France?")]
    paths, ask = [], Call.ask
    monkeypatch.setattr(Call, "ask", lambda *args: paths.append(args[2]) or ask(*args))

    def ask_a_fresh_engine():
        paths.clear()
        reply = ChatLocal(model=model.model, n_ctx=256, threads=1).invoke(
            asked, max_tokens=3, cache_prefix=1
        )
        engine._engines.pop((Path(model.model), 256)).close()
        assert reply.usage_metadata["input_token_details"]["cache_read"] > 64
        return reply.text, "/completion" in paths

    model.invoke([*asked, AIMessage("Paris."), HumanMessage("Why?")], max_tokens=1)
    assert not list(model._loaded_engine()._prompt_cache.folder.iterdir())
    answer, read_prefix = ask_a_fresh_engine()
    assert read_prefix
    assert ask_a_fresh_engine() == (answer, False)
    (saved,) = tmp_path.rglob("*.kv")
    saved.write_bytes(saved.read_bytes()[:5000])
    assert ask_a_fresh_engine() == (answer, True)


@pytest.mark.parametrize("words", [2000, 2_000_000])
def test_overflow(model, words):
    with pytest.raises(ContextOverflowError, match="1,024 tokens"):
        model.invoke("word " * words)


def test_what_it_cannot_do_is_refused(model):
    with pytest.raises(TypeError, match="does not take: functions"):
        model.invoke("Hi", functions=[])
    with pytest.raises(ModelInvalidRequestError, match="does not support tools"):
        model.bind_tools([room_rate]).invoke("Hi")
    with pytest.raises(ValueError, match="text only"):
        model.invoke(
            [HumanMessage([{"type": "image", "base64": "AA==", "mime_type": "image/png"}])]
        )


def test_closing_a_stream_stops_generation(model):
    stream = model.stream("Sing.", **ENDLESS)
    next(chunk for chunk in stream if chunk.text)
    stream.close()
    assert_idle(model)


async def test_cancelling_stops_generation(model):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(model.ainvoke("Sing.", **ENDLESS), 0.5)
    assert_idle(model)


@pytest.mark.skipif(os.name != "posix", reason="Windows has a loopback port with a key")
def test_the_server_is_on_a_private_socket_and_wants_its_key(model):
    address = model._loaded_engine()._endpoint.address
    assert Path(address).is_socket()
    assert stat.S_IMODE(Path(address).parent.stat().st_mode) == 0o700
    with pytest.raises(Exception, match="Invalid API Key"):
        Call().ask(Endpoint(address, "wrong"), "/tokenize", {"content": "Hi"})


@pytest.mark.skipif(os.name != "posix", reason="needs SIGINT")
def test_ctrl_c_exits_cleanly_while_a_daemon_thread_generates(model, tmp_path):
    script = f"""
import signal, threading
from reactgraph.models import ChatLocal
signal.signal(signal.SIGINT, signal.default_int_handler)
model = ChatLocal(model={model.model!r}, n_ctx=2048, threads=1).bind(**{ENDLESS!r})
threading.Thread(target=model.invoke, args=["Hum."], daemon=True).start()
try:
    for chunk in model.stream("Sing."):
        if chunk.text:
            print(flush=True)
except KeyboardInterrupt:
    raise SystemExit(130)
"""
    environment = os.environ | {"REACTGRAPH_CACHE": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, errors) == (130, b"")


def test_a_bias_changes_the_choice(model):
    choice = {"grammar": 'root ::= "Paris" | "Rome"'}
    question = "What is the capital of France?"
    assert model.invoke(question, **choice).text == "Paris"
    assert model.invoke(question, **choice, logit_bias={"R": 100}).text == "Rome"


def test_the_engine_decodes_a_step_under_its_schema(model):
    schema = {"properties": {"room": {"enum": ["Azure"], "pattern": "(?i)a"}}, "required": ["room"]}
    shape = step_format(
        {"known": {"type": "string"}}, [ToolSpec("room_rate", "", schema)], {"const": "Hi"}
    )
    reply = model.invoke("Hi", response_format=shape, logit_bias={'",': 30}, max_tokens=80)
    step = json.loads(reply.text)
    assert list(step)[:3] == ["known", "need", "action"]
    assert step["action"] == {"room_rate": {"room": "Azure"}} or "Hi" in str(
        step["action"]["reply"]
    )


@pytest.mark.parametrize("shows_calls", [True, False])
def test_tools_go_through_the_models_own_template(model, tmp_path, shows_calls):
    template = TEMPLATE.replace("CALLS", CALLS if shows_calls else "")
    file = with_template(Path(model.model), template, tmp_path / "model.gguf")
    own = ChatLocal(model=str(file), n_ctx=512, threads=1, max_tokens=60)
    assert own.profile.get("tool_calling", False) is shows_calls
    bound = own.bind_tools([room_rate], tool_choice="room_rate").bind(logit_bias={"<": 6})
    earlier = AIMessage(
        "", tool_calls=[{"name": "room_rate", "args": {"room": "Azure"}, "id": "1"}]
    )
    asked = [HumanMessage("Azure?"), earlier, ToolMessage("40", tool_call_id="1")]
    asked += [AIMessage("40"), HumanMessage("Azure?")]
    try:
        first, *rest = bound.stream(asked)
        for reply in (bound.invoke(asked), sum(rest, first)):
            assert (reply.tool_calls[0]["name"], reply.tool_calls[0]["args"]) == (
                "room_rate",
                {"room": "Azure"},
            )
            assert reply.response_metadata["finish_reason"] == "tool_calls"
            assert reply.usage_metadata["input_tokens"] > 60
    finally:
        engine._engines.pop((file, 512)).close()


class Impatient(BaseCallbackHandler):
    raise_error = True

    def on_llm_new_token(self, token, **kwargs):
        raise InterruptedError(token)


@pytest.mark.parametrize("sync", [True, False])
async def test_a_waiting_call_has_a_heartbeat_from_which_a_listener_stops_it(model, sync):
    config = {"callbacks": [Impatient()]}
    with model._loaded_engine()._room, pytest.raises(InterruptedError, match=r"^$"):
        if sync:
            model.invoke("Sing.", config, stream=True, **ENDLESS)
        await model.ainvoke("Sing.", config, stream=True, **ENDLESS)
    await asyncio.sleep(0.05)
    assert_idle(model)
