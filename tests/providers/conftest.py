import pytest


@pytest.fixture(autouse=True)
def _no_search_for_credentials(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
