"""The tool with which the model searches and reads what the prompt leaves out."""

import math
import re
from collections.abc import Sequence
from typing import Annotated

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException

from reactgraph.graphs.messages import question_index, tags_of, text_of
from reactgraph.graphs.protocols.base import compact_json
from reactgraph.prompts import Prompts

_MATCHES = 5
_SNIPPET_CHARS = 400
_NOTE_CHARS = 250
# A word, or a pair of characters where a script has no spaces.
_TERM = re.compile(r"(?=([\u0e00-\u0eff\u3040-\u9fff]{2}))|([^\W\u0e00-\u0eff\u3040-\u9fff]+)")


def make_pager(name: str, prompts: Prompts) -> BaseTool:
    def read_more(
        log: Annotated[list[BaseMessage], InjectedToolArg],
        limit: Annotated[int, InjectedToolArg],
        search: str = "",
        message: int = 0,
        start: int = 0,
    ) -> str:
        if not 0 <= message <= len(log) or not (message or search.strip()):
            raise ToolException(prompts.fill("no_such_message", count=len(log)))
        if search.strip():
            numbers = [message] if message else _searchable(log, name)
            return _search(log, numbers, search) or prompts.fill("no_match")
        text, start = _whole(log[message - 1]), max(start, 0)
        if len(text) - start <= limit:
            return text[start:]
        end = start + max(limit - _NOTE_CHARS, limit // 2)
        page = prompts.fill("cut", text=text[start:end], omitted=len(text) - end)
        return f"{page}\n{prompts.fill('read_on', tool=name, message=message, start=end)}"

    metadata = {"idempotent": True, "shape": "aid"}
    return StructuredTool.from_function(
        read_more, name=name, description=prompts.fill("pager"), metadata=metadata
    )


def _whole(message: BaseMessage) -> str:
    calls = getattr(message, "tool_calls", ())
    return "\n".join([text_of(message), *(f"{c['name']} {compact_json(c['args'])}" for c in calls)])


def _searchable(log: Sequence[BaseMessage], pager: str) -> list[int]:
    """The numbers of all messages but the question, our notes, and earlier uses of this tool."""
    question = question_index(log) + 1
    return [
        number
        for number, each in enumerate(log, 1)
        if number != question
        and "kind" not in tags_of(each)
        and pager not in (each.name, *(call["name"] for call in getattr(each, "tool_calls", ())))
    ]


def _search(log: Sequence[BaseMessage], numbers: Sequence[int], query: str) -> str:
    """The passages that hold the most and the rarest of the query's words."""
    terms = {pair or word for pair, word in _TERM.findall(query.casefold())} or {query.casefold()}
    passages = [
        (number, start, text[start : start + _SNIPPET_CHARS])
        for number in numbers
        for text in [_whole(log[number - 1])]
        for start in range(0, max(len(text) - _SNIPPET_CHARS // 2, 1), _SNIPPET_CHARS // 2)
    ]
    folded = [passage.casefold() for *_, passage in passages]
    scores = [0.0] * len(passages)
    for term in terms:
        holders = [index for index, passage in enumerate(folded) if term in passage]
        for index in holders:
            scores[index] += math.log(1 + len(passages) / len(holders))
    found: list[tuple[int, int, str]] = []
    for index in sorted(range(len(passages)), key=lambda index: -scores[index]):
        number, start, _ = passages[index]
        if not scores[index] or len(found) == _MATCHES:
            break
        if all(number != other or abs(start - at) >= _SNIPPET_CHARS for other, at, _ in found):
            found.append(passages[index])
    return "\n\n".join(
        f"[message={number} start={start} {log[number - 1].type}] {text}"
        for number, start, text in sorted(found)
    )
