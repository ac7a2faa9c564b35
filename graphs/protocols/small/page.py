"""A conversation as one page to read: the evidence first, and the request last.

None of the model's own steps is on it, because a small model copies its last step word for word.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from reactgraph.graphs.messages import TAG, is_from_user, tags_of
from reactgraph.graphs.protocols.base import compact_json, images_in
from reactgraph.graphs.protocols.small.log import Exchange, exchanges
from reactgraph.prompts import Prompts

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
    def __init__(self, prompts: Prompts, setting: str, system_prompt: str | None) -> None:
        self._fill = fill = prompts.fill
        self._setting = setting
        # Or the examples' style wins over the user's. Only a short one: cutting could change it.
        is_short = system_prompt and len(system_prompt) <= _RULE_CHARS
        self._rule = "\n" + fill("small_rule", text=system_prompt) if is_short else ""
        self._date_line = re.compile(rf"\A{_pattern(fill('date', date=_ANY))}\s*")
        self._format_error = re.compile(
            _pattern(fill("format_error", problem=_KEPT, tools=_ANY)), re.DOTALL
        )

    def of(self, history: list[BaseMessage]) -> HumanMessage:
        by_result = {id(each.result): each for each in exchanges(history)}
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
                line = self._result(exchange) if exchange else message.text
                (turns[-1].results if turns else notes).append(line)
                media += images_in(message)
        text = joined(self._setting, *notes, *map(self._turn, turns)) + self._rule
        if not media:
            return HumanMessage(text)
        has_results = any(images_in(each.result) for each in by_result.values())
        tags = {TAG: {"results": True}} if has_results else {}
        return HumanMessage([*media, {"type": "text", "text": text}], additional_kwargs=tags)

    def undated(self, request: str) -> str:
        return self._date_line.sub("", request, count=1)

    def _turn(self, turn: _Turn) -> str:
        results = "\n".join(turn.results) or self._fill("small_no_results")
        asked = self._fill("small_turn", results=results, request=turn.request)
        return "\n".join(filter(None, [turn.date, asked, *turn.replies]))

    def _result(self, exchange: Exchange) -> str:
        text = str(exchange.result.text)
        if exchange.was_held_back:
            # Its usual ending asks for another try, which a small model takes as an order.
            match = self._format_error.fullmatch(text)
            text = match[1] if match and match.groups() else text
        elif exchange.failed:
            text = f"{text}\n{self._fill('small_after_error')}"
        arguments = ", ".join(
            f"{name}={shortened(compact_json(value), _ARGUMENT_CHARS)}"
            for name, value in exchange.call.args.items()
        )
        line = f"{exchange.call.name}({arguments}) -> {text}"
        if exchange.failed or not exchange.need:
            return line
        # Unless it is told what a result was for, the model overlooks all but the first.
        return self._fill("small_result", need=exchange.need, result=line)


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
