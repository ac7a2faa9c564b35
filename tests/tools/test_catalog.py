import subprocess
import sys

import pytest

from reactgraph import tools
from reactgraph.extras import MissingExtraError
from reactgraph.tools.catalog import CATALOG, ToolSettings


@pytest.mark.parametrize("name", CATALOG)
def test_every_entry_builds_its_tool(name, tmp_path, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_SMTP_HOST", "127.0.0.1")
    monkeypatch.setenv("REACTGRAPH_SMTP_SENDER", "agent@example.com")
    (tmp_path / "notes.md").write_text("A note.")
    (tmp_path / "empty.db").touch()
    tool = CATALOG[name].build(ToolSettings([tmp_path], tmp_path / "empty.db", tmp_path, tmp_path))
    assert tool.name == name
    assert type(tool).__name__ in tools.__all__
    assert (tool.metadata or {}).get("idempotent", False) == (name not in ("chart", "send_email"))


def test_a_workspace_holds_the_charts_and_both_take_queries(tmp_path):
    (tmp_path / "sales.csv").write_text("town,amount\nOslo,4")
    settings = ToolSettings(database=tmp_path / "sales.csv", workspace=tmp_path / "out")
    for name in ("chart", "files"):
        tool = CATALOG[name].build(settings)
        assert (tool.folder, "query" in tool.args) == (tmp_path / "out", True)


def test_missing_setting_is_named():
    with pytest.raises(ValueError, match="--docs PATH"):
        CATALOG["search_documents"].build()


def test_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_monty", None)
    assert not CATALOG["python"].installed
    with pytest.raises(MissingExtraError, match=r"\[sandbox\]"):
        CATALOG["python"].build()


def test_import_loads_no_tool():
    program = "import sys, reactgraph.tools.catalog; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in loaded if name.startswith("reactgraph.tools.")] == [
        "reactgraph.tools.catalog"
    ]
