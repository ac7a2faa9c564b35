"""Hold a look-up's arguments to the question's own words. Left free, the model invents names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reactgraph.graphs.protocols.guided.candidates import arguments_for
from reactgraph.graphs.protocols.guided.english import SPELLED, singular, stems
from reactgraph.graphs.protocols.guided.kinds import is_key, kind_taken, takes, topics
from reactgraph.graphs.protocols.guided.options import named_options, options
from reactgraph.graphs.protocols.guided.progress import Progress
from reactgraph.graphs.protocols.step import ToolSpec

# These are written in a form of their own, as EUR for "euros".
_TRANSLATED = re.compile(
    "date|time|day|month|code|unit|symbol|ticker|currency|country|lang|iata|iso|url|path|file"
    "|query|sql|format|filter|pattern|text|address|mail"
)
_JOINERS = {"of", "the", "and", "in", "on", "a", "to", "for", "with", "de", "van", "von", "&"}
_LONGEST_SPAN, _LONGEST_TITLE = 4, 7  # words
_LONGEST_QUESTION = 300


def held_to_question(progress: Progress, tool: ToolSpec) -> ToolSpec:
    question, properties = progress.question, dict(tool.parameters.get("properties", {}))
    if len(question) > _LONGEST_QUESTION or not re.match(r"[\x00-\u024f\u2000-\u20ff]*$", question):
        return tool
    for name in tool.parameters.get("required", ()):
        if values := _values(progress, tool, name):
            properties[name] = {"enum": values}
    return replace(tool, parameters={**tool.parameters, "properties": properties})


def _values(progress: Progress, tool: ToolSpec, parameter: str) -> list[Any]:
    if listed := named_options(tool, parameter, progress.question) or options(tool, parameter):
        return listed
    if is_key(parameter):
        return arguments_for(tool, parameter, progress.asked, ())
    schema = tool.parameters.get("properties", {}).get(parameter)
    is_plain = isinstance(schema, dict) and schema.get("type") == "string"
    if not is_plain or schema.keys() & {"format", "pattern"} or _TRANSLATED.search(parameter):
        return []
    names = progress.open_names
    if names and re.search("surname|(?:last|family)_?name", parameter, re.I):
        return [name.split()[-1] for name in names if name.strip()]
    asked = [form for form in progress.asked if not names or any(name in form for name in names)]
    spans = _spans(progress, kind_taken(tool, parameter))
    # A full name or an id is surely the argument. One capital, as in "Japanese maple", may not be.
    if len(tool.parameters["required"]) == 1 and not all(map(str.isalpha, names)):
        spans = [span for span in spans if _is_title(span)]
    singulars = [singular(span) for span in spans if span.islower()]
    titled = [span.title() for span in (*spans, *singulars) if span.islower()]
    return list(dict.fromkeys([*asked, *spans, *singulars, *titled]))


def _spans(progress: Progress, kind: set[str]) -> list[str]:
    described = set().union(*map(topics, progress.look_ups))
    # "Green tea" may be a tea, but "tea supplier" is not.
    foreign = set().union(*map(takes, progress.look_ups)) - kind

    def may_be_argument(run: list[str]) -> bool:
        text = " ".join(run)
        if _is_title(text):
            return True
        is_plain = all(stems(word) or word in _JOINERS for word in run[1:-1])
        has_ends = all(stems(word) and not SPELLED.fullmatch(word) for word in (run[0], run[-1]))
        is_foreign = len(run) > 1 and stems(run[-1]) & foreign
        is_short = len(run) <= _LONGEST_SPAN and text[1:].islower()
        return bool(
            is_short and is_plain and has_ends and stems(text) - described and not is_foreign
        )

    return [" ".join(run) for run in _runs(progress.question) if may_be_argument(run)]


def _runs(question: str) -> Iterator[list[str]]:
    for clause in re.split(r"[,;:?!()]|\.(?: |$)|['’]s\b", question):
        said = re.findall(r"[\w&](?:[\w.'’&-]*\w)?", clause)
        for start in range(len(said)):
            for end in range(start, min(start + _LONGEST_TITLE, len(said))):
                yield said[start : end + 1]


def _is_title(text: str) -> bool:
    """A name that is more than capitalised words, as "Lord of the Rings" or "Ann O'Neil"."""
    said = text.split()
    has_ends = all(word[0].isupper() and stems(word) for word in (said[0], said[-1]))
    has_more = any(word in _JOINERS or not word.isalpha() for word in said)
    return has_ends and has_more and all(not w.islower() or w in _JOINERS for w in said)
