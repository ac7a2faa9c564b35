"""The private names of LangGraph that we rely on, and the rules that keep them in one place."""

import ast
import dataclasses
import inspect
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
from langchain.agents.middleware import ToolErrorMiddleware, ToolRetryMiddleware
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from reactgraph import create_agent
from reactgraph.graphs.compiled import internals
from reactgraph.testing import ScriptedModel

from support.agents import THREAD

ROOT = Path(__file__).parents[2]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                for alias in node.names:
                    name = f"{module}.{alias.name}" if module else alias.name
                    yield path.relative_to(ROOT).as_posix(), name


def test_one_file_imports_private_names_of_langgraph():
    files = {
        path
        for folder in ("graphs", "tools", "prompts", "reactgraph")
        for path, name in imports(folder)
        if name.startswith(("langgraph.", "langchain.")) and "._" in name
    }
    assert files == {"graphs/compiled/internals.py"}


def test_only_the_bridge_uses_asyncio():
    """A sync run has no event loop. The others only use it in code that an event loop runs."""
    files = {path for path, name in imports("graphs") if name.partition(".")[0] == "asyncio"}
    assert files <= {
        "graphs/compiled/bridge.py",
        "graphs/toolbox/invoker.py",
        "graphs/toolbox/records.py",
        "graphs/engine/tools/running.py",
        "graphs/compiled/locks.py",
    }


def test_the_methods_that_we_override_or_call_still_exist():
    for name in ("_prepare_state_snapshot", "_aprepare_state_snapshot"):
        assert "saver" in inspect.signature(getattr(Pregel, name)).parameters
    assert callable(Pregel._resolve_checkpointer)
    fields = {field.name for field in dataclasses.fields(PregelScratchpad)}
    assert fields >= {"resume", "get_null_resume", "interrupt_counter", "subgraph_counter"}
    assert internals.StreamMessagesHandler(print, False).seen == set()
    for middleware in (ToolRetryMiddleware(tools=["a"]), ToolErrorMiddleware(str, tools=["a"])):
        assert internals.tools_covered_by(middleware) == ["a"]


def test_checkpoints_still_count_the_updates_of_the_log():
    agent = create_agent(ScriptedModel(["Hello."]), checkpointer=InMemorySaver())
    agent.invoke("Hi.", THREAD)
    assert internals.updates_since_snapshot(agent.get_state(THREAD).metadata, "messages") == 2


def test_an_override_that_no_longer_takes_hold_fails_loudly():
    class Moved(Pregel):
        def _prepare_snapshot(self): ...

    with pytest.raises(ImportError, match=r"Pregel\._prepare_snapshot"):
        internals._require_overridden(Moved)


def test_each_package_whose_private_names_we_use_is_capped_at_the_tested_minor_version():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    for name in ("langgraph", "langchain", "langchain-core", "langchain-openai"):
        major, minor, *_ = version(name).split(".")
        [need] = [each for each in needs if each.startswith(f"{name}>")]
        assert need.endswith(f",<{major}.{int(minor) + 1}")


def test_settings_import_nothing_that_runs():
    names = {name for path, name in imports("graphs") if path == "graphs/settings.py"}
    ours = {name.split(".")[2] for name in names if name.startswith("reactgraph.graphs.")}
    assert ours == {"budget", "reflexion", "strategies"}
