"""Tell from a tool's name and description what it is for."""

import re
from collections.abc import Sequence

from reactgraph.graphs.protocols.guided.effects import may_change
from reactgraph.graphs.protocols.guided.english import stems, words
from reactgraph.graphs.protocols.step import ToolSpec

_LOOKS_UP = re.compile(
    "get|gets|find|finds|search|searches|list|lists|look|looks|lookup|show|shows|read|reads|fetch"
    "|retrieve|retrieves|give|gives|return|returns|tell|tells|the|how|what|which|who|when|where"
    "|whether|a|an|current|details|info|information|describe|describes|say|says|count|counts"
    "|provide|provides|display|displays|view|obtain|locate|identify|summarise|summarize"
)
# "Price of an item" describes a result. "Launch the rocket" is a command.
_NOUN_PHRASE = re.compile(
    r"(?:[\w-]+(?: [\w-]+)?, )*(?:(?!the |an? )[\w'-]+ ){1,4}(?:of|for|between) "
    r"|(?:[\w-]+(?: [\w-]+)?, ){2}(?:(?!the |an? )[\w'-]+ ){1,7}(?:of|for) "
    r"|\w+(?:s| \w+ed| details) by (?:an?|id|name)\b"
    r"|(?:(?!the |an? )[\w-]+ ){1,3}by \w+(?: \w+)?: \w+, \w+, ",
    re.IGNORECASE,
)
# "Check in a guest" and "Report a fault" change something.
_ENQUIRY = re.compile(
    r"checks? (?!in\b|out\b|off\b)|reports? (?:how|wh\w+|(?:the |an? )?\w+'s) |\w+'s ", re.I
)
# "… of an employee", "an employee's …"
_INPUT = re.compile(r"\b(?:of|for|between|by|in|on) (?:an?|one|two) (?:given )?\w+|\w+'s\b")
_GENERIC = stems(
    "name full id code number query title reference ref key text info information detail record"
    " lookup profile summary fetch spec"
)
_ARITHMETIC = re.compile(r"calculat|arithmetic|\bmaths?\b|mathematical", re.IGNORECASE)
_KEY_WORDS = {"id", "code", "number", "no", "sku", "isbn", "ref", "reference"}
# Codes that a model knows without looking them up.
_KNOWN_CODES = re.compile("currency|country|language|airport|iata|iso|state")
_OWN = re.compile("document|passage|knowledge base|handbook", re.IGNORECASE)
_PROSE = re.compile(rf"{_OWN.pattern}|article|\bweb\b", re.IGNORECASE)


def is_calculator(tool: ToolSpec) -> bool:
    return _takes_one_text(tool) and bool(
        tool.parameters["required"][0] in ("expression", "expr")
        or (_ARITHMETIC.search(tool.name) and len(words(tool.name)) == 1)
    )


def is_look_up(tool: ToolSpec) -> bool:
    """When in doubt, no: only these tools are ever pressed on the model."""
    name, described = words(tool.name), words(tool.description)
    if is_calculator(tool) or may_change(tool):
        return False
    return any(map(_LOOKS_UP.fullmatch, name[:1] + described[:1] + name[-1:])) or bool(
        _NOUN_PHRASE.match(tool.description) or _ENQUIRY.match(tool.description)
    )


def is_search(tool: ToolSpec) -> bool:
    """A search of prose, which can take a whole question."""
    return (
        is_look_up(tool)
        and _takes_query(tool)
        and bool(_PROSE.search(f"{tool.name} {tool.description}"))
    )


def searches_own_texts(tool: ToolSpec) -> bool:
    """The user's own texts, of which the model can know nothing."""
    return is_search(tool) and bool(_OWN.search(f"{tool.name} {tool.description}"))


def topics(tool: ToolSpec) -> set[str]:
    return stems(" ".join([tool.name, tool.description, *tool.parameters.get("properties", ())]))


def subjects(tool: ToolSpec) -> set[str]:
    """What a tool is named for, and what it takes."""
    return stems(" ".join([tool.name, *tool.parameters.get("required", ())]))


def telling(text: str) -> set[str]:
    """What a name says about a kind of thing: the "order" of `order_id`."""
    # "Describe" says nothing, but shares its stem with "description", which does.
    return stems(re.sub("(?i)describe", "", text)) - _GENERIC


def kind_taken(tool: ToolSpec, parameter: str) -> set[str]:
    """The `name` of `get_club` is a club."""
    described = " ".join(_INPUT.findall(tool.description)[:1])
    named = words(tool.name)
    # `student_courses(name)` takes a student, and `course_info(title)` a course.
    is_owner_first = len(named) == 2 and all(map(telling, named)) and named[1].endswith("s")
    return telling(parameter) or telling(f"{named[0] if is_owner_first else tool.name} {described}")


def takes(tool: ToolSpec) -> set[str]:
    return set().union(*(kind_taken(tool, p) for p in tool.parameters.get("required", ())))


def takes_one(tool: ToolSpec) -> bool:
    return len(tool.parameters.get("required", ())) < 2


def gives(tool: ToolSpec) -> set[str]:
    """What its results are said to hold."""
    return telling(f"{tool.name} {_INPUT.sub('', tool.description)}") - takes(tool)


def listed(tool: ToolSpec) -> str:
    """The "track titles" of "Track titles on a show's playlist"."""
    return re.split(r" (?:of|on|for|in|by|at|from|that|with) |[,.:]", tool.description)[0]


def finds(tool: ToolSpec, other: ToolSpec) -> bool:
    """Whether it is named for what the other takes, as `orders_by_customer` for `get_order`."""
    named = telling(tool.name)
    gives_ids = is_keyed(other) and not is_keyed(tool) and "id" in stems(tool.description)
    return tool is not other and bool((named if gives_ids else named - takes(tool)) & takes(other))


def sources(goals: Sequence[ToolSpec], tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """The tools that lead to a goal, directly or through others."""
    direct = [
        tool
        for tool in tools
        if tool not in goals
        and any(finds(tool, goal) or gives(tool) & takes(goal) for goal in goals)
    ]
    return [*direct, *sources([*goals, *direct], tools)] if direct else []


def is_key(parameter: str) -> bool:
    """Whether a parameter takes an id, which no model can guess."""
    return bool(_KEY_WORDS.intersection(words(parameter))) and not _KNOWN_CODES.search(parameter)


def is_day(parameter: str) -> bool:
    return bool({"day", "weekday", "date"}.intersection(words(parameter)))


def is_keyed(tool: ToolSpec) -> bool:
    return any(map(is_key, tool.parameters.get("required", ())))


def _takes_query(tool: ToolSpec) -> bool:
    return _takes_one_text(tool) and tool.parameters["required"][0] in ("query", "q", "question")


def _takes_one_text(tool: ToolSpec) -> bool:
    required = tool.parameters.get("required", ())
    schema = tool.parameters.get("properties", {}).get(required[0]) if len(required) == 1 else None
    return isinstance(schema, dict) and schema.get("type") == "string"
