import sys
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from reactgraph import create_agent
from reactgraph.trace.recording import Recorder, Recording

from support.agents import THREAD, invoke
from support.recordings import LONG_AGO


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs" / "run.json"


@pytest.fixture
def record(path):
    def record(model, tools=(), inputs=("Q",), run=invoke, **settings):
        recorder = Recorder(model, tools, settings={"note": 1})
        agent = create_agent(model, tools, checkpointer=InMemorySaver(), **settings)
        config = {"callbacks": [recorder], "configurable": LONG_AGO}
        try:
            return [run(agent, given, config) for given in inputs][-1]
        finally:
            recorder.save(path)

    return record


@pytest.fixture
def replay(path):
    def replay(run=invoke, **settings):
        saved = Recording.load(path)
        agent = create_agent(saved.model(), saved.tools(), checkpointer=InMemorySaver(), **settings)
        return [run(agent, given, THREAD) for given in saved.inputs()][-1]

    return replay


@pytest.fixture
def frames(monkeypatch):
    """The HTML that `watch` sends to a notebook."""
    sent = []
    handle = SimpleNamespace(update=lambda output: sent.append(output._repr_html_()))
    shell = SimpleNamespace(kernel=True)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    display = SimpleNamespace(display=lambda *_, **__: handle)
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    return sent
