"""A conversation as a page to read: the evidence first, and the request last.

After a long text, a small model that sees its own last step copies it word for word. Among short
records, one that does not see it overlooks all but the first. So the page runs to the last long
result or cited passage, with none of the model's steps on it, and later steps follow as turns.
A step that failed would be copied too, so only its result is shown.
"""

import re
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from reactgraph.files.citing import cited, passages_in
from reactgraph.graphs.messages import TAG, is_from_user, question_index, tags_of
from reactgraph.graphs.protocols.base import compact_json, images_in
from reactgraph.graphs.protocols.small.log import Exchange, exchanges
from reactgraph.graphs.protocols.small.schema import NOTHING, REPLY
from reactgraph.prompts import Prompts

# A message keeps what was known and what was needed as one line.
THEN = " Needed: "
_LONG_RESULT_CHARS = 500
_PASSAGE = re.compile(r'\[[^\n{"]+?\] \S')  # "[source] text", and no JSON list
_RULE_CHARS = 400
_ARGUMENT_CHARS = 400
_ANY, _KEPT = "\0", "\1"


@dataclass
class _Turn:
    date: str = ""
    request: str = ""
    results: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)


class Page:
    def __init__(
        self, prompts: Prompts, setting: str, system_prompt: str | None, searches: Set[str]
    ) -> None:
        self._fill = fill = prompts.fill
        self._setting, self._searches = setting, searches
        # Or the examples' style wins over the user's. Only a short one: cutting could change it.
        is_short = system_prompt and len(system_prompt) <= _RULE_CHARS
        self._rule = "\n" + fill("small_rule", text=system_prompt) if is_short else ""
        self._date_line = re.compile(rf"\A{_pattern(fill('date', date=_ANY))}\s*")
        self._format_error = re.compile(
            _pattern(fill("format_error", problem=_KEPT, tools=_ANY)), re.DOTALL
        )

    def of(self, history: list[BaseMessage]) -> list[BaseMessage]:
        by_result = {id(each.result): each for each in exchanges(history)}
        asked = question_index(history)
        failed = {each.result.tool_call_id for each in by_result.values() if each.failed}
        steps: list[int] = []
        for at in range(asked + 1, len(history)):
            if any(call["id"] not in failed for call in getattr(history[at], "tool_calls", ())):
                steps.append(at)
            elif history[at].type == "tool" and _is_reading_matter(history[at].text):
                steps.clear()
        ends = [*steps, len(history)]
        shown = [self._page(self._setting, history[: ends[0]], by_result)]
        request = HumanMessage(self.undated(history[asked].text) if asked >= 0 else "")
        for start, end in pairwise(ends):
            results = self._page("", [request, *history[start:end]], by_result)
            shown += [written(history[start]), results]
        return shown

    def _page(
        self, setting: str, history: list[BaseMessage], by_result: dict[int, Exchange]
    ) -> BaseMessage:
        notes: list[str] = []
        turns: list[_Turn] = []
        media: list[Any] = []
        for message in history:
            if is_from_user(message):
                request = self.undated(message.text)
                turns.append(_Turn(message.text.removesuffix(request).strip(), request))
                media += _media(message)
            elif isinstance(message, AIMessage):
                if not message.tool_calls and "kind" not in tags_of(message):
                    reply = self._fill("small_reply", text=message.text)
                    (turns[-1].replies if turns else notes).append(reply)
            else:
                exchange = by_result.get(id(message))
                line = self._result(exchange) if exchange else self._problem(message.text)
                (turns[-1].results if turns else notes).append(line)
                media += images_in(message)
        text = joined(setting, *notes, *map(self._turn, turns)) + self._rule
        if not media:
            return HumanMessage(text)
        has_results = any(images_in(each) for each in history if each.type == "tool")
        tags = {TAG: {"results": True}} if has_results else {}
        return HumanMessage([*media, {"type": "text", "text": text}], additional_kwargs=tags)

    def undated(self, request: str) -> str:
        return self._date_line.sub("", request, count=1)

    def _turn(self, turn: _Turn) -> str:
        results = "\n".join(filter(None, turn.results)).strip() or self._fill("small_no_results")
        asked = self._fill("small_turn", results=results, request=turn.request)
        return "\n".join(filter(None, [turn.date, asked, *turn.replies]))

    def _result(self, exchange: Exchange) -> str:
        text = str(exchange.result.text)
        if exchange.call.name in self._searches and not exchange.failed and passages_in(text):
            return self._new_passages(text)
        if exchange.was_held_back:
            text = self._problem(text)
        elif exchange.failed:
            text = f"{text}\n{self._fill('small_after_error')}"
        arguments = ", ".join(
            f"{name}={shortened(compact_json(value), _ARGUMENT_CHARS)}"
            for name, value in exchange.call.args.items()
        )
        return f"{exchange.call.name}({arguments}) -> {text}"

    def _problem(self, text: str) -> str:
        """Its usual ending asks for another try, which a small model takes as an order."""
        match = self._format_error.fullmatch(text)
        return match[1] if match and match.groups() else text

    def _new_passages(self, result: str) -> str:
        """Without the query, which the model would only copy."""
        above = self._fill("passage_above")
        repeated = {cited(source, text) for source, text in passages_in(result) if text == above}
        return joined(*(part for part in result.split("\n\n") if part not in repeated)) + "\n"


def written(reply: BaseMessage) -> AIMessage:
    """A logged reply as the step that the model wrote."""
    known, _, need = tags_of(reply).get("thought", reply.text).partition(THEN)
    calls = {call["name"]: call["args"] for call in getattr(reply, "tool_calls", ())}
    action = calls or {REPLY: {"text": reply.text}}
    return AIMessage(compact_json({"known": known, "need": need or NOTHING, "action": action}))


def _is_reading_matter(result: str) -> bool:
    return len(result) > _LONG_RESULT_CHARS or bool(_PASSAGE.match(result))


def _media(message: BaseMessage) -> list[Any]:
    blocks = () if isinstance(message.content, str) else message.content
    return [each for each in blocks if isinstance(each, dict) and each.get("type") != "text"]


def _pattern(filled_template: str) -> str:
    """Match a template's text, whatever stood for its variables."""
    return re.escape(filled_template).replace(_ANY, ".*?").replace(_KEPT, "(.*)")


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def shortened(text: str, limit: int) -> str:
    """Keep both ends, since what is asked stands before or after whatever was pasted."""
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"
