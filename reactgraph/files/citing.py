"""How a tool's result holds passages: `[source] text`, parted by blank lines.

A paragraph that starts in another way is the tool's own remark.
"""

import re
from collections.abc import Callable, Iterable

from langchain_core.messages import BaseMessage

_BLANK_LINES = re.compile(r"\n\s*\n")
_PASSAGE = re.compile(r"(\[[^\n]{1,2000}?\] )(.+)", re.DOTALL)


def source_name(source: str) -> str:
    """A source is one line, and ends at the first bracket with a plain space after it."""
    return " ".join(source.split()).replace("] ", "]\xa0")


def cited(source: str, text: str) -> str:
    """The text loses its blank lines, so that no part of it can pose as another source."""
    lines = _BLANK_LINES.sub("\n", text.strip())
    return f"[{source_name(source)}] {lines}"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def passages_in(result: str) -> list[tuple[str, str]]:
    """The source and the text of each."""
    found = filter(None, map(_PASSAGE.fullmatch, result.split("\n\n")))
    return [(passage[1][1:-2], passage[2]) for passage in found]


def each_passage_once(
    prompt: Iterable[BaseMessage], starts_turn: Callable[[BaseMessage], bool], note: str
) -> list[BaseMessage]:
    """Put `note` in place of each passage that an earlier result of its turn shows whole.

    Give it the prompt as it will be sent: a passage that was cut from that is shown again.
    """
    shown: list[BaseMessage] = []
    seen: set[str] = set()
    for message in prompt:
        if message.type == "tool" and isinstance(message.content, str):
            parts = message.content.split("\n\n")
            if not seen.isdisjoint(parts):
                short = (_shortened(part, note) if part in seen else part for part in parts)
                message = message.model_copy(update={"content": "\n\n".join(short)})
            seen.update(part for part in parts if part.startswith("["))
        elif starts_turn(message):
            seen.clear()
        shown.append(message)
    return shown


def _shortened(part: str, note: str) -> str:
    passage = _PASSAGE.fullmatch(part)
    return passage[1] + note if passage and len(passage[2]) > 2 * len(note) else part
