"""What a question asks for: the "town" of "Which town is our supplier in?"."""

import re
from itertools import dropwhile, takewhile

from reactgraph.graphs.protocols.guided.english import stems

_ASKING = re.compile(
    r"\b(?:how many(?: more)?|how much|how|which|(?:name|me|find) the"
    r"|(?:what|who)(?:(?:'s| is| are| was)"
    r"(?: the name of)?(?: the| our| my| their| [A-Z][\w .-]*'s))?)(?= )",
    re.I,
)
# In "the person who tends it", nothing is asked.
_RELATIVE = re.compile(r"\b(?:the|an?) (?:\w+ ){1,2}(?=who\b|which\b)")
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
