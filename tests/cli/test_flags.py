"""The flags are a promise: a change here is a change for the changelog."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

from reactgraph.cli.app import app

AGENT = """
--model -m --base-url --thinking --thinking-budget --protocol
--tools -t --docs --embeddings --mcp --database --workspace --charts --smtp --mail-from --mail-to
--tool-search --no-tool-search --approve --allow
--system-prompt --system --strategy --samples --language --prompts --check --max-attempts
--max-iterations --max-total-tokens --max-cost --timeout --tool-timeout --model-timeout
--max-observation-chars --context-window --prices
"""
OUTPUT = "--json --html --thoughts --quiet -q"
ROWS = """
--scorer --judge-model --judge-url --question-column --answer-column --limit --seed --repeats
--concurrency --restart --json
"""
EVALUATION = f"{ROWS} --results --against --min-score --html"
LEARNING = f"{ROWS} --out --test --teacher --teacher-url --max-calls --max-spend --estimate"
FLAGS = {
    "": "--version",
    "ask": f"{AGENT} {OUTPUT} --record --thread --db --user",
    "chat": f"{AGENT} {OUTPUT} --thread --db --user",
    "serve": f"{AGENT} --host --port --stdio --person --name --description --thoughts --db --user",
    "eval": f"{AGENT} {EVALUATION}",
    "learn": f"{AGENT} {LEARNING}",
    "replay": f"{OUTPUT} --prompts --loose",
    "tools": "--tools -t --mcp --json",
    "ollama": "",
    "threads": "--db --json",
    "threads list": "--db --json --limit",
    "threads show": f"{OUTPUT} --db",
    "threads resume": f"{AGENT} {OUTPUT} --reject --reply --db --user",
    "threads delete": "--db",
    "lessons": "--db --user --json",
    "lessons list": "--db --user --json",
    "lessons delete": "--db --user",
}


def _flags(command, path=""):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    yield path, {name for name in names if name.startswith("-")}
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{path} {name}".strip())


def test_every_command_has_exactly_its_flags():
    expected = {k: {*v.split(), *["--config"] * bool(k)} for k, v in FLAGS.items()}
    assert dict(_flags(get_command(app))) == expected


def test_the_docs_name_every_flag():
    docs = Path(__file__).parents[2] / "docs"
    text = "".join(page.read_text("utf-8") for page in docs.glob("*.md"))
    flags = {flag for each in FLAGS.values() for flag in each.split()}
    assert flags - set(re.findall(r"--?[a-z][a-z-]*", text)) == set()


@pytest.mark.parametrize("command", FLAGS)
def test_help_shows_no_value_beside_a_flag(cli, command):
    end = cli(*command.split(), "--help")
    assert end.status == 0 and "--help" in end.out
    assert "bool" not in end.out.lower()
