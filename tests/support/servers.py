"""Real Ollama and llama.cpp servers on free loopback ports, installed from conda-forge.

    python -P tests/support/servers.py         # install both
    python -P tests/support/servers.py MODEL   # and serve a GGUF file or a hub model until Ctrl-C

They are kept in REACTGRAPH_TEST_SERVERS, or else in `.servers`. micromamba must be on the PATH.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from reactgraph.models.local.weights import find_gguf
from reactgraph.models.servers.smollm3 import NO_THOUGHT, TEMPLATE

FOLDER = Path(os.environ.get("REACTGRAPH_TEST_SERVERS") or Path(__file__).parents[2] / ".servers")
PACKAGES = {"ollama": "ollama=0.24=cpu*", "llama-server": "llama.cpp=9222=cpu*"}

# Ollama finds no template in a converted file. These are ChatML, in Go's template language.
_TURN = "<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n"
WITHOUT_TOOLS = "{{- range .Messages }}" + _TURN + "{{ end }}<|im_start|>assistant\n"
WITH_TOOLS = TEMPLATE.replace(NO_THOUGHT, "")


def program(name):
    """The path of `ollama` or `llama-server`, which is installed if need be."""
    prefix = FOLDER / name
    if not (path := prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            raise RuntimeError(f"Installing {name} needs micromamba: see mamba.readthedocs.io.")
        where = ["--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "-qy", *where, PACKAGES[name]], check=True)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@contextmanager
def _running(command, ready_url, environment):
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            deadline = time.monotonic() + 120
            while not _answers(ready_url):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read().decode()}")
                time.sleep(0.1)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Ollama runs each model in a child
            process.wait()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


@contextmanager
def ollama(file, templates, *, window=None, threads=1):
    """Yields the address of an Ollama that has `file` under each name in `templates`."""
    binary, address = program("ollama"), f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
        environment |= {"OLLAMA_CONTEXT_LENGTH": str(window)} if window else {}
        with _running([binary, "serve"], f"http://{address}/api/version", environment):
            for name, template in templates.items():
                recipe = Path(home, "Modelfile")
                recipe.write_text(
                    f'FROM {file}\nTEMPLATE """{template}"""\n'
                    f"PARAMETER stop <|im_end|>\nPARAMETER num_thread {threads}\n"
                )
                create = [binary, "create", name, "--file", recipe]
                subprocess.run(create, env=environment, check=True, capture_output=True)
            yield f"http://{address}"


@contextmanager
def llama_cpp(file, *more, window=4096, threads=1):
    """Yields the address of llama.cpp's server. `more` are its own options."""
    port = free_port()
    command = [program("llama-server"), "--model", file, "--offline", "--no-webui", *more]
    command += ["--host", "127.0.0.1", "--port", str(port), "--parallel", "1"]
    command += ["--ctx-size", str(window), "--threads", str(threads)]
    one_pool = {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    with _running(command, f"http://127.0.0.1:{port}/health", one_pool):
        yield f"http://127.0.0.1:{port}"


def main(source=None):
    for name in PACKAGES:
        print(program(name))
    if source:
        file = find_gguf(source)
        templates = {"plain": WITHOUT_TOOLS, "tools": WITH_TOOLS}
        with ollama(file, templates) as first, llama_cpp(file) as second:
            print(f"Ollama, with the models plain and tools: {first}\nllama.cpp: {second}")
            sys.stdout.flush()
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:2])
