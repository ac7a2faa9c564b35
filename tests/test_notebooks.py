import os
import re
import socket
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from reactgraph.models.local.weights import find_gguf

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = [FOLDER / f"{each.stem}.ipynb" for each in sorted(FOLDER.glob("recordings/*.json"))]
# For each notebook, words of a question and what a learner might write instead.
CHANGES = [
    ("What is 1234", "What is 4321"),
    ("Order 12", "Order 13"),
    ("Write a Python", "Write a short Python"),
    ("do 7 pens", "do 8 pens"),
    ("ticket 7?", "ticket 9?"),
]
NAMES = [path.stem for path in NOTEBOOKS]

IN_A_KERNEL = """
import asyncio
from langgraph.config import get_stream_writer
from reactgraph import create_agent
from reactgraph.testing import ScriptedModel, call
from reactgraph.trace import awatch, watch

async def double(number: int):
    await asyncio.sleep(0)
    get_stream_writer()("the tool's own event")
    return number * 2

model = ScriptedModel([call("double", "secret plan", number=21), "It is 42."], repeat=True)
agent = create_agent(model, [double])
assert asyncio.get_running_loop().is_running()
print(agent.invoke("Q")["messages"][2].text)
"""


@pytest.fixture(scope="module")
def execute():
    """Runs cells in an empty namespace. They share a kernel, whose imports are slow."""
    manager = KernelManager(client_class="jupyter_client.asynchronous.AsyncKernelClient")
    environment = {**os.environ, "REACTGRAPH_NOTEBOOKS_LIVE": "0", "HF_HUB_OFFLINE": "1"}
    environment.pop("OPENAI_API_KEY", None)
    manager.start_kernel(cwd=FOLDER, env=environment)

    def execute(sources, client=NotebookClient):
        notebook = new_notebook(cells=list(map(new_code_cell, ["%reset -f", *sources])))
        running = client(notebook, km=manager, timeout=100, allow_errors=True)
        try:
            return running.execute().cells[1:]
        finally:
            running.kc.stop_channels()

    yield execute
    manager.shutdown_kernel(now=True)


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


def outputs(cells, kind):
    return [output for cell in cells for output in cell.outputs if output.output_type == kind]


def errors(cells):
    return [(each.ename, each.evalue) for each in outputs(cells, "error")]


def printed(cells):
    return "".join(each.text for each in outputs(cells, "stream") if each.name == "stdout")


def traces(cells):
    """The text of each trace, without its times."""
    shown = outputs(cells, "display_data") + outputs(cells, "execute_result")
    pages = [each.data["text/html"] for each in shown if "text/html" in each.data]
    texts = [re.sub(r"(?s)<(style|script).*?</\1>|<[^>]+>", " ", page) for page in pages]
    return [re.sub(r"[\d.,]+ m?s\b", "", text).split() for text in texts]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=NAMES)
def test_a_notebook_replays_to_its_saved_output_and_again_in_another_order(execute, path):
    saved = code_cells(path)
    sources = [cell.source for cell in saved]
    cells = execute([*sources, *sources[:0:-1]])
    assert errors(cells) == [], "If the prompts changed: python notebooks/record.py"
    first = cells[: len(saved)]
    assert printed(first).startswith("Replaying")
    assert (printed(first), traces(first)) == (printed(saved), traces(saved))


@pytest.mark.parametrize(("path", "change"), [*zip(NOTEBOOKS, CHANGES, strict=True)], ids=NAMES)
def test_a_changed_question_gets_one_line_and_the_old_one_still_works(execute, path, change):
    sources = [cell.source for cell in code_cells(path)]
    index = next(index for index, source in enumerate(sources) if change[0] in source)
    *_, changed, restored = execute(
        [*sources[:index], sources[index].replace(*change), sources[index]]
    )
    (error,) = outputs([changed], "error")
    (line,) = error.traceback
    assert 'live="local"' in line and "\n" not in line
    assert errors([restored]) == []


def test_a_live_model_answers_a_new_question_and_leaves_the_recordings_alone(execute):
    before = {file: file.read_bytes() for file in (FOLDER / "recordings").iterdir()}
    sources = [
        cell.source.replace("live=None", 'live=ScriptedModel("Many.")').replace(*CHANGES[0])
        for cell in code_cells(NOTEBOOKS[0])
    ]
    cells = execute(["from reactgraph.testing import ScriptedModel", *sources])
    assert errors(cells) == [] and re.search("answer: +Many.", printed(cells))
    assert {file: file.read_bytes() for file in (FOLDER / "recordings").iterdir()} == before


