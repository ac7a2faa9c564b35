"""The README's Python examples, run as written, with a scripted model in the local one's place."""

import re
from pathlib import Path

import pytest

from reactgraph.testing import ScriptedModel, call

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
EXAMPLES = re.findall(r"^```python\n(.*?)^```", README, re.DOTALL | re.MULTILINE)

# For each example, what the model says and what must be printed.
SCRIPTS = [
    (
        [
            call("search_documents", query="Heron cabin"),
            call("calculator", expression="86 * 14"),
            lambda request: f"{request.messages[-1].text} EUR",
        ],
        ["86 EUR a night", "1204 EUR"],
    ),
    (
        [call("refund", order=7), lambda request: request.messages[-1].text],
        ["'args': {'order': 7}", "Order 7 was refunded."],
    ),
    (
        [
            "7000000",
            "I guessed. I must use the calculator.",
            call("calculator", expression="1234 * 5678"),
            lambda request: request.messages[-1].text,
        ],
        ["7006652"],
    ),
]


@pytest.mark.parametrize(
    ("example", "script"), list(zip(EXAMPLES, SCRIPTS, strict=True)), ids=range(len(SCRIPTS))
)
def test_an_example_runs(example, script, monkeypatch, capsys):
    replies, expected = script
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("reactgraph.graph.load_model", {"local": ScriptedModel(replies)}.get)
    exec(example, {"__name__": "__main__"})
    printed = " ".join("".join(capsys.readouterr()).split())
    assert [text for text in expected if text not in printed] == []


@pytest.mark.parametrize("page", ["README.md", *sorted(p.name for p in ROOT.glob("docs/*.md"))])
def test_links_to_our_own_files_lead_somewhere(page):
    path = ROOT / page if page == "README.md" else ROOT / "docs" / page
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", path.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (path.parent / target).exists()] == []
