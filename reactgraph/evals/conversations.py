"""Read the cells that make a row a conversation."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import convert_to_messages, convert_to_openai_messages

from reactgraph.evals import columns

Fields = dict[str, Any]

_HISTORY_FORM = '[{"role": "user", "content": "..."}, {"role": "assistant", "content": "..."}]'


def split_row(row: Fields, place: str) -> tuple[list[Fields], list[Fields]]:
    """The messages that stand before the first turn, and each turn's cells. The last is the row."""
    history = _history(row, place)
    listed = _as_list(row.get(columns.TURNS), columns.TURNS, place) or []
    if all(message["role"] == "user" for message in history):  # so the agent is to reply to each
        history, listed = [], [*(message["content"] for message in history), *listed]
    turns = [
        {columns.column_name(name): value for name, value in turn.items()}
        if isinstance(turn, Mapping)
        else {"question": turn}
        for turn in listed
    ]
    filled = {name: value for name, value in row.items() if value not in (None, "")}
    has_own_question = not row.get(columns.TURNS) or filled.keys() & set(columns.QUESTION)
    if not turns or has_own_question:
        return history, [*turns, row]
    return history, [*turns[:-1], {**filled, **turns[-1]}]


def conversation_of(row: Fields) -> str | None:
    """The name that the rows of one conversation share."""
    names = (str(row[name]).strip() for name in columns.CONVERSATION if row.get(name) is not None)
    return next(filter(None, names), None)


def _history(row: Fields, place: str) -> list[Fields]:
    name = next((name for name in columns.HISTORY if row.get(name) not in (None, "")), None)
    if name is None:
        return []
    try:
        if (listed := _as_list(row[name], name, place)) is None:
            raise ValueError
        messages = convert_to_messages([each for item in listed for each in _messages(item)])
        return [dict(each) for each in convert_to_openai_messages(messages)]
    except (ValueError, TypeError, KeyError, NotImplementedError):
        raise ValueError(
            f"{place}: cannot read {name!r} as earlier messages. Write {_HISTORY_FORM}, "
            "or rename the column."
        ) from None


def _messages(item: Any) -> list[Any]:
    """A pair is a role and its text or, as in Alpaca's layout, a question and its answer."""
    if not isinstance(item, list | tuple):
        return [item]
    first, second = item
    with suppress(ValueError):
        return convert_to_messages([(first, second)])
    return [("user", first), ("assistant", second)]


def _as_list(cell: object, name: str, place: str) -> list[Any] | None:
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for read in (json.loads, ast.literal_eval):  # the second is how pandas writes a list
            with suppress(ValueError, SyntaxError, RecursionError):
                return list(read(cell.strip()))
        raise ValueError(f"{place}: {name!r} is not a JSON list.")
    return list(cell) if isinstance(cell, list | tuple) else None