def test_in_a_kernel_sync_calls_run_async_tools_and_traces_update_in_place(execute):
    frames = {}

    class Watching(NotebookClient):
        def process_message(self, message, cell, index):
            if message["msg_type"] in ("display_data", "update_display_data"):
                frames.setdefault(index - 1, []).append(message["content"]["data"]["text/html"])
            return super().process_message(message, cell, index)

    sources = [
        IN_A_KERNEL,
        'r = watch(agent, "Q")',
        'r = await awatch(agent, "Q", thoughts="hidden")',
    ]
    cells = execute(sources, Watching)
    assert printed(cells) == "42\n"
    for index in (1, 2):
        (output,) = cells[index].outputs
        final = output.data["text/html"]
        assert "Answered" in final and "It is 42." in final
        action, source = (final.count(each) for each in ('rg-is-action"', "<bdi>double("))
        assert (action, source) == (1, 1)
        assert any("Unfinished" in f and "double(" in f and "It is" not in f for f in frames[index])
    assert "secret plan" in frames[1][-1]
    assert not any("secret" in frame for frame in frames[2])


CROWDED = """
from itertools import combinations
from langchain.agents.middleware import ModelCallLimitMiddleware, PIIMiddleware
from drawing import draw_graph, lay_out
from reactgraph import Reflexion, create_agent
from reactgraph.testing import ScriptedModel

middleware = [PIIMiddleware("email"), ModelCallLimitMiddleware(run_limit=2)]
graph = create_agent(ScriptedModel([]), middleware=middleware, reflexion=Reflexion(bool)).builder
graph.add_node("a_node_of_my_own", lambda state: {}).add_edge("act", "a_node_of_my_own")
graph.add_node("loose", lambda state: {})
agent = graph.compile()
draw_graph(agent)
boxes, paths = lay_out(agent.get_graph())
print(len(boxes) > 12, len(paths) == len(agent.get_graph().edges), [
    (a.label, b.label) for a, b in combinations(boxes.values(), 2)
    if abs(a.xy[0] - b.xy[0]) < (a.w + b.w) / 2 and abs(a.xy[1] - b.xy[1]) < (a.h + b.h) / 2
])
"""


def test_no_box_covers_another_in_a_crowded_graph(execute):
    cells = execute([CROWDED])
    assert (errors(cells), printed(cells)) == ([], "True True []\n")


def test_a_server_that_is_down_or_a_missing_key_gets_one_line(execute):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        server = f'ChatOpenAI(model="m", api_key="-", base_url="http://{address}", max_retries=0)'
        cells = execute(
            [
                f"{IN_A_KERNEL}\nfrom langchain_openai import ChatOpenAI",
                "from helpers import notebook_model",
                f'watch(create_agent({server}), "Q")',
                f'create_agent({server}).invoke("Q")',
                'notebook_model("any", live="openai:gpt-5.4-mini")',
            ]
        )
    [watched], [invoked], [keyless] = (each.traceback for each in outputs(cells, "error"))
    assert address in watched and address in invoked and "OPENAI_API_KEY" in keyless


def test_stop_ends_a_run_on_the_real_engine_which_then_goes_on(execute):
    class Stopping(NotebookClient):
        has_stopped = False

        def process_message(self, message, cell, index):
            if "la la" in str(message["content"].get("data")) and not self.has_stopped:
                self.has_stopped = True
                self.km.interrupt_kernel()
            return super().process_message(message, cell, index)

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("REACTGRAPH_CACHE")  # the model that the other tests converted
        file = find_gguf("HuggingFaceTB/SmolLM2-135M-Instruct")
    sources = [
        f"{IN_A_KERNEL}\nfrom reactgraph.models import ChatLocal",
        f"model = ChatLocal(model={str(file)!r}, n_ctx=2048, threads=1).load()",
        """endless = model.bind(grammar='root ::= "Final Answer: " la\\nla ::= "la " la')""",
        'watch(create_agent(endless, protocol="text", strategy="direct"), "Sing.")',
        'print(model.invoke("What is the capital of France?", stop=["."]).text)',
    ]
    *_, stopped, after = execute(sources, Stopping)
    trace, error = stopped.outputs
    assert "Interrupted" in trace.data["text/html"] and len(error.traceback) == 1
    assert "Paris" in printed([after])
