"""What a question asks for: the "town" of "Which town is our supplier in?"."""

import re
from itertools import dropwhile, takewhile

from reactgraph.graphs.protocols.guided.english import stems

_ASKING = re.compile(
    r"\b(?:how many(?: more)?|how much|how|which|(?:name|me|find) the|^number of"
    r"|(?:what|who) (?:its|their|his|her)|(?:what|who)(?:(?:'s| is| are| was)"
    r"(?: the name of)?(?: the| our| my| their| [A-Z][\w .-]*'s))?)(?= )",
    re.I,
)
# In "the person who tends it", nothing is asked.
_RELATIVE = re.compile(r"\b(?:the|an?) (?:\w+ ){1,2}(?=who\b|which\b)")
_ASKS_DATE = re.compile(r"(?:^|[.,] )when\b|\b(?:what|which) (?:\w+ ){0,2}(?:\w*date|year)\b", re.I)
_FROM_NOW = re.compile(
    r"\b(?:today|tomorrow|yesterday|now|next|ago|(?:this|last) (?:week|month|year))", re.I
)
_MEASURE = re.compile(
    r"\b(?:with|has|have|had) (?:the )?"
    r"(?:more|most|fewer|less|(?:high|low|bigg|larg|small)e\w+) (\w+)"
)
_LONGEST = 2  # words


def focus(question: str) -> set[str]:
    """Empty where the asking word has no noun, as in "What did she say?"."""
    price = stems(question) & stems("price")
    relatives = {match.end() for match in _RELATIVE.finditer(question)}
    for asking in [m for m in _ASKING.finditer(question) if m.start() not in relatives][::-1]:
        following = re.match(r"[a-z -]*", question[asking.end() :])
        said = dropwhile(
            {"total", "combined"}.__contains__, following[0].split() if following else ()
        )
        nouns = list(takewhile(stems, said))[:_LONGEST]
        if nouns:
            return stems(" ".join(nouns))
    return price


def compared_on(question: str) -> set[str]:
    """The "listeners" of "Who hosts the show with more listeners?"."""
    return stems(" ".join(_MEASURE.findall(question)))


def asks_recorded_date(question: str) -> bool:
    """Shown today's date beside such a question, the model may give that."""
    return bool(_ASKS_DATE.search(question) and not _FROM_NOW.search(question))
