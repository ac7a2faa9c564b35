"""Check that the facts in an answer, and in the reports that it wrote, come from somewhere."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from langchain_core.runnables import ensure_config

from reactgraph.graphs.reflexion import Attempt, Verdict
from reactgraph.graphs.steps import clip
from reactgraph.grounding.citations import check_citations, files_in, is_same_file
from reactgraph.grounding.claims import FENCED, Source, find_support
from reactgraph.grounding.sources import passages

_Step = Mapping[str, Any]

_NAMED_CLAIMS = 10
_CLAIM_CHARS = 150
# The numbers in code and in settings claim nothing.
_PROSE = (".md", ".markdown", ".rst", ".txt", ".html", ".htm")
_TABLES = (".csv", ".tsv")
_MARKUP = re.compile(r"<(style|script|svg)\b.*?(?:</\1>|\Z)|<[a-z/!][^<>]*>", re.DOTALL | re.I)
_FEWEST_WORDS = 4


def grounded(attempt: Attempt) -> Verdict:
    """Pass when each number, date, URL, quotation and cited file is in a result or the question.

    It reads the answer and the reports that the turn wrote, and calls no model. The score is the
    share of claims that have a source.
    """
    evidence = list(_observations(attempt.evidence, attempt.number))
    reports: dict[str, str] = {}
    sources, echoes = [Source(attempt.question)], dict[str, str]()
    for _, step in evidence:
        given = _text(step["args"])
        # What the model wrote proves nothing by being read back.
        own = (
            text
            for name in files_in(f"{given}\n{step['text']}" if echoes else "")
            for path, text in echoes.items()
            if is_same_file(name, path)
        )
        sources.append(Source(step["text"], "\n".join([given, *own])))
        for path, text in _written(step):
            reports[path], echoes[path] = text, f"{echoes.get(path, '')}\n{text}"

    names = ["the question", *(name for name, _ in evidence), "today's date"]
    today = str(ensure_config()["configurable"].get("today") or date.today())
    calls = [each for _, step in evidence for each in ({**step, "type": "action"}, step)]
    found, known = list(passages(calls)), "\n".join(each.text for each in sources)
    support: dict[str, str | None] = {}
    for place, text in {"": attempt.answer, **{f" in {p}": t for p, t in reports.items()}}.items():
        for claim, position in find_support(text, sources, today).items():
            support[claim + place] = None if position is None else names[position]
        for name, fault in check_citations(text, found, known).items():
            if fault:
                support[f"the citation of {name}{place} ({fault})"] = None
    return _verdict(support)


def _verdict(support: Mapping[str, str | None]) -> Verdict:
    shown = [{"claim": claim, "source": source} for claim, source in support.items()]
    missing = [claim for claim, source in support.items() if source is None]
    if not missing:
        feedback = "Every claim has a source." if support else "The answer has no claim to check."
        return Verdict(True, feedback, 1.0, shown)
    listed = "; ".join(clip(claim, _CLAIM_CHARS) for claim in missing[:_NAMED_CLAIMS])
    if len(missing) > _NAMED_CLAIMS:
        listed += f"; and {len(missing) - _NAMED_CLAIMS} more"
    feedback = (
        f"Not found in any tool result or in the question: {listed}. "
        "Look each up or calculate it with a tool, or leave it out."
    )
    return Verdict(False, feedback, 1 - len(missing) / len(support), shown)


def _observations(steps: Sequence[_Step], attempt: int | None) -> Iterator[tuple[str, _Step]]:
    """Each real result with its name. An inner agent gives its observations, not its words."""
    args = {step["id"]: step["args"] for step in steps if step.get("type") == "action"}
    for step in steps:
        if step.get("type", "observation") != "observation":
            continue
        if step.get("status", "ok") != "ok" or step.get("simulated"):
            continue
        name = f"step {step['iteration']} ({step['name']})"
        if attempt and step["attempt"] != attempt:
            name += f" of attempt {step['attempt']}"
        artifact = step.get("artifact")
        if isinstance(artifact, Mapping) and {"steps", "stop_reason"} <= artifact.keys():
            for inner_name, inner in _observations(artifact["steps"], None):
                yield f"{inner_name} in {name}", inner
        else:
            whole = {"type": "observation", "id": name, "status": "ok", **step}
            yield name, {"args": args.get(whole["id"], {}), **whole}


def _written(step: _Step) -> Iterator[tuple[str, str]]:
    """The name and the text of the report that a call wrote, if it wrote one.

    Our own tool says so in its artifact. Any other was given a document's name and a sentence or
    more, and gave back a receipt. What a person edited is theirs, and is not checked.
    """
    texts = [value for value in step["args"].values() if isinstance(value, str)]
    artifact, result = step.get("artifact"), step["text"]
    is_saved = isinstance(artifact, Mapping) and artifact.get("type") == "saved_file"
    suffixes = _PROSE + _TABLES if is_saved else _PROSE
    path = min((each for each in texts if each.lower().endswith(suffixes)), key=len, default=None)
    if path is None:
        return
    name = path.removeprefix("./")
    if is_saved:
        text = step["args"].get("content") or ""
    else:
        text = max((each for each in texts if each != path), key=len, default="")
        is_receipt = len(result) < len(text) or (name in result and "\n" not in result)
        if not is_receipt or (text.isascii() and len(text.split()) < _FEWEST_WORDS):
            return
    if name.lower().endswith(_TABLES):
        text = re.sub(r'"([^"]*)"|,', lambda cell: cell[1] or "; ", text)
    elif name.lower().endswith((".html", ".htm")):
        text = html.unescape(_MARKUP.sub(" ", text))
    yield name, "" if step.get("edited") else FENCED.sub("", text)


def _text(args: object) -> str:
    if isinstance(args, Mapping):
        args = list(args.values())
    return "\n".join(map(_text, args)) if isinstance(args, list | tuple) else str(args)
