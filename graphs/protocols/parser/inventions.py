"""Keep results that a model made up out of the history, even from a reply that cannot be read."""

from reactgraph.graphs.protocols.parser.labels import ANSWERS
from reactgraph.graphs.protocols.parser.marks import next_label


def without_inventions(text: str) -> str:
    """The text up to its first Observation, or up to an answer that follows an action."""
    position, has_acted = 0, False
    while position < len(text) and (mark := next_label(text, position)):
        if mark.role == "observation" or (has_acted and mark.role in ANSWERS):
            return text[: mark.start]
        has_acted = has_acted or mark.role in ("action", "call")
        position = max(mark.end, position + 1)
    return text
