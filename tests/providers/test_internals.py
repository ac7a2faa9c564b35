"""The private names of providers' clients are where we expect them, and are used in one file."""

import ast
from pathlib import Path

import pytest
from langchain_openai import ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI

from reactgraph import create_agent
from reactgraph.graphs import providers
from reactgraph.graphs.providers import internals, provider_of
from reactgraph.models import load_model, overrides

from support.dialects import Anthropic, Bedrock, Ollama, OpenAI, Responses, each_dialect


@each_dialect(but=[Bedrock])
def test_each_client_is_known_and_its_http_clients_are_found(dialect):
    with dialect() as server:
        client = server.client()
    found = provider_of(client).http_clients()
    assert [hasattr(each, "aclose") for each in found] == [False, True]
    assert all("response" in each.event_hooks for each in found)
    assert internals.has_async_form(client)


@pytest.mark.parametrize("name", ["_create_chat_result", "_convert_chunk_to_generation_chunk"])
def test_an_override_whose_name_has_moved_fails_loudly(monkeypatch, name):
    monkeypatch.delattr(BaseChatOpenAI, name)
    with OpenAI() as server:
        with pytest.raises(ImportError, match=f"overrides {name} of ChatOpenAI"):
            create_agent(ChatOpenAI(model="m", base_url=server.url, api_key="none"))
        with pytest.raises(ImportError, match=name):
            load_model("m", base_url=server.url)


def test_what_we_read_and_reset_exists():
    with Anthropic() as claude, Ollama() as ollama, OpenAI() as chat, Responses() as responses:
        client = claude.client()
        fields = set(vars(client))
        internals.sdks_of(client)
        assert set(vars(client)) > fields
        internals.forget_anthropic_sdks(client)
        assert set(vars(client)) == fields
        assert internals.ollama_options(ollama.client(num_ctx=7)) == {"num_ctx": 7}
        assert internals.uses_responses(responses.client())
        assert not internals.uses_responses(chat.client())
        sdk = chat.client(default_headers={"X-Mine": "1"}).root_client
        assert "X-Mine" in sdk.default_headers
        overrides.forget_openai_headers(sdk)
        assert "X-Mine" not in sdk.default_headers


def test_no_other_provider_module_uses_a_private_name():
    used = {
        path.name
        for path in Path(providers.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[1] != "_"
        if getattr(node.value, "id", None) != "self"
    }
    assert used == {"internals.py"}
