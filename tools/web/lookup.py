"""Look a keyword up in a long text, as a reader does with Ctrl+F."""

import re
from collections.abc import Iterable

from reactgraph.files.citing import cited, paragraphs

# A source, a label to put before what is quoted, and the text.
Part = tuple[str, str, str]

_CONTEXT_CHARS = 200
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")


def look_up(keyword: str, parts: Iterable[Part], limit: int) -> str:
    """Quote the passages of `parts` that hold `keyword`, in about `limit` characters.

    When the whole phrase is nowhere, its single words are tried. No match gives an empty string.
    """
    parts = list(parts)
    words = [re.escape(word) for word in keyword.split()]
    heading = f"Passages with {keyword!r}:"
    passages = _passages(r"\s+".join(words), parts)
    long_words = [word for word in words if len(word) > 3]
    if not passages and len(words) > 1 and long_words:
        heading = f"No exact match for {keyword!r}. Passages with some of its words:"
        passages = _passages("|".join(long_words), parts)
        patterns = [re.compile(word, re.I) for word in long_words]
        passages.sort(key=lambda part: -sum(bool(word.search(part[2])) for word in patterns))
    if not passages:
        return ""
    lines = [heading]
    for shown, (source, label, text) in enumerate(passages):
        passage = cited(source, f"{label} {text}")
        limit -= len(passage) + 2
        if limit < 0 and shown:
            lines.append(f"{len(passages) - shown} more not shown. Use a more exact keyword.")
            break
        lines.append(passage)
    return paragraphs(*lines)


def _passages(pattern: str, parts: list[Part]) -> list[Part]:
    keyword = re.compile(pattern, re.I)
    passages = []
    for source, label, text in parts:
        end = 0
        while end < len(text) and (match := keyword.search(text, end)):
            start = max(end, match.start() - _CONTEXT_CHARS)
            for boundary in _SENTENCE_END.finditer(text, start, match.start()):
                start = boundary.end()
            # What follows is kept beyond the sentence: figures often come after their label.
            end = match.end() + _CONTEXT_CHARS
            closing = _SENTENCE_END.search(text, end, end + _CONTEXT_CHARS)
            end = closing.end() if closing else _word_end(text, end)
            passages.append((source, label, " ".join(text[start:end].split())))
    return passages


def _word_end(text: str, position: int) -> int:
    """Never cut a number in two."""
    space = text.find(" ", position, position + 40)
    return space if space >= 0 else position + 40
