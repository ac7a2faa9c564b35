import pytest

from reactgraph.tools import SearchDocuments


@pytest.fixture(autouse=True)
def cache(_no_personal_settings, tmp_path_factory, monkeypatch):
    """An empty cache, and keywords alone unless a test gives a model."""
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("REACTGRAPH_CACHE", str(path))
    monkeypatch.setenv("REACTGRAPH_EMBEDDINGS", "none")
    return path


@pytest.fixture
def passages():
    """Every passage of a file, as the model would be shown it."""

    def read(path, **settings):
        found = SearchDocuments(path, **settings)._keywords
        return [f"[{passage.source}] {passage.text}" for passage in found]

    return read
