"""SmolLM2-135M behind a real Ollama and a real llama.cpp, reached in the three ways."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from reactgraph.models import load_model
from reactgraph.models.local.weights import find_gguf

from support import servers

WAYS = ("ollama", "ollama by url", "llama.cpp")


class Running:
    def __init__(self, ollama, llama_cpp, window):
        self.ollama, self.llama_cpp, self.window = ollama, llama_cpp, window

    def model(self, way, name="tools"):
        if way != "ollama":
            address = self.llama_cpp if way == "llama.cpp" else self.ollama
            return load_model(name, base_url=f"{address}/v1")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OLLAMA_HOST", self.ollama)
            return load_model(f"ollama:{name}")


@contextmanager
def running(file, window, *options):
    templates = {"tools": servers.WITH_TOOLS, "plain": servers.WITHOUT_TOOLS}
    with (
        servers.ollama(file, templates, window=window) as ollama,
        servers.llama_cpp(file, *options, window=window) as llama_cpp,
    ):
        yield Running(ollama, llama_cpp, window)


@pytest.fixture(scope="session")
def weights():
    return find_gguf("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def usual(weights):
    """With the default window, and templates that take tools."""
    template = Path(__file__).with_name("tools.jinja")
    with running(weights, 4096, "--chat-template-file", template) as both:
        yield both


@pytest.fixture(scope="session")
def narrow(weights):
    """With a window that is quick to overfill. llama.cpp has the model's own template."""
    with running(weights, int(os.environ.get("REACTGRAPH_TEST_WINDOW", 512))) as both:
        yield both


@pytest.fixture(params=WAYS)
def way(request):
    return request.param
