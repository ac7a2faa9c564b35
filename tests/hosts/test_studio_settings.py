import json
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from reactgraph import studio

from support.agents import THREAD, both_ways, observations
from support.providers import KEY, OpenAIServer, answer, use

SAVED = Path(__file__).parents[1] / "fixtures/studio-settings-v1.json"
GUARDED = {"tools": ["calculator"], "approve": ["calculator"]}


@pytest.fixture
async def graph():
    """As a server holds it."""
    studio._build.cache_clear()
    studio._tool.cache_clear()
    return (await studio.graph({})).copy({"checkpointer": InMemorySaver()})


@pytest.fixture
def model():
    def reply(seen):
        return use("calculator", expression="6 * 7") if "Sum" in seen.news else answer("Hello")

    with OpenAIServer(reply) as server:
        server.settings = {"model": "scripted", "base_url": server.base_url}
        yield server


@both_ways
def test_equal_settings_share_one_agent_however_they_come(run, graph, model):
    run(graph, "Hi", THREAD, context=model.settings | {"tools": ["calculator"]})
    run(graph, "Hi", THREAD, context=studio.Settings(**model.settings, tools=["calculator"]))
    typed = {"thread_id": "u", "tools": "calculator", "timeout": "", **model.settings}
    run(graph, "Hi", {"configurable": typed})
    assert studio._build.cache_info().misses == 1
    run(graph, "Hi", THREAD, context=model.settings | {"tools": []})
    assert [seen.tool_names for seen in model.seen] == [["calculator"]] * 3 + [[]]


def test_with_no_key_the_default_is_the_local_model():
    pytest.importorskip("xllamacpp")
    assert studio._model(studio.Settings())._llm_type == "reactgraph-local"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tools": ["json:loads"]}, "tools: .*no built-in tool"),
        ({"tools": ["sql"]}, "REACTGRAPH_DATABASE"),
        ({"tools": ["files"]}, "REACTGRAPH_WORKSPACE"),
        ({"approve": ["weather"]}, "approve names 'weather'"),
        ({"max_iterations": 0}, "max_iterations: .*greater than 0"),
        ({"protocol": "xml"}, "protocol: "),
        ({"model": ""}, "needs the name"),
    ],
)
def test_a_wrong_setting_is_named(graph, model, settings, message):
    with pytest.raises(ValueError, match=message):
        graph.invoke("Hi", THREAD, context=model.settings | settings)


def test_a_missing_extra_is_a_wrong_setting(graph, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ValueError, match=r"pip install .*chart"):
        graph.invoke("Hi", THREAD, context=model.settings | {"tools": ["chart"]})


@pytest.mark.parametrize("provider", ["openai", "anthropic", "deepseek"])
def test_a_providers_key_never_goes_to_the_forms_address(graph, model, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    graph.invoke("Hi", THREAD, context=model.settings | {"model": f"{provider}:some-model"})
    assert KEY not in str(model.requests[0].headers)


def test_the_server_names_the_data_and_the_workspace(graph, monkeypatch, tmp_path):
    pytest.importorskip("duckdb")
    (tmp_path / "sales.csv").write_text("region,amount\nNorth,3\nNorth,4\n")
    monkeypatch.setenv("REACTGRAPH_DATABASE", str(tmp_path / "sales.csv"))
    monkeypatch.setenv("REACTGRAPH_WORKSPACE", str(tmp_path / "out"))
    save = use("files", action="write", path="sum.csv", query="SELECT sum(amount) s FROM sales")
    with OpenAIServer([save, answer("Saved")]) as server:
        settings = {"model": "scripted", "base_url": server.base_url, "tools": ["sql", "files"]}
        graph.invoke("Go", THREAD, context=settings)
    assert (tmp_path / "out/sum.csv").read_text("utf-8-sig").split() == ["s", "7"]


def test_the_servers_key_goes_only_to_the_servers_address(graph, model, monkeypatch):
    with OpenAIServer([answer("Hello")], key=KEY) as own:
        monkeypatch.setenv("REACTGRAPH_API_KEY", KEY)
        monkeypatch.setenv("REACTGRAPH_BASE_URL", own.base_url)
        monkeypatch.setenv("REACTGRAPH_MODEL", "scripted")
        assert graph.invoke("Hi", THREAD)["answer"] == "Hello"
    with pytest.raises(ValueError, match="goes only to its own REACTGRAPH_BASE_URL"):
        graph.invoke("Hi", THREAD, context=model.settings)
    assert not model.requests


def test_a_new_message_on_a_paused_thread_takes_its_own_settings(graph, model):
    assert graph.invoke("Sum", THREAD, context=model.settings | GUARDED)["__interrupt__"]
    assert observations(graph.invoke("Sum", THREAD, context=model.settings)) == ["42"]


def paused_with(graph, model, **changes):
    saved = json.loads(SAVED.read_text()) | {"base_url": model.base_url} | changes
    config = THREAD | {"metadata": {"reactgraph_settings": json.dumps(saved)}}
    graph.invoke("Sum", config, context=model.settings | GUARDED)


def test_saved_settings_of_format_1_are_read(graph, model):
    paused_with(graph, model)
    assert observations(graph.invoke(Command(resume=[True]), THREAD)) == ["42"]
    assert model.seen[-1].system.startswith("Saved in format 1.")


def test_settings_of_a_newer_format_are_refused(graph, model):
    paused_with(graph, model, format=2)
    with pytest.raises(ValueError, match="newer reactgraph"):
        graph.invoke(Command(resume=[True]), THREAD)


def test_the_servers_prompts_folder_is_used(graph, model, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_PROMPTS", str(SAVED.with_name("learned-v1")))
    graph.invoke("Hi", THREAD, context=model.settings)
    assert "Give a sum as digits" in model.seen[0].text
