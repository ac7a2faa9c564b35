"""Every Python block in docs/ runs as written, and the reference is the public API."""

import importlib
import inspect
import re
import shutil
import sys
from pathlib import Path

import pytest

from reactgraph.testing import ScriptedModel

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in sorted(ROOT.glob("docs/*.md"))
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))
}
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", REFERENCE, re.S | re.M))


@pytest.mark.parametrize("page", PAGES)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    """A scripted model stands in for each one that a block names."""

    def stand_in(*args, **kwargs):
        return ScriptedModel(lambda _: "Final Answer: 12")

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for name in ("graph.load_model", "models.load_model", "models.ChatLocal"):
        monkeypatch.setattr(f"reactgraph.{name}", stand_in)
    monkeypatch.setattr(sys, "argv", ["example"])
    names = {"__name__": "__main__"}
    for number, block in enumerate(PAGES[page], 1):
        exec(compile(block, f"{page}, block {number}", "exec"), names)


@pytest.mark.parametrize("name", SECTIONS)
def test_the_reference_lists_each_public_name_and_its_parameters(name):
    module = importlib.import_module(name)
    rows = dict(re.findall(r"^\| `(\w+)(\(.*?\))?` \|", SECTIONS[name].split("| Key |")[0], re.M))
    assert sorted(rows) == sorted(module.__all__)
    for each, listed in rows.items():
        if listed and "…" not in listed:
            parameters = inspect.signature(getattr(module, each)).parameters
            assert re.findall(r"\w+", listed) == list(parameters), each


def test_the_reference_has_every_public_module():
    packages = ("graph", "tools", "evaluators", "evals", "models", "testing", "studio", "trace")
    packages += ("serving",)
    assert set(SECTIONS) == {
        "reactgraph",
        "reactgraph.trace.recording",
        *(f"reactgraph.{each}" for each in packages),
    }
