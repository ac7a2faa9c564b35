import subprocess
import sys

import pytest

from reactgraph.models import ChatLocal, choose_model, load_model, loading


@pytest.fixture
def keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")


def installed(monkeypatch, *packages):
    monkeypatch.setattr(loading, "find_spec", lambda name: name in packages)


def test_the_local_model_is_built_without_loading_anything_heavy(tmp_path):
    script = (
        "import sys; from reactgraph.models import load_model; model = load_model('local');"
        "print(model._llm_type, model.profile['small_model'], model.model, sorted(set(sys.modules)"
        " & {'xllamacpp', 'gguf', 'huggingface_hub', 'langchain_openai', 'openai'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == (
        "reactgraph-local True HuggingFaceTB/SmolLM3-3B []"
    )


def test_a_local_source_keeps_its_colon():
    model = load_model("local:owner/Name-GGUF:Q8_0")
    assert isinstance(model, ChatLocal)
    assert model.model == "owner/Name-GGUF:Q8_0"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "names no model"),
        ("openai:", "names no model"),
        ("local:", "names no model"),
        ("gpt-5.4", r"needs a provider.*load_model\('gpt-5.4', base_url="),
        ("http://localhost:8000/v1", r"load_model\('NAME', base_url="),
        ("qwen3:8b", "'qwen3' is not a known provider.*load_model.'qwen3:8b', base_url="),
        ("local:models/missing.gguf", "No model file or folder at 'models/missing.gguf'"),
        ("local:./missing", "No model file or folder"),
        ("openai:gpt-5.4", "set OPENAI_API_KEY"),
        ("anthropic:claude-haiku-4-5", "set ANTHROPIC_API_KEY"),
    ],
)
def test_wrong_specs_say_what_is_wrong(spec, message):
    with pytest.raises(ValueError, match=message):
        load_model(spec)


@pytest.mark.parametrize(
    ("spec", "package", "command"),
    [
        ("anthropic:claude-haiku-4-5", "langchain_anthropic", r"pip install '\.\[anthropic\]'"),
        ("cohere:command", "langchain_cohere", "pip install langchain-cohere"),
        ("local", "xllamacpp", r"pip install '\.\[local\]'"),
    ],
)
def test_a_missing_package_gives_the_install_command(monkeypatch, spec, package, command):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=command):
        load_model(spec)


@pytest.mark.parametrize("spec", ["openai:gpt-5.4", "Anthropic:claude-haiku-4-5"])
def test_clients_leave_retries_to_the_graph(keys, spec):
    assert load_model(spec).max_retries == 0


ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("name", "thinking", "expected"),
    [
        ("claude-haiku-4-5", True, {"type": "enabled", "budget_tokens": 4096}),
        ("claude-opus-4-20250514", 2000, {"type": "enabled", "budget_tokens": 2000}),
        ("claude-3-7-sonnet-latest", 9000, {"type": "enabled", "budget_tokens": 9000}),
        ("claude-sonnet-4-6", 2000, {"type": "enabled", "budget_tokens": 2000}),
        ("claude-sonnet-4-6", True, ADAPTIVE),
        ("claude-opus-4-7", True, ADAPTIVE),
        ("claude-fable-5", True, ADAPTIVE),
        ("claude-opus-5-5", False, None),
    ],
)
def test_claude_thinks_in_the_mode_its_version_takes(keys, name, thinking, expected):
    request = load_model(f"anthropic:{name}", thinking=thinking)._get_request_payload("Hi")
    assert request.get("thinking") == expected
    assert request["max_tokens"] > (expected or {}).get("budget_tokens", 0)


def test_openai_thinking_asks_for_summaries(keys):
    request = load_model("openai:gpt-5.5", thinking=True)._get_request_payload("Hi")
    assert request["reasoning"] == {"effort": "medium", "summary": "auto"}
    assert "input" in request  # the Responses API


@pytest.mark.parametrize(
    ("spec", "thinking", "message"),
    [
        ("local", True, "cannot be turned on"),
        ("openai:gpt-4o", True, "cannot be turned on"),
        ("openai:gpt-5.5", 2000, "takes no thinking budget"),
        ("anthropic:claude-opus-4-7", 2000, "takes no thinking budget"),
        ("anthropic:claude-haiku-4-5", 1, "at least 1024"),
        ("anthropic:claude-haiku-4-5", -5, "positive"),
        ("anthropic:claude-3-5-haiku-latest", True, "no built-in thinking"),
    ],
)
def test_unsupported_thinking_is_refused(keys, spec, thinking, message):
    with pytest.raises(ValueError, match=message):
        load_model(spec, thinking=thinking)


def test_the_order_of_choice(monkeypatch):
    assert choose_model(None, None) == ("local", "no provider's key is set")
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    assert choose_model(None, None) == ("anthropic:claude-haiku-4-5", "ANTHROPIC_API_KEY is set")
    monkeypatch.setenv("REACTGRAPH_MODEL", "xai:grok")
    assert choose_model(None, None) == ("xai:grok", "from REACTGRAPH_MODEL")
    assert choose_model("local", None) == ("local", "from --model")


def test_a_key_without_its_package_is_passed_over_aloud(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    installed(monkeypatch, *loading.LOCAL_PACKAGES)
    spec, reason = choose_model(None, None)
    assert spec == "local"
    assert "langchain-anthropic is not installed" in reason


def test_with_no_model_one_line_names_the_ways(monkeypatch):
    installed(monkeypatch)
    with pytest.raises(ValueError, match=r"^[^\n]*OPENAI_API_KEY.*--base-url.*\[local\][^\n]*$"):
        choose_model(None, None)


def test_a_server_is_never_given_a_guessed_model(keys):
    with pytest.raises(ValueError, match="--model NAME"):
        choose_model(None, "http://127.0.0.1:1/v1")
