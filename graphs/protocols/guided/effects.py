"""Whether a tool's name or description says that it changes something."""

import re

from reactgraph.graphs.protocols.guided.english import words
from reactgraph.graphs.protocols.step import ToolSpec

_ONLY_VERBS = (
    "activate|add|allocate|append|apply|approve|assign|attach|buy|cancel|confirm|create|deactivate"
    "|delete|deploy|disable|dispose|edit|enable|enroll?|erase|execute|generate|increment|insert"
    "|install|invite|kill|modify|notify|publish|purge|reboot|redeem|reject|remind|remove|rename"
    "|renew|replace|reserve|reset|restart|restore|revoke|save|sell|send|submit|subscribe|suspend"
    "|terminate|unlock|unsubscribe|upload|withdraw|write"
)
_MOSTLY_VERBS = (
    "archive|change|clear|close|copy|drop|empty|forward|grant|log|make|mark|merge|move|place|push"
    "|put|raise|register|reply|run|set|sign|switch|toggle|turn|update|upgrade|wire"
)
_OFTEN_NOUNS = (
    "book|call|charge|deposit|dispatch|e?mail|hire|issue|launch|lock|open|order|pay|post|print"
    "|purchase|refund|release|rent|request|schedule|ship|start|stop|transfer|vote"
)
# "Return the price" gives a result, but `return_book` does what it says.
_HANDS_OVER = re.compile("display|give|obtain|provide|return|say|tell")
_ASKS = re.compile(r"(?:check|fetch|find|get|give|list|look up|read|show)s? (?:the|all|how|wh\w+) ")
_FIELD = re.compile(
    "amount|code|cost|count|date|details|fee|history|info|information|lookup|number|policy|price"
    "|rate|status|time|total"
)
_COMMAND = re.compile(
    rf"(?!\w+ (?:by|of)\b|(?:{_OFTEN_NOUNS}) (?:{_FIELD.pattern})s?\b|(?:order|book|issue)s for\b)"
    rf"(?:{_ONLY_VERBS}|{_MOSTLY_VERBS}|{_OFTEN_NOUNS})(?:e?s)?\b"
    rf"|(?:.* (?:and|or|that|then) )?(?:{_ONLY_VERBS})s?\b"
)


def may_change(tool: ToolSpec) -> bool:
    name = words(tool.name) or [""]
    described = " ".join(words(re.split(r"\.\s|\n", tool.description.strip(), maxsplit=1)[0]))
    if _COMMAND.match(described) or any(re.fullmatch(_ONLY_VERBS, word) for word in name):
        return True
    if re.fullmatch(_MOSTLY_VERBS, name[0]) or name[:2] in (["check", "in"], ["check", "out"]):
        return True
    if _FIELD.fullmatch(name[-1]):
        return False
    if _HANDS_OVER.fullmatch(name[0]):
        return described.startswith(name[0])
    # The first word of `order_items` is a noun if the description has it as one.
    as_noun = re.search(rf"(?<!to )(?<!and )\b{re.escape(name[0])}s?\b", described)
    return bool(re.fullmatch(_OFTEN_NOUNS, name[0])) and not (as_noun or _ASKS.match(described))
