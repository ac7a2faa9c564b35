"""Save the notebooks' recordings and outputs. Nothing else writes the recordings.

A notebook that no longer replays is recorded on the local model, in a scratch folder. Its saved
outputs are those of a replay, and nothing is replaced unless that succeeds.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from reactgraph.files.writing import write_text

HERE = Path(__file__).resolve().parent

START_RECORDING = """
import helpers
from reactgraph.models import ChatLocal
from reactgraph.trace.recording import Recorder

_model = ChatLocal(threads={threads})
_recorder = Recorder(_model)
_model.callbacks = [_recorder]
helpers.notebook_model = lambda name, live=None: _model
"""


def execute(notebook, folder):
    client = NotebookClient(
        notebook, timeout=None, record_timing=False, resources={"metadata": {"path": str(folder)}}
    )
    return client.execute(env={**os.environ, "REACTGRAPH_NOTEBOOKS_LIVE": "0"})


def replay(path, folder):
    return execute(nbformat.read(path, as_version=4), folder)


def record(path, folder, threads):
    notebook = nbformat.read(path, as_version=4)
    first, last = START_RECORDING.format(threads=threads), "_recorder.save({!r})"
    notebook.cells.insert(0, nbformat.v4.new_code_cell(first))
    notebook.cells.append(nbformat.v4.new_code_cell(last.format(f"recordings/{path.stem}.json")))
    started = time.monotonic()
    execute(notebook, folder)
    print(f"{path.name}: recorded in {time.monotonic() - started:.0f} s.", flush=True)


def drop_machine_details(notebook):
    """Warnings and progress bars go to standard error, and name local paths."""
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]


def refresh(path, *, again, threads):
    recording = Path("recordings", f"{path.stem}.json")
    with tempfile.TemporaryDirectory() as scratch:
        for module in ("helpers.py", "drawing.py"):
            shutil.copy(HERE / module, scratch)
        shutil.copytree(HERE / "recordings", Path(scratch, "recordings"))
        notebook = None
        if not again and (HERE / recording).exists():
            try:
                notebook = replay(path, scratch)
            except CellExecutionError as error:
                if error.ename != "NotRecorded":
                    raise
        if notebook is None:
            record(path, scratch, threads)
            notebook = replay(path, scratch)
        drop_machine_details(notebook)
        files = {
            HERE / recording: (scratch / recording).read_text("utf-8"),
            path: nbformat.writes(notebook) + "\n",
        }
    for folder in (scratch, HERE.parent, sys.prefix, Path.home()):
        if any(f"{folder}{os.sep}" in text for text in files.values()):
            sys.exit(f"{path.name} was not saved: its output names {folder}.")
    for file, text in files.items():
        write_text(file, text)
    print(f"{path.name}: saved. Check that its text still matches its outputs.", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, all that are recorded")
    parser.add_argument("--again", action="store_true", help="record even those that replay")
    parser.add_argument("--threads", type=int, help="for the model; all cores by default")
    options = parser.parse_args()
    recorded = [HERE / f"{each.stem}.ipynb" for each in sorted(HERE.glob("recordings/*.json"))]
    for path in options.notebooks or recorded:
        refresh(path, again=options.again, threads=options.threads)
