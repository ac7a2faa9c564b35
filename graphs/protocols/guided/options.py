"""Arguments that no capital letter gives away, such as the size in "a large bag of Oxbite"."""

import re
from collections.abc import Sequence
from typing import Any

from reactgraph.graphs.protocols.guided.english import MONTHS, mentions, stems, words
from reactgraph.graphs.protocols.step import Call, ToolSpec

_ITEM = r"""['"]?[\w-]+['"]?"""
_ALTERNATIVES = re.compile(
    rf"(?:{_ITEM}, )*{_ITEM},? or {_ITEM}|(?<=\(){_ITEM}(?:, {_ITEM})+(?=\))"
)
_FORMAT = re.compile(r"\d|yy|mm\b|\biso\b|abbrev|short", re.I)
_JOINT = re.compile(r" (?:and|or|than|plus|versus) |, ")


def options(tool: ToolSpec, parameter: str) -> list[Any]:
    """The values that a schema allows, or that a description lists after the parameter's name."""
    schema = tool.parameters.get("properties", {}).get(parameter)
    schema = schema if isinstance(schema, dict) else {}
    if "enum" in schema:
        return list(schema["enum"])
    required = tool.parameters.get("required", ())
    # A lone parameter's description says what to search by, as in "by title or author".
    text = f"{tool.description}. {parameter} {schema.get('description', '')}"
    if parameter == "month" and schema.get("type") == "string" and not _FORMAT.search(text):
        return list(MONTHS.split())
    for match in _ALTERNATIVES.finditer(text):
        listed = [item for item in re.findall(r"[\w-]+", match[0]) if item != "or"]
        if len(required) < 2:
            if re.search(r"(?:\bfor |: |\()$", text[: match.start()]) and len(listed) > 2:
                return listed
            continue
        before = (stems(word) for word in reversed(words(text[: match.start()])))
        after = map(stems, re.findall(r"^ (\w+)", text[match.end() :]))  # "red or white wine"
        owners = (name for word in (*after, *before) for name in required if word & stems(name))
        if next(owners, None) == parameter:
            return listed
    return []


def named_options(tool: ToolSpec, parameter: str, question: str) -> list[Any]:
    return [value for value in options(tool, parameter) if mentions(question, str(value))]


def names_an_option(tool: ToolSpec, question: str) -> bool:
    """Whether the question has a proper name that only this tool's list explains."""
    listed = (named_options(tool, p, question) for p in tool.parameters.get("required", ()))
    return any(str(value).istitle() for values in listed for value in values)


def without_guesses(tools: Sequence[ToolSpec], question: str) -> list[ToolSpec]:
    """The tools for which the question settles each list of options; all, if there are none."""

    def is_settled(tool: ToolSpec) -> bool:
        required = tool.parameters.get("required", ())
        return all(named_options(tool, p, question) or not options(tool, p) for p in required)

    return list(filter(is_settled, tools)) or list(tools)


def modifiers(question: str, parameter: str) -> list[str]:
    """Words that stand beside the parameter's own, as "medium" in "a medium bag" or "size M"."""
    said = re.findall(r"[\w-]+", question)
    places = [at for at, word in enumerate(said) if stems(word) & stems(parameter)]
    beside = [said[at - 1] for at in places if at] + [
        w for at in places for w in said[at + 1 :][:1]
    ]
    return [word for word in beside if stems(word) - stems(parameter)]


def as_asked(question: str, calls: Sequence[Call]) -> list[Call]:
    """Of "a small tea and a large coffee", keep those two, and not a large tea."""
    parts = _JOINT.split(question)
    together = [
        call
        for call in calls
        if len(call.args) > 1
        and any(all(mentions(part, str(value)) for value in call.args.values()) for part in parts)
    ]
    return [
        call for call in calls if call in together or call.name not in (c.name for c in together)
    ]
