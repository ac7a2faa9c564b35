import os
import signal

import pytest

# Before LangGraph is imported, which reads the first of these once.
os.environ.update(
    LANGGRAPH_STRICT_MSGPACK="true",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    HF_HUB_DISABLE_TELEMETRY="1",
)

# A shell starts its background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["support.postgres"]


@pytest.fixture(autouse=True)
def _no_personal_settings(request, monkeypatch, tmp_path_factory):
    """Keep a developer's keys, proxies and settings away from the tests."""
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        is_setting = name.startswith("REACTGRAPH_") and not name.startswith("REACTGRAPH_TEST_")
        if is_setting or name.endswith(("_API_KEY", "_BASE_URL", "_API_BASE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.setenv("REACTGRAPH_EMBEDDINGS", "none")
    monkeypatch.setenv("REACTGRAPH_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
