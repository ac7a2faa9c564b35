import re
from pathlib import Path

import nbformat

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "06-learning.ipynb"


def test_the_notebook_prints_what_it_has_saved(capsys, monkeypatch, tmp_path):
    def without_tokens(text):
        return re.sub(r"[\d,]+ (input )?tokens", "", text)

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {}
    for cell in nbformat.read(NOTEBOOK, as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
            saved = "".join(output.get("text", "") for output in cell.outputs)
            assert without_tokens(capsys.readouterr().out) == without_tokens(saved)
    assert names["learning"].helped and names["result"]["answer"] == names["unseen"]["answer"]
